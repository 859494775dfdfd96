"""What one change adds to the bookkeeping."""

from collections.abc import Sequence

from msgspec import Struct

from loopbot.core.events import Delivery, ItemKind, Landed
from loopbot.core.events.item import Item
from loopbot.core.task import Task
from loopbot.core.wording import says_the_same

THE_BACKLOG = "the backlog"  # as the author of a note
NEW_CRITERION = "The task has a new criterion: "
_TELLING = 1000  # characters of a criterion; a note's is clipped further on
ROLLING = "bookkeeping"  # the id and the kind of the item whose pull request carries entries to the files


def new_criteria(task: Task, known: Sequence[str]) -> list[str]:
    """Those of the task's that are not among these, nor quoted in one as a note."""
    said = [each.rpartition(NEW_CRITERION)[2] for each in known]
    return [
        each
        for each in task.accept
        if not any(says_the_same(one[:_TELLING], each[:_TELLING]) for one in said)
    ]


class Entry(Struct, frozen=True, kw_only=True):
    item: str
    kind: ItemKind
    title: str
    ticks: bool
    milestones: list[str]  # to write in the task's place
    url: str
    delivery: Delivery
    change: Landed

    def is_for(self, task: Task) -> bool:
        """The task asks for what it did when this was built."""
        ruled_on = [] if self.milestones else [each.criterion for each in self.delivery.judged]
        return says_the_same(self.title, task.title) and not (ruled_on and new_criteria(task, ruled_on))


def entry_of(item: Item, delivery: Delivery, change: Landed | None = None) -> Entry:
    return Entry(
        item=item.id,
        kind=item.kind,
        title=item.title,
        ticks=item.kind == "task" and not item.following_up,
        milestones=item.contract.milestones if item.contract and item.milestones else [],
        url=item.url,
        delivery=delivery,
        change=change or Landed(delivery.base, delivery.head),
    )
