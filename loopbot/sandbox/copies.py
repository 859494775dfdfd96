"""Making one folder the same as another, again and again, by copying only what differs."""

import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from loopbot.core.errors import LoopbotError
from loopbot.system.folders import give_to, is_folder, remove
from loopbot.system.process import tool

CLOCK_TICK_SECONDS = 0.011
FILES_PER_COPY = 500

Stamp = tuple[int, int]  # a file's inode and its change time, which no process can set back
Listing = dict[str, os.stat_result]


class Mirror:
    """Remembers which files it left equal. No process may be running in either folder."""

    def __init__(self, owner: int | None = None) -> None:
        self._owner = owner  # the user to whom copies go
        self._twins: set[tuple[Stamp, Stamp]] = set()

    def copy(self, source: Path, target: Path) -> None:
        """A source that is missing counts as empty. No link is followed."""
        if not (is_folder(source) and is_folder(target)):
            remove(target)
        target.mkdir(parents=True, exist_ok=True)
        mended = (
            [self._mend(*folder) for folder in _side_by_side(source, target)] if is_folder(source) else []
        )
        give_to(self._owner, target)
        if any(mended):
            self._twins = set(_pairs(source, target))
            time.sleep(CLOCK_TICK_SECONDS)  # so that the next write gives a later stamp

    def _mend(self, source: str, target: str, wanted: Listing, found: Listing) -> bool:
        """One folder's own entries. Says whether anything was copied."""
        right = {name for name in wanted.keys() & found.keys() if self._is_right(wanted[name], found[name])}
        for name in found.keys() - right:
            remove(Path(target, name))
            del found[name]
        missing = [os.path.join(source, name) for name in wanted.keys() - right]
        for start in range(0, len(missing), FILES_PER_COPY):
            if complaint := tool("cp", "-a", "--", *missing[start : start + FILES_PER_COPY], target):
                raise LoopbotError(
                    f"What was installed could not be copied: {complaint}.", "Is the disk full?"
                )
        return bool(missing)

    def _is_right(self, wanted: os.stat_result, found: os.stat_result) -> bool:
        if stat.S_ISDIR(wanted.st_mode):
            return found.st_mode | stat.S_IRWXU == wanted.st_mode | stat.S_IRWXU
        return _twin(wanted, found) in self._twins


def _twin(one: os.stat_result, other: os.stat_result) -> tuple[Stamp, Stamp]:
    """The same whichever of the two is the source."""
    first, second = sorted((each.st_ino, each.st_ctime_ns) for each in (one, other))
    return first, second


def _listing(folder: str) -> Listing:
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):  # as in Go's module cache
        os.chmod(folder, os.stat(folder).st_mode | stat.S_IRWXU)
    with os.scandir(folder) as entries:
        return {entry.name: entry.stat(follow_symlinks=False) for entry in entries}


def _side_by_side(source: Path, target: Path) -> Iterator[tuple[str, str, Listing, Listing]]:
    """Each folder that both have, from the top. What the caller drops from a listing is not entered."""
    pending = [(str(source), str(target))]
    while pending:
        one, other = pending.pop()
        wanted, found = _listing(one), _listing(other)
        yield one, other, wanted, found
        folders = [name for name, entry in found.items() if name in wanted and stat.S_ISDIR(entry.st_mode)]
        pending += [(os.path.join(one, name), os.path.join(other, name)) for name in folders]


def _pairs(source: Path, target: Path) -> Iterator[tuple[Stamp, Stamp]]:
    for _, _, wanted, found in _side_by_side(source, target):
        yield from (_twin(wanted[name], found[name]) for name in wanted.keys() & found.keys())
