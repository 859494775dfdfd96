"""The two kinds of folder that can hold the pre-push script."""

import os
import re
import shlex
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from loopbot.core.errors import UsageError
from loopbot.git.command import Git
from loopbot.system.folders import remove
from loopbot.system.shipped import shipped

OVERLAY = "loopbot-hooks"  # hooks/forward knows this name too
_MARKERS = (b"# loopbot's pre-push hook", b"# loopbot's stand-in")

# All of githooks(5) but pre-push, and those that change what git does merely by being there.
_FORWARDED = (
    *("applypatch-msg", "pre-applypatch", "post-applypatch", "sendemail-validate"),
    *("pre-commit", "pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-commit"),
    *("pre-rebase", "post-rewrite", "post-checkout", "post-merge", "post-index-change"),
    *("pre-receive", "update", "post-receive", "post-update", "reference-transaction", "pre-auto-gc"),
    *("p4-changelist", "p4-prepare-changelist", "p4-post-changelist", "p4-pre-submit"),
)


def is_ours(path: Path) -> bool:
    return path.is_file() and any(marker in path.read_bytes() for marker in _MARKERS)


def _write(path: Path, script: str) -> None:
    python = b"python=" + os.fsencode(shlex.quote(sys.executable))
    content = (shipped("hooks") / script).read_bytes().replace(b"python=''", python)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # never write through a link
    path.write_bytes(content)
    path.chmod(0o755)


class HooksFolder:
    """An earlier hook moves to a twin of the folder. There it keeps its name, its depth and, through
    links, its neighbours: dispatchers find their work by all three."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / "pre-push"
        self.earlier = Path(f"{folder}.before-loopbot", "pre-push")
        self.under_pre_commit = folder / "pre-push.legacy"  # which pre-commit goes on running
        self._under_lefthook = folder / "pre-push.old"  # which lefthook does not

    @property
    def copies(self) -> list[Path]:
        return [path for path in (self.path, self.under_pre_commit, self._under_lefthook) if is_ours(path)]

    @property
    def has_earlier(self) -> bool:
        return os.path.lexists(self.earlier)

    def install(self) -> None:
        self.uninstall()
        if os.path.lexists(self.path):
            self._set_aside()
        _write(self.path, "pre-push")

    def _set_aside(self) -> None:
        if self.has_earlier:
            reason = f"{self.path} has replaced loopbot's hook, and {self.earlier} holds an earlier one."
            raise UsageError(reason, "Merge the two or delete one, then install again.")
        self.earlier.parent.mkdir(exist_ok=True)
        self.path.replace(self.earlier)
        for entry in self.folder.iterdir():
            twin = self.earlier.with_name(entry.name)
            if entry.name == ".gitignore":  # git does not follow a link to one
                shutil.copy(entry, twin)
            elif not os.path.lexists(twin) and entry.suffix != ".sample":
                twin.symlink_to(Path("..", entry.parent.name, entry.name))

    def uninstall(self) -> list[Path]:
        """Returns where the script was."""
        copies = self.copies
        if self._earlier_was_written_anew():
            remove(self.earlier.parent)
        for copy in copies:
            copy.unlink()
        if copies and self.has_earlier:
            self.earlier.replace(copies[0])
            remove(self.earlier.parent)
        return copies

    def _earlier_was_written_anew(self) -> bool:
        if not (self.earlier.is_file() and self.path.is_file()):
            return False
        before, now = self.earlier.read_bytes(), self.path.read_bytes()
        return before == now or (b"hook-impl" in before and b"hook-impl" in now)  # both are pre-commit's


class Overlay:
    """A hooks folder in the git directory that passes every hook on to the folder it hides.

    Its core.hooksPath is in a file that the repository's settings include last. So it outranks the value
    that husky writes, and taking it away leaves every other value as it was."""

    def __init__(self, git: Git, git_dir: Path) -> None:
        self._git, self._git_dir = git, git_dir
        self.folder = git_dir / OVERLAY
        self.path = self.folder / "pre-push"
        self._earlier = HooksFolder(self.folder).earlier
        self._settings = self.folder / "config"
        self._local = git_dir / "config"
        self._worktree = git.cwd / git("rev-parse", "--git-path", "config.worktree")

    def install(self, hidden: Path) -> None:
        scripts = {self.folder / name: "forward" for name in _FORWARDED}
        scripts |= {self._earlier: "forward", self.path: "pre-push"}
        if foreign := [path for path in scripts if path.is_file() and not is_ours(path)]:
            reason = f"Another tool has written {foreign[0]}, in loopbot's own folder."
            raise UsageError(reason, f"Move it to {hidden}, then install again.")
        self.uninstall()
        for path, script in scripts.items():
            _write(path, script)
        self._git("config", "--file", str(self._settings), "core.hooksPath", str(self.folder))
        # The remaining kinds of hook, and what a hook may look for by way of core.hooksPath.
        for entry in hidden.iterdir() if hidden.is_dir() else ():
            link = self.folder / entry.name
            if not os.path.lexists(link) and entry.suffix != ".sample":
                link.symlink_to(entry)
        is_per_worktree = self._read(self._worktree, "--includes", "--get", "core.hooksPath")
        file = self._worktree if is_per_worktree else self._local
        # Only at this path: once the repository is moved, git must fall back on the hidden folder.
        here = re.sub(r"[][*?\\]", r"\\\g<0>", str(self._git_dir))
        for pattern in (here, f"{here}/worktrees/"):
            key = f"includeIf.gitdir:{pattern}.path"
            self._git("config", "--file", str(file), "--add", key, str(self._settings))

    def uninstall(self) -> list[Path]:
        """Returns where the script was."""
        copies = HooksFolder(self.folder).copies
        ours = f"/{OVERLAY}/config$"
        for file in (self._local, self._worktree):
            for key in self._read(file, "--name-only", "--get-regexp", r"^includeif\.", ours):
                self._git("config", "--file", str(file), "--unset-all", key, ours, ok=(0, 5))
        for folder in (self.folder, self._earlier.parent):
            for entry in list(folder.iterdir()) if folder.is_dir() else ():
                if entry.is_symlink() or entry == self._settings or is_ours(entry):
                    entry.unlink()
            with suppress(OSError):  # what another tool put there stays
                folder.rmdir()
        return copies

    def _read(self, file: Path, *query: str) -> list[str]:
        return self._git.fields("config", "-z", "--file", str(file), *query, ok=(0, 1))
