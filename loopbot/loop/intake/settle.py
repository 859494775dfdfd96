"""Bring the ledger into line with what has happened: dead jobs, merges, closures and comments. No model."""

from loopbot.core.events import LEASE_SECONDS, Closed, Event, Expired, Read, Receipt
from loopbot.core.item import Item
from loopbot.core.state import State
from loopbot.loop import transitions
from loopbot.loop.base import Base
from loopbot.loop.decide import is_red
from loopbot.loop.facts import Facts, PullFacts
from loopbot.loop.intake.comments import read_threads
from loopbot.loop.services import Services
from loopbot.repo.ledger import Draft

# A forge's listings lag its writes, and its clock is not ours, so the last minutes are read again.
OVERLAP_SECONDS = 120


def settle(services: Services, base: Base, facts: Facts, draft: Draft) -> None:
    state = draft.state  # which shows each event as soon as it is added
    draft.add(*_dead_jobs(state, facts.now, base.config.limits.attempts))
    closed_threads = {thread.ref for thread, _ in facts.threads if not thread.open}
    owed = {intent.item for intent in state.intents.values()}
    must_read_again = False
    for item in state.open_items:
        if not item.claim and item.id in facts.pulls:  # a job with the claim looks for itself
            draft.add(*_after_pull(base, item, facts.pulls[item.id]))
        if item.claim or item.id in owed:
            must_read_again = must_read_again or item.home in closed_threads
        elif not (item.closed or item.following_up):
            draft.add(*_after_source(services, base, item, item.home in closed_threads))
    all_were_read = read_threads(services, base, facts, draft)
    if all_were_read and not must_read_again and services.forge.name != "local":
        draft.add(*_bookmark(state, facts))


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
        if claim.calls_model and not item.closed and not item.waiting:
            events += transitions.cut_off(item, why, attempts)
    return events


def _after_pull(base: Base, item: Item, found: PullFacts) -> list[Event]:
    pull, delivery = found.pull, item.delivery
    assert delivery
    if pull.state == "closed":
        why = "Its pull request was closed without merging, which is taken as the answer. `/loop go` reopens it."
        return [transitions.tell(item, why), Closed(item=item.id, state="abandoned", why=why)]
    if pull.state == "merged":
        task = base.tasks.get(item.id)
        lost_fix = bool(pull.head) and pull.head in delivery.superseded
        return transitions.merged(item, ticked=task is None or not task.actionable, lost_fix=lost_fix)
    is_out_of_rounds = item.check_rounds >= base.config.limits.attempts
    if is_red(item, found) and is_out_of_rounds and not (item.waiting or item.unread):
        why = f"Checks still fail after {item.check_rounds} rounds of fixing them. You can push a fix."
        return transitions.stuck(item, why, item.failures)
    return []


def _after_source(services: Services, base: Base, item: Item, is_home_closed: bool) -> list[Event]:
    """The task or the issue that the item came from may be gone."""
    task = base.tasks.get(item.id)
    if item.kind == "issue" and is_home_closed:
        return transitions.close(item, "abandoned", "The issue was closed.", say=False)
    if item.kind != "task" or (task and not task.done):
        return []
    if _has_landed(services, base, item):
        return [transitions.promise("close", item.id, item.thread), *transitions.merged(item, ticked=True)]
    why = "The task left the backlog, so it is withdrawn."
    return transitions.close(item, "abandoned", why, withdrawn=True)


def _has_landed(services: Services, base: Base, item: Item) -> bool:
    """The tick is on the default branch because of this item's own commit, squashed by hand perhaps."""
    if not item.delivery:
        return False
    services.origin.merge_base(base.commit, item.delivery.base)  # deepens a shallow history
    since, trailer = f"{item.delivery.base}..{base.commit}", f"Loop-Item: {item.id}"
    return bool(services.origin.store.git("log", "-1", "--format=%H", "-F", f"--grep={trailer}", since))


def _bookmark(state: State, facts: Facts) -> list[Event]:
    """Note how far threads were read. Only when that saves a request, so that a quiet repository gets no writes."""
    times = [thread.updated for thread, _ in facts.threads]
    until = min(facts.now - OVERLAP_SECONDS, max(times, default=0) + 1)
    if until > state.read_until and any(time < until for time in times):
        return [Read(until=max(until, facts.since))]
    return []
