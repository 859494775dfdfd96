"""Which gates there are, and which of them a change runs."""

from collections.abc import Collection, Iterable
from typing import Literal

from msgspec import Struct

from loopbot.core.settings.config import Config, Package

Level = Literal["v0", "v1", "v2"]
LEVELS: tuple[Level, ...] = ("v0", "v1", "v2")


class Gate(Struct, frozen=True):
    run: str
    package: str = ""  # the folder that it runs in; empty for the root

    def __str__(self) -> str:
        return f"`{self.run}` in {self.package}" if self.package else f"`{self.run}`"


def parts(config: Config) -> dict[str, Package]:
    """The packages, after the top level under an empty name."""
    return {"": Package(config.gates, config.focused), **config.packages}


def all_gates(config: Config, *levels: Level) -> list[Gate]:
    return gates_of(config, config.packages, *levels)


def gates_of(config: Config, packages: Collection[str], *levels: Level) -> list[Gate]:
    """The top level's and these packages', level by level."""
    chosen = {name: part.gates for name, part in parts(config).items() if not name or name in packages}
    return [Gate(run, name) for level in levels for name in chosen for run in getattr(chosen[name], level)]


def gates_before(config: Config, gate: Gate) -> tuple[Gate, ...]:
    """Those whose files a test gate sees: the earlier test gates of the top level and of its own package."""
    in_order = list(dict.fromkeys(gates_of(config, [gate.package], "v1", "v2")))
    return tuple(in_order[: in_order.index(gate)]) if gate in in_order else ()


def is_within(path: str, package: str) -> bool:
    return not package or path == package or path.startswith(package + "/")


def relative(path: str, package: str) -> str:
    return path.removeprefix(package + "/") if package else path


def affected(config: Config, paths: Iterable[str]) -> set[str]:
    """The packages that hold these paths, and all that need those. A path outside them all affects all."""
    found: set[str] = set()
    for path in paths:
        found |= {name for name in config.packages if is_within(path, name)} or config.packages.keys()
    while more := {name for name, each in config.packages.items() if found.intersection(each.needs)} - found:
        found |= more
    return found


def tested_by(config: Config, path: str) -> str:
    """The innermost package with tests of its own that holds the path, or else the top level."""
    with_tests = [name for name, each in config.packages.items() if each.gates.v1 or each.focused]
    return max((name for name in with_tests if is_within(path, name)), key=len, default="")
