"""The one place that ends a run: it commits the step's result, makes its writes and leaves the receipt."""

from contextlib import nullcontext, suppress

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core import clock, errors
from loopbot.core.errors import Cause, Halt, Interrupted, LoopbotError, Moved, Refused, ServiceError, Stopped
from loopbot.core.events import Concluded, Receipt
from loopbot.core.events.item import Item
from loopbot.core.events.lifecycle import MOST_OUTAGES
from loopbot.core.events.state import State
from loopbot.ledger.ledger import Draft
from loopbot.loop.claim import Claim
from loopbot.loop.decide import Decision, decide
from loopbot.loop.ending import halts
from loopbot.loop.ending.halts import Effect, When
from loopbot.loop.ending.receipt import after_sending, receipt_for
from loopbot.loop.intake.observe import Observed, observe
from loopbot.loop.posting import outbox
from loopbot.loop.results import Fail, Result, Ship, Wait
from loopbot.loop.services import Services
from loopbot.loop.unpublished import KEPT_PATCH, save_patch
from loopbot.system.signals import Look, watched

MOST_STUCK_UNSERVED = 2
LONGEST_PUSH_SECONDS = 3600


class RunEnd(Struct, frozen=True):
    receipt: Receipt
    error: Cause | None = None  # for the caller to raise, once it has shown the receipt
    run_again: bool = False
    others_may_go_on: bool = False  # in spite of the error
    will_be_woken: bool = False  # by the end of the checks on what it pushed, as other jobs lately were


def finish(
    services: Services, seen: Observed, claim: Claim, ending: Result | Cause, look: Look = None
) -> RunEnd:
    """`ending` is what the step returned, or what it raised. `look` may still stop a push that hangs."""
    if isinstance(ending, Cause):
        return _finish_halted(services, seen, claim, ending)
    try:
        result = _commit(services, claim, ending, look)
    except (Halt, Exception) as cause:
        return _finish_halted(services, seen, claim, cause)
    return _sign_off(services, seen, claim, result)


def finish_idle(services: Services, seen: Observed, decision: Decision) -> RunEnd:
    """An idle run's receipt stays off the ledger."""
    sent = outbox.flush(services)
    services.ledger.keep_quick()
    receipt = Receipt(run=services.run, step="idle", decision=decision.why, detail=decision.why)
    return RunEnd(receipt, seen.error or sent.error)


def finish_dry(services: Services, seen: Observed, decision: Decision) -> RunEnd:
    step, item, why = decision.step, decision.item, decision.why
    detail = f"dry run: would {step} {item}, as {why}" if item else f"dry run: {why}"
    return RunEnd(Receipt(item=item, run=services.run, step=step, decision=why, detail=detail), seen.error)


def give_back(services: Services) -> None:
    """After a signal before the step: the claim's push may have got through, and writes may be owed."""

    def let_go(draft: Draft) -> None:
        for item in draft.state.open_items:
            if (claim := item.claim) and claim.run == services.run:
                receipt = Receipt(at=claim.at, item=item.id, run=claim.run, step=claim.step, decision="")
                detail = "interrupted before it began"
                draft.add(replace(receipt, title=item.title, outcome="failed", detail=detail))
        draft.add(*outbox.release(draft.state, services.run))

    with suppress(Halt, LoopbotError):
        services.origin.look()
        services.ledger.transact(let_go)


def _commit(services: Services, claim: Claim, result: Result, look: Look = None) -> Result:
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
        with watched(LONGEST_PUSH_SECONDS, "the push never ended", look) if look else nullcontext():
            services.ledger.transact(conclude)
    except Stopped:
        services.origin.look()
        services.ledger.load()
        if services.run not in services.ledger.state.unreceipted:  # or the push had got through
            raise
    except (Moved, Refused) as obstacle:
        if not (isinstance(result, Ship) and result.instead):
            raise
        services.progress.say(f"Not landed: {obstacle}")
        return _commit(services, claim, result.instead(), look)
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
    if services.folder.is_full:
        services.folder.make_room()
        if isinstance(cause, Exception) and not isinstance(cause, ServiceError):
            remedy = "Give the job more room, or the task less to write."
            cause = errors.UsageError("The disk filled up.", remedy)
    effect, result = _save_work(services, claim, cause, seen.base.config.limits.attempts)
    if isinstance(cause, Interrupted):
        return RunEnd(_leave_in_haste(services, claim, result), cause)
    try:
        with suppress(Stopped):
            if result.events:
                _commit(services, claim, result)
    except (Halt, LoopbotError) as error:
        return RunEnd(receipt_for(services, claim, result), error)
    end = _sign_off(services, seen, claim, result, answers_a_stop=isinstance(cause, Stopped))
    if not isinstance(cause, Exception) or effect in (Effect.REST, Effect.STEPS_ASIDE):
        return end
    if effect in halts.BLAMES_THE_ITEM and not errors.affects_all(cause):
        return replace(end, error=cause)
    return RunEnd(replace(end.receipt, more=False), cause)


