"""Bring the ledger into line with what has happened: dead jobs, merges, closures and comments. No model."""

from loopbot.core.events import Expired, Merged, Read, Receipt, Waiting
from loopbot.core.item import Item
from loopbot.loop import endings, outbox
from loopbot.loop.facts import Facts, PullFacts
from loopbot.loop.job import Job
from loopbot.loop.listen import listen

# A forge's listings lag its writes, and its clock is not ours, so the last minutes are read again.
OVERLAP_SECONDS = 120


def settle(job: Job, facts: Facts) -> None:
    _bury_dead_jobs(job, facts.now)
    closed = {thread.ref for thread, _ in facts.threads if not thread.open}
    for item in job.state.open_items:
        if item.claim:  # its job looks for itself before it publishes
            continue
        if found := facts.pulls.get(item.id):
            _settle_pull(job, item, found)
        if item.closed or item.following_up or any(i.item == item.id for i in job.state.intents.values()):
            continue
        task = facts.tasks.get(item.id)
        if item.kind == "task" and (task is None or task.done) and not _has_landed(job, item):
            endings.close(
                job, item, "abandoned", "The task left the backlog, so it is withdrawn.", withdrawn=True
            )
        elif item.kind == "issue" and item.home in closed:
            endings.close(job, item, "abandoned", "The issue was closed.", say=False)
    if listen(job, facts):
        _move_bookmark(job, facts)


def _bury_dead_jobs(job: Job, now: float) -> None:
    for concluded in list(job.state.unreceipted.values()):
        if concluded.at + outbox.LEASE_SECONDS <= now:
            job.ledger.add(concluded.receipt)
    for item in list(job.state.items.values()):
        if (claim := item.claim) and claim.expires <= now:
            why = "The job died, or was cancelled, before it finished."
            job.ledger.add(Expired(item=item.id, run=claim.run))
            # What it spent is unknown, so its whole reserve stays charged to the day.
            receipt = Receipt(
                item=item.id, run=claim.run, step=claim.step, decision="", outcome="failed", detail=why
            )
            receipt.at, receipt.title, receipt.usd_metered = claim.at, item.title, claim.reserved
            receipt.usd = None if claim.calls_model else 0
            job.ledger.add(receipt)
            if claim.calls_model and not item.closed and not item.waiting:
                endings.cut_off(job, item, why)


def _settle_pull(job: Job, item: Item, found: PullFacts) -> None:
    pull, delivery = found.pull, item.delivery
    assert delivery
    if pull.state == "closed":
        why = "Its pull request was closed without merging, which is taken as the answer. `/loop go` reopens it."
        endings.close(job, item, "abandoned", why, and_threads=False)
    elif pull.state == "merged":
        task = job.tasks.get(item.id)
        lost_fix = bool(pull.head) and pull.head in delivery.superseded
        merged(job, item, Merged(item=item.id, ticked=task is None or not task.actionable, lost_fix=lost_fix))
    elif item.check_rounds >= job.config.limits.attempts and not (item.waiting or item.unread):
        is_red = found.failing or (delivery.proof and not delivery.proof.passed)
        if is_red and found.head == delivery.head != item.revised_head:
            why = f"Checks still fail after {item.check_rounds} rounds of fixing them."
            job.ledger.add(Waiting(item=item.id, on="stuck", why=why))
            outbox.tell(job, item, f"### Stuck\n\n{why} Push a fix, or say what to try and `/loop retry`.")


def merged(job: Job, item: Item, event: Merged) -> None:
    is_last = not item.milestones or item.kind == "task"
    job.ledger.add(event)
    if is_last and item.home and item.home.kind == "issue":
        outbox.promise(job, "close", item.id, thread=item.home)


def _has_landed(job: Job, item: Item) -> bool:
    """The tick is on the default branch because of this item's own commit, and the forge lags."""
    if not item.delivery:
        return False
    job.origin.merge_base(job.base, item.delivery.base)
    since = f"{item.delivery.base}..{job.base}"
    return bool(job.store.git("log", "-1", "--format=%H", "-F", f"--grep=Loop-Item: {item.id}", since))


def _move_bookmark(job: Job, facts: Facts) -> None:
    """Only when that saves the next run a request, so that a quiet repository gets no writes."""
    times = [thread.updated for thread, _ in facts.threads]
    until = min(facts.now - OVERLAP_SECONDS, max(times, default=0) + 1)
    if job.forge.name != "local" and until > job.state.read_until and any(time < until for time in times):
        job.ledger.add(Read(until=max(until, facts.since)))
