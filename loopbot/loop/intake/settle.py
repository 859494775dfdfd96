"""Bring the ledger into line with what has happened: dead jobs, merges, closures and comments. No model."""

from loopbot.core.events import Expired, Merged, Read, Receipt
from loopbot.core.item import Item
from loopbot.loop import outbox
from loopbot.loop import transitions as endings
from loopbot.loop.decide import is_red
from loopbot.loop.facts import Facts, PullFacts
from loopbot.loop.intake.comments import listen
from loopbot.loop.intake.gather import gather
from loopbot.loop.job import Job
from loopbot.repo.shared_branch import backoff

# A forge's listings lag its writes, and its clock is not ours, so the last minutes are read again.
OVERLAP_SECONDS = 120


def settled_facts(job: Job) -> Facts:
    """Gather, settle, and make the writes that this or a dead job owes."""
    for _ in backoff():
        job.catch_up()
        outbox.adopt_orphans(job)
        outbox.flush(job)
        facts = gather(job)
        settle(job, facts)
        if job.ledger.try_push():
            break
        job.ledger.discard()
    outbox.flush(job)
    if job.refusal and any(
        intent.action == "pull" and not intent.owner for intent in job.state.intents.values()
    ):
        raise job.refusal  # more work would only pile up behind it
    return facts


def settle(job: Job, facts: Facts) -> None:
    _bury_dead_jobs(job, facts.now)
    closed = {thread.ref for thread, _ in facts.threads if not thread.open}
    owed = {intent.item for intent in job.state.intents.values()}
    is_complete = True
    for item in job.state.open_items:
        if not item.claim and (found := facts.pulls.get(item.id)):  # a job with the claim looks for itself
            _settle_pull(job, item, found)
        if item.claim or item.id in owed:
            is_complete &= item.home not in closed
        elif not (item.closed or item.following_up):
            _settle_source(job, item, item.home in closed)
    if listen(job, facts) and is_complete:
        _move_bookmark(job, facts)


def _settle_source(job: Job, item: Item, is_home_closed: bool) -> None:
    """The task or the issue that the item came from may be gone."""
    task = job.tasks.get(item.id)
    if item.kind == "issue" and is_home_closed:
        endings.close(job, item, "abandoned", "The issue was closed.", say=False)
    elif item.kind == "task" and (task is None or task.done):
        if _has_landed(job, item):
            outbox.promise(job, "close", item.id, thread=item.thread)
            endings.merged(job, item, Merged(item=item.id, ticked=True))
        else:
            endings.close(
                job, item, "abandoned", "The task left the backlog, so it is withdrawn.", withdrawn=True
            )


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
        endings.merged(
            job, item, Merged(item=item.id, ticked=task is None or not task.actionable, lost_fix=lost_fix)
        )
    elif (
        is_red(item, found)
        and item.check_rounds >= job.config.limits.attempts
        and not (item.waiting or item.unread)
    ):
        endings.stick(
            job,
            item,
            f"Checks still fail after {item.check_rounds} rounds of fixing them. You can push a fix.",
        )


def _has_landed(job: Job, item: Item) -> bool:
    """The tick is on the default branch because of this item's own commit, squashed by hand perhaps."""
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
