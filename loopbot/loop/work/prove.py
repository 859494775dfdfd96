"""The ladder, held to the claimed item's contract."""

import glob
import re

from loopbot.core.evidence import Proof
from loopbot.core.tier import kind_of
from loopbot.loop.job import Job
from loopbot.loop.work.basis import Start
from loopbot.proof import ladder, paths
from loopbot.proof.change import Change
from loopbot.proof.terms import Terms

_PATH = re.compile(r"(?<![\w./-])[\w./-]{0,200}\w[./][\w./-]{0,200}\w")
_SCOPE_LINE = re.compile(r"(?im)^[ \t]*scope:(.*)")


def scopes(job: Job, start: Start) -> list[list[str]]:
    """The planner can narrow the task's own scope. Only a person can widen either."""
    item, task = job.item, job.task
    assert item.contract
    extra = [f"/{glob.escape(path)}" for path in start.by_people]
    for note in item.notes[-40:]:
        own_words = re.sub(r"(?m)^[ \t]*>.*", "", note.text)
        extra += [path for line in _SCOPE_LINE.findall(own_words) for path in re.findall(r"[^\s,`]+", line)]
        # A path in passing may be "don't touch it". As a wildcard it cannot unlock a deletion or a gate's file.
        extra += [f"{path[:-1]}[{path[-1]}]" for path in _PATH.findall(f"{note.path} {own_words}")[:50]]
    agreed = [*item.contract.scope, *item.contract.tests, *item.contract.changes_tests, *extra]
    return [agreed, [*task.scope, *job.config.tests, *extra]] if task and task.scope else [agreed]


def blame_outage(job: Job, start: Start) -> None:
    """If `setup` fails on the base too, the change is not at fault: this raises, and spends no attempt."""
    job.gates.workspace.prepare(start.base)


def prove(job: Job, start: Start, code: str) -> Proof:
    item, contract = job.item, job.item.contract
    assert contract
    rewritten = {change.path for change in job.store.changes(start.code, code)} if start.by_people else set()
    # Once the evaluator has seen a change, its subject has the kind that the evaluator found.
    kept = job.in_hand.kept if job.in_hand and job.in_hand.kept.judged else None
    subjects = [each.finish.subject for each in (item.delivery, kept) if each and each.finish]
    terms = Terms(
        kind=kind_of(subjects) or contract.kind,
        scopes=scopes(job, start),
        allow=[f"/{glob.escape(path)}" for path in start.by_people if path not in rewritten],
        commands=job.task.verify if job.task and not item.milestones else (),
        changes_tests=contract.changes_tests,
        human_checks=contract.human_checks,
        repair=item.kind == "repair",
        secrets=job.secrets,
    )
    change = Change(job.store, start.base, code)
    if item.kind == "sweep" and not change.files:
        terms = Terms(tier="V0")
    proof = ladder.prove(change, job.config, terms, job.gates, job.progress)
    if any(finding.rule == "setup" for finding in proof.findings):
        blame_outage(job, start)
    proof.digest = change.digest
    proof.steering = [path for path in proof.files if paths.matches(path, paths.STEERING)]
    job.receipt.commands = [*job.receipt.commands, *proof.commands][-60:]
    job.receipt.files = proof.files[:200]
    if proof.passed and item.confirmed and item.confirmed.digest == proof.digest:
        proof = ladder.confirmed(proof, item.confirmed.by)
    job.progress.say(f"The ladder says: {proof.headline}. {proof.fault}".strip())
    return proof
