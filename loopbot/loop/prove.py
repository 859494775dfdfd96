"""The ladder, held to the claimed item's contract."""

import glob
import re

from loopbot.core.evidence import Proof
from loopbot.loop.job import Job
from loopbot.loop.start import Start
from loopbot.loop.verify import kind_of
from loopbot.proof import ladder, paths
from loopbot.proof.change import Change
from loopbot.proof.terms import Terms


def scopes(job: Job, start: Start) -> list[list[str]]:
    """The planner can narrow the task's own scope. Only an operator, by naming a path, can widen either."""
    item, task = job.item, job.task
    assert item.contract
    named = [
        path
        for note in item.notes
        for path in (note.path, *re.findall(r"[\w./-]*\w[./][\w./*-]*[\w*]|\bMakefile\b", note.text))
    ]
    extra = [*filter(None, named), *(f"/{glob.escape(path)}" for path in start.by_people)]
    agreed = [*item.contract.scope, *item.contract.tests, *item.contract.changes_tests, *extra]
    return [agreed, [*task.scope, *job.config.tests, *extra]] if task and task.scope else [agreed]


def prove(job: Job, start: Start, code: str) -> Proof:
    item, contract = job.item, job.item.contract
    assert contract
    rewritten = {change.path for change in job.store.changes(start.code, code)} if start.by_people else set()
    terms = Terms(
        kind=(item.delivery and kind_of([item.delivery.finish.subject])) or contract.kind,
        scopes=scopes(job, start),
        allow=[f"/{glob.escape(path)}" for path in start.by_people if path not in rewritten],
        commands=job.task.verify if job.task and not item.milestones else (),
        changes_tests=contract.changes_tests,
        human_checks=contract.human_checks,
        repair=item.kind == "repair",
        secrets=job.secrets,
    )
    change = Change(job.store, start.base, code)
    proof = ladder.prove(
        change, job.config, Terms(tier="V0") if item.kind == "sweep" else terms, job.gates, job.progress
    )
    proof.digest = change.digest
    proof.steering = [path for path in proof.files if paths.matches(path, paths.STEERING)]
    job.receipt.commands = [*job.receipt.commands, *proof.commands][-60:]
    job.receipt.files = proof.files[:200]
    if proof.passed and item.confirmed and item.confirmed.digest == proof.digest:
        proof = ladder.confirmed(proof, item.confirmed.by)
    job.progress.say(
        proof.headline if proof.passed else f"Not verified. {proof.failure().partition(chr(10))[0]}"
    )
    return proof
