"""Trying one commit: with the proof alone, or with a model whose change the commit's tests then grade."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from loopbot.backtest import grading
from loopbot.backtest.attempt import attempt
from loopbot.backtest.case import Bench, Case, Misfit, Unsuitable, open_case
from loopbot.backtest.commits import Commit
from loopbot.core.backtest import LeftOut, Tried
from loopbot.core.evidence import Proof
from loopbot.core.text import count, in_a_row, one_line
from loopbot.core.tier import Tier
from loopbot.proof.ladder import prove
from loopbot.proof.terms import Terms

MOST_NAMED = 20
_NEVER_RED = "Its tests pass on the parent too."


def with_the_proof(bench: Bench, commit: Commit) -> Tried | LeftOut:
    started = time.monotonic()
    with open_case(bench, commit) as case:
        proof = _as_verify_would(bench, case, commit)
        try:
            key = grading.answer_key(case)
        except Misfit as error:
            return _left_out(commit, str(error), proof, may_be_mended=True)
        if not (proof.red_green or grading.is_red_on_the_parent(case, key)):
            return _left_out(commit, _NEVER_RED, proof, may_be_mended=False)
        verified = _is_verified(proof.tier, proof.required)
        return Tried(
            commit=commit.id,
            subject=commit.subject,
            outcome="verified" if verified else "held" if proof.passed else "refused",
            tier=proof.tier,
            verified=verified,
            seconds=round(time.monotonic() - started, 1),
            detail=_why_no_higher(proof),
            real_diff=_diff(bench, case),
        )


def with_a_model(
    bench: Bench, commit: Commit, allowed: float | None, reserve: Callable[[float], Callable[[float], None]]
) -> Tried:
    """The model works between two visits to the case, when no tree of the real commit is on disk."""
    if not commit.subject:
        raise Unsuitable("It has no message to give as the task.")
    started = time.monotonic()
    with open_case(bench, commit) as case:
        key = grading.answer_key(case)
        if not grading.is_red_on_the_parent(case, key):
            raise Unsuitable(_NEVER_RED)
        config, real_diff = case.collector.config, _diff(bench, case)
    limits = replace(config.limits, usd_per_run=allowed, usd_per_day=None)
    made = attempt(bench, commit, replace(config, limits=limits), reserve(allowed or 0))
    receipt, failing = made.receipt, []
    if made.patch:
        with open_case(bench, commit) as case:
            tree = case.change.store.apply(case.change.base, made.patch)
            failing = grading.grade(case, key, tree or case.change.base)
    missed = f"Fails {count(len(failing), 'test')} that the commit passes: {in_a_row(failing, 3)}."
    return Tried(
        commit=commit.id,
        subject=commit.subject,
        outcome=receipt.outcome,
        tier=receipt.tier,
        verified=bool(made.patch) and _is_verified(receipt.tier, receipt.required),
        solved=bool(made.patch) and not failing,
        offer=made.offer,
        usd=receipt.usd,
        turns=receipt.usage.requests,
        seconds=round(time.monotonic() - started, 1),
        detail=one_line(missed if failing else "" if made.patch else receipt.detail, 400),
        failing=failing[:MOST_NAMED],
        real_diff=real_diff,
        own_diff=made.diff,
    )


def _as_verify_would(bench: Bench, case: Case, commit: Commit) -> Proof:
    config, terms = case.collector.config, Terms(secrets=bench.secrets).with_the_claim_of([commit.subject])
    if not config.pinned:  # only there can a mutant change a tier
        terms = replace(terms, spare_seconds=0)
    return prove(case.change, terms, case.collector)


def _left_out(commit: Commit, reason: str, proof: Proof, may_be_mended: bool) -> LeftOut:
    is_told = proof.passed or (may_be_mended and any(each.rule == "gate" for each in proof.findings))
    sentence = one_line(reason, 700).removesuffix(".")
    said = f"{sentence}. The proof says: {proof.headline}. {'' if is_told else proof.fault}"
    return LeftOut(commit.id, commit.subject, said.strip(), may_be_mended, proof.tier, not proof.passed)


def _is_verified(tier: Tier | None, required: Tier | None) -> bool:
    return tier is not None and tier >= min(required or "V2", "V2")


def _why_no_higher(proof: Proof) -> str:
    """The first finding of each rule that kept it down."""
    first: dict[str, str] = {}
    for finding in sorted(proof.findings, key=lambda each: each.effect):
        if finding.effect != "note" or finding.rule == "red-green":
            first.setdefault(finding.rule, one_line(finding.in_words, 300))
    return " ".join(first.values())


def _diff(bench: Bench, case: Case) -> str:
    return bench.for_showing(case.change.store.patch(case.change.base, case.change.head))
