"""The one place that ends a run: it commits the step's result, makes its writes and leaves the receipt."""

from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core import clock
from loopbot.core.errors import Cause, Halt, Interrupted, LoopbotError, Moved, Refused, ServiceError, Stopped
from loopbot.core.events import Concluded, Event, Receipt
from loopbot.loop import halts, outbox
from loopbot.loop.base import Base
from loopbot.loop.claim import Claim
from loopbot.loop.decide import Decision, decide
from loopbot.loop.intake.observe import Observed, observe
from loopbot.loop.receipt import after_sending, receipt_for
from loopbot.loop.results import Fail, Result, Ship, Wait
from loopbot.loop.services import Services
from loopbot.loop.unpublished import KEPT_PATCH, save_patch
from loopbot.repo.ledger import Draft
from loopbot.repo.signals import watched

SECONDS_AFTER_A_SIGNAL = 5  # CI kills a cancelled job after about seven


class RunEnd(Struct, frozen=True):
    receipt: Receipt
    error: Cause | None = None  # for the caller to raise, once it has shown the receipt
    run_again: bool = False


def finish(services: Services, seen: Observed, claim: Claim, ending: Result | Cause) -> RunEnd:
    """`ending` is what the step returned, or what it raised."""
    if isinstance(ending, Cause):
        return _finish_halted(services, seen, claim, ending)
    try:
        result = _commit(services, claim, ending)
    except (Halt, Exception) as cause:
        return _finish_halted(services, seen, claim, cause)
    return _sign_off(services, seen, claim, result, None)


def finish_idle(services: Services, seen: Observed, decision: Decision) -> RunEnd:
    """An idle run's receipt stays off the ledger."""
    refusal = outbox.flush(services)
    receipt = Receipt(run=services.run, step="idle", decision=decision.why, detail=decision.why)
    return RunEnd(receipt, seen.refusal or refusal)


def finish_dry(services: Services, decision: Decision) -> RunEnd:
    step, item, why = decision.step, decision.item, decision.why
    detail = f"dry run: would {step} {item}, as {why}" if item else f"dry run: {why}"
    return RunEnd(Receipt(item=item, run=services.run, step=step, decision=why, detail=detail))


def _commit(services: Services, claim: Claim, result: Result) -> Result:
    """Push the result's events, its branch and the end of the claim, all or none. Returns what was pushed."""

    def conclude(draft: Draft) -> None:
        claim.require(draft.state)
        if isinstance(result, Ship):
            branch = result.delivery.branch
            if services.origin.heads.get(branch) != result.expected:
                raise Moved(f"{branch} moved while the work was being done")
            draft.branches[branch] = result.delivery.head
        draft.add(*result.events, Concluded(item=claim.item, receipt=receipt_for(services, claim, result)))

    try:
        services.ledger.transact(conclude)
    except (Moved, Refused) as obstacle:
        if not (isinstance(result, Ship) and result.instead):
            raise
        services.progress.say(f"Not landed: {obstacle}")
        return _commit(services, claim, result.instead())
    if isinstance(result, Ship):
        claim.work = None
        _read_back(services, result.delivery.branch, result.delivery.head)
    return result


def _read_back(services: Services, branch: str, head: str) -> None:
    tip = services.origin.look(branch).get(branch)
    if tip != head and not (tip and services.origin.merge_base(tip, head) == head):
        services.ledger.append(outbox.release(services.ledger.state, services.run))  # tell nobody of the push
        reason = f"The remote took the push of {head[:7]}, but {branch} does not show it."
        raise ServiceError(reason, "Check its hooks.")
    services.progress.say(f"Pushed {head[:7]} to {branch}, and read it back.")


def _finish_halted(services: Services, seen: Observed, claim: Claim, cause: Cause) -> RunEnd:
    result = _save_work(services, seen.base, claim, cause)
    receipt = receipt_for(services, claim, result)
    if isinstance(cause, Interrupted):  # there is time for one push, and none for the forge
        with suppress(Halt, LoopbotError), watched(SECONDS_AFTER_A_SIGNAL):
            released = outbox.release(services.ledger.state, services.run)
            _leave_receipt(services, receipt, [*result.events, *released])
        return RunEnd(receipt, cause)
    try:
        with suppress(Stopped):
            if result.events:
                _commit(services, claim, result)
    except (Halt, LoopbotError) as error:
        return RunEnd(receipt, error)
    return _sign_off(services, seen, claim, result, cause)


def _save_work(services: Services, base: Base, claim: Claim, cause: Cause) -> Wait | Fail:
    """Save what there is, and say how the item is left."""
    state = services.ledger.state
    item = state.items.get(claim.item)
    if item is None:  # the ledger was deleted
        save_patch(services, claim.item, claim.work, f"halted-{services.run}.patch")
        return Fail(str(cause))
    circumstances = {
        halts.When.CLAIM_LOST: not claim.is_held(state) or item.closed,
        halts.When.CALLS_MODEL: claim.event.calls_model,
        halts.When.HAS_PAID: claim.meter.tokens.requests > 0,
        halts.When.ON_ITS_OWN_BRANCH: item.target or item.delivery,
    }
    effect = halts.effect_of(cause, {when for when, is_so in circumstances.items() if is_so})
    name = KEPT_PATCH if effect in halts.PAUSES else f"halted-{services.run}.patch"
    kept = save_patch(services, claim.item, claim.work, name)
    return halts.result_of(cause, effect, item, kept, base.config.limits.attempts)


def _sign_off(
    services: Services, seen: Observed, claim: Claim, result: Result, cause: Cause | None
) -> RunEnd:
    """Make the writes that the result promised, leave the receipt, and see whether more work waits."""
    sent, item = outbox.send(services), services.ledger.state.items.get(claim.item)
    receipt = after_sending(receipt_for(services, claim, result), sent, item.url if item else "")
    try:
        _leave_receipt(services, receipt, sent.events)
        if sent.failure or isinstance(cause, Exception):
            return RunEnd(receipt, sent.failure or cause)
        latest = observe(services) if isinstance(cause, Stopped) else seen  # that answers the `/loop stop`
    except (Halt, LoopbotError) as error:
        return RunEnd(receipt, error)
    pulls = {item: found for item, found in latest.facts.pulls.items() if item != claim.item}  # now outdated
    upcoming = decide(services.ledger.state, replace(latest.facts, pulls=pulls), latest.base.config)
    run_again = isinstance(result, Wait) and result.run_again
    more = run_again or upcoming.step not in ("idle", "sweep")
    return RunEnd(replace(receipt, more=more), seen.refusal or sent.refusal or latest.refusal, run_again)


def _leave_receipt(services: Services, receipt: Receipt, events: list[Event]) -> None:
    path = f"items/{receipt.item}/log.md"
    log = (services.ledger.read(path) or b"").decode(errors="replace")
    line = f"- {clock.iso(receipt.at)} run {receipt.run}: {receipt.step}, {receipt.outcome}. {receipt.detail}"
    services.ledger.attach(path, f"{log}{line}\n")
    services.ledger.append([*events, receipt])
