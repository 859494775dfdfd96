"""Ending a run on the ledger: its conclusion, the writes that it promised, and its receipt."""

import copy
import time

from loopbot.core import clock
from loopbot.core.errors import ServiceError, Stopped
from loopbot.core.events import Concluded, Receipt
from loopbot.core.text import one_line
from loopbot.loop import claim, outbox
from loopbot.loop.job import Job


def _receipt_so_far(job: Job) -> Receipt:
    receipt = job.receipt
    receipt.usage, receipt.usd = job.meter.tokens, job.meter.usd
    receipt.usd_metered = round(job.meter.metered, 8)
    receipt.seconds = round(time.monotonic() - job.started, 1)
    receipt.detail = one_line(receipt.detail, 1000)
    return receipt


def conclude(job: Job) -> None:
    """ModelSession the end of the claim, for the push that records the work."""
    job.ledger.add(Concluded(item=job.receipt.item, receipt=copy.copy(_receipt_so_far(job))))


def save_conclusion(job: Job) -> None:
    """Record what the step staged, unless the claim was lost meanwhile."""
    if job.ledger.staged and claim.holds_claim(job, job.state):
        conclude(job)
        try:
            claim.save(job)
        except Stopped:
            job.ledger.discard()
            raise


def record(job: Job, deliver: bool = True) -> None:
    """Make the writes that the work promised, and leave the receipt."""
    receipt = job.receipt
    try:
        if deliver:
            outbox.deliver(job)
        if receipt.outcome == "shipped":
            receipt.pull_request = job.item.url or None
            if job.refusal and not job.item.url:
                job.end("failed", f"{receipt.detail}; then: {job.refusal}")
    except ServiceError as error:
        job.end("failed", f"{receipt.detail}; then: {error}")
        raise
    finally:
        outbox.release(job)
        job.ledger.add(_receipt_so_far(job))
        log = (job.ledger.read(path := job.item_file("log.md")) or b"").decode(errors="replace")
        what = f"{receipt.step}, {receipt.outcome}. {receipt.detail}"
        job.ledger.write(path, f"{log}- {clock.iso(receipt.at)} run {job.run}: {what}\n")
        job.ledger.push()
