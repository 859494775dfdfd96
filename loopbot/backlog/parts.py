"""The parts of a backlog that stand alone: each file, and each Backlog.md folder."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Protocol

from msgspec.structs import replace

from loopbot.backlog.protocol import Backlog, Edits, Problem, as_problem
from loopbot.backlog.read import parse
from loopbot.backlog.spec_tools import tool_of
from loopbot.core.errors import UsageError
from loopbot.core.settings import backlog_paths
from loopbot.core.task import Task

_CARD_NAME = re.compile(r"(?:^|/)(?:tasks|completed)/[a-z]+-\d+(?:\.\d+)* - [^/]*\.md$", re.I)
_FRONT_MATTER = re.compile(rb"(?:\xef\xbb\xbf)?\s*---\s(.*?)[\r\n]---", re.S)
_CARD_KEYS = {b"id", b"title", b"status", b"created_date"}


class Part(Protocol):
    name: str  # its path
    tasks: list[Task]
    error: UsageError | None  # none of it can be read

    def problems(self) -> list[Problem]: ...

    def tick(self, task_id: str) -> Edits: ...

    def tag(self, task_id: str, tag: str) -> Edits: ...

    def split(self, task_id: str, milestones: Sequence[str]) -> Edits: ...

    def after(self, edits: Edits) -> "Part": ...


class OneFile:
    def __init__(self, name: str, data: bytes, group: str, current_tag: str) -> None:
        self.name, self._group, self._current_tag = name, group, current_tag
        self._is_blank = not data.removeprefix(b"\xef\xbb\xbf").strip()
        self.error: UsageError | None = None
        try:
            self._backlog: Backlog = parse(data, name, group, current_tag)
        except UsageError as error:
            self._backlog, self.error = parse(b"", "empty.json"), error
        self.tasks = [replace(task, path=name) for task in self._backlog.tasks]

    def problems(self) -> list[Problem]:
        if self.error:
            return [as_problem(self.error, self.name)]
        if self._is_blank and self._group:
            fault = "the file is empty. Write its tasks, or remove it."
            return [Problem(self.name, fault, path=self.name, hides_tasks=True)]
        return [replace(problem, path=self.name) for problem in self._backlog.problems()]

    def tick(self, task_id: str) -> Edits:
        return {self.name: self._backlog.tick(task_id)}

    def tag(self, task_id: str, tag: str) -> Edits:
        return {self.name: self._backlog.tag(task_id, tag)}

    def split(self, task_id: str, milestones: Sequence[str]) -> Edits:
        return {self.name: self._backlog.split(task_id, milestones)}

    def propose(self, titles: Sequence[str]) -> Edits | None:
        data = self._backlog.propose(titles)
        return None if data is None else {self.name: data}

    def after(self, edits: Edits) -> "OneFile":
        return _one_file(self.name, edits[self.name], self._group, self._current_tag)


_one_file = lru_cache(maxsize=8)(OneFile)  # a run reads the same version several times


def parts_of(files: Mapping[str, bytes], setting: str) -> Iterator[Part]:
    def group(name: str) -> str:
        """By the setting alone, so that no id depends on which other files there are."""
        home = re.sub(r"(?<=\.taskmaster)/tasks/tasks\.json$", "", name)
        return "" if f"{setting}/".startswith(f"{home}/") else name

    boards = {_board_of(path) for path, data in files.items() if _is_a_card(path, data)}
    boards |= {_board_of(path) for path, data in files.items() if _is_a_config(path) and b"statuses" in data}
    for board in boards:
        from loopbot.backlog.board.folder import Board

        own = {path: data for path, data in files.items() if _board_of(path) == board}
        cards = {p: data for p, data in own.items() if posixpath.dirname(p) != board or _is_a_card(p, data)}
        config = {path: data for path, data in own.items() if _is_a_config(path)}
        yield Board(board, cards, config, group(board) if board else "")
    specs = {posixpath.dirname(path) for path, data in files.items() if _is_a_spec_list(path, data)}
    for path, data in files.items():
        has_the_name = posixpath.basename(path).lower() in ("tasks.md", "tasks.json")
        is_design = not has_the_name and any(folder in specs for folder in _folders(path))
        is_an_aid = backlog_paths.is_task_master_state(path) or _is_a_config(path)
        if not (is_design or is_an_aid or _board_of(path) in boards):
            yield _one_file(path, data, group(path), _current_tag(files, path))


def _is_a_card(path: str, data: bytes) -> bool:
    """A task of Backlog.md."""
    front = _FRONT_MATTER.match(data)
    keys = set(re.findall(rb"(?:\A|[\r\n])(\w+):", front[1].lower())) if front else set()
    return keys >= _CARD_KEYS or bool(b"id" in keys and _CARD_NAME.search(path))


def _is_a_config(path: str) -> bool:
    return bool(re.search(r"(?:^|/)\.?backlog/config\.ya?ml$", path))


def _board_of(path: str) -> str:
    return re.sub(r"(?:^|/)(?:tasks|completed)$", "", posixpath.dirname(path))


def _is_a_spec_list(path: str, data: bytes) -> bool:
    has_the_name = posixpath.basename(path).lower() == "tasks.md"
    return has_the_name and bool(tool_of(path, data.decode(errors="replace")))


def _folders(path: str) -> Iterator[str]:
    while "/" in path:
        path = path.rpartition("/")[0]
        yield path
    yield ""


def _current_tag(files: Mapping[str, bytes], path: str) -> str:
    """Task Master's. As it does, this takes a state that cannot be read for none."""
    state = posixpath.join(posixpath.dirname(posixpath.dirname(path)), "state.json")
    with suppress(KeyError, ValueError, TypeError, RecursionError):
        return str(json.loads(files[state])["currentTag"] or "")
    return ""
