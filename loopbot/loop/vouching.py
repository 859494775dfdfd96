"""Which paths a person, as opposed to the planner, has let a change touch."""

import re
from collections.abc import Sequence

from loopbot.core.events import Note
from loopbot.core.events.item import Item
from loopbot.core.task import Task
from loopbot.proof import paths

_SCOPE_LINE = re.compile(r"(?im)^[ \t]*scope:(.*)")


def in_scope_lines(notes: Sequence[Note]) -> list[str]:
    lines = [line for note in notes for line in _SCOPE_LINE.findall(note.own_words)]
    return [path for line in lines for path in re.findall(r"[^\s,`]+", line)]


def is_named_by_a_person(path: str, item: Item, task: Task | None) -> bool:
    """In a `Scope:` line, or in a contract that had a go-ahead. A wide glob names nothing."""
    had_a_go_ahead = item.approved_by and item.kind != "request"
    approved = item.contract.scope if item.contract and had_a_go_ahead else []
    return paths.named(path, [*(task.scope if task else ()), *in_scope_lines(item.notes), *approved])
