"""A tree that is ready for gates or for a role: laid out, installed and set up."""

import math
import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path

from loopbot.core.errors import SetupFailed
from loopbot.core.settings.config import CONFIG_PATH
from loopbot.core.settings.packages import Gate
from loopbot.core.text import shorten
from loopbot.core.tokens import redact
from loopbot.sandbox.install import Installs
from loopbot.sandbox.launch import Access
from loopbot.sandbox.shell import Shell
from loopbot.sandbox.snapshot import Snapshots
from loopbot.sandbox.stage import Stage
from loopbot.sandbox.work_tree import Installed, WorkTree
from loopbot.system.folders import files_changed_since, is_folder
from loopbot.system.process import Launch, Result

AS_A_GATE = Access(services=True)


class Workspace:
    def __init__(self, stage: Stage, installs: Installs) -> None:
        self.stage, self.installs, self.store, self.sandbox = stage, installs, stage.store, stage.sandbox
        self.tree, self.scratch = stage.room.tree, stage.room.scratch
        self._config, self._files = stage.config, WorkTree(stage)
        self._commit: str | None = None  # None while the folder may hold something else
        self.quick_gates_run: set[Gate] = set()  # since it was prepared

    def another(self) -> "Workspace":
        """With files of its own, and the same installs."""
        return Workspace(self.stage, self.installs)

    def alongside(self, called_off: threading.Event) -> "Workspace":
        """For another thread, which must be given each tree's install, since it may make none."""
        return Workspace(self.stage.alongside(called_off), self.installs)

    def prepare(
        self,
        commit: str,
        trusted: bool = False,
        deadline: float = math.inf,
        installed: Installed | None = None,
    ) -> None:
        """Make the folder hold this commit and what `install` and `setup` make of it, and nothing from before."""
        self._commit = None
        self._installed = installed or self.installs.for_commit(commit)
        is_alongside = self.stage.room.stands_for is not None  # so the main one may be writing the caches
        with self.stage.caches if is_alongside else nullcontext():
            self._files.lay_out(commit, self._installed)
        self._setup(deadline)
        self._snapshots = Snapshots(self._files.git, self._files.index, self._files.litter)
        if self._config.setup or self._config.install or os.path.lexists(self.tree / ".gitattributes"):
            self._snapshots.disown(self._snapshots.edited())
        if trusted:
            self.share_caches()
        self._commit, self.quick_gates_run = commit, set()

    def holds(self, commit: str) -> bool:
        return self._commit == commit

    def lay_out_anew(self) -> None:
        """At its next use."""
        self._commit = None

    def enter(self, commit: str, trusted: bool = False, installed: Installed | None = None) -> None:
        """Prepare the folder, unless it holds this commit already."""
        if self._commit != commit:
            self.prepare(commit, trusted, installed=installed)
        self._files.bring_to_front()

    @contextmanager
    def lend(self, commit: str, *, trusted: bool = False) -> Iterator[Shell]:
        """A shell on a clean tree, prepared on first use. No gate runs in the tree afterwards."""

        def launch() -> Launch:
            self.enter(commit, trusted)
            return self._files.launch(AS_A_GATE)

        shell = Shell(launch)
        self._commit = None
        try:
            yield shell
        finally:
            self._commit = None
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

    def share_caches(self) -> None:
        """Only the base's code may have run here."""
        with self.stage.caches:
            self._files.share_caches(self._installed)

    def install_again(self) -> None:
        """After the builder changed a manifest. A lock file that this updates is part of the change."""
        self._files.bring_to_front()
        before = self._snapshots.edited(untracked_only=True)
        if self._config.install and (commit := self.snapshot()):
            installed, locks = self.installs.with_new_locks(commit)
            self._files.refurnish(installed)
            for path, content in locks.items():
                self.put(self.tree / path, content)
        try:
            self._setup()
        finally:
            self._snapshots.disown(self._snapshots.edited(untracked_only=True) - before)

    def _setup(self, deadline: float = math.inf) -> None:
        for command in self._config.setup:
            self.stage.progress.doing(f"setup: {command}")
            seconds = min(self._config.limits.gate_minutes * 60, max(deadline - time.monotonic(), 0.1))
            result = self.run(command, Access(network=True), seconds)
            if result.exit:
                fault = f"`{command}` under `setup` in {CONFIG_PATH} exited {result.exit}."
                raise SetupFailed(fault, shorten(redact(result.output), 3000))

    def put(self, path: Path, content: bytes) -> None:
        self._files.put(path, content)

    def written_since(self, moment: float) -> Iterator[str]:
        """The files that are newer than that, in the tree and where things get installed in the home."""
        self._files.bring_to_front()
        home = self.stage.room.home
        for folder in filter(is_folder, (self.tree, *home.glob("[!.]*"), *home.glob(".*/bin"))):
            yield from (str(path.relative_to(folder)) for path in files_changed_since(folder, moment))

    def stamps(self, paths: list[str]) -> list[int | None]:
        """For each file, something that changes when it is written."""
        self._files.bring_to_front()
        files = [self.tree / path for path in paths]
        return [file.lstat().st_ctime_ns if os.path.lexists(file) else None for file in files]

    def run(self, command: str, access: Access = AS_A_GATE, seconds: float = 0, folder: str = "") -> Result:
        return self._files.run(command, access, seconds, folder)

    def snapshot(self) -> str | None:
        """Commit what the folder now holds, less what is ignored; None if it was never prepared.

        No process may be running in it.
        """
        self._files.bring_to_front()
        tree = self._snapshots.write_tree() if self._commit else None
        return self.store.commit(tree, {}, parents=[self._commit]) if tree and self._commit else self._commit
