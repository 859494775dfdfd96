"""Which of a fresh checkout's files a command has read, as their access times show."""

import os
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from msgspec import Struct
from msgspec.structs import astuple


class Reads(Struct, frozen=True):
    files: frozenset[str] = frozenset()
    kinds: frozenset[str] = frozenset()  # as `schemas/*.json`, if all were read: a new one would be too
    listed: frozenset[str] = frozenset()  # the folders whose names were read
    names: frozenset[tuple[str, str]] = frozenset()  # what was in each

    def covers(self, path: str) -> bool:
        is_a_new_name = any(entry[0] in self.listed and entry not in self.names for entry in _entries(path))
        return path in self.files or is_a_new_name or not self.kinds.isdisjoint(_kinds(path))

    def __or__(self, other: "Reads") -> "Reads":
        return Reads(*(ours | theirs for ours, theirs in zip(astuple(self), astuple(other), strict=True)))


def files_read(tree: Path, paths: Collection[str]) -> set[str]:
    """And folders, with a slash after them. Empty, too, where the file system keeps no access times."""
    folders = {f"{folder}/" for path in paths for folder, _ in _entries(path)}
    return {path for path in (*paths, *folders) if _was_read(tree / path)}


def listings_among(paths: Iterable[str], read: set[str]) -> Reads:
    names = frozenset(entry for path in paths for entry in _entries(path) if f"{entry[0]}/" in read)
    return Reads(listed=frozenset(folder for folder, _ in names), names=names)


def _entries(path: str) -> list[tuple[str, str]]:
    """Each folder below the root on the way to it, with the next name."""
    parts = path.split("/")
    return [("/".join(parts[:at]), parts[at]) for at in range(1, len(parts))]


def reads_among(paths: Collection[str], read: set[str]) -> Reads:
    files = frozenset(read.intersection(paths))
    if not files:
        return Reads()
    unread = {kind for path in paths if path not in read for kind in _kinds(path)}
    return Reads(files, frozenset(kind for path in files for kind in _kinds(path)) - unread)


def _was_read(file: Path) -> bool:
    """Even with `relatime`, the first read after a change is noted."""
    with suppress(OSError):
        times = os.lstat(file)
        is_linked = stat.S_ISREG(times.st_mode) and times.st_nlink > 1
        return times.st_atime_ns > times.st_ctime_ns or is_linked
    return False


def _kinds(path: str) -> list[str]:
    """Its extension in its own folder, and at any depth under each folder that leads to it."""
    file = PurePosixPath(path)
    return [f"{file.parent}/*{file.suffix}", *(f"{folder}/**{file.suffix}" for folder in file.parents[:-1])]
