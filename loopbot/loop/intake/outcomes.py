"""What follows for an item when its pull request, its issue or its task has plainly ended."""

from loopbot.core import clock
from loopbot.core.events import (
    Booked,
    Closed,
    Delivery,
    Disowned,
    Event,
    Landed,
    Note,
    Noted,
    Reopened,
    Resumed,
)
from loopbot.core.events.entry import THE_BACKLOG
from loopbot.core.events.item import Item
from loopbot.core.events.state import State
from loopbot.core.threads import Pull, Ref
from loopbot.core.wording import not_among
from loopbot.loop import bookkeeping_files, transitions
from loopbot.loop.base import Base
from loopbot.loop.decide import is_red
from loopbot.loop.facts import Facts, PullFacts
from loopbot.loop.intake.questions import about_its_task, is_reworded
from loopbot.loop.intake.undo import if_not_as_proved
from loopbot.loop.item_history import has_landed, was_marked
from loopbot.loop.presence import as_merged, is_still_there
from loopbot.loop.services import Services
from loopbot.loop.tasks import holder_of

_ISSUE_CLOSED = "The issue was closed.\n\nTo start again, reopen it and comment `/loop go` there."
_SUPERSEDED = (
    "loopbot has gone on without this pull request, so it is yours now. `/loop go` reports its tier."
)


def after_pull(services: Services, base: Base, item: Item, found: PullFacts) -> list[Event]:
    if found.pull.state == "closed":
        why = "Its pull request was closed without merging, which is taken as the answer."
        until = clock.now() + transitions.SECONDS_TO_REOPEN
        closed = Closed(item=item.id, state="abandoned", why=why, keep_branch_until=until)
        advice = "Reopen it within a day to go on from here; then its branch is deleted."
        advice += " `/loop go` starts afresh."
        if item.kind == "bookkeeping":
            advice = "What it held still counts, and comes again with the next merge, or on `/loop go`."
        if item.kind == "setup":
            advice = "No other will be proposed unless you ask for one."
        if item.kind == "revert":
            advice = "The failure will get a repair instead. `/loop go` here lets loopbot merge again."
        return [transitions.tell(item, f"{why} {advice}"), closed]
    if found.pull.state == "merged":
        return _after_merge(services, base, item, found)
    is_out_of_rounds = item.check_rounds >= base.config.limits.attempts
    if is_red(item, found) and is_out_of_rounds and not (item.waiting or item.unread):
        why = f"Checks still fail after {item.check_rounds} rounds of fixing them. You can push a fix."
        return transitions.stuck(item, why, item.failures)
    return []


def _after_merge(services: Services, base: Base, item: Item, found: PullFacts) -> list[Event]:
    pull, delivery, task, origin = found.pull, item.delivery, base.tasks.get(item.id), services.origin
    assert delivery
    if item.kind in ("setup", "revert"):
        return transitions.merged(item, ticked=True)
    if delivery.entries:
        return [_beyond_the_journal(services, base, delivery, pull), *transitions.merged(item, ticked=True)]
    is_elsewhere = item.kind != "request" and pull.base != base.branch
    if is_elsewhere and not (task and task.done) and not _has_landed(services, base, item, delivery):
        return []  # `questions` asks about that
    change = as_merged(origin, delivery, pull.head)
    lost_fix = bool(pull.head) and pull.head in delivery.superseded
    ticked = not (delivery.separate or (task and task.actionable))
    if not (ticked or delivery.separate) and base.roster:  # a person may have opened it again since
        is_gone = not is_still_there(origin, change, base.commit, base.config)
        ticked = is_gone or was_marked(origin, base.roster, item.id, delivery.base, base.commit)
    tried = item.merging
    by_policy = tried is not None and tried.head == pull.head and tried.stage in ("begun", "queued", "failed")
    doubts = if_not_as_proved(services, base, item, tried) if tried and by_policy else []
    return [
        *doubts,
        *transitions.merged(item, ticked=ticked, lost_fix=lost_fix, change=change, by_policy=by_policy),
    ]


def if_landed(services: Services, base: Base, item: Item) -> list[Event]:
    """By another way than its own pull request."""
    if not (item.delivery and _has_landed(services, base, item, item.delivery)):
        return []
    closing = transitions.promise("close", item.id, item.thread)
    return [closing, *transitions.merged(item, ticked=not item.delivery.separate)]


