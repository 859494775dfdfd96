"""A folder that holds one tree at a time, with a home of its own, in which commands run sandboxed."""

import os
import random
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from loopbot.core.config import CONFIG_PATH, Config
from loopbot.core.errors import LoopbotError, SetupFailed
from loopbot.core.progress import Progress
from loopbot.core.text import shorten
from loopbot.repo import process
from loopbot.repo.git import Git, GitFailed
from loopbot.repo.process import Launch, Result, tool
from loopbot.repo.sandbox import Room, Sandbox
from loopbot.repo.shell import Shell
from loopbot.repo.store import Store, make_git_dir

# Left by interpreters and runners, and never meant as part of a change.
LITTER = "__pycache__/\n*.pyc\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\n.hypothesis/\n"
CLOCK_TICK_SECONDS = 0.011


class BadTree(LoopbotError):
    pass


class Workspace:
    def __init__(
        self, folder: Path, store: Store, sandbox: Sandbox, config: Config, cache: Path, progress: Progress
    ):
        self.store, self.sandbox = store, sandbox
        self.tree, self.scratch, self._home = folder / "tree", folder / "scratch", folder / "home"
        self._config, self._cache, self._progress = config, cache, progress
        self.commit: str | None = None  # None while the folder may hold something else
        self._made_by_setup: set[str] = set()
        # The sandbox reads this git folder and cannot write it; the harness never reads settings from the tree.
        self._git_dir = folder / "git"
        objects = [store.folder / "objects", *store.borrowed]
        make_git_dir(
            self._git_dir, store.checkout, [folder / f"objects-{n}" for n in range(len(objects))], bare=False
        )
        self._git = Git(self.tree, store.git.env).with_env(
            GIT_WORK_TREE=self.tree, GIT_INDEX_FILE=self._git_dir / "index"
        )
        views = {folder / f"objects-{n}": path for n, path in enumerate(objects)}
        self._room = Room(
            self.tree, self._home, self.scratch, self._git_dir, views, random.randrange(50_000, 60_000)
        )
        for view, path in views.items():
            view.symlink_to(path)
        (store.folder / "info/exclude").write_text(LITTER)

    def prepare(self, commit: str, trusted: bool = False) -> None:
        """Make the folder hold this commit and what `setup` makes of it, and nothing from before."""
        self._lay_out(commit)
        self._renew_home()
        self.setup()
        if trusted:
            self.keep_cache()
        self.commit = commit

    def _lay_out(self, commit: str) -> None:
        self.commit = None
        pointer = self.tree / ".git"
        self.tree.mkdir(exist_ok=True)
        if (self._git_dir / "index").exists():
            remove(pointer)
            self._drop_touched_files()
            self._git("clean", "-qffdx", ok=(0, 1))
            for path in self._git.fields("ls-files", "-z", "--others", "--directory"):
                remove(self.tree / path)  # what a test made read-only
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
        _copy(self._cache, self._home)
        remove(self._home / ".gitconfig")
        (self._home / ".gitconfig").write_text("[safe]\ndirectory = *\n")
        self._hand_over(self.tree, self._home, self.scratch)

    def keep_cache(self) -> None:
        """Let later trees start from this home. Only the base's code may have run in it."""
        _copy(self._home, self._cache)

    def setup(self) -> None:
        before = set(self._untracked()) if self._config.setup and self.commit else set()
        for command in self._config.setup:
            self._progress.doing(f"setup: {command}")
            result = self.run(command, network=True)
            if result.exit:
                raise SetupFailed(
                    f"`{command}` under `setup` in {CONFIG_PATH} exited {result.exit}.",
                    shorten(result.output, 3000),
                )
        if self._config.setup:
            self._made_by_setup = (self._made_by_setup if self.commit else set()) | (
                set(self._untracked()) - before
            )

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

    def _launch(
        self, *argv: str, network: bool = False, writable: bool = True, env: Sequence[str] = ()
    ) -> Launch:
        bash = (shutil.which("bash") or "bash", "--noprofile", "--norc", *argv)
        return self.sandbox.launch(self._room, bash, network=network, writable=writable, env=env)

    def run(
        self, command: str, *, network: bool = False, env: Sequence[str] = (), minutes: float = 0
    ) -> Result:
        launch = self._launch("-o", "pipefail", "-c", command, network=network, env=env)
        return process.run(launch, (minutes or self._config.limits.gate_minutes) * 60)

    def shell(self, commit: str, *, writable: bool, trusted: bool = False) -> Shell:
        """A shell on this commit. The folder is prepared only if the shell is used."""

        def launch() -> Launch:
            if self.commit != commit:
                self.prepare(commit, trusted)
            return self._launch(writable=writable)

        return Shell(launch)

    def _untracked(self) -> list[str]:
        return self._git.fields("ls-files", "-z", "--others", "--exclude-standard")

    def snapshot(self) -> str:
        """Commit what the folder now holds, less what is ignored. No process may be running in it."""
        try:
            return self._snapshot()
        except (GitFailed, OSError) as error:
            raise BadTree(f"The tree holds something that git cannot commit: {error}") from None

    def _holds_file(self, path: str) -> bool:
        file = self.tree / path
        is_reached_directly = os.path.realpath(file.parent) == str(file.parent)
        return is_reached_directly and (file.is_symlink() or file.is_file())

    def _snapshot(self) -> str:
        assert self.commit
        index = self._git_dir / "snapshot"
        shutil.copy2(self._git_dir / "index", index)
        git = self._git.with_env(GIT_INDEX_FILE=index)
        # Not `git add`, which would run git inside a nested repository, under that repository's settings.
        while True:
            listed = git.fields("ls-files", "-z", "--modified", "--others", "--exclude-standard")
            paths = [path for path in listed if path not in self._made_by_setup]
            if not (nested := [self.tree / path / ".git" for path in paths if path.endswith("/")]):
                break
            for git_dir in nested:  # as `cargo new` leaves one; its files are part of the change
                remove(git_dir)
                if os.path.lexists(git_dir):
                    raise OSError(f"{git_dir} cannot be removed")
        if not paths:
            return self.commit
        gone = [path for path in paths if not self._holds_file(path)]
        for options, some in (
            (["--force-remove"], gone),
            (["--add", "--remove", "--replace"], set(paths) - set(gone)),
        ):
            if some:
                git(
                    "update-index",
                    *options,
                    "-z",
                    "--stdin",
                    stdin=b"".join(os.fsencode(p) + b"\0" for p in sorted(some)),
                )
        return self.store.commit(git("write-tree"), {}, "work in progress", [self.commit])


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    with suppress(OSError, RecursionError):
        shutil.rmtree(path)
    if path.exists():  # too deep for Python, or read-only as Go's module cache is
        tool("chmod", "-R", "u+rwX", path)
        tool("rm", "-rf", "--", path)


def _copy(source: Path, target: Path) -> None:
    remove(target)
    if source.is_dir() and any(entry.name != ".gitconfig" for entry in source.iterdir()):
        tool("cp", "-a", source, target)
    target.mkdir(parents=True, exist_ok=True)
