"""Holding an item: taking the claim, and noticing its loss."""

from loopbot.agent.meter import Meter
from loopbot.core import clock
from loopbot.core.errors import ServiceError, Stopped
from loopbot.core.events import Claimed, Queued
from loopbot.core.state import State
from loopbot.loop.decide import Decision, reserve
from loopbot.loop.intake.comments import new_from_operators
from loopbot.loop.job import Job

GRACE_SECONDS = 300


def claim(job: Job, decision: Decision) -> bool:
    """The push is the lock. False if another job moved the ledger first."""
    if decision.item is None:
        return job.ledger.try_push()
    if decision.new:
        task = job.tasks.get(decision.item)
        job.ledger.add(
            Queued(item=decision.item, kind=decision.new, title=task.title if task else "Sweep for drift")
        )
    limit = reserve(job.config, job.state.spent(clock.now()))
    taken = Claimed(
        item=decision.item,
        run=job.run,
        step=decision.step,
        expires=clock.now() + max(job.seconds_left, 0) + GRACE_SECONDS,
        reserved=(limit or 0) * decision.calls_model,
        calls_model=decision.calls_model,
        opens_pull=decision.opens_pull,
    )
    job.ledger.add(taken)
    if not job.ledger.try_push():
        return False
    job.meter = Meter(job.config.prices, limit)
    job.receipt.at, job.receipt.item = taken.at, decision.item  # its cost belongs to the day of its reserve
    job.receipt.title, job.receipt.sandbox = job.item.title, job.work_folder.sandbox(job.config).description
    if job.work_folder.checkout.uncommitted():
        job.progress.say("The checkout has uncommitted work. It is neither used nor touched.")
    return True


def holds_claim(job: Job, state: State) -> bool:
    item = state.items.get(job.receipt.item or "")
    return bool(item and item.claim and item.claim.run == job.run)


def require_claim(job: Job, state: State) -> None:
    if not holds_claim(job, state):
        raise Stopped("its claim expired, and another job took over")
    item = state.items[job.receipt.item or ""]
    if item.closed:
        raise Stopped(f"it was {item.closed_why}")
    if item.waiting and item.waiting.on == "retry":
        raise Stopped(f"it was {item.waiting.why}")


def save(job: Job) -> None:
    """Push what is staged, unless the claim is gone."""
    job.ledger.push(lambda state: require_claim(job, state))


def look_for_stop(job: Job) -> None:
    """No other job may be running to read the thread, so this one looks for itself."""
    if job.ledger.staged:
        return
    try:
        job.origin.look()
        job.ledger.load()
        require_claim(job, job.state)
        threads = dict.fromkeys(filter(None, (job.item.home, job.item.thread)))
        said = [
            pair
            for ref in threads
            for pair in new_from_operators(job, job.forge.comments(ref), job.receipt.at - 60, True)
        ]
    except ServiceError:
        return  # the work goes on; the next look may do better
    if any(command.verb in ("stop", "abandon") for _, each in said for command in each.commands):
        raise Stopped("an operator asked it to stop")
