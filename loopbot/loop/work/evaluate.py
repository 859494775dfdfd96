"""The evaluator can veto a green ladder. It never sees a red one, nor the builder's reasoning."""

from collections.abc import Mapping
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import asdict, replace

from loopbot.agent import roles
from loopbot.agent.conversation import NoResult
from loopbot.agent.tools import OnBoth, Tools
from loopbot.core.evidence import Proof
from loopbot.core.text import shorten
from loopbot.core.tier import NEEDS_RED_THEN_GREEN
from loopbot.core.verdict import Assessed, Check, Raised, Verdict
from loopbot.loop.criteria import NOT_SAID, Criterion, assess, criteria_of
from loopbot.loop.unpublished import Finished, Judged
from loopbot.loop.work.brief import brief
from loopbot.loop.work.context import Context
from loopbot.proof import ladder
from loopbot.proof.claims import Claims
from loopbot.records import briefs, pull
from loopbot.records import verdict as told
from loopbot.records.proof import as_text

MAX_DIFF_CHARACTERS = 120_000
MOST_FINDINGS = 20


class ContractWrong(Exception):
    """The evaluator says that the contract is not what was asked for."""


class Evaluation(Struct, frozen=True):
    """Of one commit."""

    code: str
    verdict: Verdict
    criteria: list[Assessed]
    raised: list[Raised]

    @property
    def veto(self) -> str:
        """Why the change may not ship; empty if it may."""
        return told.veto(self.criteria, self.raised)


def evaluate(
    context: Context, work: Finished | Judged, proof: Proof, last: Evaluation | None = None
) -> Evaluation:
    """`last` is the veto that the builder has since answered."""
    workspace, item = context.gates.workspace, context.item
    criteria = criteria_of(item, work.notes_read, proof.changed_expectations)
    claims = Claims(context.for_checks, proof, context.services.secrets)
    text = brief(context, workspace, _parts(context, work, proof, criteria, last))

    def on_both(call: OnBoth) -> str:
        runs = zip(("base", "change"), claims.on_both(call.command), strict=True)
        return "\n".join(
            f"On the {tree}, as a check, it {run.ending}.\n{shorten(run.output, 6000)}" for tree, run in runs
        )

    def weigh(verdict: Verdict, earlier: Evaluation | None) -> Evaluation:
        verdict = _with_earlier_checks(verdict, criteria, earlier)
        standing = [each for each in earlier.raised if each.is_proven] if earlier else []
        findings = sorted(verdict.findings, key=lambda each: not each.blocking)[:MOST_FINDINGS]
        commands = [each.check for each in findings]
        commands += [each.check.command for each in standing if each.check]
        commands += [
            r.check for r in verdict.criteria if 0 < r.number <= len(criteria) and not r.superseded_by
        ]
        checks = claims.check(filter(str.strip, commands), context.seconds_to_spare)
        raised = [
            Raised(each.text, each.blocking, checks.get(each.check)) for each in findings if each.text.strip()
        ]
        assessed = assess(criteria, verdict, checks, item.notes[: work.notes_read])
        return Evaluation(work.code, verdict, assessed, raised + _still_proven(standing, raised, checks))

    with workspace.lend(proof.head) as shell:
        tools = Tools(shell, workspace.tree, context.config.limits.gate_minutes * 60, harness=on_both)
        evaluator = roles.evaluator(context.model, tools, text)
        verdict: Verdict = evaluator.run()
        shell.close()
        evaluation = weigh(verdict, last)
        if not verdict.contract_wrong.strip() and (doubts := _doubts(evaluation)):
            with suppress(NoResult):
                mended: Verdict = evaluator.push_back(doubts)
                shell.close()
                evaluation = weigh(replace(mended, findings=mended.findings or verdict.findings), evaluation)
    _report(context, evaluation)
    if evaluation.verdict.contract_wrong.strip():
        raise ContractWrong(evaluation.verdict.contract_wrong)
    return evaluation


