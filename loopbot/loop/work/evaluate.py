"""The evaluator can veto a green ladder. It never sees a red one, nor the builder's reasoning."""

from msgspec.structs import asdict, replace

from loopbot.agent import roles
from loopbot.core.contract import Assessed, Verdict, assess
from loopbot.core.evidence import Proof
from loopbot.core.text import one_line
from loopbot.core.tier import NEEDS_RED_THEN_GREEN
from loopbot.loop.unpublished import Finished, Judged
from loopbot.loop.work.brief import brief, lend_tools
from loopbot.loop.work.context import Context
from loopbot.proof import ladder
from loopbot.records import briefs, pull
from loopbot.records.proof import as_text

MAX_DIFF_CHARACTERS = 120_000
_MAY_CHANGE = "The task itself requires changing what {} expects."


class Rejected(Exception):
    """The attempt failed. The message is the evidence."""


class ContractWrong(Exception):
    """The evaluator says that the contract is not what was asked for."""


def evaluate(context: Context, work: Finished | Judged, proof: Proof) -> tuple[Judged, Proof]:
    """The work once it has passed, and its proof, which may now need a higher tier."""
    if not proof.passed:
        raise Rejected(f"{proof.failure()}\n\nThe builder had said: {one_line(work.finish.summary, 300)}")
    if isinstance(work, Judged) and work.digest == proof.digest:
        return work, proof
    contract = context.item.contract
    assert contract
    criteria = [*contract.criteria, *(_MAY_CHANGE.format(test) for test in proof.changed_expectations)]
    verdict = _ask_evaluator(context, briefs.contract_text(contract, criteria), proof)
    assessed = assess(criteria, verdict)
    _report(context, assessed, verdict)
    if verdict.contract_wrong.strip():
        raise ContractWrong(verdict.contract_wrong)
    if vetoes := [f"The evaluator failed: {a.criterion} ({a.evidence})" for a in assessed if not a.passed]:
        raise Rejected("\n".join(vetoes))

    kind = contract.kind
    if verdict.kind in NEEDS_RED_THEN_GREEN:  # calling a fix a chore must not dodge V2
        kind, proof = verdict.kind, ladder.with_required(proof, "V2")
    subject = pull.subject(work.finish.subject.strip() or contract.objective, kind)
    finish = replace(work.finish, subject=subject)
    finished = Finished(work.before, work.code, work.notes_read, work.progress, finish=finish)
    judged = Judged(**asdict(finished), criteria=assessed, digest=proof.digest, scores=verdict.scores)
    context.claim.work = judged
    return judged, proof


def _ask_evaluator(context: Context, contract: str, proof: Proof) -> Verdict:
    diff = context.store.patch(proof.base, proof.head).decode(errors="replace")
    parts = {
        "Task": briefs.request(context.item, context.task),
        "Contract": contract,
        **briefs.conversation(context.item),
        "Proof": as_text(proof),
        f"Diff (git diff {proof.base[:12]})": briefs.data("diff", diff, MAX_DIFF_CHARACTERS),
    }
    workspace = context.gates.workspace
    with lend_tools(context, workspace, proof.head) as tools:
        return roles.evaluate(context.model, tools, brief(context, workspace, parts))


def _report(context: Context, rows: list[Assessed], verdict: Verdict) -> None:
    lines = [f"{'PASS' if a.passed else 'FAIL'}: {a.criterion} ({one_line(a.evidence, 2000)})" for a in rows]
    title = f"Evaluation in run {context.services.run} (model-evaluated)"
    report = briefs.sections({title: briefs.numbered(lines), "Contract": verdict.contract_wrong})
    context.services.ledger.attach(f"items/{context.claim.item}/evaluation.md", report + "\n")
    context.say(f"Evaluator: {sum(row.passed for row in rows)} of {len(rows)} criteria met.")
