"""The settings that `init` writes: a preset for each lock file or build file. No CI file is read."""

import posixpath
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.settings.config import Config, Gates, Package, SandboxSettings, Tools, tool_name
from loopbot.onboard.stacks import Found, find_stacks
from loopbot.proof.languages.project import Project, Stack, in_folder, once, reached


class Draft(Struct, frozen=True):
    config: Config
    stacks: list[Stack]
    notes: list[str]


def draft_for(project: Project) -> Draft:
    notes: list[str] = []
    found = find_stacks(project, notes)
    stacks = [stack for _, stack in found]
    notes += [note for stack in stacks for note in stack.notes]
    tools: dict[str, str] = {}
    for tool in (tool for stack in stacks for tool in stack.tools):
        tools.setdefault(tool_name(tool), tool)  # one version of each

    packages = _packages(found)
    root = packages.pop(".", Package())
    if all(package.gates == Gates() for package in packages.values()):
        packages = {}  # the root's gates cover them

    install = once(_from_root(folder, command) for folder, stack in found for command in stack.install)
    named = [name for stack in stacks for name in stack.install_env]
    env = {name: value for stack in stacks for name, value in stack.env.items()}
    install_env = once(name for name in named if install and name not in env)
    setup = [in_folder(folder, command) for folder, stack in found for command in stack.setup]
    globs = [_anchored(folder, glob) for folder, stack in found for glob in stack.install_from]
    unsure = [_from_root(at, line) for at, stack in found if not stack.install_from for line in stack.install]
    if unsure and globs and install_env:  # a token needs `install_from`, so those wait for the whole tree
        install, setup = once(line for line in install if line not in unsure), [*unsure, *setup]
    elif unsure:
        globs = []
    config = Config(
        gates=root.gates,
        focused=root.focused,
        tools=Tools(tuple(tools.values())),
        install=install,
        install_from=once(globs),
        install_env=install_env,
        setup=once(setup),
        env=env,
        sandbox=SandboxSettings(share=once(path for stack in stacks for path in stack.share)),
        packages=_without_cycles(packages),
    )
    return Draft(config, stacks, list(once(notes)))


def _from_root(folder: str, command: str) -> str:
    """What goes into the home is the same from any folder, and is needed once."""
    return command if "--prefix ~/" in command else in_folder(folder, command)


def _anchored(folder: str, glob: str) -> str:
    return "!" * glob.startswith("!") + posixpath.normpath(posixpath.join("/", folder, glob.lstrip("!")))


def _packages(found: Sequence[Found]) -> dict[str, Package]:
    """The root is among them, as `.`."""
    packages: dict[str, Package] = {}
    for home, stack in found:
        for folder, package in _parts(home, stack):
            earlier = packages.get(folder, Package())  # in another language
            gates = Gates(
                once([*earlier.gates.v0, *package.gates.v0]), once([*earlier.gates.v1, *package.gates.v1])
            )
            focused = earlier.focused or package.focused
            packages[folder] = Package(gates, focused, once([*earlier.needs, *package.needs]))
    return packages


def _parts(home: str, stack: Stack) -> Iterator[tuple[str, Package]]:
    def from_root(folder: str) -> str:
        return posixpath.normpath(posixpath.join(home, folder))

    # A workspace in a folder must behave as one in the root: its own gates run for any of its members.
    yield home, Package(Gates(stack.v0, stack.v1), stack.focused, tuple(map(from_root, stack.packages)))
    for folder, package in stack.packages.items():
        yield from_root(folder), replace(package, needs=tuple(map(from_root, package.needs)))


def _without_cycles(packages: dict[str, Package]) -> dict[str, Package]:
    """`needs` cannot hold one. A lost link is safe: a package is skipped only if it passes with its `needs`."""
    kept: dict[str, list[str]] = {folder: [] for folder in packages}
    for folder, package in packages.items():
        kept[folder] = [each for each in package.needs if each in kept and folder not in reached(kept, each)]
    return {folder: replace(each, needs=tuple(kept[folder])) for folder, each in packages.items()}