def accept(
    context: Context, work: Finished | Judged, proof: Proof, evaluation: Evaluation
) -> tuple[Judged, Proof]:
    """The work once it has passed, and its proof, which may now need a higher tier."""
    contract, verdict = context.item.contract, evaluation.verdict
    assert contract
    kind = contract.kind
    if verdict.kind in NEEDS_RED_THEN_GREEN:  # calling a fix a chore must not dodge V2
        kind, proof = verdict.kind, ladder.with_required(proof, "V2")
    subject = pull.subject(work.finish.subject.strip() or contract.objective, kind)
    finish = replace(work.finish, subject=subject)
    finished = Finished(work.before, work.code, work.notes_read, work.progress, finish=finish)
    context.claim.work = judged = Judged(
        **asdict(finished),
        criteria=evaluation.criteria,
        digest=proof.digest,
        scores=verdict.scores,
        raised=evaluation.raised,
    )
    return judged, proof


def _parts(
    context: Context,
    work: Finished | Judged,
    proof: Proof,
    criteria: list[Criterion],
    last: Evaluation | None,
) -> dict[str, str]:
    item = context.item
    assert item.contract

    def diff(since: str) -> str:
        patch = context.store.patch(since, proof.head).decode(errors="replace")
        return briefs.data("diff", patch, MAX_DIFF_CHARACTERS) if patch else "Nothing."

    earlier = item.delivery.finish.reply if item.delivery else ""
    replies = f"{earlier}\n\n{work.finish.reply}".strip()
    shown = told.as_text([], item.delivery.raised) if item.delivery else ""
    return {
        "Task": briefs.request(item, context.task),
        "Contract": briefs.contract_text(item.contract, [criterion.text for criterion in criteria]),
        **briefs.conversation(item),
        "The builder's reply": briefs.data("builder", replies) if replies else "",
        "Findings on the pull request so far": briefs.data("evaluation", shown) if shown else "",
        "Proof": as_text(proof),
        f"Diff (git diff {proof.base[:12]})": diff(proof.base),
        "The last verdict": briefs.data("evaluation", told.as_text(last.criteria, last.raised), 40_000)
        if last
        else "",
        "What changed since the last verdict": diff(last.code) if last else "",
    }


def _with_earlier_checks(verdict: Verdict, criteria: list[Criterion], earlier: Evaluation | None) -> Verdict:
    """A criterion's check can be replaced, but not dropped."""
    before = (
        {each.criterion: each.check.command for each in earlier.criteria if each.check} if earlier else {}
    )
    kept = {number: before.get(criterion.text, "") for number, criterion in enumerate(criteria, 1)}
    rulings = [
        replace(each, check=each.check.strip() or kept.get(each.number, "")) for each in verdict.criteria
    ]
    return replace(verdict, criteria=rulings)


def _still_proven(standing: list[Raised], raised: list[Raised], checks: Mapping[str, Check]) -> list[Raised]:
    """A regression is not mended by a later verdict's leaving it out."""
    texts, commands = {each.text for each in raised}, {each.check.command for each in raised if each.check}
    left_out = [
        each
        for each in standing
        if each.check and each.text not in texts and each.check.command not in commands
    ]
    again = [replace(each, check=checks[each.check.command]) for each in left_out if each.check]
    return [each for each in again if each.is_proven]


def _doubts(evaluation: Evaluation) -> str:
    """Where the harness could not bear out a ruling that let a criterion through."""
    claimed = {ruling.number for ruling in evaluation.verdict.criteria if ruling.passed}
    lines = []
    for number, each in enumerate(evaluation.criteria, 1):
        if each.evidence == NOT_SAID:
            lines.append(f"Criterion {number}: {NOT_SAID} Quote them exactly, or rule on it.")
        elif number in claimed and each.check and each.check.on_change not in ("passes", "was not run"):
            lines.append(
                f"Criterion {number}: its check {each.check.on_change} on the change.\n{each.check.output}"
            )
    advice = (
        "You have one chance: mend the check if it is at fault, or fail the criterion. "
        "Then call `verdict` again, in full. Your shell has been restarted."
    )
    return "\n\n".join([*lines, advice]) if lines else ""


def _report(context: Context, evaluation: Evaluation) -> None:
    criteria, raised = evaluation.criteria, evaluation.raised
    title = f"Evaluation in run {context.services.run}"
    report = briefs.sections(
        {title: told.as_text(criteria, raised), "Contract": evaluation.verdict.contract_wrong}
    )
    context.services.ledger.attach(f"items/{context.claim.item}/evaluation.md", report + "\n")
    context.say(f"Evaluator: {told.tally(criteria)}; findings: {len(raised)}.")
