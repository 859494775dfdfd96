"""`bookkeeping: separate`: the one pull request that carries merged changes' entries from the ledger to the files.

It needs no claim. Its branch and its events go in one push, and it runs no gate and no model.
"""

from itertools import count

from msgspec.structs import replace

from loopbot.core import clock
from loopbot.core.contract import Finish
from loopbot.core.entry import ROLLING, Entry
from loopbot.core.events import Booked, Delivery, Event, Published, Queued
from loopbot.core.item import Item
from loopbot.core.state import State
from loopbot.loop import books, transitions
from loopbot.loop.base import Base
from loopbot.loop.facts import Facts, PullFacts
from loopbot.loop.services import Services
from loopbot.records import commits
from loopbot.repo.ledger import Draft

TITLE = "Record merged work"
MOST_EARLIER_HEADS = 20


def no_longer_owed(services: Services, base: Base, state: State) -> list[Event]:
    """Entries that are in the files by now, and those whose change a person has taken back."""
    owed = books.unwritten(services.origin.store, base.commit, base.config, state.owed.values())
    standing = {entry.delivery.branch for entry in owed if not _is_taken_back(services, base, entry)}
    over = [branch for branch in state.owed if branch not in standing]
    return [Booked(entries=over)] if over else []


def _is_taken_back(services: Services, base: Base, entry: Entry) -> bool:
    origin, delivery = services.origin, entry.delivery
    if not (delivery.proof and delivery.proof.files and origin.can_fetch(delivery.base)):
        return False
    changed = {change.path for change in origin.store.changes(delivery.base, base.commit)}
    return changed.isdisjoint(delivery.proof.files)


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
    if old and found and _holds_code(services, base, found):
        services.progress.say(f"{old.branch} holds a person's change to the code, so it is left as it is.")
    elif not owed or (old and old.target != base.branch):
        draft.add(*transitions.close(item, "done", "There is nothing left to record here."))
    elif not old or not found:
        _publish(services, base, draft, _first(services, base, item), base.commit, [base.commit])
    elif found.conflicts or set(old.entries) != set(owed):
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
    taken = {*item.branches, *services.origin.heads}
    branch = next(name for name in map(item.branch, count(1)) if name not in taken)
    finish = Finish(commits.of_the_harness(TITLE, base.config), "")
    day = clock.day(clock.now())
    return Delivery(branch=branch, target=base.branch, base="", head="", day=day, finish=finish, proof=None)


def _update(services: Services, base: Base, draft: Draft, old: Delivery, found: PullFacts) -> None:
    """On top of what the branch has, which keeps a person's edits, unless that no longer fits."""
    store, parents = services.origin.store, [found.head]
    if services.origin.merge_base(base.commit, found.head) != base.commit:
        parents.append(base.commit)
    old = replace(old, superseded=[*old.superseded, found.head][-MOST_EARLIER_HEADS:])
    merged, conflicts = store.merge(found.head, base.commit)
    if conflicts or not set(old.entries) <= set(draft.state.owed):
        _publish(services, base, draft, replace(old, entries=[]), base.commit, parents)
    else:
        _publish(services, base, draft, old, store.commit(merged, {}, parents=parents), parents)


def _publish(
    services: Services, base: Base, draft: Draft, so_far: Delivery, start: str, parents: list[str]
) -> None:
    """`start` holds the entries of `so_far`."""
    owed = draft.state.owed
    new = [entry for branch, entry in owed.items() if branch not in so_far.entries]
    edits = books.edits_for(services.origin.store, start, base.config, new)
    message = commits.message(so_far.finish.subject, "", services.run, ROLLING)
    head = draft.branches[so_far.branch] = services.origin.commit(start, edits, message, parents)
    delivery = replace(so_far, base=base.commit, head=head, entries=list(owed))
    draft.add(Published(item=ROLLING, delivery=delivery), transitions.promise("pull", ROLLING))
