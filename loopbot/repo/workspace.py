"""A folder that holds one tree at a time, with a home of its own, in which commands run sandboxed."""

import os
import random
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from loopbot.core.config import CONFIG_PATH, Config
from loopbot.core.errors import LoopbotError, SetupFailed
from loopbot.core.progress import Progress
from loopbot.core.text import shorten
from loopbot.repo import process
from loopbot.repo.folders import copy_home, remove
from loopbot.repo.git import Git
from loopbot.repo.process import Launch, Result, tool
from loopbot.repo.sandbox import Access, Room, Sandbox
from loopbot.repo.shell import Shell
from loopbot.repo.snapshot import Snapshots
from loopbot.repo.store import Store, make_git_dir

CLOCK_TICK_SECONDS = 0.011
_OFFLINE = Access()


class Workspace:
    def __init__(
        self, folder: Path, store: Store, sandbox: Sandbox, config: Config, cache: Path, progress: Progress
    ):
        self.store, self.sandbox = store, sandbox
        self.tree, self.scratch, self._home = folder / "tree", folder / "scratch", folder / "home"
        self._config, self._cache, self._progress = config, cache, progress
        self._commit: str | None = None  # None while the folder may hold something else
        self._only_read: str | None = None  # the commit, if the last borrower could not write to it
        # The sandbox reads this git folder and cannot write it; the harness never reads settings from the tree.
        self._git_dir = folder / "git"
        stores = [store.folder / "objects", *store.borrowed]
        views = {folder / f"objects-{number}": path for number, path in enumerate(stores)}
        make_git_dir(self._git_dir, store.checkout, list(views), bare=False)
        git = Git(self.tree, store.git.env)
        self._git = git.with_env(GIT_WORK_TREE=self.tree, GIT_INDEX_FILE=self._git_dir / "index")
        uid = random.randrange(50_000, 60_000)
        self._room = Room(self.tree, self._home, self.scratch, self._git_dir, views, uid)
        for view, path in views.items():
            view.symlink_to(path)

    def prepare(self, commit: str, trusted: bool = False) -> None:
        """Make the folder hold this commit and what `setup` makes of it, and nothing from before."""
        self._lay_out(commit)
        self._renew_home()
        self._setup()
        litter = [pattern for language in self.sandbox.languages for pattern in language.litter]
        self._snapshots = Snapshots(self._git, self._git_dir / "index", litter)
        if self._config.setup:
            self._snapshots.disown(self._snapshots.edited())
        if trusted:
            self.share_home()
        self._commit = commit

    def enter(self, commit: str, trusted: bool = False) -> None:
        """Prepare the folder, unless it holds this commit already."""
        if self._commit != commit:
            self.prepare(commit, trusted)

    @contextmanager
    def lend(self, commit: str, *, writable: bool, trusted: bool = False) -> Iterator[Shell]:
        """A shell on a clean tree, prepared on first use. No gate runs in the tree afterwards."""

        def launch() -> Launch:
            self.enter(commit, trusted)
            return self._launch(Access(writable=writable))

        shell = Shell(launch)
        self._commit = commit if self._only_read == commit else None
        try:
            yield shell
        finally:
            could_write = writable or not self.sandbox.has_mounts
            self._commit, self._only_read = None, None if could_write else self._commit
            shell.close()

    @contextmanager
    def altered(self, commit: str, files: Mapping[str, bytes]) -> Iterator[None]:
        """The commit with some files replaced, without another `setup`."""
        self.enter(commit)
        try:
            for path, content in files.items():
                self.put(self.tree / path, content)
            yield
        finally:
            self._commit = None

    def _lay_out(self, commit: str) -> None:
        self._commit = self._only_read = None
        pointer = self.tree / ".git"
        self.tree.mkdir(exist_ok=True)
        if (self._git_dir / "index").exists():
            remove(pointer)
            self._drop_touched_files()
            for path in self._git.fields("ls-files", "-z", "--others", "--directory"):  # ignored ones too
                remove(self.tree / path)
        self._git("read-tree", "--reset", "-u", commit)
        pointer.write_bytes(b"gitdir: " + os.fsencode(self._git_dir) + b"\n")
        (self._git_dir / "HEAD").write_text(commit + "\n")
        if (self.store.folder / "shallow").exists():
            shutil.copy(self.store.folder / "shallow", self._git_dir)

    def _drop_touched_files(self) -> None:
        """Git compares whole seconds, so it would miss a quick edit, or else hash every file to be sure.

        A file's change time is finer, and no process can set it back.
        """
        index, mark = self._git_dir / "index", self._git_dir / "laid-out"
        mark.touch()
        os.utime(mark, (0, index.stat().st_mtime - CLOCK_TICK_SECONDS))
        if tool("find", self.tree, "-type", "f", "-cnewer", mark, "-delete") is None:
            os.utime(index, (0, time.time() + 1))

    def _renew_home(self) -> None:
        remove(self.scratch)
        self.scratch.mkdir()
        copy_home(self._cache, self._home)
        remove(self._home / ".gitconfig")
        (self._home / ".gitconfig").write_text("[safe]\ndirectory = *\n")
        self._hand_over(self.tree, self._home, self.scratch)

    def share_home(self) -> None:
        """Let later trees start from this home. Only the base's code may have run in it."""
        copy_home(self._home, self._cache)

    def setup_again(self) -> None:
        """After the builder changed a manifest. A lock file that this updates is part of the change."""
        before = self._snapshots.edited(untracked_only=True)
        self._setup()
        self._snapshots.disown(self._snapshots.edited(untracked_only=True) - before)

    def _setup(self) -> None:
        for command in self._config.setup:
            self._progress.doing(f"setup: {command}")
            result = self.run(command, Access(network=True))
            if result.exit:
                fault = f"`{command}` under `setup` in {CONFIG_PATH} exited {result.exit}."
                raise SetupFailed(fault, shorten(result.output, 3000))

    def put(self, path: Path, content: bytes) -> None:
        """Write a file in the tree or the scratch folder without following what code may have left there."""
        if not path.parent.resolve().is_relative_to(self.tree.parent.resolve()):
            raise LoopbotError(f"{path.parent} was replaced by a link that leaves the workspace.")
        remove(path)
        path.write_bytes(content)
        self._hand_over(path)

    def _hand_over(self, *paths: Path) -> None:
        if self.sandbox.mode == "user":
            tool("chown", "-Rh", f"{self._room.uid}:{self._room.uid}", *paths)

    def _launch(self, access: Access, *argv: str) -> Launch:
        bash = (shutil.which("bash") or "bash", "--noprofile", "--norc", *argv)
        return self.sandbox.launch(self._room, bash, access)

    def run(self, command: str, access: Access = _OFFLINE, minutes: float = 0) -> Result:
        launch = self._launch(access, "-o", "pipefail", "-c", command)
        return process.run(launch, (minutes or self._config.limits.gate_minutes) * 60)

    def snapshot(self) -> str | None:
        """Commit what the folder now holds, less what is ignored; None if it was never prepared.

        No process may be running in it.
        """
        tree = self._snapshots.write_tree() if self._commit else None
        return self.store.commit(tree, {}, parents=[self._commit]) if tree and self._commit else self._commit
