"""One iteration: gather, settle, decide, claim, work, record. The work itself starts in build.py."""

from contextlib import suppress

from loopbot.core.errors import Halt, Interrupted, LoopbotError, Stopped
from loopbot.core.events import Receipt
from loopbot.loop import claim, outbox
from loopbot.loop import finish as record
from loopbot.loop import unpublished as keep
from loopbot.loop.decide import Decision, decide, find_item, must_check_base
from loopbot.loop.facts import Facts
from loopbot.loop.intake.gather import gather
from loopbot.loop.intake.health import check_default_branch
from loopbot.loop.intake.settle import settle, settled_facts
from loopbot.loop.job import Job
from loopbot.loop.ready import get_ready
from loopbot.repo.shared_branch import backoff
from loopbot.repo.signals import watched

SECONDS_TO_KEEP_WORK = 5  # CI kills a cancelled job after about seven


def iterate(job: Job, only: str | None = None) -> Receipt:
    """Raises what stopped the run, once its work is kept and its receipt is written."""
    for _ in backoff():  # a lost race means that the facts have moved, so decide again
        facts = settled_facts(job)
        decision = _decide(job, facts, only)
        get_ready(job, decision)
        if must_check_base(decision, job.state, facts):
            check_default_branch(job, facts)
            decision = _decide(job, facts, only)
            get_ready(job, decision)
        if claim.claim(job, decision):
            break
        job.ledger.discard()

    if decision.step == "idle":
        outbox.flush(job)
        job.end("idle", decision.why)
    else:
        job.progress.say(f"{decision.step} {decision.item}: {decision.why}")
        halt = _work(job, decision, facts)
        record.record(job)
        if isinstance(halt, Exception):
            raise halt
        if isinstance(halt, Stopped):
            facts = settled_facts(job)  # answers the command that stopped it
        facts.pulls.pop(job.item.id, None)  # this run has outdated them
        job.receipt.more = job.again or decide(job.state, facts, job.config).step not in ("idle", "sweep")
    if job.refusal:
        raise job.refusal
    return job.receipt


def _work(job: Job, decision: Decision, facts: Facts) -> Halt | Exception | None:
    try:
        with watched(job.seconds_left, lambda: claim.look_for_stop(job)):
            _do_step(job, decision, facts)
        record.save_conclusion(job)
    except Interrupted as cause:
        keep.halted(job, cause)
        with suppress(Halt, LoopbotError), watched(SECONDS_TO_KEEP_WORK):
            record.record(job, deliver=False)
        raise
    except (Halt, Exception) as cause:
        keep.halted(job, cause)
        with suppress(Stopped):
            record.save_conclusion(job)
        return cause
    return None


def _do_step(job: Job, decision: Decision, facts: Facts) -> None:
    from loopbot.loop.steps import (
        build,  # an idle run needs none of them
        refresh,
        revise,
        sweep,
    )
    from loopbot.loop.steps import verify as report_tier

    match decision.step:
        case "refresh" if not decision.calls_model:
            refresh.refresh(job, facts.pulls[job.item.id])
        case "refresh" | "revise":
            revise.revise(job, facts.pulls[job.item.id])
        case "repair" | "build" | "plan":
            build.build(job)
        case "verify":
            report_tier.report_tier(job)
        case "sweep":
            sweep.sweep(job, facts.fingerprint)


def preview(job: Job, only: str | None = None) -> Receipt:
    """What `iterate` would do, with nothing written."""
    job.catch_up()
    facts = gather(job)
    settle(job, facts)
    decision = _decide(job, facts, only)
    job.receipt.item = decision.item
    would = f"would {decision.step} {decision.item}, as " if decision.item else ""
    job.end("idle", f"dry run: {would}{decision.why}")
    return job.receipt


def _decide(job: Job, facts: Facts, only: str | None) -> Decision:
    decision = decide(job.state, facts, job.config, only and find_item(only, {*job.tasks, *job.state.items}))
    job.receipt.step, job.receipt.decision = decision.step, decision.why
    return decision
