"""Which of a fresh checkout's files a command has read, as their access times show."""

import os
import posixpath
from collections.abc import Iterable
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


def reads_among(tree: Path, paths: Iterable[str]) -> Reads:
    """Nothing has a use for loopbot's settings. What read those read everything, as `git status` can."""
    if _was_read(tree / CONFIG_PATH):
        return Reads()
    is_read = {path: _was_read(tree / path) for path in paths}
    files = frozenset(path for path in is_read if is_read[path])
    unread_kinds = {_kind(path) for path in is_read if not is_read[path]}
    return Reads(files, frozenset(map(_kind, files)) - unread_kinds)


def _was_read(file: Path) -> bool:
    """Even with `relatime`, the first read after a change is noted."""
    with suppress(OSError):
        times = os.lstat(file)
        return times.st_atime_ns > times.st_ctime_ns
    return False


def _kind(path: str) -> str:
    return posixpath.join(posixpath.dirname(path), "*" + posixpath.splitext(path)[1])
