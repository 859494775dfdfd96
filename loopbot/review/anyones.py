"""Reviewing anyone's change: a contract drawn from its own words, the ladder, and the evaluator. It changes no code."""

import glob
from collections.abc import Mapping
from functools import partial

from msgspec.structs import replace

from loopbot.agent import roles
from loopbot.agent.conversation import NoResult
from loopbot.core.contract import Contract
from loopbot.core.errors import LimitReached, SetupFailed
from loopbot.core.review import Review
from loopbot.core.secrets import scrub
from loopbot.core.text import one_line
from loopbot.core.verdict import Assessment
from loopbot.git.files import Tree
from loopbot.proof import ladder
from loopbot.proof.change import Change
from loopbot.proof.terms import Terms
from loopbot.render import briefs
from loopbot.render.proof import as_text
from loopbot.review.criteria import Criterion
from loopbot.review.diff import diff_of
from loopbot.review.examiner import Examiner
from loopbot.studio.guidance import guides_for
from loopbot.studio.studio import Studio
from loopbot.studio.vetting import objection_to

MOST_COMMITS = 100
_RED = "The ladder fails, so the evaluator was not asked."
_NOBODY_BUILDS = (
    "A person or another agent made this change, and its author reads your verdict. The contract was drawn from "
    "their own words. If a criterion misreads those, mark it `untested`, and do not fail it. "
    "The author is not shown what the planner learnt, so report whatever of that you confirm."
)


def review(studio: Studio, change: Change, terms: Terms, words: Mapping[str, str]) -> Review:
    """`words` are what else is said of the change, by title, ready for a brief."""
    collector, config = studio.collector, studio.collector.config
    if any(finding.effect == "fails" for finding in ladder.read(change, config, terms)):
        return Review(ladder.prove(change, terms, collector), stopped=_RED)  # so no secret reaches a model
    diff = diff_of(change.store, change.base, change.head, config)
    about = {
        **words,
        "Its commits": _commits(change, terms),
        f"Diff (git diff {change.base[:12]})": diff.for_a_role(),
    }
    brief = partial(_brief, studio, change)
    contract, stopped, terms = None, "", replace(terms, views=())
    try:
        contract = _draw_a_contract(studio, change, brief(about))
        terms = replace(terms, views=contract.views)
        if not terms.kind:  # what the commits claim stands
            terms = terms.under(contract, contract.kind)
    except (NoResult, LimitReached, SetupFailed) as why:  # the ladder says why a tree cannot be made ready
        stopped = f"No contract was drawn, so the evaluator was not asked: {one_line(str(why), 300)}"
    proof = ladder.prove(change, replace(terms, spare_seconds=studio.seconds_to_spare), collector)
    found = Review(proof, contract, left_out=diff.left_out, stopped=stopped if proof.passed else _RED)
    if not (contract and proof.passed):
        return found
    parts = {
        "Task": _NOBODY_BUILDS,
        "Contract": briefs.contract_text(contract),
        "Proof": as_text(proof, True),
    }
    examiner = Examiner(studio, proof, collector.stage.new_scratch_folder())
    try:
        criteria = [Criterion(each) for each in contract.criteria]
        evaluation = examiner.examine(brief(parts | about), criteria, [], Assessment())
    except (NoResult, LimitReached) as why:
        return replace(found, stopped=f"The evaluator gave no verdict: {one_line(str(why), 300)}")
    assessed, misread = evaluation.assessment, one_line(evaluation.verdict.contract_wrong, 1000)
    found = replace(
        found, proof=evaluation.folded_into(proof), criteria=assessed.criteria, raised=assessed.raised
    )
    return replace(
        found, stopped=misread and f"The evaluator says that the contract misreads the change: {misread}"
    )


def _draw_a_contract(studio: Studio, change: Change, brief: str) -> Contract:
    with studio.lend(change.head) as (tools, _):
        contract = roles.read(
            studio.model, tools, brief, lambda each: objection_to(each, studio, change.base)
        )
    studio.collector.progress.say(f"Contract ({contract.kind}): {contract.objective}")
    return Contract(
        contract.objective,
        contract.kind,
        scope=["**"],
        criteria=contract.criteria,
        context=contract.context,
        measures=contract.measures,
        covers=contract.covers,
        views=contract.views,
    )


def _commits(change: Change, terms: Terms) -> str:
    options = ("-z", f"-{MOST_COMMITS}", "--reverse", "--no-merges", "--format=%B")
    messages = change.store.git.fields("log", *options, f"{change.base}..{change.head}", "--")
    return briefs.data("commit messages", scrub("\n".join(messages), terms.secrets), 20_000)


def _brief(studio: Studio, change: Change, parts: Mapping[str, str]) -> str:
    """The guides are those of the branch whose settings judge, so the change cannot instruct its reviewer."""
    stage, scope = studio.collector.stage, [f"/{glob.escape(file.path)}" for file in change.files[:200]]
    guides = guides_for(scope, Tree(change.store, stage.upstream.commit), stage.config)
    orientation = briefs.orientation(stage.config, guides.texts, [], [])
    return f"{orientation}\n\n{briefs.sections({'Repository': str(stage.work / 'tree'), **parts})}"
