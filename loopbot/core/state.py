"""The fold: events in, state out."""

import copy
from collections import defaultdict, deque

from msgspec.structs import replace

from loopbot.core import clock
from loopbot.core import events as e
from loopbot.core.item import Item
from loopbot.core.threads import Comment, Ref


class State:
    def __init__(self) -> None:
        self.items: dict[str, Item] = {}
        self.intents: dict[str, e.Intent] = {}  # not yet delivered, oldest first
        self.unreceipted: dict[str, e.Concluded] = {}
        self.heard: set[str] = set()
        self.proposed: set[str] = set()
        self.recent: deque[e.Receipt] = deque(maxlen=5)
        self.checked: e.Checked | None = None
        self.given_up: set[str] = set()  # failures of the default branch whose repair was abandoned
        self.swept = ""
        self.read_until = 0.0
        self._charges: defaultdict[str, dict[str, float]] = defaultdict(dict)

    @property
    def open_items(self) -> list[Item]:
        return [item for item in self.items.values() if not item.closed]

    def spent(self, moment: float) -> float:
        """What that UTC day's runs cost, with the reserve of those that left no receipt."""
        return sum(self._charges[clock.day(moment)].values())

    def item_at(self, thread: Ref) -> Item | None:
        return next((item for item in self.items.values() if thread in item.threads), None)

    def is_unstarted(self, task_id: str) -> bool:
        """A task that was seen ticked and is open again has been reopened by a person."""
        item = self.items.get(task_id)
        return item is None or (item.closed is not None and item.ticked)

    def unheard(self, comments: list[Comment], since: float) -> list[Comment]:
        return [comment for comment in comments if comment.id not in self.heard and comment.created >= since]

    def intents_of(self, run: str) -> list[e.Intent]:
        return [intent for intent in self.intents.values() if intent.owner == run]

    def excerpt(self, run: str) -> "State":
        """A copy of that run's intents and their items, to apply events to without changing this state."""
        part = State()
        part.intents = {intent.id: intent for intent in self.intents_of(run)}
        named = {intent.item for intent in part.intents.values()}
        part.items = {name: copy.deepcopy(item) for name, item in self.items.items() if name in named}
        return part

    def apply(self, event: e.Event) -> None:
        match event:
            case e.Queued():
                self._queue(event)
            case e.Heard():
                self.heard.add(event.comment)
            case e.Intent():
                self.intents[event.id] = event
            case e.Owned() if event.id in self.intents:
                intent = self.intents[event.id]
                self.intents[event.id] = replace(intent, owner=event.owner, expires=event.expires)
            case e.Performed():
                self.intents.pop(event.id, None)
            case e.Checked():
                self.checked = event
                if event.health != "setup":
                    self.given_up &= set(event.failing)
            case e.Closed(state="abandoned") if self.checked and self._is_repair(event.item):
                self.given_up |= set(self.checked.failing)
            case e.Swept():
                self.swept = event.fingerprint
            case e.Read():
                self.read_until = max(self.read_until, event.until)
            case e.Claimed():
                self._charges[clock.day(event.at)][event.run] = event.reserved
            case e.Receipt():
                self._charges[clock.day(event.at)][event.run] = event.usd_metered
                self.recent.append(event)
                self.unreceipted.pop(event.run, None)
            case e.Concluded():
                self.unreceipted[event.receipt.run] = event
            case e.Published():
                self.proposed.update(title.casefold() for title in event.delivery.finish.proposals)
        if item := self.items.get(event.item or ""):
            _converse(item, event)
            _work(item, event)
            _publish(item, event)

    def _is_repair(self, item: str | None) -> bool:
        return item in self.items and self.items[item].kind == "repair"

    def _queue(self, event: e.Queued) -> None:
        item = Item(
            id=event.item or "",
            kind=event.kind,
            title=event.title,
            text=event.text,
            author=event.author,
            trusted=event.trusted,
            target=event.target,
            home=event.thread,
        )
        if before := self.items.pop(item.id, None):  # opened again: its threads and numbering carry on
            item.home = item.home or (None if before.home_closed else before.home)
            item.rev, item.claim = before.rev, before.claim
            item.past_pulls, item.branches = before.past_pulls, before.branches
            item.notes, item.notes_read = before.notes, before.notes_read
        self.items[item.id] = item


