"""Finding the backlog's files in a working tree."""

import os
from collections.abc import Iterator
from pathlib import Path

from loopbot.backlog.files import Backlogs
from loopbot.core.errors import UsageError
from loopbot.core.settings import backlog_paths

_GLOBS = "A glob knows *, ? and **; a folder needs a tasks.md, a tasks.json or Markdown files."


def backlogs_in_tree(root: Path, setting: str) -> Backlogs:
    """`setting` is a file, a folder or a glob, from `root`."""
    setting = Path(setting).as_posix()
    try:
        return Backlogs(_files(root, setting), setting)
    except OSError as error:
        name = str(error.filename or setting).removeprefix(f"{root}{os.sep}")
        reason = f"{name} cannot be read ({error.strerror})."
        raise UsageError(reason, "Create it, or name another.") from None


def _files(root: Path, setting: str) -> dict[str, bytes]:
    below = list(_below(root, backlog_paths.root_of(setting)))
    paths = backlog_paths.select(setting, below)
    if not paths and backlog_paths.is_all_archived(setting, below):
        return {}
    if not paths and (backlog_paths.is_a_glob(setting) or (root / setting).is_dir()):
        raise UsageError(f"{setting} matches no task file.", f"Add one, or name another backlog. {_GLOBS}")
    files, size = {}, 0
    for path in paths or [setting]:
        with (root / path).open("rb") as opened:
            files[path] = opened.read(backlog_paths.MOST_BYTES + 1)
        size += len(files[path])
        backlog_paths.require_within_limits(setting, len(paths), size)
    return files


def _below(root: Path, start: str) -> Iterator[str]:
    def fail(error: OSError) -> None:
        raise error

    top = root / start
    for folder, folders, names in os.walk(top, onerror=fail) if top.is_dir() else ():
        folders[:] = [name for name in folders if name not in (".git", "node_modules")]
        inside = Path(start, Path(folder).relative_to(top))
        yield from ((inside / name).as_posix() for name in names if Path(folder, name).is_file())
