"""What one change adds to the bookkeeping."""

from msgspec import Struct

from loopbot.core.events import Delivery, ItemKind, Landed
from loopbot.core.events.item import Item

SETUP = "setup"  # the id and the kind of the item for a broken set-up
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
