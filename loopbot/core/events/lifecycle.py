"""What each event does to the item that it names."""

from msgspec.structs import replace

from loopbot.core import events as e
from loopbot.core.events.item import Item, Unmerged
from loopbot.core.settings.config import BRANCH_PREFIX
from loopbot.core.threads import Ref

MOST_OUTAGES = 3  # after so many in a row, other items go first


def queued(event: e.Queued, before: Item | None) -> Item:
    item = Item(
        id=event.item or "",
        kind=event.kind,
        title=event.title,
        text=event.text,
        author=event.author,
        trusted=event.trusted,
        target=event.target,
        review=event.review,
        source=event.source,
        task_name=event.task or event.item or "",
        home=event.thread,
        parent=event.parent,
        was_stacked=bool(event.parent),
    )
    if event.kind == "task":
        item.then = event.milestones[1:]
    elif event.milestones:
        item.milestone, *item.later = event.milestones
    if before:  # opened again: its threads and numbering carry on
        item.home = item.home or (None if before.home_closed else before.home)
        item.rev, item.claim, item.markers = before.rev, before.claim, before.markers
        item.past_pulls, item.branches = before.past_pulls, before.branches
        item.notes, item.notes_read = before.notes, before.notes_read
        if before.was_stacked and event.milestones:
            item.was_stacked, item.decided = True, before.decided
            item.milestones_merged = before.milestones_merged
        if last := before.unmerged:
            item.unmerged = replace(last, pull=0, keep_until=min(last.keep_until, event.at))
    return item


def stack(child: Item, parent: Item) -> None:
    parent.child = child.id
    if child.kind == "issue":  # the conversation goes on
        child.rev, child.markers, child.asked = max(child.rev, parent.rev), parent.markers, parent.asked
        child.notes, child.notes_read = [*parent.notes], len(parent.notes)
        child.milestones_merged = parent.milestones_merged


def unstack(child: Item, parent: Item) -> None:
    child.parent, child.target, child.decided = "", "", parent.decisions
    child.milestones_merged = parent.milestones_merged + 1


def apply(item: Item, event: e.Event) -> None:
    _agree(item, event)
    _wait(item, event)
    _write(item, event)
    _interrupt(item, event)
    _work(item, event)
    _deliver(item, event)


def _interrupt(item: Item, event: e.Event) -> None:
    match event:
        case e.Suspended():
            item.suspension = event
        case e.Unsuspended():
            if event.by and item.suspension:
                _accept(item, item.suspension)
            item.suspension = None
        case e.Troubled():
            item.troubles = [*item.troubles, event] if event.why else []
        case e.Disowned() if event.thread == item.home:
            item.home, item.markers, item.posts, item.lost_post = None, [], {}, ""
            if event.is_foreign and item.kind in ("issue", "request"):  # its id may come to mean other work
                item.notes, item.notes_read = [], 0
        case e.Disowned():
            number = event.thread.number
            item.past_pulls = [each for each in item.past_pulls if each != number]
            if item.pull == number:
                item.pull, item.url = 0, ""
            if item.unmerged and item.unmerged.pull == number:
                item.unmerged = replace(item.unmerged, pull=0)


def _accept(item: Item, question: e.Suspended) -> None:
    if question.about in ("reworded", "done before"):
        item.title = question.title or question.why.partition(": ")[2]  # where earlier releases had it
    else:
        item.waived.append((question.about, question.target))


def _agree(item: Item, event: e.Event) -> None:
    match event:
        case e.Planned():
            item.rev, item.contract, item.approved_by = event.rev, event.contract, None
            item.notes_read, item.accept = event.notes_read, event.accept
        case e.Approved() if event.rev == item.rev:
            item.approved_by, item.approved_digest = event.by, event.digest
        case e.Confirmed():
            item.confirmed = event


def _wait(item: Item, event: e.Event) -> None:
    match event:
        case e.Noted():
            item.notes.append(event.note)
            item.accept = item.accept if event.accept is None else event.accept
            if item.waiting and item.waiting.on == "answer":
                item.waiting = None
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
            item.troubles, item.outages, item.rests_until = [], [], 0
            if event.afresh:
                item.failures, item.kept, item.pauses = [], None, 0


def _write(item: Item, event: e.Event) -> None:
    match event:
        case e.Intent(action="close") if event.thread in (item.home, None):
            item.home_closed = item.kind != "issue"  # an issue's item can speak nowhere else
        case e.Intent() if event.rev:
            item.posts[event.rev] = event.id
        case e.Intent(action="delete_branch") if item.unmerged:
            item.unmerged = replace(item.unmerged, is_tidied=True)
        case e.Performed():
            if event.given_up:
                item.lost_post = event.id
            if event.issue:
                item.home = Ref("issue", event.issue)
            if event.pull and item.delivery:
                item.pull, item.url, item.draft_is_theirs = event.pull, event.url, event.draft_is_theirs
                item.pull_lines = event.lines


