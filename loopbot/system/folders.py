"""Handling folders that other people's code has had."""

import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from loopbot.system.process import leave_running, tool

PATIENCE_SECONDS = 0.5


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    with suppress(OSError, RecursionError):
        shutil.rmtree(path)
    if path.exists():  # too deep for Python, or read-only as Go's module cache is
        tool("chmod", "-R", "u+rwX", path)
        tool("rm", "-rf", "--", path)


def remove_without_waiting(folder: Path) -> None:
    """Its name is free at once. Copies of a large install take seconds to delete, and may outlast loopbot."""
    doomed = folder.rename(folder.with_name(f"{folder.name}-{secrets.token_hex(4)}-gone"))
    script = 'rm -rf -- "$1" || { chmod -R u+rwX -- "$1"; rm -rf -- "$1"; }'
    with suppress(FileNotFoundError):  # PATH may be bare
        if leave_running(["sh", "-c", script, "sh", doomed], PATIENCE_SECONDS):
            return
    remove(doomed)


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def is_reached_directly(path: Path) -> bool:
    """No folder above it is a link."""
    return os.path.realpath(path.parent) == str(path.parent)


def give_to(owner: int, *paths: Path) -> None:
    """With all that is in them. What the user has already is not touched, and so keeps its change time."""
    tool("find", *paths, "!", "-uid", str(owner), "-exec", "chown", "-h", f"{owner}:{owner}", "{}", "+")
