"""Writes to the forge. Each is first promised on the ledger, so a later run can finish it exactly once."""

import secrets
from typing import Literal

from loopbot.core import clock
from loopbot.core.errors import NotFound, Refused, ServiceError
from loopbot.core.events import Closed, Delivered, Intent, Owned
from loopbot.core.item import Item
from loopbot.core.markers import mark, marker_of
from loopbot.core.secrets import scrub
from loopbot.core.text import one_line
from loopbot.core.threads import Ref
from loopbot.forge.protocol import StatusState
from loopbot.loop.job import Job
from loopbot.records import comments, pull
from loopbot.records.text import plain
from loopbot.repo.shared_branch import backoff

LEASE_SECONDS = 600
GIVE_UP_SECONDS = 86_400
LONGEST_WRITE_SECONDS = 240  # with its look-ups and their retries


def promise(
    job: Job,
    action: Literal["comment", "close", "pull"],
    item: str | None,
    *,
    thread: Ref | None = None,
    body: str = "",
    rev: int = 0,
) -> None:
    expires = clock.now() + LEASE_SECONDS
    key = secrets.token_hex(8)
    job.ledger.add(
        Intent(
            id=key,
            action=action,
            item=item,
            thread=thread,
            body=body,
            rev=rev,
            owner=job.run,
            expires=expires,
        )
    )


def tell(job: Job, item: Item, body: str, rev: int = 0) -> None:
    """Speak in the item's thread, which is opened if it has none."""
    promise(job, "comment", item.id, thread=item.thread, body=body, rev=rev)


def adopt_orphans(job: Job) -> None:
    """Take over the writes of jobs that died or gave up."""
    for _ in backoff():
        now = clock.now()
        orphans = [intent for intent in job.state.intents.values() if intent.expires <= now]
        job.ledger.add(
            *(Owned(id=intent.id, owner=job.run, expires=now + LEASE_SECONDS) for intent in orphans)
        )
        if job.ledger.try_push():
            return
        job.ledger.discard()
        job.ledger.load()


def _mine(job: Job) -> list[Intent]:
    return [intent for intent in job.state.intents.values() if intent.owner == job.run]


def release(job: Job) -> None:
    job.ledger.add(*(Owned(id=intent.id, owner="", expires=0) for intent in _mine(job)))


def deliver(job: Job) -> None:
    """Make this job's promised writes, and stage what came of them. A refusal does not hold up the rest."""
    try:
        for intent in _mine(job):
            if clock.now() + LONGEST_WRITE_SECONDS > intent.expires:
                break
            try:
                job.ledger.add(_perform(job, intent))
            except Refused as refusal:
                _after_refusal(job, intent, refusal)
    finally:
        release(job)


def _after_refusal(job: Job, intent: Intent, refusal: Refused) -> None:
    """A refused write is tried again by later runs, unless that is hopeless."""
    item = job.state.items.get(intent.item or "")
    if intent.action == "pull":
        branches = [item.delivery.branch, item.delivery.target] if item and item.delivery else []
        is_hopeless = not set(branches) <= job.origin.look(*branches).keys()
        if is_hopeless:
            job.ledger.add(Closed(item=intent.item, state="abandoned", why="its branch was deleted"))
    else:
        is_gone = intent.thread is not None and (isinstance(refusal, NotFound) or "locked" in str(refusal))
        is_hopeless = is_gone or clock.now() > intent.at + GIVE_UP_SECONDS
    if is_hopeless:
        job.progress.say(f"Gave up on a write to the forge: {refusal}")
        job.ledger.add(Delivered(id=intent.id, item=intent.item))
    else:
        job.refusal = job.refusal or refusal


def flush(job: Job) -> None:
    """Deliver, and record it even if the forge fails part of the way."""
    try:
        deliver(job)
    except ServiceError:
        job.ledger.push()
        raise
    job.ledger.push()


def _perform(job: Job, intent: Intent) -> Delivered:
    done = Delivered(id=intent.id, item=intent.item)
    item = job.state.items.get(intent.item or "")
    if intent.action == "pull" and item:
        _sync_pull(job, item, done)
        return done
    thread = intent.thread or (item.thread if item else None)
    if intent.action == "close":
        if thread:
            job.forge.close(thread)
        return done
    if thread is None:
        if item is None:
            return done
        thread = _open_thread(job, item, intent)
        done.issue = thread.number
    login = job.forge.login()
    if not any(c.author == login and marker_of(c.body) == intent.id for c in job.forge.comments(thread)):
        job.forge.comment(thread, mark(scrub(intent.body, job.secrets), intent.id))
    return done


def _open_thread(job: Job, item: Item, intent: Intent) -> Ref:
    for thread in job.forge.changed(intent.at - LEASE_SECONDS):
        if (
            thread.ref.kind == "issue"
            and thread.open
            and thread.author == job.forge.login()
            and marker_of(thread.body) == item.id
        ):
            return thread.ref
    return Ref(
        "issue",
        job.forge.open_issue(plain(one_line(item.title)), mark(comments.thread_opener(item), item.id)),
    )


def _sync_pull(job: Job, item: Item, done: Delivered) -> None:
    """Make the pull request and its status say what the ledger now says."""
    delivery = item.delivery
    if not delivery or not (proof := delivery.proof):
        return
    title = delivery.finish.subject
    body = mark(scrub(pull.body(item, delivery, proof, job.forge.name), job.secrets), item.id)
    found = job.forge.pull(item.pull) if item.pull else job.forge.find_pull(delivery.branch)
    # An older pull request may once have come from a branch of this name.
    if found is None or not (item.pull or found.state == "open" or found.head == delivery.head):
        found = job.forge.open_pull(delivery.branch, delivery.target, title, body, draft=not proof.complete)
    elif found.state == "open":
        job.forge.update_pull(found.number, title, body, draft=not proof.complete)
    state: StatusState = "success" if proof.complete else "pending" if proof.passed else "failure"
    try:
        job.forge.set_status(delivery.head, state, proof.headline)
    except Refused as error:  # the pull request says the same, so this need not stop every later run
        job.progress.say(f"The commit status was refused: {error}")
    done.pull, done.url = found.number, found.url
