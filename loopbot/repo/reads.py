"""Which of a fresh checkout's files a command has read, as their access times show."""

import os
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from msgspec import Struct


class Reads(Struct, frozen=True):
    files: frozenset[str] = frozenset()
    kinds: frozenset[str] = frozenset()  # as `schemas/*.json`, if all were read: a new one would be too

    def covers(self, path: str) -> bool:
        return path in self.files or not self.kinds.isdisjoint(_kinds(path))

    def __or__(self, other: "Reads") -> "Reads":
        return Reads(self.files | other.files, self.kinds | other.kinds)


def files_read(tree: Path, paths: Iterable[str]) -> set[str]:
    """Empty, too, where the file system keeps no access times."""
    return {path for path in paths if _was_read(tree / path)}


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
