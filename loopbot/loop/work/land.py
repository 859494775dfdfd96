"""`deliver: push`: fast-forward the base branch, proving once more if it has moved."""

from msgspec.structs import replace

from loopbot.core.errors import UsageError
from loopbot.core.evidence import Proof
from loopbot.loop import transitions
from loopbot.loop.base import read_base, with_the_ledger
from loopbot.loop.policy import of_its_pages
from loopbot.loop.results import Ship
from loopbot.loop.reverts import was_lately_reverted, was_lately_taken_back
from loopbot.loop.unpublished import Judged
from loopbot.loop.work import publish
from loopbot.loop.work.context import Context
from loopbot.loop.work.prove import prove
from loopbot.loop.work.start import Start


def land(context: Context, start: Start, work: Judged, proof: Proof, as_pull: Ship) -> Ship:
    """`as_pull` is the same change as a pull request, for when it cannot land."""
    if start.target != context.base.branch or not proof.complete:
        return as_pull
    if context.has_an_unwritten_task:
        context.say("Not landed: its task is in the rolling pull request, and not yet in the backlog.")
        return as_pull
    if context.item.notes[work.notes_read :]:
        context.say("Not landed: there is feedback that it does not answer yet.")
        return as_pull
    if any(each.stands for each in work.raised):
        context.say("Not landed: the evaluator proved a regression, which a person should see.")
        return as_pull
    if _is_for_a_persons_eyes(context, proof) or _may_undo_a_revert(context, proof, start.base):
        return as_pull
    if context.services.origin.heads.get(start.target) != start.base:
        return _onto_new_tip(context, start, work, as_pull)

    def once_more() -> Ship:
        with context.services.time_limit(context.config):
            return _onto_new_tip(context, start, work, as_pull)

    return replace(_onto(context, start, work, proof, as_pull), instead=once_more)


def _is_for_a_persons_eyes(context: Context, proof: Proof) -> bool:
    if reason := next(of_its_pages(proof, context.config), None):
        context.say(f"Not landed. {reason.text}")
    return reason is not None


def _may_undo_a_revert(context: Context, proof: Proof, tip: str) -> bool:
    """Under another title, or as a repair, this may be the very change that a person took back."""
    if ("revert", "") in context.item.waived:
        return False
    was_undone = was_lately_reverted if context.item.kind == "repair" else was_lately_taken_back
    if may := was_undone(context.services.origin, proof.files, tip):
        context.say("Not landed: a person took back an earlier change to these files.")
    return may


def _is_still_wanted(context: Context) -> bool:
    """By the base branch as it is now."""
    try:
        now = with_the_ledger(context.services, read_base(context.services))
    except UsageError:
        return False
    task, before = now.tasks.get(context.claim.item), context.task
    is_the_same_task = before is None or (
        task is not None and task == replace(before, line=task.line, name=task.name)
    )
    return now.config.deliver == "push" and now.branch == context.base.branch and is_the_same_task


def _onto_new_tip(context: Context, start: Start, work: Judged, as_pull: Ship) -> Ship:
    origin, store = context.services.origin, context.store
    tip = origin.heads.get(start.target, start.base)
    origin.fetch([tip])
    code = store.apply(tip, store.patch(start.base, work.code, "--binary", "--full-index"))
    if code is None or tip == start.base:  # it did not move, so it refused the push
        return as_pull
    if not _is_still_wanted(context):
        context.say("Not landed: its task or the settings changed during the run.")
        return as_pull
    start, work = Start(start.target, tip, tip), replace(work, code=code)
    proof = prove(context, start, work)
    if (
        not proof.complete
        or _is_for_a_persons_eyes(context, proof)
        or _may_undo_a_revert(context, proof, tip)
    ):
        return as_pull
    return _onto(context, start, work, proof, as_pull)


def _onto(context: Context, start: Start, work: Judged, proof: Proof, as_pull: Ship) -> Ship:
    delivery = publish.first_commit(context, start, as_pull.delivery.branch, work, proof, lands=True)
    merged = transitions.merged(replace(context.item, notes_read=work.notes_read), ticked=True)
    delivery = replace(delivery, branch=start.target)
    issues = [
        transitions.raise_issue(context.item, hazard, delivery.head) for hazard in delivery.finish.hazards
    ]
    landing = publish.ship(context, delivery, start.base, *merged, *issues, notes_read=work.notes_read)
    return replace(landing, instead=lambda: as_pull)
