"""A run's receipt, from its claim and its result."""

import time

from msgspec.structs import replace

from loopbot.core.errors import Refused, ServiceError
from loopbot.core.events import Outcome, Performed, Receipt
from loopbot.core.evidence import Proof, Ratio, ViewResult
from loopbot.core.text import one_line
from loopbot.loop.claim import Claim
from loopbot.loop.posting.outbox import Sent
from loopbot.loop.results import Close, Fail, Result, Ship
from loopbot.loop.services import Services
from loopbot.loop.transitions import why_stuck

DETAIL_CHARACTERS = 1000
MOST_FILES, MOST_COMMANDS = 200, 60


def receipt_for(services: Services, claim: Claim, result: Result) -> Receipt:
    whole = _whole_receipt(services, claim, result)
    over = {"files": len(whole.files) - MOST_FILES, "commands": len(whole.commands) - MOST_COMMANDS}
    left_out = {name: number for name, number in over.items() if number > 0}
    return replace(
        whole, files=whole.files[:MOST_FILES], commands=whole.commands[-MOST_COMMANDS:], left_out=left_out
    )


def _whole_receipt(services: Services, claim: Claim, result: Result) -> Receipt:
    receipt = Receipt(
        at=claim.event.at,  # its cost belongs to the day of its reserve
        item=claim.item,
        title=claim.title,
        run=services.run,
        step=claim.decision.step,
        decision=claim.decision.why,
        outcome=_outcome(result),
        detail=one_line(result.detail, DETAIL_CHARACTERS),
        files=claim.proofs[-1].files if claim.proofs else [],
        commands=[ran for proof in claim.proofs for ran in proof.commands],
        caught=claim.caught,
        usage=claim.meter.tokens,
        usd=claim.meter.usd,
        usd_metered=round(claim.meter.metered, 8),
        seconds=round(time.monotonic() - services.started, 1),
        sandbox=claim.sandbox.description(claim.sandbox.traffic.hosts),
        hosts=claim.sandbox.traffic.hosts,
    )
    if isinstance(result, Ship):
        receipt = replace(receipt, branch=result.delivery.branch, commit=result.delivery.head)
    if isinstance(result, Ship) and (proof := result.delivery.proof):
        return replace(_with_what_was_seen(receipt, proof), required=proof.required, files=proof.files)
    if isinstance(result, Close) and (proof := result.proof):
        return replace(_with_what_was_seen(receipt, proof), commit=proof.head, commands=proof.commands)
    return receipt


def _with_what_was_seen(receipt: Receipt, proof: Proof) -> Receipt:
    measures = [Ratio(each.command, each.ratio, each.low, each.high) for each in proof.measures]
    views = [ViewResult(each.path, each.changed, each.new_errors) for each in proof.views]
    return replace(receipt, tier=proof.tier, mutants=proof.mutants, measures=measures, views=views)


def after_sending(services: Services, receipt: Receipt, sent: Sent, earlier_url: str) -> Receipt:
    """With the pull request that was opened, or with why the writes to the forge failed."""
    urls = [event.url for event in sent.events if isinstance(event, Performed) and event.url]
    url = urls[-1] if urls else earlier_url
    problem = sent.failure if isinstance(sent.failure, ServiceError) else sent.error
    is_an_outage = problem and not isinstance(problem, Refused)
    if receipt.outcome == "shipped" and url and not sent.failure and not is_an_outage:
        return replace(receipt, pull_request=url)
    if is_an_outage or (problem and receipt.outcome == "shipped"):
        detail = one_line(f"{receipt.detail}; then: {services.as_prose(str(problem))}", DETAIL_CHARACTERS)
        return replace(receipt, outcome="failed", detail=detail)
    return receipt


def _outcome(result: Result) -> Outcome:
    if isinstance(result, Ship):
        return "failed" if result.delivery.proof and not result.delivery.proof.passed else "shipped"
    if isinstance(result, Fail):
        return "stuck" if why_stuck(result.events) else "failed"
    return "idle" if isinstance(result, Close) and result.is_idle else "waiting"
