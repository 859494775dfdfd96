"""An attempt: one builder in one tree, and what follows when it gives no change."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

from msgspec.structs import asdict, replace

from loopbot.agent.conversation import NoResult
from loopbot.core.contract import Finish, NoChange, Question
from loopbot.core.errors import LoopbotError, SetupFailed
from loopbot.core.events import Paused, Waiting
from loopbot.core.text import one_line
from loopbot.core.verdict import Assessment
from loopbot.loop import transitions
from loopbot.loop.results import Fail, Wait
from loopbot.loop.unpublished import KEPT_PATCH, Done, Editing, Finished, Judged, save_patch
from loopbot.loop.work.brief import brief
from loopbot.loop.work.builders import Answer, Builder, open_builder
from loopbot.loop.work.context import Context
from loopbot.loop.work.evaluate import ContractWrong
from loopbot.loop.work.prototype import prototype
from loopbot.loop.work.publish import fit_to_publish
from loopbot.loop.work.start import Start
from loopbot.loop.work.template import template_of
from loopbot.proof.change import TooLarge
from loopbot.render import briefs, comments
from loopbot.review.criteria import criteria_of
from loopbot.sandbox.snapshot import BadTree
from loopbot.system.folders import remove
from loopbot.system.signals import shielded


class Declined(Exception):
    """The builder gave something other than a change."""

    def __init__(self, answer: Question | NoChange) -> None:
        super().__init__(answer.reason if isinstance(answer, NoChange) else answer.question)
        self.answer = answer


class Rejected(Exception):
    """The attempt failed. The message is the evidence."""


ENDS_AN_ATTEMPT = (Declined, ContractWrong, Rejected, NoResult, TooLarge, SetupFailed, BadTree)


class Attempt:
    """Its builder starts when it is first needed: work that an earlier run kept may need none."""

    def __init__(self, context: Context, start: Start, briefing: Mapping[str, str], stack: ExitStack) -> None:
        self._context, self._start, self._briefing, self._stack = context, start, briefing, stack
        item = context.item
        patch = context.services.ledger.read(f"items/{item.id}/{KEPT_PATCH}") if item.kept else None
        resumed, misfit = context.store.apply_what_fits(start.code, patch) if patch else (None, b"")
        self.kept = _finished_earlier(context, start, resumed) if resumed and not misfit else None
        if misfit:
            context.say("Some of the kept work no longer fits the base, so the builder is shown it.")
            self._briefing = {**briefing, "Your earlier work that is in conflict": briefs.misfit(misfit)}
        vetoed = item.kept.vetoed if item.kept and resumed else None
        self._editing = Editing(start.code, resumed or start.code, item.notes_due, vetoed=vetoed)
        self._is_resumed = bool(resumed)
        self._builder: Builder | None = None
        self.evaluators_scratch = context.collector.stage.new_scratch_folder()
        stack.callback(remove, self.evaluators_scratch)
        context.claim.assessment, context.claim.found = Assessment(), []
        context.claim.work = self.kept or self._editing
        context.claim.said = self.kept.finish if self.kept else None

    def build(self) -> Done:
        return self.kept or self._finished(self._open().run())

    def mend(self, objection: str, vetoed: Assessment | None = None) -> Finished:
        """In the tree as the builder left it."""
        self._editing = replace(self._editing, vetoed=vetoed or self._editing.vetoed)
        self._context.claim.work = self._editing
        answer = self._builder.push_back(objection) if self._builder else self._open(objection).run()
        return self._finished(answer)

    def save(self) -> None:
        """If the builder ended early, note what its folder holds, which is about to be given back."""
        claim = self._context.claim
        if self._builder and claim.work is self._editing:
            with shielded(), suppress(LoopbotError):
                self._builder.stop()
                claim.work = editing = replace(self._editing, progress=self._builder.progress)
                claim.work = replace(editing, code=self._builder.workspace.snapshot() or editing.code)

    def _open(self, objection: str = "") -> Builder:
        context, briefing = self._context, {**self._briefing, "To mend in the tree": objection}
        text = _brief(context, self._start, briefing, self._is_resumed)
        opening = open_builder(context, self._start, self._editing.code, text)
        self._builder = self._stack.enter_context(opening)
        return self._builder

    def _finished(self, answer: Answer) -> Finished:
        assert self._builder
        self._builder.stop()
        if not isinstance(answer, Finish):
            raise Declined(answer)
        start, editing, claim = self._start, self._editing, self._context.claim
        claim.said = finish = _with_earlier(answer, claim.said)
        code = self._builder.workspace.snapshot() or editing.code
        if start.head and code == start.code and not start.conflicts:
            raise Declined(NoChange(finish.reply or finish.summary))
        progress = self._builder.progress
        work = Finished(start.code, code, editing.notes_read, progress, editing.vetoed, finish=finish)
        claim.work = work
        return work


@contextmanager
def open_attempt(context: Context, start: Start, briefing: Mapping[str, str]) -> Iterator[Attempt]:
    context.say(f"Attempt {len(context.item.failures) + 1} of {context.config.limits.attempts}.")
    with ExitStack() as stack:
        attempt = Attempt(context, start, briefing, stack)
        try:
            yield attempt
        finally:
            attempt.save()


def _with_earlier(finish: Finish, earlier: Finish | None) -> Finish:
    """A builder that has mended something seldom repeats its asides."""
    if not earlier:
        return finish
    lists = ("lessons", "stale_lessons", "proposals", "hazards")
    merged = {name: list(dict.fromkeys(getattr(earlier, name) + getattr(finish, name))) for name in lists}
    answers = {
        name: getattr(earlier, name) | getattr(finish, name) for name in ("replies", "template", "amends")
    }
    return replace(finish, **merged, **answers, reply=finish.reply or earlier.reply)


def end_attempt(context: Context, start: Start, ending: Exception) -> Wait | Fail | NoChange | None:
    """The step's result after an attempt that gave no change, or None if another attempt follows."""
    services, item, work = context.services, context.item, context.claim.work
    notes_read = work.notes_read if work else item.notes_due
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
        context.collector.require_ready(start.base, afresh=True)  # raises if it fails on the base too
    number = len(item.failures) + 1
    save_patch(services, item.id, work, f"attempt-{services.run}-{number}.patch")
    context.claim.work = None
    context.say(f"Attempt {number} is set aside: " + one_line(evidence.partition("\n")[0]))
    said = fit_to_publish(context, context.claim.said) if context.claim.said else None
    attempts, last, found = context.config.limits.attempts, context.claim.assessment, context.claim.found
    failed = transitions.fail_attempt(item, evidence, attempts, said=said, last=last, found=found)
    if transitions.why_stuck(failed.events):
        return Fail(f"attempt {number} failed too: {evidence}", failed.events)
    context.checkpoint(failed.events)
    return None


