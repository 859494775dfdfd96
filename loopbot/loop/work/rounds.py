"""One attempt, from build to verdict. A red ladder, a hold, survivors and a veto each go back to the builder once."""

from msgspec.structs import replace

from loopbot.agent.conversation import NoResult
from loopbot.core.contract import Question
from loopbot.core.errors import SetupFailed
from loopbot.core.evidence import Proof
from loopbot.core.text import one_line
from loopbot.loop.unpublished import Done, Finished, Judged
from loopbot.loop.work.attempt import Attempt, Declined, Rejected
from loopbot.loop.work.context import Context
from loopbot.loop.work.evaluate import Evaluation, accept, evaluate
from loopbot.loop.work.prove import prove
from loopbot.loop.work.start import Start
from loopbot.proof.change import TooLarge
from loopbot.proof.rules import for_the_builder
from loopbot.render import objections
from loopbot.sandbox.snapshot import BadTree

_NO_MEND = (Declined, NoResult, BadTree, TooLarge, SetupFailed)


def see_through(context: Context, start: Start, attempt: Attempt) -> tuple[Judged, Proof]:
    """Raises one of ENDS_AN_ATTEMPT unless the work may be published."""
    work = attempt.build()
    proof = prove(context, start, work)
    if not proof.passed and not attempt.kept:
        work = attempt.mend(objections.red_ladder(proof))
        proof = prove(context, start, work)
    _require_passed(work, proof)
    if (holds := for_the_builder(proof)) and not attempt.kept:
        work, proof, _ = _answer(context, start, attempt, work, proof, objections.holds(holds))
    if isinstance(work, Judged) and work.digest == proof.digest:
        return work, proof

    not_taken = ""
    if proof.mutants and proof.mutants.survived and not attempt.kept:
        objection = objections.survivors(proof.mutants)
        work, proof, not_taken = _answer(context, start, attempt, work, proof, objection)

    evaluation = evaluate(context, work, proof)
    if evaluation.veto:
        vetoed = proof.head
        work, proof = _answer_veto(context, start, attempt, proof, evaluation, not_taken)
        evaluation = evaluate(context, work, proof, since=vetoed)
    if evaluation.veto:
        raise Rejected(evaluation.veto)
    return accept(context, work, proof, evaluation)


def _answer(
    context: Context, start: Start, attempt: Attempt, work: Done, proof: Proof, objection: str
) -> tuple[Done, Proof, str]:
    """The work may ship as it is, so an answer that proves less is not taken. Then the text says why."""
    try:
        answer = attempt.mend(objection)
        again = _prove_if_changed(context, start, answer, proof)
    except _NO_MEND as ending:
        _raise_a_question(ending)
        why = ""
    else:
        if (again.tier or "") >= (proof.tier or "V0") and len(again.pending) <= len(proof.pending):
            return answer, again, ""
        why = again.failure() or f"They made it {again.headline}."
    context.say("The builder's answer is not taken.")
    said = context.claim.said or work.finish
    finish = replace(work.finish, hazards=said.hazards, proposals=said.proposals)
    context.claim.work = work = replace(work, finish=finish)
    return work, proof, why


def _answer_veto(
    context: Context, start: Start, attempt: Attempt, proof: Proof, evaluation: Evaluation, not_taken: str
) -> tuple[Finished, Proof]:
    context.say("The veto goes back to the builder, whose work is kept.")
    veto, said = evaluation.veto, context.claim.said.reply if context.claim.said else ""
    objection = objections.veto(veto, evaluation.assessment.raised, not_taken)
    try:
        work = attempt.mend(objection, evaluation.assessment)
    except (Declined, NoResult) as ending:
        _raise_a_question(ending)
        raise Rejected(f"{veto}\n\nThe builder did not mend that: {one_line(str(ending), 500)}") from None
    if work.finish.reply == said and not context.store.changes(proof.head, work.code):
        raise Rejected(f"{veto}\n\nThe builder changed nothing.")  # a second opinion would be a throw of dice
    proof = _prove_if_changed(context, start, work, proof)
    _require_passed(work, proof, f"It was mending this: {veto}")
    return work, proof


def _prove_if_changed(context: Context, start: Start, work: Finished, proof: Proof) -> Proof:
    return prove(context, start, work) if context.store.changes(proof.head, work.code) else proof


def _raise_a_question(ending: Exception) -> None:
    if isinstance(ending, Declined) and isinstance(ending.answer, Question):
        raise ending


def _require_passed(work: Done, proof: Proof, more: str = "") -> None:
    if not proof.passed:
        said = f"The builder had said: {one_line(work.finish.summary, 300)}"
        raise Rejected("\n\n".join(filter(None, (proof.failure(), said, more))))