def _converse(item: Item, event: e.Event) -> None:
    match event:
        case e.Noted():
            item.notes.append(event.note)
            if item.waiting and item.waiting.on == "answer":
                item.waiting = None
        case e.Planned():
            item.rev, item.contract, item.approved_by = event.rev, event.contract, None
            item.notes_read = event.notes_read
        case e.Intent(action="close") if event.thread in (item.home, None):
            item.home_closed = item.kind != "issue"  # an issue's item can speak nowhere else
        case e.Intent() if event.rev:
            item.posts[event.rev] = event.id
        case e.Approved() if event.rev == item.rev:
            item.approved_by, item.approved_digest = event.by, event.digest
        case e.Waiting():
            item.waiting, item.notes_read = event, max(item.notes_read, event.notes_read)
            if event.on == "answer":
                item.asked = event.why
            if event.replan:
                item.contract, item.approved_by, item.kept = None, None, None
            if event.on == "answer" and item.unread:  # somebody spoke while the question was being written
                item.waiting = None
        case e.Resumed():
            item.waiting, item.check_rounds, item.revised_head = None, 0, ""
            if event.afresh:
                item.failures, item.kept, item.pauses = [], None, 0
        case e.Confirmed():
            item.confirmed = event


def _work(item: Item, event: e.Event) -> None:
    match event:
        case e.Claimed():
            item.claim = event
        case e.Expired() | e.Receipt() if item.claim and item.claim.run == event.run:
            item.claim = None
        case e.Concluded():
            item.claim = None
        case e.AttemptFailed():
            item.failures.append(event.evidence)
            item.kept, item.pauses, item.was_cut_off = None, 0, event.cut_off
        case e.Paused():
            item.kept = event.kept
            if event.at_limit:
                item.pauses += 1
        case e.Revised():
            item.revised_head, item.notes_read = event.head, event.notes_read
            item.check_rounds = item.check_rounds + 1 if event.for_checks else 0
            item.failures, item.kept, item.pauses = [], None, 0
    if isinstance(event, e.Receipt):
        item.usd = None if item.usd is None or event.usd is None else item.usd + event.usd


def _publish(item: Item, event: e.Event) -> None:
    match event:
        case e.Published(delivery=new):
            if item.delivery is None:
                item.branches.append(new.branch)
                item.failures, item.kept, item.pauses = [], None, 0
            if _digest(item.delivery) != _digest(new):
                item.shown_at = event.at
            item.delivery, item.pauses = new, 0
            item.notes_read = max(item.notes_read, event.notes_read)
        case e.Performed():
            if event.issue:
                item.home = Ref("issue", event.issue)
            if event.pull and item.delivery:
                item.pull, item.url = event.pull, event.url
        case e.Merged():
            if event.lost_fix and item.delivery:
                item.kept = e.Kept(item.delivery.finish, notes_read=len(item.notes))
            _end_pull(item)
            item.following_up = item.kept is not None
            if not item.following_up:
                _end_milestone(item, event)
        case e.Closed():
            _end_pull(item)
            item.closed, item.closed_why, item.kept = event.state, event.why, None
            item.ticked = event.withdrawn


def _end_milestone(item: Item, event: e.Merged) -> None:
    if item.kind != "task" and item.milestones:  # a task's milestones went into the backlog
        item.milestone, *item.later = item.milestones
    else:
        item.closed, item.closed_why, item.ticked = "done", "merged", event.ticked
    item.contract, item.approved_by, item.notes_read = None, None, len(item.notes)


def _end_pull(item: Item) -> None:
    if item.pull:
        item.past_pulls.append(item.pull)
    item.delivery, item.pull, item.url, item.waiting = None, 0, "", None
    item.failures, item.check_rounds, item.confirmed = [], 0, None


def _digest(delivery: e.Delivery | None) -> str:
    return delivery.proof.digest if delivery and delivery.proof else ""