def _finished_earlier(context: Context, start: Start, code: str) -> Done | None:
    """The kept work, if its builder was done and nobody has spoken since."""
    kept = context.item.kept
    if not kept or not kept.finish or kept.notes_read < context.item.notes_due:
        return None
    if not context.store.changes(start.code, code):
        raise Declined(NoChange("The change is there already."))
    context.say("Taking up the finished work that an earlier run kept.")
    finished = Finished(start.code, code, kept.notes_read, vetoed=kept.vetoed, finish=kept.finish)
    if not kept.judged:
        return finished
    return Judged(**asdict(finished), criteria=kept.judged, digest=kept.digest, raised=kept.raised)


def _brief(context: Context, start: Start, briefing: Mapping[str, str], is_resumed: bool) -> str:
    item = context.item
    assert item.contract
    criteria = [each.text for each in criteria_of(item, item.notes_due)]
    parts = {
        "Task": briefs.request(item, context.task),
        "Contract": briefs.contract_text(item.contract, criteria),
        **briefs.conversation(item),
        **briefing,
        "The planner's prototype": prototype(context),
        "The pull request's template": template_of(context),
        "Conflicts with the base, to resolve": briefs.bullets(start.conflicts),
        "Why earlier attempts failed": briefs.failures(item.failures, was_reset=not is_resumed),
        "All that was found in them": briefs.found(item.found) if item.failures else "",
    }
    carries_on = is_resumed or item.was_cut_off
    if carries_on and (progress := context.services.ledger.read(f"items/{item.id}/progress.md")):
        stands = (
            "Its files are in the tree, less any binary or huge ones."
            if is_resumed
            else "Its code was discarded."
        )
        notes = briefs.data("progress.md", progress.decode(errors="replace"))
        parts[f"Notes from the last run. {stands}"] = notes
    return brief(context, parts)
