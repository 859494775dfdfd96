"""Putting LFS files' content in the place of their pointers, as a checkout does."""

import shutil
import threading
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from loopbot.core.errors import BrokenSetUp, LoopbotError
from loopbot.core.progress import Progress
from loopbot.core.text import in_a_row
from loopbot.core.threads import Remote
from loopbot.git import lfs
from loopbot.git.command import Git, zero_terminated
from loopbot.git.lfs_server import LfsServer
from loopbot.git.store import Store
from loopbot.git.upstream import Upstream

MOST_BYTES = 200_000_000  # to download in one run, the smallest first
_REMEDY = "Have the job's checkout fetch LFS files, or run `git lfs pull` in it."


class LargeFiles:
    def __init__(self, store: Store, upstream: Upstream, progress: Progress) -> None:
        remote = upstream.origin.remote if upstream.origin else Remote(str(store.checkout.git_dir))
        self._store, self._server, self._progress = store, LfsServer(store, remote, upstream.commit), progress
        self._lock = threading.Lock()
        self._tried: set[lfs.Pointer] = set()
        self.are_in_use = False
        self.missing: set[str] = set()  # paths that were left as pointers

    def fill_in(self, git: Git, paths: Sequence[str]) -> list[str]:
        """In git's work tree. Returns the paths that it filled in."""
        found = {path: lfs.pointer_at(git.cwd / path) for path in lfs.sent_there(git, paths)}
        pointers = {path: pointer for path, pointer in found.items() if pointer}
        with self._lock:
            self._download(pointers)
        contents = {path: file for path, each in pointers.items() if (file := self._store.lfs.find(each))}
        for path, file in contents.items():
            shutil.copyfile(file, Path(git.cwd, path))
        self.are_in_use |= bool(contents)
        self.missing |= pointers.keys() - contents.keys()
        return list(contents)

    def require_all(self) -> None:
        """For when something fails on the base, which may be for want of them."""
        if self.missing:
            files = in_a_row(sorted(self.missing), 3)
            raise BrokenSetUp(
                f"The base fails here, and these files from Git LFS could not be had: {files}.", _REMEDY
            )

    def _download(self, pointers: dict[str, lfs.Pointer]) -> None:
        lacking = [
            path for path, each in pointers.items() if not (each in self._tried or self._store.lfs.find(each))
        ]
        lacking.sort(key=lambda path: pointers[path].size)
        self._tried |= {pointers[path] for path in lacking}
        sizes = accumulate(pointers[path].size for path in lacking)
        try:
            if wanted := {
                path: pointers[path] for path, size in zip(lacking, sizes, strict=True) if size <= MOST_BYTES
            }:
                self._server.fetch(wanted)
        except LoopbotError as error:  # the gates may do without them
            self._progress.say(str(error))
        if left := [path for path in lacking if not self._store.lfs.find(pointers[path])]:
            self._progress.say(f"These files from Git LFS stay pointers: {in_a_row(left, 3)}. {_REMEDY}")


def hide_from_git(git: Git, paths: Sequence[str]) -> None:
    """In the sandbox git has no filter, and would take them for edited."""
    if paths:
        git("update-index", "--assume-unchanged", "-z", "--stdin", stdin=zero_terminated(paths))
