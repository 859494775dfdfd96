"""Removing and copying folders that other people's code has had."""

import shutil
from contextlib import suppress
from pathlib import Path

from loopbot.repo.process import tool


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    with suppress(OSError, RecursionError):
        shutil.rmtree(path)
    if path.exists():  # too deep for Python, or read-only as Go's module cache is
        tool("chmod", "-R", "u+rwX", path)
        tool("rm", "-rf", "--", path)


def copy_home(source: Path, target: Path) -> None:
    """Replaces the target. A home with nothing but loopbot's own .gitconfig is not worth a process."""
    remove(target)
    if source.is_dir() and any(entry.name != ".gitconfig" for entry in source.iterdir()):
        tool("cp", "-a", source, target)
    target.mkdir(parents=True, exist_ok=True)
