"""One iteration: gather, settle, decide, claim, work, record."""

from contextlib import suppress
from importlib import import_module

from loopbot.core.errors import Halt, Interrupted, LoopbotError, Stopped
from loopbot.core.events import Receipt
from loopbot.loop import claim, keep, outbox
from loopbot.loop.decide import Decision, base_health, decide, find_item
from loopbot.loop.facts import Facts
from loopbot.loop.gather import gather
from loopbot.loop.health import check_default_branch
from loopbot.loop.job import Job
from loopbot.loop.settle import settle
from loopbot.repo.shared_branch import backoff
from loopbot.repo.signals import watched

SECONDS_TO_KEEP_WORK = 5  # CI kills a cancelled job after about seven

# The module whose `run(job, facts)` does each step. An idle run imports none of them.
STEPS = {
    "refresh": "refresh",
    "repair": "build",
    "revise": "revise",
    "build": "build",
    "plan": "build",
    "verify": "report_tier",
    "sweep": "sweep",
}


def iterate(job: Job, only: str | None = None) -> Receipt:
    """Raises what stopped the run, once its work is kept and its receipt is written."""
    for _ in backoff():  # a lost race means that the facts have moved, so decide again
        facts = settled_facts(job)
        decision = _decide(job, facts, only)
        if decision.step != "idle":
            claim.get_ready(job, decision)
        if decision.runs_gates and base_health(job.state, facts) is None:
            with watched(job.seconds_left):
                check_default_branch(job, facts)
            decision = _decide(job, facts, only)
        if job.ledger.try_push() if decision.step == "idle" else claim.claim(job, decision):
            break
        job.ledger.discard()
    job.progress.say(f"{decision.step}{f' {decision.item}' if decision.item else ''}: {decision.why}")
    if decision.step == "idle":
        outbox.flush(job)
        job.end("idle", decision.why)
        return claim.receipt_so_far(job)

    halt = _work(job, decision, facts)
    claim.record(job)
    if isinstance(halt, Exception):
        raise halt
    if isinstance(halt, Stopped):
        facts = settled_facts(job)  # answers the command that stopped it
    facts.pulls.pop(job.item.id, None)  # this run has outdated them
    job.receipt.more = job.again or decide(job.state, facts, job.config).step not in ("idle", "sweep")
    return job.receipt


def _work(job: Job, decision: Decision, facts: Facts) -> Halt | Exception | None:
    try:
        with watched(job.seconds_left, lambda: claim.look_for_stop(job)):
            import_module(f"loopbot.loop.{STEPS[decision.step]}").run(job, facts)
        claim.save_conclusion(job)
    except Interrupted as cause:
        keep.halted(job, cause)
        with suppress(Halt, LoopbotError), watched(SECONDS_TO_KEEP_WORK):
            claim.record(job, deliver=False)
        raise
    except (Halt, Exception) as cause:
        keep.halted(job, cause)
        with suppress(Stopped):
            claim.save_conclusion(job)
        return cause
    return None


def settled_facts(job: Job) -> Facts:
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
    return facts


def preview(job: Job, only: str | None = None) -> Receipt:
    """What `iterate` would do, with nothing written."""
    job.catch_up()
    facts = gather(job)
    settle(job, facts)
    decision = _decide(job, facts, only)
    job.receipt.item = decision.item
    job.end(
        "idle",
        f"dry run: {f'would {decision.step} {decision.item}, as ' * bool(decision.item)}{decision.why}",
    )
    return job.receipt


def _decide(job: Job, facts: Facts, only: str | None) -> Decision:
    decision = decide(job.state, facts, job.config, only and find_item(only, {*job.tasks, *job.state.items}))
    job.receipt.step, job.receipt.decision = decision.step, decision.why
    return decision
