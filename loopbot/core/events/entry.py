"""What one change adds to the bookkeeping."""

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.events import Delivery, ItemKind, Landed
from loopbot.core.events.item import Item
from loopbot.core.task import Task
from loopbot.core.wording import not_among, says_the_same

ROLLING = "bookkeeping"  # the id and the kind of the item whose pull request carries entries to the files
THE_BACKLOG = "the backlog"  # the author of a note that tells of a task's new criteria


class Entry(Struct, frozen=True, kw_only=True):
    item: str
    kind: ItemKind
    title: str
    ticks: bool
    milestones: list[str]  # to write in the task's place
    url: str
    delivery: Delivery
    change: Landed
    accept: list[str] | None = None  # the task's criteria that it answers, if its tick depends on those

    def is_for(self, task: Task) -> bool:
        return says_the_same(self.title, task.title) and not self.unanswered(task)

    def unanswered(self, task: Task) -> list[str]:
        return [] if self.accept is None or self.milestones else not_among(task.accept, self.accept)


def entry_of(item: Item, delivery: Delivery) -> Entry:
    return Entry(
        item=item.id,
        kind=item.kind,
        title=item.title,
        ticks=item.kind == "task" and not item.following_up,
        milestones=item.contract.milestones if item.contract and item.milestones else [],
        url=item.url,
        delivery=delivery,
        change=Landed(delivery.base, delivery.head),
    )


def owed_for(item: Item, delivery: Delivery, change: Landed | None) -> Entry:
    """At its merge. Nobody reviews this tick beside the change, so it holds only for the criteria that were met."""
    entry, accept = entry_of(item, delivery), item.accept
    if accept and item.contract and any(note.author == THE_BACKLOG for note in item.unread):
        accept = [each for each in accept if not not_among([each], item.contract.criteria)]
    return replace(entry, change=change or entry.change, accept=accept)
