"""Writes to the forge. Each is first promised on the ledger, so a later run can finish it exactly once."""

from msgspec import Struct

from loopbot.core import clock
from loopbot.core.errors import Cause, Halt, Locked, NotFound, Refused
from loopbot.core.events import LEASE_SECONDS, Closed, Event, Intent, Owned, Performed
from loopbot.core.item import Item
from loopbot.core.markers import mark, marker_of
from loopbot.core.secrets import scrub
from loopbot.core.state import State
from loopbot.core.text import one_line
from loopbot.core.threads import Ref
from loopbot.forge.protocol import Forge, StatusState
from loopbot.loop.services import Services
from loopbot.proof.rules import awaits_a_person
from loopbot.records import comments, pull
from loopbot.records.text import plain
from loopbot.repo.ledger import Draft

GIVE_UP_SECONDS = 86_400
LONGEST_WRITE_SECONDS = 240  # with its look-ups and their retries


class Sent(Struct, frozen=True):
    events: list[Event]  # what came of each write
    refusal: Refused | None = None  # the first that a later run will try again; it makes the job red
    failure: Cause | None = None  # what ended the sending early


def adopt_orphans(draft: Draft, run: str) -> None:
    """Take over the writes of jobs that died or gave up."""
    now = clock.now()
    orphans = [intent for intent in draft.state.intents.values() if intent.expires <= now]
    draft.add(*(Owned(id=intent.id, owner=run, expires=now + LEASE_SECONDS) for intent in orphans))


def release(state: State, run: str) -> list[Event]:
    """Leave this run's unmade writes to the next."""
    return [Owned(id=intent.id, owner="", expires=0) for intent in state.intents_of(run)]


def send(services: Services) -> Sent:
    """Make this run's promised writes. A refusal does not hold up the rest."""
    state = services.ledger.state.excerpt(services.run)  # one write may open the thread for the next
    events: list[Event] = []
    refusal, failure = None, None
    try:
        for intent in state.intents_of(services.run):
            if clock.now() + LONGEST_WRITE_SECONDS > intent.expires:
                break
            item = state.items.get(intent.item or "")
            try:
                outcome: list[Event] = [_perform(services, intent, item)]
            except Refused as error:
                outcome = _given_up(services, intent, item, error)
                if not outcome:
                    refusal = refusal or error
            for event in outcome:
                state.apply(event)
            events += outcome
    except (Halt, Exception) as error:
        failure = error
    return Sent([*events, *release(state, services.run)], refusal, failure)


def flush(services: Services) -> Refused | None:
    """Send, and put that on the ledger even if the forge fails part of the way. Returns the first refusal."""
    sent = send(services)
    services.ledger.append(sent.events)
    if sent.failure:
        raise sent.failure
    return sent.refusal


def _given_up(services: Services, intent: Intent, item: Item | None, refusal: Refused) -> list[Event]:
    """The events that end a refused write, or none while it is worth trying again."""
    events: list[Event] = [Performed(id=intent.id, item=intent.item)]
    if intent.action == "pull":
        branches = [item.delivery.branch, item.delivery.target] if item and item.delivery else []
        is_hopeless = not set(branches) <= services.origin.look(*branches).keys()
        events.insert(0, Closed(item=intent.item, state="abandoned", why="its branch was deleted"))
    else:
        is_gone = intent.thread is not None and isinstance(refusal, NotFound | Locked)
        is_hopeless = is_gone or clock.now() > intent.at + GIVE_UP_SECONDS
    if not is_hopeless:
        return []
    services.progress.say(f"Gave up on a write to the forge: {refusal}")
    return events


def _perform(services: Services, intent: Intent, item: Item | None) -> Performed:
    forge, done = services.forge, Performed(id=intent.id, item=intent.item)
    if intent.action == "pull" and item:
        done.pull, done.url = _sync_pull(services, item)
        return done
    thread = intent.thread or (item.thread if item else None)
    if intent.action == "close":
        if thread:
            forge.close(thread)
        return done
    if item and not thread:
        thread = _open_thread(forge, item, intent)
        done.issue = thread.number
    if thread:
        own = [comment for comment in forge.comments(thread) if comment.author == forge.login()]
        if not any(marker_of(comment.body) == intent.id for comment in own):
            forge.comment(thread, mark(scrub(intent.body, services.secrets), intent.id))
    return done


def _open_thread(forge: Forge, item: Item, intent: Intent) -> Ref:
    for thread in forge.changed(intent.at - LEASE_SECONDS):
        is_open_issue = thread.ref.kind == "issue" and thread.open
        if is_open_issue and thread.author == forge.login() and marker_of(thread.body) == item.id:
            return thread.ref
    body = mark(comments.thread_opener(item), item.id)
    return Ref("issue", forge.open_issue(plain(one_line(item.title)), body))


def _sync_pull(services: Services, item: Item) -> tuple[int, str]:
    """Make the pull request and its status say what the ledger now says. Returns its number and address."""
    forge, delivery = services.forge, item.delivery
    if not delivery or not (proof := delivery.proof):
        return 0, ""
    title = delivery.finish.subject
    text = pull.body(item, delivery, proof, forge.name, confirmable=awaits_a_person(proof))
    body = mark(scrub(text, services.secrets), item.id)
    found = forge.pull(item.pull) if item.pull else forge.find_pull(delivery.branch)
    # An older pull request may once have come from a branch of this name.
    if found is None or not (item.pull or found.state == "open" or found.head == delivery.head):
        found = forge.open_pull(delivery.branch, delivery.target, title, body, draft=not proof.complete)
    elif found.state == "open":
        forge.update_pull(found.number, title, body, draft=not proof.complete)
    state: StatusState = "success" if proof.complete else "pending" if proof.passed else "failure"
    try:
        forge.set_status(delivery.head, state, proof.headline)
    except Refused as error:  # the pull request says the same, so this need not stop every later run
        services.progress.say(f"The commit status was refused: {error}")
    return found.number, found.url
