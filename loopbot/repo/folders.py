"""Handling folders that other people's code has had."""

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


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def is_reached_directly(path: Path) -> bool:
    """No folder above it is a link."""
    return os.path.realpath(path.parent) == str(path.parent)


def give_to(owner: int | None, *paths: Path) -> None:
    """With all that is in them. What the user has already is not touched, and so keeps its change time."""
    if owner is not None:
        tool("find", *paths, "!", "-uid", str(owner), "-exec", "chown", "-h", f"{owner}:{owner}", "{}", "+")
