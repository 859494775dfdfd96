"""For `init`: a Cargo project's commands. A workspace is one project, since Cargo knows what to rebuild."""

import re

from loopbot.core.text import in_quotes
from loopbot.proof.languages.project import Project, Stack, apt_install, in_folder, once

_CHECK = re.compile(r"cargo (?:clippy(?!.*--fix)|fmt\b.*--check)")
_TESTS_ALL = re.compile(r"cargo (?:test|nextest run)\b(?!.* (?:-p|--package)\b)")
_FEATURES = re.compile(r""" --all-features| --features[ =](?:"[^"]*"|'[^']*'|\S+)""")


def find_stack(project: Project) -> Stack:
    in_ci = [command.text for command in project.commands if command.is_plain]
    tests = next(filter(_TESTS_ALL.match, in_ci), "")
    members = " --workspace" if "workspace" in project.toml("Cargo.toml") else ""
    options = members + "".join(_FEATURES.findall(tests))
    test = f"cargo test{options} --no-fail-fast"
    checks = {text.split()[1]: text for text in reversed(in_ci) if _CHECK.match(text)}
    compiles = checks.pop("clippy", f"cargo check{options}")
    steps: tuple[str, ...] = ()
    script: tuple[str, ...] = (apt_install("cargo rust-clippy rustfmt"),)
    if project.having("rust-toolchain.toml", "rust-toolchain"):
        # The sandbox cannot add a toolchain. Before 1.28, it is `rustup show` that installs the pinned one.
        pinned = in_folder(project.folder, "(rustup toolchain install || rustup show)")
        steps = (f"- run: {in_quotes(pinned)}",)
        script = (apt_install("rustup"), pinned if project.folder == "." else f"({pinned})")
    return Stack(
        name="Cargo",
        install=("cargo fetch --locked" if project.having("Cargo.lock") else "cargo fetch",),
        v0=once([*checks.values(), compiles]),
        v1=(test + " > {report}",),
        focused=test + " -- {names} > {report}",
        steps=steps,
        script=script,
    )
