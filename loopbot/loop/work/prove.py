"""The ladder, held to the claimed item's contract."""

import glob
import math
import re
from collections import Counter

from loopbot.core.events import Delivery
from loopbot.core.events.item import Item
from loopbot.core.evidence import Proof
from loopbot.core.text import count, one_line, some_lines
from loopbot.core.tier import kind_of
from loopbot.loop.policy import lines_in
from loopbot.loop.unpublished import Done, Finished, Judged
from loopbot.loop.vouching import in_scope_lines
from loopbot.loop.work.context import Context
from loopbot.loop.work.start import Start
from loopbot.proof import ladder, paths
from loopbot.proof.change import Change
from loopbot.proof.evaluator_checks import EvaluatorChecks
from loopbot.proof.guards import guards
from loopbot.proof.judge.tier import with_page_checks
from loopbot.proof.terms import Terms

_PATH = re.compile(r"(?<![\w./-])[\w./-]{0,200}\w[./][\w./-]{0,200}\w")


def prove(context: Context, start: Start, work: Done | None = None) -> Proof:
    """Prove the work, or with none the start as it stands. The claim notes the proof for the receipt."""
    item = context.item
    change = Change(context.store, start.base, work.code if work else start.code)
    only_proposes = item.kind == "sweep" and not change.files
    terms = Terms(tier="V0") if only_proposes else _terms(context, start, change, work)
    proof = ladder.prove(change, terms, context.collector)
    if any(finding.rule == "setup" for finding in proof.findings):
        # Raises if `setup` fails on the base too. Then the change is not at fault, and spends no attempt.
        context.collector.require_ready(start.base, afresh=True)
    proof = _with_the_page_checks(context, proof, work)
    proof.digest = change.digest
    proof.lines = lines_in(context.store.lines_changed(change.base, change.head), proof.files)
    proof.steering = guards.steering(change, context.config)
    if item.delivery and item.delivery.proof and item.delivery.proof.digest == proof.digest:
        proof = _folded_as(item.delivery.proof, proof)
    context.claim.proofs.append(proof)
    if isinstance(work, Finished) and not proof.passed:
        context.claim.caught.append(f'"{one_line(work.finish.summary, 120)}", but {proof.fault}')
    context.say(f"The ladder says: {proof.headline}. {proof.fault}".strip())
    return proof


def _with_the_page_checks(context: Context, proof: Proof, work: Done | None) -> Proof:
    """Where no evaluator follows, the last one's checks are run again."""
    delivery = context.item.delivery
    judged = work.criteria if isinstance(work, Judged) else delivery.judged if delivery and not work else []
    if not (context.config.app and judged and proof.passed):
        return proof
    checks = EvaluatorChecks(context.collector, proof, context.services.secrets)
    return with_page_checks(proof, checks.in_the_browser(judged, math.inf))


def _folded_as(earlier: Proof, proof: Proof) -> Proof:
    """The diff is the one that the evaluator saw, so its word on the survivors stands."""
    folded = Counter((each.path, each.change) for each in earlier.survivors if each.equivalent)
    now = Counter((each.path, each.change) for each in proof.survivors)
    return proof.with_equivalent(
        lambda _, each: folded[each.path, each.change] == now[each.path, each.change]
    )


def try_guards(context: Context, start: Start, code: str) -> str:
    """What the checks that only read would say of this code, for the builder."""
    change = Change(context.store, start.base, code)
    findings = ladder.read(change, context.config, _terms(context, start, change, None))
    faults = some_lines([each.in_words for each in findings], 30)
    return faults or f"The guards pass on {count(len(change.files), 'changed file')}. No gate was run."


def scopes(context: Context, start: Start) -> list[list[str]]:
    """A changed path must be in each. The planner can narrow the task's own scope; only a person widens one."""
    item, task = context.item, context.task
    assert item.contract
    extra = [f"/{glob.escape(path)}" for path in start.by_people]
    extra += in_scope_lines(item.notes)
    agreed = [*item.contract.scope, *item.contract.tests, *item.contract.changes_tests, *extra]
    if task and task.scope:
        return [agreed, [*task.scope, *paths.test_globs(context.config), *extra]]
    return [agreed]


def _mentioned(item: Item) -> list[str]:
    """A path in passing may be "don't touch it", so it cannot unlock a deletion or a gate's file."""
    paths = (path for note in item.notes for path in _PATH.findall(f"{note.path} {note.own_words}"))
    return list(dict.fromkeys(paths))


def _terms(context: Context, start: Start, change: Change, work: Done | None) -> Terms:
    item, task, contract = context.item, context.task, context.item.contract
    assert contract
    edits = context.store.changes(start.code, change.head) if start.by_people else []
    rewritten = {edit.path for edit in edits}
    # Once the evaluator has seen a change, its subject has the kind that the evaluator found.
    subjects = [each.finish.subject for each in (item.delivery, work) if isinstance(each, Delivery | Judged)]
    kind = kind_of(subjects) or contract.kind
    return Terms(
        scopes=scopes(context, start),
        mentioned=_mentioned(item),
        allow=[f"/{glob.escape(path)}" for path in start.by_people if path not in rewritten],
        commands=task.verify if task and not item.milestones else (),
        changes_tests=contract.changes_tests,
        human_checks=contract.human_checks,
        views=contract.views,
        repair=item.kind == "repair",
        confirmed_by=item.confirmed.by if item.confirmed and item.confirmed.digest == change.digest else "",
        spare_seconds=context.studio.seconds_to_spare,
        secrets=context.services.secrets,
    ).under(contract, kind)
