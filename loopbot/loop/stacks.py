"""Stacked milestones: each is an item whose branch starts from the pull request of the one before."""

from collections.abc import Sequence

from loopbot.backlog.roster import Roster
from loopbot.core.events.entry import entry_of
from loopbot.core.events.item import Item
from loopbot.core.events.state import State
from loopbot.core.task import Task
from loopbot.core.wording import is_title_of
from loopbot.git.origin import Origin
from loopbot.render.bookkeeping import completed


def with_stacked(tasks: dict[str, Task], roster: Roster, state: State) -> dict[str, Task]:
    """A stacked milestone's task is read from the backlog as it will be once those below it are merged."""
    tasks = dict(tasks)
    for item in state.open_items:
        if item.kind == "task" and (below := state.below(item)):
            ahead = _once_merged(roster, below).with_milestones({item.id: item.title})
            if task := ahead.identified(state.items).get(item.id):
                tasks[item.id] = task
    return tasks


def next_task(roster: Roster, state: State, parent: Item) -> Task | None:
    """The milestone that waits for nothing but this pull request."""
    now = _once_merged(roster, state.below(parent))
    titles = {item.id: item.title for item in reversed(state.task_items)}
    ahead = _once_merged(now, [parent]).with_milestones(titles).identified(state.items)
    is_free_already = {key for key, task in now.identified(state.items).items() if task.actionable}
    for key, task in ahead.items():
        is_waiting = task.actionable and state.is_unstarted(key) and key not in is_free_already
        if is_waiting and is_title_of(task.title, parent.upcoming[0]):
            return task
    return None


def _once_merged(roster: Roster, stack: Sequence[Item]) -> Roster:
    for item in stack:
        assert item.delivery
        roster = completed(roster, entry_of(item, item.delivery))
    return roster


def milestones_from(task: Task, state: State) -> list[str]:
    """If it is a milestone of a task that was split: it and those after it."""
    for split in reversed(state.task_items):
        for place, title in enumerate(split.split_into):
            if place and is_title_of(task.title, title):
                return [*split.split_into[place:], *split.then]
    return []


def incoming(origin: Origin, item: Item, target: str, fork_point: str) -> str:
    """What to merge into the item's branch. A squash hides from git that the target has the last milestone."""
    merged = "" if item.parent else item.inherited
    if not (merged and origin.can_fetch(merged)) or origin.merge_base(fork_point, merged) != fork_point:
        return target
    return origin.store.commit(target, {}, parents=[target, merged])
