"""CI files, read leniently: every value is text, and a file that cannot be read is empty."""

from pathlib import Path
from typing import Any

import yaml

Table = dict[str, Any]


def read_document(file: Path) -> Table:
    try:
        *_, last = yaml.load_all(file.read_bytes(), yaml.BaseLoader)  # GitLab's header comes first
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError, OSError):
        return {}
    return table(last)


def table(value: object) -> Table:
    return value if isinstance(value, dict) else {}


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def items(value: object) -> list[Any]:
    """One value alone is a list of one."""
    return value if isinstance(value, list) else [value] if value else []
