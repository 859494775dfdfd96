"""Bring the ledger into line with what has happened: dead jobs, merges, closures and comments. No model."""

from loopbot.core import clock
from loopbot.core.events import LEASE_SECONDS, Event, Expired, Read, Receipt, Resumed, Troubled
from loopbot.core.events.item import Item
from loopbot.core.events.state import State
from loopbot.core.threads import Thread
from loopbot.ledger.ledger import Draft
from loopbot.loop import transitions
from loopbot.loop.base import Base, with_the_ledger
from loopbot.loop.containment import Trouble, contained
from loopbot.loop.facts import Facts
from loopbot.loop.intake import outcomes, questions, rolling, stacking, upkeep
from loopbot.loop.intake.threads import read_threads
from loopbot.loop.services import Services

# A forge's listings lag its writes, and its clock is not ours, so the last minutes are read again.
OVERLAP_SECONDS = 120
RETRY_A_THREAD_SECONDS = 86_400
_UNREADABLE = "Run after run could not read it:"


def settle(services: Services, base: Base, facts: Facts, draft: Draft) -> tuple[Base, dict[str, str]]:
    """Returns the base with what is owed to it now, and the items that this run must leave alone, each with its trouble."""
    state, attempts = draft.state, base.config.limits.attempts  # the state shows each event once it is added
    draft.add(*_dead_jobs(state, facts.now, attempts), *{each.thread: each for each in facts.lost}.values())
    for ref in facts.reopened:
        draft.add(*outcomes.after_reopening(services, state, ref))
    troubles = dict(facts.troubles)
    for item in state.bottom_up:
        if item.claim or item.id in troubles:
            continue  # a job with the claim looks for itself
        if trouble := contained(services, _settle_item, services, base, facts, item, draft):
            troubles[item.id] = trouble.why
    draft.add(*rolling.no_longer_owed(services, base, state))
    base = with_the_ledger(services, base) if draft.events else base
    troubles |= _ask_about_merged_work(services, base, draft)
    left_for_later = read_threads(services, base, facts, draft)
    for item in [item for item in state.open_items if item.id not in troubles]:
        if queued := stacking.next_milestone(services, base, state, item):
            draft.add(*queued)
            base = with_the_ledger(services, base)

    talk = {thread.ref: comments for thread, comments in (*facts.threads, *facts.homes)}
    for item in [item for item in state.open_items if not item.claim]:
        draft.add(*_count_trouble(item, troubles.get(item.id, ""), services.run, attempts))
        if not state.is_owed(item):
            draft.add(*upkeep.make_good(services, item, talk.get(item.home) if item.home else None))
    now = clock.now()
    draft.add(*[event for item in state.items.values() if item.unmerged for event in upkeep.tidy(item, now)])
    if services.forge.name != "local":
        draft.add(*_bookmark(state, facts, left_for_later))
    return base, troubles


def _dead_jobs(state: State, now: float, attempts: int) -> list[Event]:
    overdue = [each for each in state.unreceipted.values() if each.at + LEASE_SECONDS <= now]
    events: list[Event] = [each.receipt for each in overdue]
    why = "The job died, or was cancelled, before it finished."
    for item in state.items.values():
        claim = item.claim
        if claim is None or claim.expires > now:
            continue
        receipt = Receipt(at=claim.at, item=item.id, run=claim.run, step=claim.step, decision="")
        receipt.title, receipt.outcome, receipt.detail = item.title, "failed", why
        # What it spent is unknown, so its whole reserve stays charged to the day.
        receipt.usd, receipt.usd_metered = None if claim.calls_model else 0, claim.reserved
        events += [Expired(item=item.id, run=claim.run), receipt]
        if item.closed or (item.waiting and claim.calls_model):
            continue
        if claim.calls_model:
            events += transitions.cut_off(item, why, attempts)
        else:
            events += transitions.counted_pause(item, item.kept, why, attempts)
    return events


def _settle_item(services: Services, base: Base, facts: Facts, item: Item, draft: Draft) -> None:
    was_owed = draft.state.is_owed(item)  # then it may have a thread that the ledger does not know yet
    if item.pull and item.id in facts.pulls:
        draft.add(*outcomes.after_pull(services, base, item, facts.pulls[item.id]))
    if not (item.closed or was_owed):
        draft.add(*stacking.after_its_parent(services, base, draft.state, item, facts.pulls.get(item.id)))
    if not (item.closed or was_owed):
        threads = (thread for thread, _ in (*facts.threads, *facts.homes))
        is_home_closed = any(thread.ref == item.home and not thread.open for thread in threads)
        draft.add(*outcomes.after_source(services, base, item, is_home_closed))
    if not item.closed:
        found = facts.pulls.get(item.id) if item.pull else None
        draft.add(*questions.ask_or_lift(services, base, item, found))
        draft.add(*outcomes.after_its_rival(item, facts))
        draft.add(*([] if item.suspension else outcomes.after_new_criteria(services, base, item)))


def _ask_about_merged_work(services: Services, base: Base, draft: Draft) -> dict[str, str]:
    troubles = {}
    for task in base.tasks.values():
        item = draft.state.items.get(task.id)
        if item and item.closed and item.landed and not task.done:
            found = contained(services, questions.about_merged_work, services, base, item, task)
            if isinstance(found, Trouble):
                troubles[task.id] = found.why
            else:
                draft.add(*found)
    return troubles


def _count_trouble(item: Item, why: str, run: str, attempts: int) -> list[Event]:
    """Once a run, until the item is stuck. It goes on by itself once it can be read again."""
    if not why:
        events: list[Event] = [Troubled(item=item.id, run=run, why="")] if item.troubles else []
        is_stuck_by_it = item.waiting and item.waiting.why.startswith(_UNREADABLE)
        return [*events, Resumed(item=item.id)] if events and is_stuck_by_it else events
    if len(item.troubles) >= attempts or any(each.run == run for each in item.troubles):
        return []
    troubled = Troubled(item=item.id, run=run, why=why)
    is_the_last = len(item.troubles) + 1 >= attempts and not item.waiting
    return [troubled, *transitions.stuck(item, f"{_UNREADABLE} {why}", [])] if is_the_last else [troubled]


def _bookmark(state: State, facts: Facts, left_for_later: list[Thread]) -> list[Event]:
    """Note how far threads were read. Only when that saves a request, so that a quiet repository gets no writes."""
    unread = (*facts.unreadable, *left_for_later)
    if any(thread.updated > facts.now - RETRY_A_THREAD_SECONDS for thread in unread):
        return []
    closed = {thread.ref for thread, _ in facts.threads if not thread.open}
    if any(item.home in closed and (item.claim or state.is_owed(item)) for item in state.open_items):
        return []  # its closing is yet to be acted on
    times = [thread.updated for thread, _ in facts.threads]
    until = min(facts.now - OVERLAP_SECONDS, max(times, default=0) + 1)
    if until > state.read_until and any(time < until for time in times):
        return [Read(until=max(until, facts.since))]
    return []