def _has_landed(services: Services, base: Base, item: Item, delivery: Delivery) -> bool:
    """A commit of the item's may be from an earlier change, so unless its task is ticked, the lines must be there."""
    if not has_landed(services.origin, item.id, delivery, base.commit):
        return False
    task, change = base.tasks.get(item.id), Landed(delivery.base, delivery.head)
    return (
        bool(task and task.done)
        or is_still_there(services.origin, change, base.commit, base.config) is not False
    )


def _beyond_the_journal(services: Services, base: Base, delivery: Delivery, pull: Pull) -> Booked:
    """The base's journal shows which entries got there. It cannot for one that a person struck out."""
    origin, owed, head = services.origin, services.ledger.state.owed, pull.head or delivery.head
    if pull.base != base.branch or head in delivery.superseded or not origin.can_fetch(head):
        return Booked(entries=[])
    carried = [owed[branch] for branch in delivery.entries if branch in owed]
    struck_out = bookkeeping_files.unwritten(origin.store, head, base.config, carried)
    return Booked(entries=[entry.delivery.branch for entry in struck_out])


def after_reopening(services: Services, state: State, ref: Ref) -> list[Event]:
    item = state.item_at(ref)
    if item is None:
        return []
    last = item.would_resume(ref)
    if last is None:
        return [Disowned(item=item.id, thread=ref), transitions.promise("comment", None, ref, _SUPERSEDED)]
    events: list[Event] = [Reopened(item=item.id)]
    if last.delivery.branch not in services.origin.heads:
        events.append(transitions.promise("restore_branch", item.id))
    return [*events, transitions.promise("comment", item.id, ref, "Reopened, so this pull request goes on.")]


def _is_nested(base: Base, item: Item) -> bool:
    return item.id not in base.tasks and holder_of(item, base.tasks) is not None


def after_its_rival(item: Item, facts: Facts) -> list[Event]:
    """The pull request that covered its task has ended, so the planner looks again."""
    rival = Ref("pull", item.waiting.covered_by) if item.waiting else None
    has_ended = any(thread.ref == rival and not thread.open for thread, _ in facts.threads)
    return [Resumed(item=item.id)] if has_ended else []


def after_new_criteria(services: Services, base: Base, item: Item) -> list[Event]:
    """A change to the task's criteria is feedback on the work under way."""
    task = base.tasks.get(item.id)
    if not (task and item.contract) or item.accept is None or item.milestones or task.done:
        return []
    accept = [*map(services.as_prose, task.accept)]
    lines = [f"The task has a new criterion: {each}" for each in not_among(accept, item.accept)]
    lines += [f"The task no longer asks for this: {each}" for each in not_among(item.accept, accept)]
    return [Noted(item=item.id, note=Note(THE_BACKLOG, "\n".join(lines)), accept=accept)] if lines else []


def after_source(services: Services, base: Base, item: Item, is_home_closed: bool) -> list[Event]:
    """The task or the issue that the item came from may be gone."""
    task = base.tasks.get(item.id)
    if item.following_up or item.reopened:
        return []
    if item.kind in ("issue", "request") and not item.thread:
        return transitions.close(item, "abandoned", "The thread that asked for it is gone.")
    if item.kind == "issue" and is_home_closed:
        if item.child and (landed := if_landed(services, base, item)):  # with the milestone that closed it
            return landed
        return transitions.close(item, "abandoned", _ISSUE_CLOSED, say=bool(item.pull))
    if task and is_reworded(item, task) and not (item.delivery or item.kept or item.suspension):
        return transitions.close(
            item, "abandoned", "The task was reworded, so it is begun anew.", withdrawn=True
        )
    is_separate = item.delivery and item.delivery.separate  # so landing by hand ticks nothing
    if item.kind != "task" or (task and not task.done and not is_separate) or (item.parent and not task):
        return []
    if landed := if_landed(services, base, item):
        return landed
    if (task and not task.done) or about_its_task(services, base, item) or _is_nested(base, item):
        return []
    why = "The task left the backlog, so it is withdrawn."
    return transitions.close(item, "abandoned", why, withdrawn=True)