def _work(item: Item, event: e.Event) -> None:
    match event:
        case e.Claimed():
            item.claim = event
        case e.Expired() | e.Receipt() if item.claim and item.claim.run == event.run:
            item.claim = None
        case e.Concluded():
            item.claim = None
            if event.receipt.outcome != "failed":
                item.outages = []
        case e.AttemptFailed():
            if not item.failures:
                item.regressions, item.checked, item.found = [], [], []
            item.regressions, item.checked = (
                event.regressions or item.regressions,
                event.checked or item.checked,
            )
            item.found = list(dict.fromkeys([*item.found, *event.found]))
            item.failures.append(event.evidence)
            item.hazards = [*item.hazards, *event.hazards]
            item.proposals = [*item.proposals, *event.proposals]
            item.kept, item.was_cut_off = None, event.cut_off
            item.pauses = item.pauses + 1 if event.cut_off else 0  # a run that is cut off ends early too
        case e.Paused():
            item.kept, item.rests_until = event.kept, event.until
            item.outages = [*item.outages, event.at][-MOST_OUTAGES:] if event.by_outage else []
            if event.at_limit:
                item.pauses += 1
        case e.Revised():
            item.revised_head, item.notes_read = event.head, event.notes_read
            item.check_rounds = item.check_rounds + 1 if event.for_checks else 0
            item.failures, item.kept, item.pauses = [], None, 0
    if isinstance(event, e.Receipt):
        item.usd = None if item.usd is None or event.usd is None else item.usd + event.usd
        item.hosts = sorted({*item.hosts, *event.hosts})


def _deliver(item: Item, event: e.Event) -> None:
    match event:
        case e.Published():
            _publish(item, event)
        case e.Weighed():
            item.held_by = event.reasons
        case e.Merging():
            item.merging = event
        case e.Merged():
            _merge(item, event)
        case e.Closed():
            if item.delivery:
                item.unmerged = Unmerged(item.delivery, item.pull, item.url, event.keep_branch_until)
            _end_pull(item)
            item.closed, item.closed_why, item.kept = event.state, event.why, None
            item.ticked, item.landed = event.withdrawn, None
        case e.SetAside():
            if item.delivery and not event.was_merged:
                item.unmerged = Unmerged(item.delivery, 0, "", event.at)
            _end_pull(item)
            item.kept, item.pauses = None, 0
        case e.Reopened() if last := item.unmerged:
            item.delivery, item.pull, item.url = last.delivery, last.pull, last.url
            item.past_pulls = [each for each in item.past_pulls if each != last.pull]
            item.closed, item.closed_why, item.ticked = None, "", False
            item.unmerged, item.reopened, item.pauses = None, True, 0


def _publish(item: Item, event: e.Published) -> None:
    new = event.delivery
    if item.delivery is None:
        item.branches.append(new.branch)
        item.failures, item.kept = [], None
    if item.was_stacked and new.target.startswith(BRANCH_PREFIX):
        item.inherited = new.base
    if _digest(item.delivery) != _digest(new):
        item.shown_at = event.at
    item.hazards = [each for each in item.hazards if each not in new.finish.hazards]
    item.proposals = [each for each in item.proposals if each not in new.finish.proposals]
    item.delivery, item.pauses, item.pushed_at = new, 0, event.at
    item.notes_read = max(item.notes_read, event.notes_read)


def _merge(item: Item, event: e.Merged) -> None:
    if item.delivery:
        item.landed = event.change or e.Landed(item.delivery.base, item.delivery.head)
    item.decided = item.decisions
    if event.lost_fix and item.delivery:
        item.kept = e.Kept(item.delivery.finish, notes_read=item.notes_read)
    _end_pull(item)
    item.following_up = item.kept is not None
    if not item.following_up:
        _end_milestone(item, event)


def _end_milestone(item: Item, event: e.Merged) -> None:
    item.milestones_merged += 1
    if item.kind != "task" and item.milestones and not item.child:  # a task's went into the backlog
        item.milestone, *item.later = item.milestones
    else:
        item.closed, item.closed_why, item.ticked = "done", "merged", event.ticked
        item.split_into = item.planned_milestones
    item.contract, item.approved_by = None, None


def _end_pull(item: Item) -> None:
    if item.pull:
        item.past_pulls.append(item.pull)
    item.delivery, item.pull, item.url, item.waiting = None, 0, "", None
    item.failures, item.check_rounds, item.confirmed = [], 0, None
    item.held_by, item.merging = [], None
    item.suspension, item.waived, item.troubles, item.reopened = None, [], [], False


def _digest(delivery: e.Delivery | None) -> str:
    return delivery.proof.digest if delivery and delivery.proof else ""
