"""`bookkeeping: separate`: the one pull request that carries merged changes' entries from the ledger to the files.

It needs no claim. Its branch and its events go in one push, and it runs no gate and no model.
"""

from msgspec.structs import replace

from loopbot.backlog.roster import Roster
from loopbot.core import clock
from loopbot.core.contract import Finish
from loopbot.core.events import Booked, Delivery, Event, Published, Queued
from loopbot.core.events.entry import ROLLING, Entry
from loopbot.core.events.item import Item
from loopbot.core.events.state import State
from loopbot.core.threads import Ref
from loopbot.ledger.ledger import Draft
from loopbot.loop import bookkeeping_files, transitions
from loopbot.loop.base import Base
from loopbot.loop.facts import Facts, PullFacts
from loopbot.loop.item_history import edited_by_people
from loopbot.loop.presence import is_still_there
from loopbot.loop.services import Services
from loopbot.render import commits

TITLE = "Record merged work"
MOST_EARLIER_HEADS = 20
_TICKED_IN_VAIN = (
    "This change was taken back, and then its records were merged. Untick its task if it is still wanted."
)
_OUTDATED = (
    "Some of this no longer applies, so a new pull request follows. Any edit of yours stays on this branch."
)


def no_longer_owed(services: Services, base: Base, state: State) -> list[Event]:
    """Entries that are in the files by now, and those whose change a person has taken back."""
    owed = bookkeeping_files.unwritten(services.origin.store, base.commit, base.config, state.owed.values())
    unwritten = {entry.delivery.branch for entry in owed}
    gone = {branch for branch, entry in state.owed.items() if _is_taken_back(services, base, entry)}
    over = [branch for branch in state.owed if branch in gone or branch not in unwritten]
    too_late = [state.items[state.owed[branch].item] for branch in sorted(gone - unwritten)]
    told = [
        transitions.promise("comment", item.id, Ref("pull", item.past_pulls[-1]), _TICKED_IN_VAIN)
        for item in too_late
        if item.kind == "task" and item.past_pulls
    ]
    return [Booked(entries=over), *told] if over else []


def _is_taken_back(services: Services, base: Base, entry: Entry) -> bool:
    if entry.delivery.target != base.branch:
        return False
    return is_still_there(services.origin, entry.change, base.commit, base.config) is False


def roll(services: Services, base: Base, facts: Facts, draft: Draft) -> None:
    """Open the pull request, bring it up to date, or close it."""
    owed, item = draft.state.owed, draft.state.items.get(ROLLING)
    if base.backlog_error or ROLLING in facts.troubles or not facts.can_branch:
        return
    if item is None or item.closed:
        if not owed or (item and _was_declined(item, draft.state)):
            return
        draft.add(Queued(item=ROLLING, kind="bookkeeping", title=TITLE))
        item = draft.state.items[ROLLING]
    if item.waiting or item.suspension:
        return
    old, found = item.delivery, facts.pulls.get(ROLLING)
    if old and not (found and found.target and found.head == services.origin.heads.get(old.branch)):
        return  # its pull request is yet to be opened, or the facts have moved
    if found and old and found.pull.base != base.branch:
        return  # `base` has changed, and what it holds is due where it was going too
    if old and found and _holds_code(services, base, found):
        services.progress.say(f"{old.branch} holds a person's change to the code, so it is left as it is.")
    elif not owed:
        draft.add(*transitions.close(item, "done", "There is nothing left to record here."))
    elif not old or not found:
        _publish(services, base, draft, _first(services, base, item), base.commit)
    elif old.target != base.branch or not set(old.entries) <= set(owed):
        draft.add(*transitions.close(item, "done", _OUTDATED))  # no commit can take an entry out of a rebase
        roll(services, base, facts, draft)
    else:
        _update(services, base, draft, old, found)


def _was_declined(item: Item, state: State) -> bool:
    """A person closed it, and nothing has been merged since."""
    last = item.unmerged
    return item.closed == "abandoned" and last is not None and set(state.owed) <= set(last.delivery.entries)


def _holds_code(services: Services, base: Base, found: PullFacts) -> bool:
    fork_point = services.origin.merge_base(found.target, found.head) or found.target
    changes = services.origin.store.changes(fork_point, found.head)
    return not all(base.config.is_bookkeeping(change.path) for change in changes)


def _first(services: Services, base: Base, item: Item) -> Delivery:
    branch = item.new_branch(services.origin.heads)
    finish = Finish(commits.of_the_harness(TITLE, base.config), "")
    day = clock.day(clock.now())
    return Delivery(branch=branch, target=base.branch, base="", head="", day=day, finish=finish, proof=None)


def _update(services: Services, base: Base, draft: Draft, old: Delivery, found: PullFacts) -> None:
    """A merge holds no new entry, since a rebase would drop it. An approval is not spent on a needless one."""
    origin, owed, head = services.origin, draft.state.owed, found.head
    merged, conflicts = origin.store.merge(head, base.commit)
    old = replace(old, edited=sorted({*old.edited, *_edited_since(services, base, old, head)}))
    entries = [owed[branch] for branch in old.entries]
    wanted = _as_it_should_be(services, base, entries, merged, set(old.edited) - set(conflicts))
    is_wrong = bool(conflicts or found.ticks_a_moved_file or origin.store.changes(merged, wanted))
    if not is_wrong and set(old.entries) == set(owed):
        return
    if any(base.config.is_bookkeeping(each.path) for each in origin.store.changes(head, wanted)) or is_wrong:
        subject = commits.of_the_harness(f"Merge {base.branch}", base.config)
        head = origin.commit(wanted, {}, commits.message(subject, "", services.run), [head, base.commit])
    earlier = [*old.superseded, found.head][-MOST_EARLIER_HEADS:]
    _publish(services, base, draft, replace(old, superseded=earlier), head)


def _edited_since(services: Services, base: Base, old: Delivery, head: str) -> list[str]:
    """An amended commit still has loopbot's trailers."""
    origin = services.origin
    is_amended = origin.can_fetch(old.head) and origin.merge_base(old.head, head) != old.head
    amended = [change.path for change in origin.store.changes(old.head, head)] if is_amended else []
    return [*filter(base.config.is_bookkeeping, amended), *edited_by_people(origin.store, base.commit, head)]


def _as_it_should_be(
    services: Services, base: Base, entries: list[Entry], merged: str, theirs: set[str]
) -> str:
    """The base with these entries, but for the files that a person has edited on the branch."""
    store = services.origin.store
    edits = bookkeeping_files.edits_for(store, base.commit, base.config, entries, base.roster or Roster())
    ours = {path: content for path, content in edits.items() if path not in theirs}
    kept = {each.path: each.after for each in store.changes(base.commit, merged) if each.path in theirs}
    return store.commit(base.commit, {**ours, **kept})


def _publish(services: Services, base: Base, draft: Draft, so_far: Delivery, head: str) -> None:
    """`head` holds the entries of `so_far`."""
    owed = draft.state.owed
    if new := [entry for branch, entry in owed.items() if branch not in so_far.entries]:
        edits = bookkeeping_files.edits_for(
            services.origin.store, head, base.config, new, base.roster or Roster()
        )
        message = commits.message(so_far.finish.subject, "", services.run, ROLLING)
        head = services.origin.commit(head, edits, message)
    draft.branches[so_far.branch] = head
    delivery = replace(so_far, base=base.commit, head=head, entries=list(owed))
    draft.add(Published(item=ROLLING, delivery=delivery), transitions.promise("pull", ROLLING))
