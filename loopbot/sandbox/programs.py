"""Telling whether the programs on PATH are still those with which something was made."""

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from loopbot.sandbox.launch import Sandbox
from loopbot.sandbox.toolchains import environment
from loopbot.system import process

PATIENCE_SECONDS = 10
_ASK_FOR_VERSION = {
    **dict.fromkeys(("python", "python3", "node", "cargo", "ruby", "cc"), "--version"),
    "go": "version",
    "java": "-version",
}


def fingerprint(names: Iterable[str], sandbox: Sandbox) -> list[str]:
    """Differs once a toolchain, a setting of one, or one of these programs is another."""
    toolchains, tools = sandbox.languages, sandbox.tools
    env = environment(sandbox.job_variables, ["HOME"], toolchains)
    bare = [name for name in {*names, *_ASK_FOR_VERSION} if "/" not in name]
    found = {name: shutil.which(name, path=env["PATH"]) for name in bare}
    paths = [Path(path) for _, path in sorted(found.items()) if path]
    programs = [_identity(path, env) for path in paths if not (tools and path.is_relative_to(tools.prefix))]
    programs += [str(tools.prefix), *sorted(tools.builds.values())] if tools else []
    return [*programs, *(env.get(name, "") for each in toolchains for name in each.variables)]


def _identity(program: Path, env: Mapping[str, str]) -> str:
    real = program.resolve()
    version = _version(program, env) if program.name in _ASK_FOR_VERSION and _may_be_a_shim(program) else ""
    return f"{real} {real.stat().st_size} {version}"


def _may_be_a_shim(program: Path) -> bool:
    """As pyenv, mise and rustup leave them: the file stays the same, and what it runs does not."""
    real = program.resolve()
    is_rustups = real.stat().st_nlink > 1 and real.with_name("rustup").exists()
    if is_rustups or not real.name.startswith(program.name) or not os.access(real, os.R_OK):
        return True
    with real.open("rb") as file:
        return file.read(2) == b"#!"


def _version(program: Path, env: Mapping[str, str]) -> str:
    """Asked outside the checkout, where a change's files could choose what the shim runs."""
    launch = process.Launch([str(program), _ASK_FOR_VERSION[program.name]], env, Path("/"))
    return process.run(launch, PATIENCE_SECONDS).output
