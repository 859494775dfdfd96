"""A temporary clone of somebody's project, in which its commits are rebuilt with settings in them."""

import os
import subprocess
from pathlib import Path

from loopbot.core.errors import UsageError
from loopbot.core.settings.config import CONFIG_PATH
from loopbot.core.settings.parse import parse_settings


class Copy:
    def __init__(self, clone: Path, folder: Path, settings: bytes) -> None:
        self.folder, self.tree, self.settings = folder, folder / "tree", settings
        self.config = parse_settings(settings)
        self.tree.mkdir()
        self.git("clone", "-q", "--shared", str(clone.resolve()), ".")

    def git(self, *arguments: str) -> str:
        identity = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")
        done = subprocess.run(["git", *identity, *arguments], cwd=self.tree, capture_output=True)
        if done.returncode:
            raise UsageError(f"git {arguments[0]} failed: {os.fsdecode(done.stderr).strip()}")
        return os.fsdecode(done.stdout).strip("\n\0")

    def rebuild(self, commit: str, since: str = "") -> tuple[str, str]:
        """Its parent, or else `since`, and itself, with the settings in both."""
        base = self._with_settings(since or f"{commit}^", "-m", "Add the settings")
        return base, self._with_settings(
            commit, "-m", self.git("log", "-1", "--format=%s", commit), "-p", base
        )

    def _with_settings(self, commit: str, *options: str) -> str:
        self.git("read-tree", "--reset", "-u", commit)
        self.git("clean", "-qffdx")
        (self.tree / CONFIG_PATH).parent.mkdir(exist_ok=True)
        (self.tree / CONFIG_PATH).write_bytes(self.settings)
        self.git("add", "-f", CONFIG_PATH)
        return self.git("commit-tree", self.git("write-tree"), *options)
