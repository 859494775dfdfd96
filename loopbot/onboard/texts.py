"""The files that `init` writes for people to edit."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from loopbot.core.settings.config import Config, Limits, Package, Strings
from loopbot.core.text import in_quotes
from loopbot.onboard.ways import Way

BACKLOG = """\
# Backlog

Each list item is a task, and one line is enough. loopbot takes the top one under NOW, then NEXT, then
LATER. Sub-items that start `Accept:` or `Scope:` give a task's criteria and the paths that it may change.

## NOW

## NEXT

## LATER
"""
# The model reads these two word for word, so they hold only what is true of any project.
GOALS = """\
# Goals

Do what the backlog and the issues ask for, and keep what works today working.
"""
CONVENTIONS = """\
# Conventions

- Follow the style of the code around the change.
- A feature or a fix comes with a test that fails without it.
- Add a dependency only when the task asks for one.
"""
_ON_GATES = "These run offline. One that writes {report} (JUnit XML) is judged test by test."


def settings(config: Config, places: Mapping[str, str], ways: Sequence[Way]) -> str:
    limits, shared = Limits(), config.sandbox.share
    example = "" if config.packages else "# focused: ./run-tests {report} {tests}"
    focused = f"focused: {_scalar(config.focused)}" if config.focused else example
    v0 = _list("v0", config.gates.v0, "  ", "quick checks")
    v1 = _list("v1", config.gates.v1, "  ", "the tests")
    env = [f"  {_scalar(name)}: {_scalar(value)}" for name, value in config.env.items()]
    members = [line for folder, package in config.packages.items() for line in _package(folder, package)]
    paragraphs = [
        "# loopbot's settings. `loopbot doctor` tries them; runs read them from the default branch.",
        "\n".join(f"{key}: {_scalar(path)}" for key, path in places.items()),
        _section(
            "Programs from conda-forge, which come first on PATH.", "tools", _items(config.tools.wanted)
        ),
        "# Installs dependencies, with the network.\n" + _list("install", config.install),
        _section("`install` sees only these, and is reused.", "install_from", _items(config.install_from)),
        _section("Variables that only `install` gets.", "install_env", _items(config.install_env)),
        _section("Installs or builds the project itself, on each tree.", "setup", _items(config.setup)),
        _section("Plain values for every command.", "env", env),
        _section(
            "What the gates may use of this machine.",
            "sandbox",
            [_list("share", shared, "  ")] if shared else [],
        ),
        _section(_ON_GATES, "gates", [v0, v1]),
        focused and "# Runs a change's own tests, to see them fail without it and pass with it.\n" + focused,
        _section("A change runs the packages that it touches and those that need them.", "packages", members),
        *_ways(ways),
        "# What loopbot may spend on the model, in US dollars.\n"
        f"limits: {{usd_per_run: {limits.usd_per_run}, usd_per_day: {limits.usd_per_day}}}",
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _ways(ways: Sequence[Way]) -> Iterator[str]:
    for top, group in groupby(ways, key=lambda way: way.key.partition(".")[0]):
        lines = []
        for way in group:
            inner = way.key.partition(".")[2]
            lines += [f"# From `loopbot init`: {way.why}.", f"{inner or top}: {_scalar(way.value)}"]
        yield "\n  ".join([f"{top}:", *lines]) if inner else "\n".join(lines)


def _section(remark: str, key: str, lines: list[str]) -> str:
    return "\n".join([f"# {remark}", f"{key}:", *lines]) if lines else ""


def _package(folder: str, package: Package) -> list[str]:
    tiers = {"v0": package.gates.v0, "v1": package.gates.v1}
    gates = [_list(tier, commands, "      ") for tier, commands in tiers.items() if commands]
    lines = ["    gates:", *gates] if gates else []
    lines += [f"    focused: {_scalar(package.focused)}"] if package.focused else []
    lines += [_list("needs", package.needs, "    ")] if package.needs else []
    return [f"  {_scalar(folder)}:{'' if lines else ' {}'}", *lines]


def _list(key: str, commands: Strings, indent: str = "", remark: str = "") -> str:
    head = f"{indent}{key}:{'' if commands else ' []'}{f' # {remark}' if remark else ''}"
    return "\n".join([head, *_items(commands, indent)])


def _items(values: Strings, indent: str = "") -> list[str]:
    return [f"{indent}  - {_scalar(value)}" for value in values]


def _scalar(text: str) -> str:
    """Quoted only where YAML needs it."""
    needs_quotes = re.search(r"^[^\w.]|: | #|[: ]$|^(?:null|Null|NULL|)$", text) or not text.isprintable()
    return in_quotes(text) if needs_quotes else text
