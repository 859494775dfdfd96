"""The evaluator can veto a green ladder. It never sees a red one, nor the builder's reasoning."""

from pathlib import Path

from msgspec.structs import asdict, replace

from loopbot.core.events.item import Item
from loopbot.core.evidence import Proof
from loopbot.core.tier import NEEDS_RED_THEN_GREEN
from loopbot.core.verdict import Assessment
from loopbot.loop.unpublished import Done, Finished, Judged
from loopbot.loop.work.brief import brief
from loopbot.loop.work.context import Context
from loopbot.proof.judge import tier
from loopbot.render import briefs, commits
from loopbot.render import verdict as told
from loopbot.render.proof import as_text
from loopbot.review import assessment
from loopbot.review.criteria import Criterion, criteria_of
from loopbot.review.diff import diff_of
from loopbot.review.examiner import Evaluation, Examiner


class ContractWrong(Exception):
    """The evaluator says that the contract is not what was asked for."""


def evaluate(context: Context, work: Done, proof: Proof, scratch: Path, since: str) -> Evaluation:
    """`since` is the commit that was vetoed, if this run has it."""
    item, claim = context.item, context.claim
    criteria = criteria_of(item, work.notes_read, proof.changed_expectations)
    before = work.vetoed or _still_standing(item)
    text = brief(context, _parts(context, work, proof, criteria, before, since))
    examiner = Examiner(context.studio, proof, scratch)
    evaluation = examiner.examine(text, criteria, item.notes[: work.notes_read], before)
    final = replace(evaluation.assessment, digest=proof.digest)
    if before.digest == proof.digest and not evaluation.veto:
        final = assessment.with_what_was_disputed(final, before)
    evaluation, claim.assessment = replace(evaluation, assessment=final), final
    claim.found += [f"{each.criterion}: {each.evidence}" for each in final.criteria if each.vetoes]
    claim.found += [each.text for each in final.raised]
    _report(context, evaluation)
    if evaluation.verdict.contract_wrong.strip():
        raise ContractWrong(evaluation.verdict.contract_wrong)
    return evaluation


def _still_standing(item: Item) -> Assessment:
    """From the pull request and from failed attempts. A criterion's old check may be what feedback has overruled."""
    judged, shown = (item.delivery.judged, item.delivery.raised) if item.delivery else ([], [])
    raised = {each.text: each for each in (*shown, *(item.regressions if item.failures else ()))}
    criteria = [*(item.checked if item.failures else ()), *(each for each in judged if each.superseded_by)]
    return Assessment(criteria, list(raised.values()))


def accept(context: Context, work: Done, proof: Proof, evaluation: Evaluation) -> tuple[Judged, Proof]:
    """The work once it has passed, and its proof, which may now need a higher tier."""
    contract, verdict = context.item.contract, evaluation.verdict
    assert contract
    kind = contract.kind
    if verdict.kind in NEEDS_RED_THEN_GREEN:  # calling a fix a chore must not dodge V2
        kind, proof = verdict.kind, tier.with_required(proof, "V2")
    subject = commits.subject(work.finish.subject.strip() or contract.objective, kind)
    finish = replace(work.finish, subject=subject)
    finished = asdict(Finished(work.before, work.code, work.notes_read, work.progress, finish=finish))
    criteria, raised = evaluation.assessment.criteria, evaluation.assessment.raised
    judged = Judged(**finished, criteria=criteria, digest=proof.digest, scores=verdict.scores, raised=raised)
    context.claim.work = judged
    return judged, evaluation.folded_into(proof)


def _parts(
    context: Context, work: Done, proof: Proof, criteria: list[Criterion], before: Assessment, since: str
) -> dict[str, str]:
    item = context.item
    assert item.contract

    def diff(since: str) -> str:
        return diff_of(context.store, since, proof.head, context.config).for_a_role()

    earlier = item.delivery.finish.reply if item.delivery else ""
    replies = f"{earlier}\n\n{work.finish.all_replies}".strip()
    shown = told.as_text(before.criteria, before.raised, numbered=bool(work.vetoed))
    title = "The last verdict" if work.vetoed else "What stands from earlier verdicts"
    return {
        "Task": briefs.request(item, context.task),
        "Contract": briefs.contract_text(item.contract, [criterion.text for criterion in criteria]),
        **briefs.conversation(item),
        "The builder's reply": briefs.data("builder", replies) if replies else "",
        "Decisions that the builder has amended": briefs.amendments(work.finish.amends),
        "Proof": as_text(proof, numbered=True),
        f"Diff (git diff {proof.base[:12]})": diff(proof.base),
        title: briefs.data("evaluation", shown, 40_000) if shown else "",
        "What changed since the last verdict": diff(since) if since else "",
    }


def _report(context: Context, evaluation: Evaluation) -> None:
    criteria, raised = evaluation.assessment.criteria, evaluation.assessment.raised
    title = f"Evaluation in run {context.services.run}"
    parts = {title: told.as_text(criteria, raised), "Contract": evaluation.verdict.contract_wrong}
    context.services.ledger.attach(f"items/{context.claim.item}/evaluation.md", briefs.sections(parts) + "\n")
    context.say(f"Evaluator: {told.tally(criteria)}; findings: {len(raised)}.")
