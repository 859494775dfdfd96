"""The evaluator can veto a green ladder. It never sees a red one, nor the builder's reasoning."""

from contextlib import suppress

from msgspec import Struct
from msgspec.structs import asdict, replace

from loopbot.agent import roles
from loopbot.agent.conversation import NoResult
from loopbot.agent.tools import OnBoth
from loopbot.core.events.item import Item
from loopbot.core.evidence import Proof
from loopbot.core.text import shorten
from loopbot.core.tier import NEEDS_RED_THEN_GREEN
from loopbot.core.verdict import Assessment, Verdict
from loopbot.loop.unpublished import Done, Finished, Judged
from loopbot.loop.work import assessment
from loopbot.loop.work.brief import brief, lend_tools
from loopbot.loop.work.context import Context
from loopbot.loop.work.criteria import Criterion, criteria_of
from loopbot.proof.evaluator_checks import EvaluatorChecks
from loopbot.proof.judge import tier
from loopbot.render import briefs, commits
from loopbot.render import verdict as told
from loopbot.render.proof import as_text

MAX_DIFF_CHARACTERS = 120_000


class ContractWrong(Exception):
    """The evaluator says that the contract is not what was asked for."""


class Evaluation(Struct, frozen=True):
    verdict: Verdict
    assessment: Assessment

    @property
    def veto(self) -> str:
        """Why the change may not ship; empty if it may."""
        return told.veto(self.assessment.criteria, self.assessment.raised)


def evaluate(context: Context, work: Done, proof: Proof, since: str = "") -> Evaluation:
    """`since` is the commit that was vetoed, if this run has it."""
    item = context.item
    criteria = criteria_of(item, work.notes_read, proof.changed_expectations)
    checker = EvaluatorChecks(context.collector.installer, proof, context.services.secrets)
    before = work.vetoed or _still_standing(item)
    text = brief(context, _parts(context, work, proof, criteria, before, since))

    def on_both(call: OnBoth) -> str:
        on_base, on_change = checker.on_both(call.command)
        runs = {"the base": on_base, "the change": on_change}
        if (on_base.ending, on_base.output) == (on_change.ending, on_change.output):
            runs = {"the base and the change alike": on_base}
        endings = {tree: f"{run.ending}.\n{shorten(run.output, 6000)}" for tree, run in runs.items()}
        return "\n".join(f"On {tree}, as a check, it {ending}" for tree, ending in endings.items())

    def weigh(verdict: Verdict, earlier: Assessment) -> Evaluation:
        verdict = assessment.with_earlier_checks(verdict, criteria, earlier)
        checks = checker.check(assessment.commands_of(verdict, criteria, earlier), context.seconds_to_spare)
        notes = item.notes[: work.notes_read]
        return Evaluation(verdict, assessment.assess(criteria, verdict, checks, notes, earlier))

    with lend_tools(context, proof.head, on_both) as tools:
        evaluator = roles.evaluator(context.model, tools, text)
        verdict: Verdict = evaluator.run()
        tools.close_shell()
        evaluation = weigh(verdict, before)
        if not verdict.contract_wrong.strip() and (objections := _objections(evaluation)):
            with suppress(NoResult):
                mended: Verdict = evaluator.push_back(objections)
                tools.close_shell()
                findings = {each.text: each for each in (*verdict.findings, *mended.findings)}
                evaluation = weigh(replace(mended, findings=list(findings.values())), evaluation.assessment)
    final = replace(evaluation.assessment, digest=proof.digest)
    if before.digest == proof.digest and not evaluation.veto:
        final = assessment.with_what_was_disputed(final, before)
    evaluation = replace(evaluation, assessment=final)
    context.claim.regressions = [each for each in final.raised if each.stands]
    _report(context, evaluation)
    if evaluation.verdict.contract_wrong.strip():
        raise ContractWrong(evaluation.verdict.contract_wrong)
    return evaluation


def _still_standing(item: Item) -> Assessment:
    """From the pull request and from failed attempts. A criterion's old check may be what feedback has overruled."""
    judged, shown = (item.delivery.judged, item.delivery.raised) if item.delivery else ([], [])
    raised = {each.text: each for each in (*shown, *(item.regressions if item.failures else ()))}
    return Assessment([each for each in judged if each.superseded_by], list(raised.values()))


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
    return judged, proof


def _parts(
    context: Context, work: Done, proof: Proof, criteria: list[Criterion], before: Assessment, since: str
) -> dict[str, str]:
    item = context.item
    assert item.contract

    def diff(since: str) -> str:
        patch = context.store.patch(since, proof.head).decode(errors="replace")
        return briefs.data("diff", patch, MAX_DIFF_CHARACTERS) if patch else "Nothing."

    earlier = item.delivery.finish.reply if item.delivery else ""
    replies = f"{earlier}\n\n{work.finish.all_replies}".strip()
    shown = told.as_text(before.criteria, before.raised, numbered=bool(work.vetoed))
    title = "The last verdict" if work.vetoed else "What stands from earlier verdicts"
    return {
        "Task": briefs.request(item, context.task),
        "Contract": briefs.contract_text(item.contract, [criterion.text for criterion in criteria]),
        **briefs.conversation(item),
        "The builder's reply": briefs.data("builder", replies) if replies else "",
        "Proof": as_text(proof),
        f"Diff (git diff {proof.base[:12]})": diff(proof.base),
        title: briefs.data("evaluation", shown, 40_000) if shown else "",
        "What changed since the last verdict": diff(since) if since else "",
    }


def _objections(evaluation: Evaluation) -> str:
    """Where the harness could not bear out a ruling that let a criterion through."""
    claimed = {ruling.number for ruling in evaluation.verdict.criteria if ruling.passed}
    lines = []
    for number, each in enumerate(evaluation.assessment.criteria, 1):
        if each.evidence == assessment.NOT_SAID:
            lines.append(f"Criterion {number}: {each.evidence} Quote them exactly, or rule on it.")
        elif number in claimed and each.check and each.check.on_change not in ("passes", "was not run"):
            check = each.check
            lines.append(f"Criterion {number}: its check {check.on_change} on the change.\n{check.output}")
    advice = (
        "You have one chance: mend the check if it is at fault, or fail the criterion. "
        "Then call `verdict` again, in full. Your shell has been restarted."
    )
    return "\n\n".join([*lines, advice]) if lines else ""


def _report(context: Context, evaluation: Evaluation) -> None:
    criteria, raised = evaluation.assessment.criteria, evaluation.assessment.raised
    title = f"Evaluation in run {context.services.run}"
    parts = {title: told.as_text(criteria, raised), "Contract": evaluation.verdict.contract_wrong}
    context.services.ledger.attach(f"items/{context.claim.item}/evaluation.md", briefs.sections(parts) + "\n")
    context.say(f"Evaluator: {told.tally(criteria)}; findings: {len(raised)}.")
