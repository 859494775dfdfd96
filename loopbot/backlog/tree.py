"""Finding the backlog's files in a working tree."""

import os
from collections.abc import Iterator
from pathlib import Path

from loopbot.backlog.files import Backlogs
from loopbot.core import backlog_paths
from loopbot.core.errors import UsageError


def backlogs_in_tree(root: Path, setting: str) -> Backlogs:
    """`setting` is a file, a folder or a glob, from `root`."""
    paths = [
        path for path in _below(root, backlog_paths.root_of(setting)) if backlog_paths.names(setting, path)
    ]
    if not paths:
        raise UsageError(f"{setting} matches no file.", "Create it, or name another backlog.")
    return Backlogs({path: (root / path).read_bytes() for path in paths}, setting)


def _below(root: Path, start: str) -> Iterator[str]:
    if (root / start).is_file():
        yield start
    for folder, _, names in os.walk(root / start):
        yield from (Path(folder, name).relative_to(root).as_posix() for name in names)
