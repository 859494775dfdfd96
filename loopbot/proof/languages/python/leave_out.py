"""Has pytest skip the tests in $LOOPBOT_LEAVE_OUT. It runs in the sandbox, as a conftest.py above the tree."""

import os
from typing import Any


def pytest_ignore_collect(collection_path: Any, config: Any) -> bool | None:
    """A file that does not load is reported by its module's name."""
    name = _as_reported(os.path.relpath(collection_path, config.rootpath))
    return True if name in _LEFT_OUT and collection_path.is_file() else None


def pytest_itemcollected(item: Any) -> None:
    if _as_reported(item.nodeid) in _LEFT_OUT:
        item.add_marker("skip")


def _as_reported(nodeid: str) -> str:
    path, _, rest = nodeid.partition("::")
    address, bracket, parameters = rest.partition("[")
    *classes, name = address.split("::")
    module = (path[:-3] if path.endswith(".py") else path).replace("/", ".")
    return ".".join([module, *classes]) + (f"::{name}{bracket}{parameters}" if name else "")


with open(os.environ["LOOPBOT_LEAVE_OUT"], encoding="utf-8") as _file:
    _LEFT_OUT = set(_file.read().split("\n"))
