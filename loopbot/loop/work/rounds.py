"""One attempt, from build to verdict. What stands against the work goes back to the builder while it gets closer."""

from msgspec.structs import replace

from loopbot.agent.conversation import NoResult
from loopbot.core.contract import Question
from loopbot.core.errors import SetupFailed
from loopbot.core.evidence import Proof
from loopbot.core.text import one_line
from loopbot.core.tier import HAS_ITS_OWN_PROOF, NEEDS_RED_THEN_GREEN
from loopbot.loop.unpublished import Done, Finished, Judged
from loopbot.loop.work.attempt import Attempt, Declined, Rejected
from loopbot.loop.work.closeness import Closeness, of_a_red_ladder, of_a_veto
from loopbot.loop.work.context import Context
from loopbot.loop.work.evaluate import accept, evaluate
from loopbot.loop.work.prove import prove
from loopbot.loop.work.start import Start
from loopbot.proof.change import TooLarge
from loopbot.proof.rules import for_the_builder
from loopbot.render import objections
from loopbot.review.examiner import Evaluation
from loopbot.sandbox.snapshot import BadTree

_NO_MEND = (Declined, NoResult, BadTree, TooLarge, SetupFailed)


def see_through(context: Context, start: Start, attempt: Attempt) -> tuple[Judged, Proof]:
    """Raises one of ENDS_AN_ATTEMPT unless the work may be published."""
    return _Rounds(context, start, attempt).run()


class _Rounds:
    def __init__(self, context: Context, start: Start, attempt: Attempt) -> None:
        self._context, self._start, self._attempt = context, start, attempt

    def run(self) -> tuple[Judged, Proof]:
        context, is_kept = self._context, bool(self._attempt.kept)
        work = self._attempt.build()
        proof = prove(context, self._start, work)
        if is_kept and not proof.passed:
            raise _red(work, proof)
        work, proof = self._until_green(work, proof)
        if (holds := for_the_builder(proof)) and not is_kept:
            work, proof, _ = self._offer(work, proof, objections.holds(holds))
        if isinstance(work, Judged) and work.digest == proof.digest:
            return work, proof
        not_taken = ""
        if (unheld := objections.unheld_lines(proof)) and not is_kept:
            work, proof, not_taken = self._offer(work, proof, unheld)
        return self._until_accepted(work, proof, not_taken)

    def _until_green(self, work: Done, proof: Proof, more: str = "") -> tuple[Done, Proof]:
        closeness = Closeness()
        while not proof.passed:
            self._context.claim.found.append(proof.fault)
            if not closeness.is_closer(of_a_red_ladder(proof)):
                raise _red(work, proof, more)
            try:
                work = self._attempt.mend(objections.red_ladder(proof))
            except NoResult as ending:
                raise _red(work, proof, one_line(str(ending), 500), more) from None
            proof = self._prove_if_changed(work, proof)
        return work, proof

    def _until_accepted(self, work: Done, proof: Proof, not_taken: str) -> tuple[Judged, Proof]:
        context, closeness, vetoed = self._context, Closeness(), ""
        while (evaluation := evaluate(context, work, proof, self._attempt.evaluators_scratch, vetoed)).veto:
            if not closeness.is_closer(of_a_veto(evaluation.assessment)):
                raise Rejected(evaluation.veto)
            vetoed, work = proof.head, self._answer_veto(proof, evaluation, not_taken)
            mending = f"It was mending this: {evaluation.veto}"
            work, proof = self._until_green(work, self._prove_if_changed(work, proof), mending)
            not_taken = ""
        judged, proof = accept(context, work, proof, evaluation)
        contract = context.item.contract
        if (
            contract
            and contract.kind in HAS_ITS_OWN_PROOF
            and evaluation.verdict.kind in NEEDS_RED_THEN_GREEN
        ):
            proof = prove(context, self._start, judged)  # nobody has looked for its red yet
            if not proof.passed:
                raise _red(judged, proof)
        return judged, proof

    def _offer(self, work: Done, proof: Proof, objection: str) -> tuple[Done, Proof, str]:
        """The work may ship as it is, so an answer that proves less is not taken. Then the text says why."""
        context = self._context
        try:
            answer = self._attempt.mend(objection)
            again = self._prove_if_changed(answer, proof)
        except _NO_MEND as ending:
            _raise_a_question(ending)
            why = ""
        else:
            if (again.tier or "") >= (proof.tier or "V0") and len(again.pending) <= len(proof.pending):
                return answer, again, ""
            why = again.failure() or f"They made it {again.headline}."
        context.say("The builder's answer is not taken." if why else "The change stays as it was.")
        said = context.claim.said or work.finish
        finish = replace(work.finish, hazards=said.hazards, proposals=said.proposals)
        context.claim.work = work = replace(work, finish=finish)
        return work, proof, why

    def _answer_veto(self, proof: Proof, evaluation: Evaluation, not_taken: str) -> Finished:
        context, veto = self._context, evaluation.veto
        context.say("The veto goes back to the builder, whose work is kept.")
        said, assessment = context.claim.said, evaluation.assessment
        try:
            work = self._attempt.mend(objections.veto(veto, assessment.raised, not_taken), assessment)
        except (Declined, NoResult) as ending:
            _raise_a_question(ending)
            raise Rejected(f"{veto}\n\nThe builder did not mend that: {one_line(str(ending), 500)}") from None
        has_new_words = (work.finish.reply, work.finish.amends) != (
            (said.reply, said.amends) if said else ("", {})
        )
        if not (has_new_words or context.store.changes(proof.head, work.code)):
            raise Rejected(
                f"{veto}\n\nThe builder changed nothing."
            )  # a second opinion would be a throw of dice
        return work

    def _prove_if_changed(self, work: Done, proof: Proof) -> Proof:
        has_changed = self._context.store.changes(proof.head, work.code)
        return prove(self._context, self._start, work) if has_changed else proof


def _raise_a_question(ending: Exception) -> None:
    if isinstance(ending, Declined) and isinstance(ending.answer, Question):
        raise ending


def _red(work: Done, proof: Proof, *more: str) -> Rejected:
    said = f"The builder had said: {one_line(work.finish.summary, 300)}"
    return Rejected("\n\n".join(filter(None, (proof.failure(), said, *more))))
