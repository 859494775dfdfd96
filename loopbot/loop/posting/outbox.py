"""Writes to the forge. Each is first promised on the ledger, so a later run can finish it exactly once."""

from functools import cache

from msgspec import Struct

from loopbot.core import clock, errors
from loopbot.core.errors import Forbidden, Refused, ServiceError
from loopbot.core.events import LEASE_SECONDS, Closed, Disowned, Event, Intent, Owned, Performed
from loopbot.core.events.item import Item
from loopbot.core.events.state import State
from loopbot.core.text import one_line
from loopbot.ledger.ledger import Draft
from loopbot.loop import transitions
from loopbot.loop.posting.writes import perform
from loopbot.loop.services import Services

GIVE_UP_SECONDS = 86_400
LONGEST_WRITE_SECONDS = 240  # with its look-ups and their retries
MOST_REFUSALS = 3  # of one item's pull request


class Sent(Struct):
    events: list[Event] = []  # what came of each write
    error: ServiceError | None = None  # the first that a later run will try again; it makes the job red
    no_pulls: Forbidden | None = None  # the token may open no pull request at all
    failure: errors.Cause | None = None  # what ended the sending early


def adopt_orphans(draft: Draft, run: str) -> None:
    """Take over the writes of jobs that died or gave up."""
    now = clock.now()
    orphans = [intent for intent in draft.state.intents.values() if intent.expires <= now]
    draft.add(*(Owned(id=intent.id, owner=run, expires=now + LEASE_SECONDS) for intent in orphans))


def release(state: State, run: str) -> list[Event]:
    """Leave this run's unmade writes to the next."""
    return [Owned(id=intent.id, owner="", expires=0) for intent in state.intents_of(run)]


def send(services: Services) -> Sent:
    """Make this run's promised writes. One that fails does not hold up the rest."""
    state = services.ledger.state.excerpt(services.run)  # one write may open the thread for the next
    sent, in_doubt = Sent(), set[object]()
    read = cache(services.forge.comments)  # it is searched only for what earlier jobs wrote
    try:
        for intent in state.intents_of(services.run):
            item = state.item_for(intent)
            whose = item.id if item else intent.thread
            if clock.now() + LONGEST_WRITE_SECONDS > intent.expires:
                break
            must_wait = intent.action == "delete_branch" and item and state.is_owed(item, "close")
            if intent.id not in state.intents or whose in in_doubt or must_wait:
                continue
            try:
                outcome = perform(services, intent, item, read)
            except Exception as cause:
                if errors.affects_all(cause):
                    raise
                error = cause if isinstance(cause, ServiceError) else ServiceError(errors.describe(cause))
                outcome = _given_up(services, intent, item, error)
                if not outcome:
                    sent.error = sent.error or error
                    if isinstance(error, Forbidden) and intent.action == "pull" and item and not item.pull:
                        sent.no_pulls = error
                    else:
                        outcome = _counted(services, state, intent, item, error)
                if not isinstance(error, Refused):
                    in_doubt.add(whose)  # it may have taken effect, and the next write may build on that
            for event in outcome:
                state.apply(event)
            sent.events += outcome
    except (errors.Halt, Exception) as cause:
        sent.failure = cause
    sent.events += release(state, services.run)
    return sent


def flush(services: Services) -> Sent:
    """Send, and put that on the ledger even if the forge fails part of the way."""
    sent = send(services)
    services.ledger.append(sent.events)
    if sent.failure:
        raise sent.failure
    return sent


def _given_up(services: Services, intent: Intent, item: Item | None, error: ServiceError) -> list[Event]:
    """The events that end a failed write, or none while it is worth trying again."""
    events: list[Event] = [Performed(id=intent.id, item=intent.item, given_up=True)]
    if intent.action == "pull":
        delivery = item.delivery if item and not item.pull else None
        branches = [delivery.branch, delivery.target] if delivery else []
        is_hopeless = not set(branches) <= services.origin.look(*branches).keys()
        why = "its branch was deleted"
        events.insert(0, Closed(item=intent.item, state="abandoned", why=why, keep_branch_until=clock.now()))
    else:
        is_gone = intent.thread is not None and isinstance(error, errors.NotFound | errors.Locked)
        is_optional = intent.action in ("delete_branch", "restore_branch") and isinstance(error, Refused)
        is_hopeless = is_gone or is_optional or clock.now() > intent.at + GIVE_UP_SECONDS
        if intent.action == "close" and intent.thread and intent.thread.kind == "pull":
            events.append(Disowned(item=intent.item, thread=intent.thread))  # or it would pass for reopened
    if not is_hopeless:
        return []
    services.progress.say(f"Gave up on a write to the forge: {error}")
    return events


def _counted(
    services: Services, state: State, intent: Intent, item: Item | None, error: ServiceError
) -> list[Event]:
    if intent.action != "pull" or item is None:
        return []
    if state.refusals.get(intent.id, 0) + 1 < MOST_REFUSALS:
        return [Owned(id=intent.id, owner="", expires=0, refused=True)]
    why = f"The forge would not take its pull request: {one_line(services.as_prose(str(error)), 600)}"
    return [Performed(id=intent.id, item=item.id), *transitions.stuck(item, why, [])]
