"""Removing and copying folders that other people's code has had."""

import os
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


def parts_of(folder: Path, depth: int = 2) -> list[Path]:
    """What lies that many levels down, following no link."""
    if not depth or folder.is_symlink() or not folder.is_dir() or not os.access(folder, os.R_OK | os.X_OK):
        return [folder]
    return [part for entry in folder.iterdir() for part in parts_of(entry, depth - 1)]


def copy_home(source: Path, target: Path) -> None:
    """Replaces the target. A home with nothing but loopbot's own .gitconfig is not worth a process."""
    remove(target)
    if source.is_dir() and any(entry.name != ".gitconfig" for entry in source.iterdir()):
        tool("cp", "-a", source, target)
    target.mkdir(parents=True, exist_ok=True)
