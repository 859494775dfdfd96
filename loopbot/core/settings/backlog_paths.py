"""Which files the setting `backlog` names. It is a file, a folder, or a glob from the repository's root."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import takewhile

from loopbot.core.errors import UsageError

MOST_FILES = 5000
MOST_BYTES = 32_000_000

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_LEFT_OUT = re.compile(r"(?<![^/])(?:archive/|node_modules/|(?:readme|agents|claude)\.md$)", re.I)
_TASK_FILE = re.compile(r"(?:^|/)(?:tasks\.(?:md|json)|\.beads/issues\.jsonl)$", re.I)
_LOOSE_FILE = re.compile(r"(?:tasks/|completed/)?[^/]+\.md", re.I)
_OF_A_TOOL = re.compile(r"(?:^|/)(?:specs|openspec|\.kiro|\.taskmaster)/", re.I)  # the rest there is design
# A tool's folder, however it is named, and the files in it without which its tasks would be misread.
_COMPANIONS = {
    r"((?:.*/)?\.?backlog)(?:/tasks(?:/\*(?:\.md)?)?)?": r"/(?:config\.ya?ml|completed/[^/]+\.md)",
    r"((?:.*/)?\.taskmaster)(?:/tasks(?:/tasks\.json)?)?": r"/state\.json",
}


def is_a_glob(setting: str) -> bool:
    return "*" in setting or "?" in setting


def root_of(setting: str) -> str:
    """The file or folder that holds them all."""
    return _fixed_part(_tool(setting)[0]) or "."


def names(setting: str, path: str) -> bool:
    if path == setting:
        return True
    if any(found not in setting for found in _LEFT_OUT.findall(path.removeprefix(_fixed_part(setting)))):
        return False
    home, companions = _tool(setting)
    if companions and _pattern(home, companions).fullmatch(path):
        return True
    setting = setting.removesuffix("/**")
    if _pattern(setting, "").fullmatch(path):
        return not setting.endswith("*") or path.lower().endswith((".md", ".json"))
    if not (inside := _pattern(setting, "/(.+)").fullmatch("./" + path if setting == "." else path)):
        return False
    return bool(_TASK_FILE.search(path) or (_LOOSE_FILE.fullmatch(inside[1]) and not _OF_A_TOOL.search(path)))


def select(setting: str, paths: Iterable[str]) -> list[str]:
    found = [path for path in paths if names(setting, path)]
    return found if any(not is_task_master_state(path) for path in found) else []


def is_all_archived(setting: str, paths: Iterable[str]) -> bool:
    """For a setting that names no file: whether that is because the work is done, as OpenSpec leaves it."""
    return any(names(setting, path.replace("/archive/", "/", 1)) for path in paths if "/archive/" in path)


def is_task_master_state(path: str) -> bool:
    return f"/{path}".endswith("/.taskmaster/state.json")


def require_within_limits(setting: str, files: int, size: int) -> None:
    if files > MOST_FILES:
        raise UsageError(f"{setting} names over {MOST_FILES:,} files.", "Move finished ones elsewhere.")
    if size > MOST_BYTES:
        reason = f"{setting} is larger than {MOST_BYTES // 1_000_000} MB."
        raise UsageError(reason, "Move finished tasks to another file.")


@cache
def _fixed_part(setting: str) -> str:
    return "/".join(takewhile(lambda part: not is_a_glob(part), setting.split("/")))


@cache
def _tool(setting: str) -> tuple[str, str]:
    for form, companions in _COMPANIONS.items():
        if found := re.fullmatch(form, setting):
            return found[1], companions
    return setting, ""


@cache
def _pattern(glob: str, tail: str) -> re.Pattern[str]:
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", glob)
    return re.compile("".join(_WILDCARDS.get(part) or re.escape(part) for part in parts) + tail)
