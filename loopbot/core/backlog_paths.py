"""Which files the setting `backlog` names. It is a file, a folder, or a glob from the repository's root."""

import re
from functools import cache
from itertools import takewhile

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_IN_A_FOLDER = r"(?i:/(?:.*/)?tasks\.(?:md|json)|/(?:tasks/|completed/)?[^/]+\.md)?"


def is_a_glob(setting: str) -> bool:
    return "*" in setting or "?" in setting


def root_of(setting: str) -> str:
    """The file or folder that holds them all."""
    return "/".join(takewhile(lambda part: not is_a_glob(part), setting.split("/"))) or "."


def names(setting: str, path: str) -> bool:
    return bool(_pattern(setting).fullmatch(path))


@cache
def _pattern(setting: str) -> re.Pattern[str]:
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", setting)
    return re.compile("".join(_WILDCARDS.get(part) or re.escape(part) for part in parts) + _IN_A_FOLDER)
