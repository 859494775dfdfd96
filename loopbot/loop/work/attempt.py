"""Attempts: a build, one chance to fix a red ladder, and the evaluator. A failure starts afresh."""

from collections.abc import Mapping

from msgspec.structs import replace

from loopbot.agent.conversation import NoResult
from loopbot.core.contract import Finish, NoChange, Question
from loopbot.core.errors import SetupFailed
from loopbot.core.events import Kept, Waiting
from loopbot.core.evidence import Proof
from loopbot.core.text import one_line
from loopbot.core.tier import NEEDS_RED_THEN_GREEN
from loopbot.loop import claim, outbox
from loopbot.loop import transitions as endings
from loopbot.loop import unpublished as keep
from loopbot.loop.job import Job
from loopbot.loop.work import brief as orient
from loopbot.loop.work.basis import Built, Start
from loopbot.loop.work.builders import open_builder
from loopbot.loop.work.evaluate import ContractWrong, evaluate
from loopbot.loop.work.prove import blame_outage, prove, scopes
from loopbot.proof.change import TooLarge
from loopbot.records import briefs, comments, pull
from loopbot.repo.snapshot import BadTree


class Rejected(Exception):
    """The attempt failed. The message is the evidence."""


def build_and_prove(job: Job, start: Start, context: Mapping[str, str]) -> Built | NoChange | None:
    """None if the item is left stuck or waiting for a person."""
    notes_read = len(job.item.notes)
    while True:
        number = len(job.item.failures) + 1
        job.progress.say(f"Attempt {number} of {job.config.limits.attempts}.")
        try:
            result = _attempt(job, start, context)
        except ContractWrong as wrong:
            keep.set_aside(job, "contract-wrong.patch")
            replan = job.item.delivery is None
            job.ledger.add(
                Waiting(item=job.item.id, on="answer", why=str(wrong), notes_read=notes_read, replan=replan)
            )
            outbox.tell(job, job.item, comments.contract_wrong(str(wrong)))
            job.end("waiting", f"the contract looks wrong: {wrong}")
            return None
        except (Rejected, NoResult, TooLarge, SetupFailed, BadTree) as failure:
            if isinstance(failure, SetupFailed):
                blame_outage(job, start)
            keep.set_aside(job, f"attempt-{job.run}-{number}.patch")
            job.in_hand, job.workspace.commit = None, None
            cause = one_line(str(failure).partition("\n")[0])
            job.progress.say(f"Attempt {number} is set aside: {cause}")
            if endings.fail_attempt(job, job.item, str(failure)):
                job.end("stuck", f"attempt {number} failed too: {failure}")
                return None
            claim.save(job)
            continue
        if isinstance(result, Question):
            keep.pause(job)
            endings.ask(job, result, notes_read)
            return None
        return result


def _attempt(job: Job, start: Start, context: Mapping[str, str]) -> Built | Question | NoChange:
    kept = job.item.kept
    patch = job.ledger.read(job.item_file("kept.patch")) if kept else None
    resumed = job.store.apply(start.code, patch) if patch else None
    if kept and kept.finish and resumed and not job.item.notes[kept.notes_read :]:
        if not job.store.changes(start.code, resumed):
            return NoChange("The change is there already.")
        job.progress.say("Taking up the finished work that an earlier run kept.")
        work = job.in_hand = keep.WorkInHand(start.code, resumed, kept)
        proof = prove(job, start, resumed)
    else:
        work = job.in_hand = keep.WorkInHand(start.code, kept=Kept(notes_read=len(job.item.notes)))
        answer = _build(job, start, work, resumed, context)
        if not isinstance(answer, Proof):
            return answer
        proof = answer
    assert work.code and work.kept.finish
    if not proof.passed:
        raise Rejected(
            f"{proof.failure()}\n\nThe builder had said: {one_line(work.kept.finish.summary, 300)}"
        )
    if work.kept.judged and work.kept.digest == proof.digest:
        return Built(work.code, work.kept.finish, proof, work.kept.judged, work.kept.notes_read)

    proof, judged, verdict = evaluate(job, start, work.code, proof)
    if failed := [ruling for ruling in judged if not ruling.passed]:
        raise Rejected(
            "\n".join(f"The evaluator failed: {ruling.criterion} ({ruling.evidence})" for ruling in failed)
        )
    assert job.item.contract
    kind = verdict.kind if verdict.kind in NEEDS_RED_THEN_GREEN else None
    subject = work.kept.finish.subject.strip() or job.item.contract.objective
    finish = replace(work.kept.finish, subject=pull.subject(subject, kind or job.item.contract.kind))
    work.kept = replace(work.kept, finish=finish, judged=judged, digest=proof.digest)
    return Built(work.code, finish, proof, judged, work.kept.notes_read, verdict.scores)


def _build(
    job: Job, start: Start, work: keep.WorkInHand, resumed: str | None, context: Mapping[str, str]
) -> Proof | Question | NoChange:
    tree = resumed or start.code
    with open_builder(job, tree, _brief(job, start, context, bool(resumed)), scopes(job, start)) as builder:
        try:
            answer = builder.run()
            for is_last_chance in (False, True):
                if not isinstance(answer, Finish):
                    break
                code = job.workspace.snapshot() if job.workspace.commit == tree else tree
                if start.head and code == start.code and not start.conflicts:
                    return NoChange(answer.summary)
                work.code, work.kept = code, replace(work.kept, finish=answer)
                proof = prove(job, start, code)
                if not proof.passed:
                    job.receipt.caught.append(f'"{one_line(answer.summary, 120)}", but {proof.fault}')
                if proof.passed or is_last_chance:
                    return proof
                work.code, work.kept = None, replace(work.kept, finish=None)
                answer = builder.push_back(
                    f"The harness could not prove that. You have one chance to fix it.\n\n{proof.failure()}"
                )
        finally:
            work.notes = builder.notes
    assert not isinstance(answer, Finish)
    return answer


def _brief(job: Job, start: Start, context: Mapping[str, str], resumed: bool) -> str:
    item = job.item
    assert item.contract
    progress = job.ledger.read(job.item_file("progress.md")) if resumed or item.was_cut_off else None
    notes = progress.decode(errors="replace") if progress else ""
    stands = "Its files are in the tree." if resumed else "Its code was discarded."
    parts = {
        "Task": briefs.request(item, job.task),
        "Contract": briefs.contract_text(item.contract),
        **briefs.conversation(item),
        **context,
        "Conflicts with the base, to resolve": briefs.bullets(start.conflicts),
        "Why earlier attempts failed": "\n".join(
            briefs.data("harness", failure) for failure in item.failures[-3:]
        ),
        f"Notes from the last run. {stands}": notes and briefs.data("progress.md", notes),
    }
    return orient.brief(job, job.workspace, parts)
