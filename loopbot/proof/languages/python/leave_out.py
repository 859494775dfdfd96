"""Has pytest skip the tests in $LOOPBOT_LEAVE_OUT. It runs in the sandbox, as a conftest.py above the tree."""

import os
from typing import Any


def pytest_ignore_collect(collection_path: Any, config: Any) -> bool | None:
    """A file that does not load is reported by its module's name."""
    module = os.path.splitext(os.path.relpath(collection_path, config.rootpath))[0].replace("/", ".")
    return True if module in _LEFT_OUT and collection_path.is_file() else None


def pytest_itemcollected(item: Any) -> None:
    address, bracket, parameters = item.nodeid.partition("[")
    path, *classes, name = address.split("::") if "::" in address else ("", address)
    owner = ".".join([os.path.splitext(path)[0].replace("/", "."), *classes])
    if f"{owner}::{name}{bracket}{parameters}" in _LEFT_OUT:
        item.add_marker("skip")


with open(os.environ["LOOPBOT_LEAVE_OUT"], encoding="utf-8") as _file:
    _LEFT_OUT = set(_file.read().split("\n"))
