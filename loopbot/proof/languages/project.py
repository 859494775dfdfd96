"""A repository's files as `init` reads them, and what it concludes about building and testing them."""

import copy
import fnmatch
import os
import posixpath
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from loopbot.core.errors import UsageError
from loopbot.core.settings.config import Package, Strings
from loopbot.git.checkout import Checkout
from loopbot.system import process


class Stack(Struct, frozen=True, kw_only=True):
    """Its commands run in the folder where it was found, and its packages are named from there."""

    name: str
    has_tests: bool = True  # if not, `v1` is only ready for the first one
    tools: Strings = ()
    install: Strings = ()
    install_from: Strings = ()  # globs from its folder; none unless `install` surely needs no other file
    install_env: Strings = ()
    setup: Strings = ()
    env: dict[str, str] = {}
    v0: Strings = ()
    v1: Strings = ()
    focused: str = ""  # only where `v1` writes a report
    packages: dict[str, Package] = {}
    share: Strings = ()  # for `sandbox.share`
    is_a_last_resort: bool = False  # it most likely wraps another stack, if there is one
    notes: Strings = ()


class Project:
    """One folder of a repository, at first its root. Paths are relative to that folder."""

    def __init__(self, checkout: Checkout) -> None:
        self.root: Path = checkout.root
        self.folder = "."
        # Gates run on commits, so a lock file that git does not track must not shape them.
        tracked = checkout.git.fields("ls-files", "-z")
        self.files = set(tracked or checkout.git.fields("ls-files", "-z", "--others", "--exclude-standard"))
        self._top = self

    def at(self, folder: str) -> "Project":
        if folder == ".":
            return self
        inner = copy.copy(self)
        inner.root, inner.folder = self.root / folder, self.from_root(folder)
        inner.files = {path[len(folder) + 1 :] for path in self.files if path.startswith(folder + "/")}
        return inner

    def from_root(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.folder, path))

    def version(self, parts: int, files: Strings, asdf: str, program: Strings = ()) -> str:
        """As in "=22", from a file such as .nvmrc, or else from this machine's own program. Empty if neither says."""
        places = (self, self._top)
        listed = (re.search(rf"(?m)^{asdf} +(.*)", each.text(".tool-versions")) for each in places)
        texts = [*(each.text(*files) for each in places), *(found[1] for found in listed if found)]
        pattern = re.compile(r"(?m)^[^#\d\n]*(\d+" + r"\.\d+" * (parts - 1) + ")")
        found = next(filter(None, map(pattern.search, texts)), None) or pattern.search(_output_of(program))
        return f"={found[1]}" if found else ""

    def having(self, *paths: str) -> list[str]:
        return [path for path in paths if path in self.files and (self.root / path).is_file()]

    def holds(self, path: str) -> bool:
        """Whether this is a tracked file, or a folder with one."""
        return path in self.files or any(each.startswith(path + "/") for each in self.files)

    def folders_with(self, *names: str) -> list[str]:
        """Below this one."""
        found = {posixpath.dirname(path) for path in self.files if posixpath.basename(path) in names}
        # The settings cannot name a package with one of these characters.
        return sorted(each for each in found if each.isprintable() and each and not {"*", "\\"} & set(each))

    def members(self, manifest: str, globs: Sequence[str], excluded: Sequence[str]) -> list[str]:
        """The folders that a workspace's globs name."""
        folders = self.folders_with(manifest)
        return [each for each in folders if _matches_any(each, globs) and not _matches_any(each, excluded)]

    def outside(self, folders: Iterable[str]) -> set[str]:
        """The files that none of these folders holds."""
        starts = tuple(folder + "/" for folder in folders)
        return {path for path in self.files if not path.startswith(starts)}

    def text(self, *paths: str) -> str:
        """Of those that exist."""
        return "\n".join((self.root / path).read_text("utf-8-sig", "replace") for path in self.having(*paths))

    def toml(self, path: str) -> dict[str, Any]:
        import tomllib  # only `init` needs it

        try:
            return tomllib.loads(self.text(path))
        except tomllib.TOMLDecodeError as error:
            raise unreadable(self.from_root(path), error) from None


def _matches_any(folder: str, globs: Sequence[str]) -> bool:
    return any(_matches(folder.split("/"), posixpath.normpath(glob).split("/")) for glob in globs)


def _matches(parts: list[str], glob: list[str]) -> bool:
    if not glob:
        return not parts
    if glob[0] == "**":
        return any(_matches(parts[skipped:], glob[1:]) for skipped in range(len(parts) + 1))
    return bool(parts) and fnmatch.fnmatchcase(parts[0], glob[0]) and _matches(parts[1:], glob[1:])


def in_folder(folder: str, command: str) -> str:
    return command if folder == "." else f"cd {shlex.quote(folder)} && {command}"


def once(items: Iterable[str]) -> Strings:
    return tuple(dict.fromkeys(items))


def reached(needs: Mapping[str, Iterable[str]], start: str) -> list[str]:
    """This package, and all that it needs at any depth."""
    found = [start]
    for each in found:
        found += [other for other in needs[each] if other not in found]
    return found


def _output_of(program: Strings) -> str:
    if not (program and shutil.which(program[0])):
        return ""
    result = process.run(process.Launch(program, os.environ, Path("/")), seconds=10)
    return "" if result.exit else result.output


def unreadable(path: str, error: Exception) -> UsageError:
    return UsageError(f"{path} cannot be read: {error}.", "Mend it and run `loopbot init` again.")