def _save_work(services: Services, claim: Claim, cause: Cause, attempts: int) -> tuple[Effect, Wait | Fail]:
    """Save what there is, and say how the item is left."""
    state, said = services.ledger.state, services.as_prose(errors.describe(cause))
    item = state.items.get(claim.item)
    effect = halts.effect_of(cause, _circumstances(state, item, claim, cause)) if item else Effect.NONE
    name = KEPT_PATCH if effect in halts.PAUSES else f"halted-{services.run}.patch"
    kept = save_patch(services, claim.item, claim.work, name)
    if item is None:  # the ledger was deleted
        return effect, Fail(said)
    return effect, halts.result_of(cause, said, effect, item, kept, attempts)


def _circumstances(state: State, item: Item, claim: Claim, cause: Cause) -> set[When]:
    facts = {
        When.CLAIM_LOST: not claim.is_held(state) or item.closed,
        When.CALLS_MODEL: claim.event.calls_model,
        When.HAS_PAID: claim.meter.tokens.requests > 0 or not claim.meter.complete,
        When.ON_ITS_OWN_BRANCH: item.target or item.delivery,
        When.ON_A_PERSONS_BRANCH: item.target,
        When.AFFECTS_ALL: errors.affects_all(cause),
        When.ALL_ARE_REFUSED: state.stuck_unserved >= MOST_STUCK_UNSERVED,
        When.OTHERS_GET_THROUGH: len(item.outages) >= MOST_OUTAGES and state.served_at > item.outages[0],
    }
    return {when for when, is_so in facts.items() if is_so}


def _leave_in_haste(services: Services, claim: Claim, result: Result) -> Receipt:
    """After a signal there is time for one push, and none for the forge."""

    def leave(draft: Draft) -> Receipt:
        concluded = draft.state.unreceipted.get(services.run)  # the push that was cut short got through
        receipt = concluded.receipt if concluded else receipt_for(services, claim, result)
        draft.add(*(result.events if claim.is_held(draft.state) else ()))
        draft.add(*outbox.release(draft.state, services.run))
        _add_receipt(services, draft, receipt)
        return receipt

    with suppress(Halt, LoopbotError):
        return services.ledger.transact(leave)
    return receipt_for(services, claim, result)


def _sign_off(
    services: Services, seen: Observed, claim: Claim, result: Result, answers_a_stop: bool = False
) -> RunEnd:
    """Make the writes that the result promised, leave the receipt, and see whether more work waits."""
    sent, item = outbox.send(services), services.ledger.state.items.get(claim.item)
    receipt = after_sending(services, receipt_for(services, claim, result), sent, item.url if item else "")

    def leave(draft: Draft) -> None:
        draft.add(*sent.events)
        _add_receipt(services, draft, receipt)

    try:
        services.ledger.transact(leave)
        if sent.failure:
            return RunEnd(receipt, sent.failure)
        latest = observe(services) if answers_a_stop else seen
    except (Halt, LoopbotError) as error:
        return RunEnd(receipt, error)
    pulls = {item: found for item, found in latest.facts.pulls.items() if item != claim.item}  # now outdated
    upcoming = decide(services.ledger.state, replace(latest.facts, pulls=pulls), latest.base.config)
    run_again = isinstance(result, Wait) and result.run_again
    stacks = (
        claim.item in services.ledger.state.items and services.ledger.state.items[claim.item].awaits_a_child
    )
    more = not sent.no_pulls and (run_again or stacks or upcoming.step not in ("idle", "sweep"))
    fault = seen.error or sent.error or latest.error
    has_pushed = (
        isinstance(result, Ship) and result.delivery.head != result.expected and bool(receipt.pull_request)
    )
    will_be_woken = has_pushed and clock.now() < services.ledger.state.checks_woke_at + 86_400
    return RunEnd(replace(receipt, more=more), fault, run_again, not sent.no_pulls, will_be_woken)


def _add_receipt(services: Services, draft: Draft, receipt: Receipt) -> None:
    path = f"items/{receipt.item}/log.md"
    log = (services.ledger.read(path) or b"").decode(errors="replace")
    if f" run {receipt.run}: " not in log:  # as it is after a lost race
        line = f"- {clock.iso(receipt.at)} run {receipt.run}: {receipt.step}, {receipt.outcome}. {receipt.detail}"
        services.ledger.attach(path, f"{log}{line}\n")
    draft.add(receipt)
