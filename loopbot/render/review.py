"""A review of anyone's change: for a terminal, as JSON, as a comment and as inline notes."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from loopbot.core.review import Review
from loopbot.core.text import count, in_a_row
from loopbot.core.verdict import Raised
from loopbot.render import mutants, verdict, views
from loopbot.render import proof as told
from loopbot.render.text import block, code, details, fit, inline, literal, money


class Remark(Struct, frozen=True):
    path: str
    line: int
    body: str


def outcome(review: Review) -> str:
    if broken := sum(each.rule == "page" for each in review.proof.findings):
        return count(broken, "proven regression")
    if review.stopped:
        return "no verdict"
    proven = sum(each.is_proven for each in review.raised)
    numbers = {
        "proven regression": proven,
        "failed claim": sum(each.vetoes for each in review.criteria),
        "unproven finding": len(review.raised) - proven,
        "untested claim": sum(each.untested for each in review.criteria),
        "changed view": sum(bool(each.changed) for each in review.proof.views),
        "unknown view": sum(each.changed is None for each in review.proof.views),
        "hold": sum(each.effect == "holds" for each in review.proof.findings),
    }
    found = ", ".join(count(number, what) for what, number in numbers.items() if number) or "nothing found"
    is_unseen = any(each.rule == "no-views" for each in review.proof.findings)
    return f"{found}; no page was looked at" if is_unseen else found


def _left_out(review: Review, name: Callable[[str], str] = code) -> str:
    names = in_a_row(review.left_out, 20, name)
    lead = (
        f"The diff is too large to give whole. The evaluator could open {count(len(review.left_out), 'file')}"
    )
    return f"{lead}, but was not given their changes: {names}." if review.left_out else ""


def as_json(review: Review, usd: float | None) -> dict[str, object]:
    """The evaluator's findings follow the ladder's, in the same shape and with more fields."""
    findings = [*review.proof.findings, *map(_as_a_finding, review.raised)]
    own = {"findings": findings, "contract": review.contract, "criteria": review.criteria}
    ending = {"left_out": review.left_out, "stopped": review.stopped, "usd": usd}
    return {"clear": review.is_clear, **told.as_json(review.proof), **own, **ending}


def _as_a_finding(each: Raised) -> dict[str, object]:
    effect = "fails" if each.blocking else "note"
    shared = {"rule": "evaluator", "path": each.path, "message": each.text, "effect": effect}
    return shared | {"line": each.line or None, "proven": each.is_proven, "check": each.check}


def as_text(review: Review, usd: float | None) -> str:
    contract = review.contract
    parts = [
        told.as_text(review.proof),
        f"Read as a {contract.kind}: {contract.objective}" if contract else "",
        verdict.for_a_terminal(review.criteria, review.raised),
        _left_out(review, str),
        review.stopped,
        f"Review: {outcome(review)} ({money(usd)}).",
    ]
    return "\n\n".join(filter(None, parts))


def as_markdown(review: Review, base: str, usd: float | None) -> str:
    proof, contract = review.proof, review.contract
    head = f"**{proof.headline}** at `{proof.head[:7]}` · **Review: {outcome(review)}**"
    met = verdict.criteria_met(review.criteria, base)
    parts = [
        f"The model read it as a `{contract.kind}`: {inline(contract.objective)}" if contract else "",
        told.how_far(
            proof, base, verdict.tally(review.criteria), verdict.compared(review.criteria, base, contract)
        ),
        views.as_markdown(proof.views, base),
        inline(review.stopped),
        verdict.failed(review.criteria, base),
        verdict.findings(review.raised, base, ""),
        verdict.untested(review.criteria),
        mutants.as_markdown(proof),
        _left_out(review),
        verdict.checks_of_findings(review.raised),
        told.evidence(proof, base),
        details("Criteria", met) if met else "",
    ]
    return fit(head, parts, f"{money(usd)} · {told.sandbox_of(proof, code)}")


def remarks(review: Review, base: str) -> Iterator[Remark]:
    """What has a line, the weightiest first."""
    for claim in [each for each in review.criteria if each.vetoes and each.path and each.line]:
        yield Remark(claim.path, claim.line, verdict.failed([claim], base))
    for each in sorted(review.raised, key=lambda each: (not each.is_proven, not each.blocking)):
        if each.path and each.line:
            check = [details("Its check", block(each.check.command, 2000))] if each.check else []
            yield Remark(each.path, each.line, "\n\n".join([verdict.finding(each, base), *check]))
    for path, line, words in mutants.remarks(review.proof):
        yield Remark(path, line, literal(words))


def as_annotations(review: Review) -> list[str]:
    found = [
        mutants.annotation(
            each.path, each.line, "Proven regression" if each.is_proven else "Not proven", each.text
        )
        for each in review.raised
        if each.path and each.line
    ]
    failed = [each for each in review.criteria if each.vetoes and each.path and each.line]
    found += [mutants.annotation(each.path, each.line, "Failed claim", each.evidence) for each in failed]
    return [*found, *mutants.as_annotations(review.proof)]
