"""An attempt: a build with one chance to mend a red ladder, and what follows when it gives no change."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from msgspec import Struct
from msgspec.structs import asdict, replace

from loopbot.agent.conversation import NoResult
from loopbot.core.contract import Finish, NoChange, Question
from loopbot.core.errors import LoopbotError, SetupFailed
from loopbot.core.events import Paused, Waiting
from loopbot.core.evidence import Proof
from loopbot.core.text import one_line
from loopbot.loop import transitions
from loopbot.loop.results import Fail, Wait
from loopbot.loop.unpublished import KEPT_PATCH, Editing, Finished, Judged, save_patch
from loopbot.loop.work.basis import Basis
from loopbot.loop.work.brief import brief
from loopbot.loop.work.builders import Answer, Builder, open_builder
from loopbot.loop.work.context import Context
from loopbot.loop.work.evaluate import ContractWrong, Rejected
from loopbot.loop.work.prove import require_working_setup, scopes
from loopbot.proof.change import TooLarge
from loopbot.records import briefs, comments
from loopbot.repo.signals import shielded
from loopbot.repo.snapshot import BadTree


class Declined(Exception):
    """The builder gave something other than a change."""

    def __init__(self, answer: Question | NoChange) -> None:
        self.answer = answer


ENDS_AN_ATTEMPT = (Declined, ContractWrong, Rejected, NoResult, TooLarge, SetupFailed, BadTree)


class LiveAttempt:
    def __init__(self, context: Context, basis: Basis, builder: Builder, editing: Editing) -> None:
        self._context, self._basis, self._builder, self._editing = context, basis, builder, editing

    def build(self) -> Finished:
        return self._finished(self._builder.run())

    def mend(self, proof: Proof) -> Finished:
        self._context.claim.work = self._editing
        objection = f"The harness could not prove that. You have one chance to fix it.\n\n{proof.failure()}"
        return self._finished(self._builder.push_back(objection))

    def _finished(self, answer: Answer) -> Finished:
        self._builder.stop()
        if not isinstance(answer, Finish):
            raise Declined(answer)
        basis, editing = self._basis, self._editing
        code = self._context.workspace.snapshot() or editing.code
        if basis.head and code == basis.code and not basis.conflicts:
            raise Declined(NoChange(answer.summary))
        work = Finished(basis.code, code, editing.notes_read, self._builder.progress, finish=answer)
        self._context.claim.work = work
        return work


class KeptAttempt(Struct):
    """An earlier run's builder was done. It is not there to mend anything."""

    work: Finished | Judged

    def build(self) -> Finished | Judged:
        return self.work


@contextmanager
def open_attempt(
    context: Context, basis: Basis, briefing: Mapping[str, str]
) -> Iterator[LiveAttempt | KeptAttempt]:
    item, claim = context.item, context.claim
    context.say(f"Attempt {len(item.failures) + 1} of {context.config.limits.attempts}.")
    patch = context.services.ledger.read(f"items/{item.id}/{KEPT_PATCH}") if item.kept else None
    resumed = context.store.apply(basis.code, patch) if patch else None
    if resumed and (kept := _finished_earlier(context, basis, resumed)):
        claim.work = kept
        yield KeptAttempt(kept)
        return
    editing = claim.work = Editing(basis.code, resumed or basis.code, len(item.notes))
    text = _brief(context, basis, briefing, bool(resumed))
    with open_builder(context, editing.code, text, scopes(context, basis)) as builder:
        try:
            yield LiveAttempt(context, basis, builder, editing)
        finally:
            if claim.work is editing:  # it ended early, and the folder is about to be given back
                with shielded(), suppress(LoopbotError):
                    builder.stop()
                    claim.work = editing = replace(editing, progress=builder.progress)
                    claim.work = replace(editing, code=context.workspace.snapshot() or editing.code)


def end_attempt(context: Context, basis: Basis, ending: Exception) -> Wait | Fail | NoChange | None:
    """The step's result after an attempt that gave no change, or None if another attempt follows."""
    services, item, work = context.services, context.item, context.claim.work
    notes_read = work.notes_read if work else len(item.notes)
    if isinstance(ending, Declined):
        if isinstance(ending.answer, NoChange):
            return ending.answer
        paused = Paused(item=item.id, kept=save_patch(services, item.id, work, KEPT_PATCH) or item.kept)
        asked = transitions.ask(item, ending.answer, notes_read)
        return Wait(asked.detail, [paused, *asked.events])
    evidence = services.as_prose(str(ending))
    if isinstance(ending, ContractWrong):
        save_patch(services, item.id, work, "contract-wrong.patch")
        replan = item.delivery is None
        waiting = Waiting(item=item.id, on="answer", why=evidence, notes_read=notes_read, replan=replan)
        told = transitions.tell(item, comments.contract_wrong(evidence))
        return Wait(f"the contract looks wrong: {evidence}", [waiting, told])

    if isinstance(ending, SetupFailed):
        require_working_setup(context, basis)
    number = len(item.failures) + 1
    save_patch(services, item.id, work, f"attempt-{services.run}-{number}.patch")
    context.claim.work = None
    context.say(f"Attempt {number} is set aside: " + one_line(evidence.partition("\n")[0]))
    failed = transitions.fail_attempt(item, evidence, context.config.limits.attempts)
    if transitions.why_stuck(failed.events):
        return Fail(f"attempt {number} failed too: {evidence}", failed.events)
    context.checkpoint(failed.events)
    return None


def _finished_earlier(context: Context, basis: Basis, code: str) -> Finished | Judged | None:
    """The kept work, if its builder was done and nobody has spoken since."""
    kept = context.item.kept
    if not kept or not kept.finish or context.item.notes[kept.notes_read :]:
        return None
    if not context.store.changes(basis.code, code):
        raise Declined(NoChange("The change is there already."))
    context.say("Taking up the finished work that an earlier run kept.")
    finished = Finished(basis.code, code, kept.notes_read, finish=kept.finish)
    return Judged(**asdict(finished), criteria=kept.judged, digest=kept.digest) if kept.judged else finished


def _brief(context: Context, basis: Basis, briefing: Mapping[str, str], is_resumed: bool) -> str:
    item = context.item
    assert item.contract
    parts = {
        "Task": briefs.request(item, context.task),
        "Contract": briefs.contract_text(item.contract),
        **briefs.conversation(item),
        **briefing,
        "Conflicts with the base, to resolve": briefs.bullets(basis.conflicts),
        "Why earlier attempts failed": "\n".join(briefs.data("harness", each) for each in item.failures[-3:]),
    }
    carries_on = is_resumed or item.was_cut_off
    if carries_on and (progress := context.services.ledger.read(f"items/{item.id}/progress.md")):
        stands = "Its files are in the tree." if is_resumed else "Its code was discarded."
        notes = briefs.data("progress.md", progress.decode(errors="replace"))
        parts[f"Notes from the last run. {stands}"] = notes
    return brief(context, context.workspace, parts)
