"""One evaluation: the evaluator tries the change and rules, and the harness runs what it has claimed."""

import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from loopbot.agent import roles
from loopbot.agent.conversation import ModelSession, NoResult
from loopbot.agent.images import Images
from loopbot.agent.tools import Bash, OnBase, OnBoth, ToolError
from loopbot.core.events import Note
from loopbot.core.evidence import Proof
from loopbot.core.text import one_line, shorten
from loopbot.core.verdict import Assessment, Verdict
from loopbot.proof.evaluator_checks import EvaluatorChecks
from loopbot.proof.judge.tier import PageChecks, with_page_checks
from loopbot.render import objections
from loopbot.render import verdict as told
from loopbot.review import assessment
from loopbot.review.criteria import Criterion
from loopbot.sandbox.workspace import Workspace
from loopbot.studio.studio import Studio

MOST_AT_ONCE = 40  # commands in one call of `on_both`
ANSWER_CHARACTERS = 12_000


class Evaluation(Struct, frozen=True):
    verdict: Verdict
    assessment: Assessment
    page_checks: PageChecks = PageChecks()

    @property
    def veto(self) -> str:
        """Why the change may not ship; empty if it may."""
        return told.veto(self.assessment.criteria, self.assessment.raised)

    def folded_into(self, proof: Proof) -> Proof:
        """With what its checks in the browser showed, and the survivors marked that it calls equivalent."""
        proof = with_page_checks(proof, self.page_checks)
        return proof.with_equivalent(lambda number, _: number in self.verdict.equivalent)


class Examiner:
    def __init__(self, studio: Studio, proof: Proof, scratch: Path) -> None:
        """`scratch` is the evaluator's /tmp, on both trees."""
        self._studio, self._proof, self._scratch = studio, proof, scratch
        self._checks = EvaluatorChecks(studio.collector, proof, studio.model.secrets)
        self._base = Workspace(studio.collector.installer, proof.base, scratch)

    def examine(
        self, brief: str, criteria: Sequence[Criterion], notes: list[Note], before: Assessment
    ) -> Evaluation:
        lending = self._studio.lend(self._proof.head, self._answer, scratch=self._scratch)
        with closing(self._base), lending as (tools, _):
            evaluator = roles.evaluator(self._with_the_views(), tools, brief)
            verdict: Verdict = evaluator.run()
            tools.close_shell()
            evaluation = self._weigh(verdict, criteria, notes, before)
            doubts = assessment.doubts(evaluation.verdict, evaluation.assessment)
            if doubts and not verdict.contract_wrong.strip():
                with suppress(NoResult):
                    mended: Verdict = evaluator.push_back(objections.to_the_evaluator(doubts))
                    tools.close_shell()
                    findings = {each.text: each for each in (*verdict.findings, *mended.findings)}
                    equivalent = mended.equivalent or verdict.equivalent
                    mended = replace(mended, findings=list(findings.values()), equivalent=equivalent)
                    evaluation = self._weigh(mended, criteria, notes, evaluation.assessment)
        return replace(
            evaluation,
            page_checks=self._checks.in_the_browser(evaluation.assessment.criteria, self._deadline()),
        )

    def _with_the_views(self) -> ModelSession:
        model, views = self._studio.model, [each for each in self._proof.views if each.picture]
        pictures = self._studio.collector.store.read([each.picture for each in views])
        named = {
            f"changed view {number}, {each.label}": data
            for number, (each, data) in enumerate(zip(views, pictures, strict=True), 1)
            if data
        }
        return replace(model, images=Images.with_own(model.images, named)) if named else model

    def _weigh(
        self, verdict: Verdict, criteria: Sequence[Criterion], notes: list[Note], earlier: Assessment
    ) -> Evaluation:
        verdict, deadline = assessment.with_earlier_checks(verdict, criteria, earlier), self._deadline()
        checks = self._checks.check(assessment.commands_of(verdict, criteria, earlier), deadline)
        compared = (each.same for each in verdict.criteria if each.same and 0 < each.number <= len(criteria))
        runs = assessment.Runs(
            checks, {command: self._checks.same(command, deadline) for command in compared}
        )
        return Evaluation(verdict, assessment.assess(criteria, verdict, runs, notes, earlier))

    def _deadline(self) -> float:
        return time.monotonic() + self._studio.seconds_to_spare

    def _answer(self, call: OnBoth | OnBase) -> str:
        return self._on_the_base(call.command) if isinstance(call, OnBase) else self._on_both(call)

    def _on_the_base(self, command: str) -> str:
        with closing(self._base.shell):  # two trees may not be shown at once
            return self._studio.tools_in(self._base).bash(Bash(command))

    def _on_both(self, call: OnBoth) -> str:
        commands, deadline = list(filter(None, (call.command, *call.commands))), self._deadline()
        if not 0 < len(commands) + len(call.same) <= MOST_AT_ONCE:
            raise ToolError(f"Give from 1 to {MOST_AT_ONCE} commands.")
        room = max(ANSWER_CHARACTERS // max(len(commands), 2), 600)
        answers = [self._as_a_check(command, room, deadline) for command in commands]
        answers += [
            f"As a `same`, it {told.likeness(self._checks.same(each, deadline))}." for each in call.same
        ]
        if len(answers) == 1:
            return answers[0]
        starts = (f"[{n}] {one_line(each, 60)}" for n, each in enumerate((*commands, *call.same), 1))
        return "\n\n".join(f"{start}\n{answer}" for start, answer in zip(starts, answers, strict=True))

    def _as_a_check(self, command: str, room: int, deadline: float) -> str:
        on_base, on_change = self._checks.on_both(command, deadline)
        runs = {"the base": on_base, "the change": on_change}
        if (on_base.ending, on_base.output) == (on_change.ending, on_change.output):
            runs = {"the base and the change alike": on_base}
        return "\n".join(
            f"On {tree}, as a check, it {run.ending}.\n{shorten(run.output, room)}"
            for tree, run in runs.items()
        )
