"""The fold: events in, state out."""

import copy
import re
from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core import clock
from loopbot.core import events as e
from loopbot.core.errors import UsageError
from loopbot.core.events import lifecycle
from loopbot.core.events.entry import Entry, entry_of
from loopbot.core.events.item import Item, Milestones, find_id
from loopbot.core.threads import Comment, Ref
from loopbot.core.wording import is_title_of

RECENT_RECEIPTS = 5
MOST_MARKERS = 10
CHARGED_DAYS = 7
RECENT_MERGES = 20  # and any others of the last day


class OwnMerge(Struct, frozen=True):
    """A change that loopbot merged under the policy."""

    at: float
    title: str
    pull: int
    url: str
    change: e.Landed


class State(Struct):
    items: dict[str, Item] = {}
    intents: dict[str, e.Intent] = {}  # not yet delivered, oldest first
    refusals: dict[str, int] = {}  # by intent
    unreceipted: dict[str, e.Concluded] = {}
    heard: dict[str, str] = {}  # comment -> its thread, which older lines lack
    proposed: set[str] = set()
    recent: list[e.Receipt] = []
    checked: e.Checked | None = None
    given_up: set[str] = set()  # failures of the default branch whose repair was abandoned
    swept: str = ""
    read_until: float = 0
    served_at: float = 0  # when the last run began that got its work through the model
    stuck_unserved: int = 0  # items that have got stuck since then without a reply
    charges: dict[str, dict[str, float]] = {}  # by day and run
    owners: dict[str, str] = {}  # thread -> the last item to have it
    followed: e.Followed | None = None
    listed: dict[str, str] = {}  # a task's name in that version of the backlog -> its item
    owed: dict[str, Entry] = {}  # by branch: the bookkeeping of merged changes that is not in the files yet
    merges: list[OwnMerge] = []
    checks_woke_at: float = 0
    brake: e.Braked | None = None
    watched: dict[int, str] = {}  # as `Watched.heads`
    dashboard: Ref | None = None
    dashboard_says: str = ""

    @property
    def task_names(self) -> dict[str, str]:
        """By item, for those that are listed."""
        return {item: name for name, item in self.listed.items()}

    @property
    def open_items(self) -> list[Item]:
        return [item for item in self.items.values() if not item.closed]

    @property
    def task_items(self) -> list[Item]:
        return [item for item in self.items.values() if item.kind == "task"]

    def spent(self, moment: float) -> float:
        """What that UTC day's runs cost, with the reserve of those that left no receipt."""
        return sum(self.charges.get(clock.day(moment), {}).values())

    def merged_on(self, moment: float) -> int:
        """How many changes loopbot merged on that UTC day."""
        return sum(clock.day(each.at) == clock.day(moment) for each in self.merges)

    def item_at(self, thread: Ref) -> Item | None:
        """In an issue, that is its latest milestone."""
        item = self.items.get(self.owners.get(str(thread), ""))
        while item and (child := self.items.get(item.child)) and child.home == thread:
            item = child
        return item if item and thread in item.threads else None

    def below(self, item: Item) -> list[Item]:
        """The open pull requests that it is stacked on, the lowest first."""
        parent = self.items.get(item.parent)
        is_there = parent and parent.delivery and parent.delivery.branch == item.target
        return [*self.below(parent), parent] if parent and is_there else []

    @property
    def bottom_up(self) -> list[Item]:
        """The open items, each after those that it is stacked on."""
        return sorted(self.open_items, key=lambda item: len(self.below(item)))

    def find(self, name: str, tasks: Iterable[str] = ()) -> str:
        """An id, given a start of it, or else the number of the item's issue or pull request."""
        try:
            return find_id(name, {*self.items, *tasks})
        except UsageError:
            found = re.fullmatch(r"([#!]?)(\d{1,12})", name)
            sign, digits = found.groups() if found else ("", "0")
            as_issue = None if sign == "!" else self.item_at(Ref("issue", int(digits)))
            if item := as_issue or self.item_at(Ref("pull", int(digits))):
                return item.id
            raise

    def is_unstarted(self, task_id: str) -> bool:
        """A task that was seen ticked and is open again has been reopened by a person."""
        item = self.items.get(task_id)
        return item is None or (item.closed is not None and item.ticked)

    def progress(self, item: Item) -> Milestones | None:
        """None until one of its milestones is merged, and once all are."""
        if item.kind == "task":
            merged = [each.title for each in self.task_items if each.landed] if item.split_into else []
            left = sum(not any(is_title_of(title, part) for title in merged) for part in item.split_into[1:])
            return Milestones(len(item.split_into) - left, len(item.split_into)) if left else None
        if item.closed == "done" or not (item.milestone and item.milestones_merged):
            return None
        left = len(self.below(item)) + 1 + len(item.milestones)
        return Milestones(item.milestones_merged, item.milestones_merged + left)

    def unheard(self, thread: Ref, comments: list[Comment], since: float = 0) -> list[Comment]:
        here = ("", str(thread))
        return [each for each in comments if self.heard.get(each.id) not in here and each.created >= since]

    def intents_of(self, run: str) -> list[e.Intent]:
        return [intent for intent in self.intents.values() if intent.owner == run]

    def is_owed(self, item: Item, *actions: e.Action) -> bool:
        """Whether a write for the item, of any kind or of these, is still to be made."""
        intents = (intent for intent in self.intents.values() if intent.item == item.id)
        return any(not actions or intent.action in actions for intent in intents)

    def excerpt(self, run: str) -> "State":
        """A copy of that run's intents and their items, to apply events to without changing this state."""
        intents = self.intents_of(run)
        items = {item.id: copy.deepcopy(item) for intent in intents if (item := self.item_for(intent))}
        owners = {str(thread): item.id for item in items.values() for thread in item.threads}
        return State(items, {each.id: each for each in intents}, dict(self.refusals), owners=owners)

    def item_for(self, intent: e.Intent) -> Item | None:
        return self.items.get(intent.item or "") or (self.item_at(intent.thread) if intent.thread else None)

    def apply(self, event: e.Event) -> None:
        if change := _CHANGES.get(type(event)):
            change(self, event)
        if item := self.items.get(event.item or ""):
            lifecycle.apply(item, event)
            if isinstance(event, e.Queued | e.Performed):
                inherited = item.home if item.milestone else None  # from its first milestone
                self.owners |= {str(thread): item.id for thread in item.threads if thread != inherited}

    def _queue(self, event: e.Queued) -> None:
        before = self.items.pop(event.item or "", None)
        item = lifecycle.queued(event, before)
        self.items[item.id] = item
        if parent := self.items.get(item.parent):
            lifecycle.stack(item, parent)
        if item.kind == "task":
            if before:
                self._unlist(before)
            self.listed[item.task_name] = item.id

    def _go_on(self, event: e.Unsuspended) -> None:
        """Before tasks were followed, a person's word gave an item its new name."""
        item = self.items.get(event.item or "")
        question = item.suspension if item and event.by and not self.followed else None
        if item and question and question.about == "reworded":
            self._rename({item.id: question.target})

    def _rename(self, names: dict[str, str]) -> None:
        items = [self.items[key] for key in names if key in self.items]
        for item in items:
            self._unlist(item)
        for item in items:
            if name := names[item.id]:
                item.task_name, self.listed[name] = name, item.id

    def _unlist(self, item: Item) -> None:
        """Its name may be another item's by now."""
        if self.listed.get(item.task_name) == item.id:
            del self.listed[item.task_name]

    def _close(self, event: e.Closed) -> None:
        item = self.items.get(event.item or "")
        if item and item.kind == "repair" and event.state == "abandoned" and self.checked:
            self.given_up |= set(self.checked.failing)
        if item and event.withdrawn and (parent := self.items.get(item.parent)):
            parent.child = ""

    def _hear(self, event: e.Heard) -> None:
        self.heard[event.comment] = str(event.thread or "")

    def _read(self, event: e.Read) -> None:
        self.read_until = max(self.read_until, event.until)
        if event.backlog:
            self.followed = replace(event.backlog, names={})
            self._rename(event.backlog.names)

    def _disown(self, event: e.Disowned) -> None:
        for intent in list(self.intents.values()):
            if intent.thread == event.thread and not intent.answers:
                del self.intents[intent.id]
        if event.is_foreign:
            self.heard = {key: place for key, place in self.heard.items() if place != str(event.thread)}

    def _promise(self, event: e.Intent) -> None:
        self.intents[event.id] = event
        item = self.item_for(event)
        if item and event.action == "comment" and event.thread in (item.home, None):
            item.markers = [*item.markers, event.id][-MOST_MARKERS:]

    def _hand_over(self, event: e.Owned) -> None:
        if intent := self.intents.get(event.id):
            self.intents[event.id] = replace(intent, owner=event.owner, expires=event.expires)
            if event.refused:
                self.refusals[event.id] = self.refusals.get(event.id, 0) + 1

    def _perform(self, event: e.Performed) -> None:
        intent = self.intents.pop(event.id, None)
        if intent and intent.action == "dashboard" and event.issue:
            self.dashboard, self.dashboard_says = Ref("issue", event.issue), intent.body
        self.refusals.pop(event.id, None)

    def _check(self, event: e.Checked) -> None:
        self.checked = event
        if event.health != "setup":
            self.given_up &= set(event.failing)

    def _sweep(self, event: e.Swept) -> None:
        self.swept = event.fingerprint

    def _publish(self, event: e.Published) -> None:
        self.proposed.update(title.casefold() for title in event.delivery.finish.proposals)

    def _merge(self, event: e.Merged) -> None:
        item = self.items.get(event.item or "")
        if item and (merged := item.delivery) and merged.separate and merged.proof:
            self.owed[merged.branch] = entry_of(item, merged, event.change)
        if item and item.delivery and (child := self.items.get(item.child)) and child.parent == item.id:
            lifecycle.unstack(child, item)
        if item and event.by_policy and event.change:
            self.merges.append(OwnMerge(event.at, item.label, item.pull, item.url, event.change))
            earlier = [each for each in self.merges[:-RECENT_MERGES] if each.at > event.at - 86_400]
            self.merges = [*earlier, *self.merges[-RECENT_MERGES:]]

    def _brake(self, event: e.Braked) -> None:
        self.brake = event if event.why else None

    def _watch(self, event: e.Watched) -> None:
        self.watched = event.heads

    def _book(self, event: e.Booked) -> None:
        for branch in event.entries:
            if (entry := self.owed.pop(branch, None)) and (item := self.items.get(entry.item)):
                item.ticked = item.ticked or item.closed == "done"

    def _claim(self, event: e.Claimed) -> None:
        self._charge(event.at, event.run, event.reserved)
        if event.woken_by_checks:
            self.checks_woke_at = event.at

    def _conclude(self, event: e.Concluded) -> None:
        self.unreceipted[event.receipt.run] = event

    def _receive(self, receipt: e.Receipt) -> None:
        self._charge(receipt.at, receipt.run, receipt.usd_metered)
        self.recent = [*self.recent, receipt][-RECENT_RECEIPTS:]
        self.unreceipted.pop(receipt.run, None)
        if receipt.usage.requests:
            self.stuck_unserved = 0
            if receipt.outcome != "failed":
                self.served_at = receipt.at
        elif receipt.outcome == "stuck":
            self.stuck_unserved += 1

    def _charge(self, moment: float, run: str, usd: float) -> None:
        day = clock.day(moment)
        if day not in self.charges:  # in the order of writing, which a wrong clock cannot upset
            self.charges = dict([*self.charges.items(), (day, {})][-CHARGED_DAYS:])
        self.charges[day][run] = usd


# What an event changes beyond its own item.
_CHANGES: dict[type[e.Event], Callable[[State, Any], None]] = {
    e.Queued: State._queue,
    e.Unsuspended: State._go_on,
    e.Closed: State._close,
    e.Heard: State._hear,
    e.Read: State._read,
    e.Disowned: State._disown,
    e.Intent: State._promise,
    e.Owned: State._hand_over,
    e.Performed: State._perform,
    e.Checked: State._check,
    e.Swept: State._sweep,
    e.Published: State._publish,
    e.Merged: State._merge,
    e.Braked: State._brake,
    e.Watched: State._watch,
    e.Booked: State._book,
    e.Claimed: State._claim,
    e.Concluded: State._conclude,
    e.Receipt: State._receive,
}
