"""A new pull request: plan, build, prove, evaluate, publish."""

from loopbot.core.contract import NoChange
from loopbot.loop import claim, outbox
from loopbot.loop import transitions as endings
from loopbot.loop.job import Job
from loopbot.loop.work import basis as start
from loopbot.loop.work import branches, plan, publish
from loopbot.loop.work.attempt import build_and_prove
from loopbot.loop.work.land import land
from loopbot.records import comments


def build(job: Job) -> None:
    at = start.fresh(job)
    if at is None:
        endings.close(job, job.item, "abandoned", "The branch to stack on is gone.")
        job.end("waiting", "the branch to stack on is gone")
        return
    branch, open_already = branches.next_branch(job)
    if open_already:
        branches.adopt(job, at, open_already)
        return
    if not job.item.approved and not plan.plan(job, at.base):
        return

    built = build_and_prove(job, at, {"The failing gate": plan.failing_gate(job)})
    if isinstance(built, NoChange):
        _close_unchanged(job, built)
    elif built:
        claim.look_for_stop(job)
        if job.config.deliver == "push" and land(job, at, built):
            return
        delivery = publish.first_commit(job, at, branch, built)
        publish.stage(job, delivery, built.notes_read)
        publish.push(job, branch, delivery.head, expected=None)


def _close_unchanged(job: Job, answer: NoChange) -> None:
    """Nothing about "no change" can be proved, so a task stays unticked and gets an issue that says why."""
    item = job.item
    if item.kind == "repair":  # the gate has just said otherwise
        endings.fail_run(job, f"The gate still fails, and the builder changed nothing: {answer.reason}")
        return
    answer_text = comments.no_change(answer.reason)
    if item.kind == "task" and not item.following_up:
        answer_text += (
            "\n\nThe task is left unticked. Tick it if you agree, or reword it to have it tried again."
        )
    outbox.tell(job, item, answer_text)
    if item.home is None:
        outbox.promise(job, "close", item.id)
    endings.close(job, item, "done", "needed no change, says the builder", say=False)
    job.end("waiting", f"closed with no change: {answer.reason}")
