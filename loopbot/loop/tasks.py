"""The tasks as they count now: by their items' ids, with the ticks that are owed, and held where they overlap."""

import re
from collections.abc import Iterable, Iterator
from functools import reduce

from msgspec.structs import replace

from loopbot.backlog.roster import Roster
from loopbot.core.events.entry import Entry
from loopbot.core.events.item import Item
from loopbot.core.events.state import State
from loopbot.core.task import Task
from loopbot.core.wording import says_the_same
from loopbot.loop.stacks import with_stacked
from loopbot.render.bookkeeping import marked

_OPEN_LINE = re.compile(r"(?m)^[ \t]*(?:[-*+]|\d+[.)]) +(?:\[ \] +)?(?!\[[xX]\])(.+)")
_UNNUMBERED = "gets its number when the rolling pull request is merged"


def with_what_is_owed(roster: Roster, owed: Iterable[Entry], state: State) -> Roster:
    latest_first = {item.id: item.title for item in reversed(state.task_items)}
    return reduce(marked, owed, roster.with_covered_ticked()).with_milestones(latest_first)


def current_tasks(roster: Roster, state: State) -> dict[str, Task]:
    """For a roster `with_what_is_owed`."""
    tasks = roster.identified(state.items)
    for key, why in list(_holds(tasks, state)):
        tasks[key] = replace(tasks[key], held=why)
    return with_stacked(tasks, roster, state)


def holder_of(item: Item, tasks: dict[str, Task]) -> Task | None:
    """For an item whose own task is not among them: the open task that now has it as one of its lines."""
    for task in tasks.values():
        lines = _OPEN_LINE.findall(task.body) if task.body and not task.done else []
        if any(says_the_same(item.title, line) for line in lines):
            return task
    return None


def _holds(tasks: dict[str, Task], state: State) -> Iterator[tuple[str, str]]:
    """Nothing is begun that an item covers already, as a whole or in part."""
    unstarted = {(each.path, each.line): key for key, each in tasks.items() if not each.done}
    for key, task in tasks.items():
        is_unnumbered = task.has_a_serial_number and not task.name  # a person may take that one first
        if task.actionable and is_unnumbered and state.is_unstarted(key):
            yield key, _UNNUMBERED
        parts = [unstarted[task.path, line] for line in task.parts if (task.path, line) in unstarted]
        parts = [part for part in parts if state.is_unstarted(part)]
        if parts and not task.done and not state.is_unstarted(key):
            yield from ((part, f"part of {key}") for part in parts)
            if not task.tags:
                yield key, ""  # it waited for those parts
    for item in state.open_items:
        holder = holder_of(item, tasks) if item.kind == "task" and item.id not in tasks else None
        if holder and state.is_unstarted(holder.id):
            yield holder.id, f"after {item.id}, which is part of it"
