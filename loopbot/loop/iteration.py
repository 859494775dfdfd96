"""One iteration: observe, decide, claim, step, finish."""

from contextlib import suppress

from msgspec.structs import replace

from loopbot.core.errors import BrokenBase, Halt, Interrupted, UsageError
from loopbot.core.events.state import State
from loopbot.ledger.ledger import Draft
from loopbot.loop.claim import Claim, get_ready, take_claim
from loopbot.loop.decide import Decision, decide, decide_to_mend, must_check_base
from loopbot.loop.ending.finish import RunEnd, finish, finish_dry, finish_idle, give_back
from loopbot.loop.intake.health import check_base
from loopbot.loop.intake.observe import Observed, observe, observe_only
from loopbot.loop.results import Result
from loopbot.loop.services import Services
from loopbot.loop.watcher import watcher


def iterate(services: Services, only: str | None = None) -> RunEnd:
    seen: Observed  # by the last call of `choose`

    def choose(draft: Draft) -> tuple[Decision, Claim | None]:
        nonlocal seen
        seen = observe(services)
        decision = _decide(draft.state, seen, only)
        if must_check_base(decision, draft.state, seen.facts):
            get_ready(services, seen.base, decision)
            check_base(services, seen.base, seen.facts, draft)
            seen = replace(seen, facts=replace(seen.facts, base_checked=True))
            decision = _decide(draft.state, seen, only)  # a red base may now come first
        return decision, take_claim(services, seen.base, decision, draft)

    # If another job pushes first, the facts have moved, and `transact` chooses again.
    try:
        decision, claim = services.ledger.transact(choose)
    except Interrupted:
        give_back(services)
        raise
    except BrokenBase as broken:
        return _mend(services, seen, broken)
    if claim is None:
        return finish_idle(services, seen, decision)
    return _work(services, seen, claim)


def _mend(services: Services, seen: Observed, broken: BrokenBase) -> RunEnd:
    """However that goes, the run ends on the fault."""

    def claim_it(draft: Draft) -> Claim | None:
        decision = decide_to_mend(draft.state, seen.facts, seen.base.config)
        return take_claim(services, seen.base, decision, draft) if decision else None

    claim = None
    with suppress(UsageError):  # such as a missing key, which matters less
        claim = None if services.given_settings else services.ledger.transact(claim_it)
    if claim is None:
        raise broken
    end = _work(services, seen, claim)
    return RunEnd(replace(end.receipt, more=False), end.error or broken)


def _work(services: Services, seen: Observed, claim: Claim) -> RunEnd:
    look = watcher(services, seen.base.config, claim)
    try:
        with services.time_limit(seen.base.config, look):
            result = _step(services, seen, claim)
    except (Halt, Exception) as cause:
        return finish(services, seen, claim, cause)
    return finish(services, seen, claim, result, look)


def preview(services: Services, only: str | None = None) -> RunEnd:
    """What `iterate` would do, with nothing written."""
    with observe_only(services) as seen:
        return finish_dry(services, seen, _decide(services.ledger.state, seen, only))


def _decide(state: State, seen: Observed, only: str | None) -> Decision:
    try:
        chosen = state.find(only, seen.base.tasks) if only else None
    except UsageError as error:
        raise seen.base.backlog_error or error from None
    return decide(state, seen.facts, seen.base.config, chosen)


def _step(services: Services, seen: Observed, claim: Claim) -> Result:
    # An idle run needs none of these.
    from loopbot.loop.steps import build, mend, refresh, revise, sweep, their_pull
    from loopbot.loop.work.context import context_for

    context, decision = context_for(services, seen.base, claim), claim.decision
    if services.folder.checkout.uncommitted():
        services.progress.say("The checkout has uncommitted work. It is neither used nor touched.")
    services.progress.say(f"{decision.step} {claim.item}: {decision.why}")
    match decision.step:
        case "refresh" if not decision.calls_model:
            return refresh.refresh(context, seen.facts.pulls[claim.item])
        case "refresh" | "revise":  # a conflict in the code needs the builder
            return revise.revise(context, seen.facts.pulls[claim.item])
        case "verify":
            return their_pull.verify(context)
        case "review":
            return their_pull.review(context)
        case "mend":
            return mend.mend_settings(context)
        case "sweep":
            return sweep.sweep(context, seen.facts.fingerprint)
        case _:  # plan, build and repair
            return build.build(context)
