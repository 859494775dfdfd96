"""Keeping unfinished work when a run is halted or a service fails."""

import os

from msgspec import Struct

from loopbot.core.errors import (
    Halt,
    Interrupted,
    LimitReached,
    LoopbotError,
    Moved,
    ServiceError,
    Stopped,
    UsageError,
)
from loopbot.core.events import Kept, Paused, Waiting
from loopbot.loop import claim, endings, outbox
from loopbot.loop.job import Job
from loopbot.records import comments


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
    from loopbot.proof.secrets import secrets_in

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
    pause(job, at_limit=isinstance(cause, LimitReached))
    job.again = isinstance(cause, Moved)
    if item.pauses >= job.config.limits.attempts:  # or a task too big for one run would spend for ever
        why = (
            f"{item.pauses} runs in a row ended at their limit ({cause}). Raise the limit, or split the task."
        )
        job.ledger.add(Waiting(item=item.id, on="stuck", why=why))
        outbox.tell(job, item, comments.stuck(why, item.failures))
        job.end("stuck", why)
