"""Showing a stack of layers without a mount: one folder is made to hold it, by copying only what differs."""

import os
import stat
import time
from pathlib import Path

from loopbot.sandbox.layers import Entries, Layers, copy_entry, is_a_folder, mark_as_removed, merged
from loopbot.system.folders import is_folder, remove

CLOCK_TICK_SECONDS = 0.011

Stamp = tuple[int, int]  # a file's inode and its change time, which no process can set back


class Copies:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._shown: Layers = ()
        self._placed: dict[str, tuple[str, Stamp]] = {}  # each file's original, and its stamp as a true copy

    def show(self, upper: Path, layers: Layers) -> None:
        if self._shown == (upper, *layers):
            return
        if self._shown:
            self.save(self._shown[0])
        self._shown, wanted = (), merged([upper, *layers])
        self._clear(wanted)
        for path, entry in wanted.items():
            if is_a_folder(entry) or path not in self._placed:
                copy_entry(entry, f"{self._folder}/{path}")
                self._note(path, entry.path)
        time.sleep(CLOCK_TICK_SECONDS)  # so that the next write gives a later stamp
        self._shown = (upper, *layers)

    def _clear(self, wanted: Entries) -> None:
        """Remove all but the folders that are wanted, and the files that are true copies of those that are."""
        kept, pending = {}, [""]
        while pending:
            prefix = pending.pop()
            (self._folder / prefix).chmod(0o755)
            for entry in list(os.scandir(self._folder / prefix)):
                original = wanted.get(path := prefix + entry.name)
                if original and is_a_folder(original) and is_a_folder(entry):
                    pending.append(f"{path}/")
                elif original and self._placed.get(path) == (original.path, _stamp(entry.path)):
                    kept[path] = self._placed[path]
                else:
                    remove(Path(entry))
        self._placed = kept

    def save(self, upper: Path) -> None:
        """Write to the upper layer what commands have changed, as an overlay would have."""
        if self._shown[:1] != (upper,) or not upper.exists():
            return
        found = merged([self._folder])
        for path, entry in found.items():
            target = upper / path
            if self._is_unchanged(path, entry):
                continue
            for folder in reversed(Path(path).parents[:-1]):
                if not is_folder(upper / folder):
                    copy_entry(found[str(folder)], str(upper / folder))
            if not (is_a_folder(entry) and is_folder(target)):
                remove(target)
            self._note(path, str(target))
            copy_entry(entry, str(target))
        for path in merged(self._shown, lambda folder: folder in found).keys() - found.keys():
            remove(upper / path)
            mark_as_removed(upper / path)
            self._placed.pop(path, None)
        time.sleep(CLOCK_TICK_SECONDS)

    def abandon(self) -> None:
        """The harness has changed the upper layer itself, so the folder is to be filled from that."""
        self._shown, self._placed = (), {}

    def _is_unchanged(self, path: str, entry: os.DirEntry[str]) -> bool:
        return path in self._placed and self._placed[path][1] == _stamp(entry.path)

    def _note(self, path: str, original: str) -> None:
        self._placed[path] = (original, _stamp(f"{self._folder}/{path}"))


def _stamp(path: str) -> Stamp:
    """A folder is the same whatever it holds."""
    about = os.lstat(path)
    return (0, about.st_mode) if stat.S_ISDIR(about.st_mode) else (about.st_ino, about.st_ctime_ns)
