"""Reading a builder's folder back into git, without trusting anything in it."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from loopbot.core.errors import LoopbotError
from loopbot.git import lfs
from loopbot.git.command import Git, GitFailed, zero_terminated
from loopbot.git.store import Store
from loopbot.system.folders import is_reached_directly, remove


class BadTree(LoopbotError):
    pass


class Snapshots:
    def __init__(self, git: Git, index: Path, litter: Iterable[str], store: Store) -> None:
        self._store = store
        self._excluded = [f"--exclude={pattern}" for pattern in litter]
        self._git, self._index, self._tree = git, index, git.cwd
        self._disowned: dict[str, int | None] = {}  # path -> its change time then

    def edited(self) -> set[str]:
        options = ("--others", "--modified", "--exclude-standard", *self._excluded)
        listed = self._git.fields("ls-files", "-z", *options)
        return {path for path in listed if self._disowned.get(path, -1) != self._changed_at(path)}

    def disown(self, paths: Iterable[str]) -> None:
        """These are no part of the change, unless the builder then edits them."""
        self._disowned |= {path: self._changed_at(path) for path in paths}

    def _changed_at(self, path: str) -> int | None:
        file = self._tree / path
        return file.lstat().st_ctime_ns if self._is_file(path) else None

    def _is_file(self, path: str) -> bool:
        file = self._tree / path
        return is_reached_directly(file) and (file.is_symlink() or file.is_file())

    def write_tree(self) -> str | None:
        """None if nothing was changed."""
        try:
            return self._write_tree(self._builders_paths())
        except (GitFailed, OSError) as error:
            raise BadTree(f"The tree holds something that git cannot commit: {error}") from None

    def _builders_paths(self) -> list[str]:
        while True:
            paths = sorted(self.edited())
            if not (nested := [self._tree / path / ".git" for path in paths if path.endswith("/")]):
                return paths
            for git_dir in nested:  # as `cargo new` leaves one; its files are part of the change
                remove(git_dir)
                if os.path.lexists(git_dir):
                    raise OSError(f"{git_dir} cannot be removed")

    def _write_tree(self, paths: list[str]) -> str | None:
        if not paths:
            return None
        git = self._git.with_env(GIT_INDEX_FILE=shutil.copy2(self._index, f"{self._index}-snapshot"))
        # Not `git add`, which would run git inside a nested repository, under that repository's settings.
        present = [path for path in paths if self._is_file(path)]
        if gone := [path for path in paths if not self._is_file(path)]:
            git("update-index", "--force-remove", "-z", "--stdin", stdin=zero_terminated(gone))
        git("update-index", "--add", "--replace", "-z", "--stdin", stdin=zero_terminated(present))
        self._send_to_lfs(git, present)
        return git("write-tree")

    def _send_to_lfs(self, git: Git, paths: list[str]) -> None:
        for path in lfs.sent_there(git, paths):
            file = self._tree / path
            if not (file.is_symlink() or lfs.pointer_at(file)) and file.stat().st_size:
                mode = git("ls-files", "--stage", "--", path).split()[0]
                pointer = self._store.blob(self._store.lfs.add(file).text, mode)
                git("update-index", "--cacheinfo", mode, pointer.id, path)
