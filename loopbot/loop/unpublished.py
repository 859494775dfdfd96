"""Keeping unfinished work when a run is halted or a service fails."""

import os

from msgspec import Struct

from loopbot.core.errors import (
    Halt,
    Interrupted,
    LimitReached,
    LoopbotError,
    Moved,
    Refused,
    ServiceError,
    Stopped,
    UsageError,
)
from loopbot.core.events import Kept, Paused
from loopbot.core.text import one_line
from loopbot.loop import claim
from loopbot.loop import transitions as endings
from loopbot.loop.job import Job


class WorkInHand(Struct):
    start: str
    code: str | None = None  # None while it is only in the builder's workspace
    kept: Kept = Kept()
    notes: str = ""


def note_progress(job: Job, notes: str) -> None:
    job.ledger.write(job.item_file("progress.md"), f"# Progress in run {job.run}\n\n{notes}\n")


def set_aside(job: Job, name: str) -> bool:
    """Put the work in hand in the trace folder and stage it for the ledger. False if there is none to resume."""
    from loopbot.proof.change import Change
    from loopbot.proof.checks.secrets import secrets_in

    work = job.in_hand
    if work is None:
        return False
    if work.notes:
        note_progress(job, work.notes)
    try:
        code = work.code or (job.workspace.snapshot() if job.workspace.commit else work.start)
        files = Change(job.store, work.start, code).files
    except LoopbotError:
        return False  # too large, or not something that git can hold
    if not files:
        return False
    patch = job.store.patch(work.start, code, "--binary", "--full-index")
    job.trace.append(name, os.fsdecode(patch))
    if any(any(secrets_in(file, job.secrets, trust_pragma=False)) for file in files):
        return False  # whoever can read the repository can read the ledger
    job.ledger.write(job.item_file(name), patch)
    return True


def pause(job: Job, at_limit: bool = False) -> None:
    """Leave the work in hand for the next run to take up."""
    kept = job.in_hand.kept if set_aside(job, "kept.patch") and job.in_hand else job.item.kept
    job.ledger.add(Paused(item=job.item.id, kept=kept, at_limit=at_limit))


def halted(job: Job, cause: Halt | Exception) -> None:
    """Keep the work, and leave the item so that the next run does the right thing with it."""
    job.ledger.discard()
    job.end("failed" if isinstance(cause, Interrupted | Exception) else "waiting", str(cause))
    item, is_held = job.item, claim.holds_claim(job, job.state)
    if not is_held or item.closed or isinstance(cause, Stopped | Interrupted):
        is_kept = set_aside(job, f"halted-{job.run}.patch")
        if is_held and isinstance(cause, Interrupted) and item.claim and item.claim.calls_model:
            endings.cut_off(job, item, f"The job was {cause}.{' Its work is on the ledger.' * is_kept}")
        return
    if not isinstance(cause, Halt | ServiceError | UsageError):  # loopbot's own fault, which would come again
        set_aside(job, f"halted-{job.run}.patch")
        endings.fail_attempt(job, item, f"loopbot itself failed: {cause!r}")
        return
    # An outage passes. A limit, or a fault on this item's own branch, would come again on every tick.
    is_its_own = isinstance(cause, UsageError) and bool(item.target or item.delivery)
    paid_to_be_refused = isinstance(cause, Refused) and job.meter.tokens.requests > 0
    pause(job, at_limit=isinstance(cause, LimitReached) or is_its_own or paid_to_be_refused)
    job.again = isinstance(cause, Moved)
    if item.pauses >= job.config.limits.attempts:
        remedy = "Raise the limit, or split the task." if isinstance(cause, LimitReached) else ""
        why = f"{item.pauses} runs in a row ended early: {one_line(str(cause), 400)}. {remedy}".strip()
        endings.stick(job, item, why)
        job.end("stuck", why)
