"""Which of a fresh checkout's files a command has read, as their access times show."""

import os
import posixpath
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from loopbot.core.config import CONFIG_PATH


class Reads(Struct, frozen=True):
    files: frozenset[str] = frozenset()
    kinds: frozenset[str] = frozenset()  # as `schemas/*.json`, if all were read: a new one would be too

    def covers(self, path: str) -> bool:
        return path in self.files or _kind(path) in self.kinds

    def __or__(self, other: "Reads") -> "Reads":
        return Reads(self.files | other.files, self.kinds | other.kinds)


def files_read(tree: Path, paths: Iterable[str]) -> set[str] | None:
    """None if that cannot be told: no access times are kept, or all was read, as `git status` can do.

    Nothing has a use for loopbot's settings, so they show the second.
    """
    read = {path for path in paths if _was_read(tree / path)}
    return read if read and CONFIG_PATH not in read else None


def reads_among(paths: Collection[str], read: set[str]) -> Reads:
    files = frozenset(read.intersection(paths))
    return Reads(files, frozenset(map(_kind, files)) - {_kind(path) for path in paths if path not in read})


def _was_read(file: Path) -> bool:
    """Even with `relatime`, the first read after a change is noted."""
    with suppress(OSError):
        times = os.lstat(file)
        is_linked = stat.S_ISREG(times.st_mode) and times.st_nlink > 1
        return times.st_atime_ns > times.st_ctime_ns or is_linked
    return False


def _kind(path: str) -> str:
    return posixpath.join(posixpath.dirname(path), "*" + posixpath.splitext(path)[1])
