"""A new title makes a new task, but one that is much like the old may only have been corrected."""

from difflib import SequenceMatcher

from loopbot.core.events.item import Item
from loopbot.core.settings.config import Config
from loopbot.core.task import Task
from loopbot.loop.base import Base
from loopbot.loop.item_history import backlog_at
from loopbot.loop.services import Services

LEAST_LIKENESS = 0.7


def successor(services: Services, base: Base, item: Item) -> Task | None:
    """The open task that seems to have taken the place of the item's own since its change was made."""
    if item.delivery is None:
        return None
    state = services.ledger.state
    open_tasks = [task for task in base.tasks.values() if not task.done]
    if former := [task for task in open_tasks if item.id in (task.id, state.stand_ins.get(task.id))]:
        return former[0]
    free = [task for task in open_tasks if state.item_of_task(task.id) is None]
    alike = [task for task in free if _likeness(item, task) >= LEAST_LIKENESS]
    older = _ids_at(services, item.delivery.base, base.config) | base.owed_tasks if alike else set()
    new = [task for task in alike if task.id not in older]
    return max(new, key=lambda task: _likeness(item, task), default=None)


def _likeness(item: Item, task: Task) -> float:
    old, new = item.title.casefold(), task.title.casefold()
    has_the_same_slug = item.id.rpartition("-")[0] == task.id.rpartition("-")[0]  # such as us-001
    return 1 if has_the_same_slug or old in new or new in old else SequenceMatcher(None, old, new).ratio()


def _ids_at(services: Services, commit: str, config: Config) -> set[str]:
    origin = services.origin
    backlog = backlog_at(origin.store, commit, config) if origin.can_fetch(commit) else None
    return {task.id for task in backlog.tasks} if backlog else set()
