"""The evaluator can veto a green ladder. It never sees a red one, nor the builder's reasoning."""

from loopbot.agent import roles
from loopbot.core.contract import Assessed, Verdict, judge
from loopbot.core.evidence import Proof
from loopbot.core.text import one_line
from loopbot.core.tier import NEEDS_RED_THEN_GREEN
from loopbot.loop.job import Job
from loopbot.loop.work import brief as orient
from loopbot.loop.work.basis import Start
from loopbot.proof import ladder
from loopbot.records import briefs
from loopbot.records.proof import as_text

MAX_DIFF_CHARACTERS = 120_000


class ContractWrong(Exception):
    pass


def evaluate(job: Job, start: Start, code: str, proof: Proof) -> tuple[Proof, list[Assessed], Verdict]:
    item, workspace = job.item, job.gates.workspace
    assert item.contract
    criteria = [*item.contract.criteria]
    criteria += [
        f"The task itself requires changing what {test} expects." for test in proof.changed_expectations
    ]
    diff = job.store.patch(start.base, code).decode(errors="replace")
    parts = {
        "Task": briefs.request(item, job.task),
        "Contract": briefs.contract_text(item.contract, criteria),
        **briefs.conversation(item),
        "Proof": as_text(proof),
        f"Diff (git diff {start.base[:12]})": briefs.data("diff", diff, MAX_DIFF_CHARACTERS),
    }
    workspace.commit = None
    try:
        with orient.open_tools(job, workspace, code, writable=True) as tools:
            verdict = roles.evaluate(job.session, tools, orient.brief(job, workspace, parts))
    finally:
        workspace.commit = None  # no gate may run in a tree that a model has had

    judged = judge(criteria, verdict)
    lines = [
        f"{'PASS' if each.passed else 'FAIL'}: {each.criterion} ({one_line(each.evidence, 2000)})"
        for each in judged
    ]
    report = {
        f"Evaluation in run {job.run} (model-evaluated)": briefs.numbered(lines),
        "Contract": verdict.contract_wrong,
    }
    job.ledger.write(job.item_file("evaluation.md"), briefs.sections(report) + "\n")
    job.progress.say(f"Evaluator: {sum(each.passed for each in judged)} of {len(judged)} criteria met.")
    if verdict.contract_wrong.strip():
        raise ContractWrong(verdict.contract_wrong)
    if verdict.kind in NEEDS_RED_THEN_GREEN:  # calling a fix a chore must not dodge V2
        proof = ladder.with_required(proof, "V2")
    return proof, judged, verdict
