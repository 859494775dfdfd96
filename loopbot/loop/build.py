"""A new pull request: plan if need be, build, prove, evaluate, publish."""

from itertools import count

from msgspec.structs import replace

from loopbot.core.contract import Contract, Finish, NoChange
from loopbot.core.errors import Moved, Refused
from loopbot.core.events import Approved, Delivered, Delivery, Merged, Published
from loopbot.core.threads import Pull
from loopbot.loop import claim, endings, outbox, plan, publish, settle, start
from loopbot.loop.attempt import Built, build_and_prove
from loopbot.loop.facts import Facts
from loopbot.loop.job import Job
from loopbot.loop.prove import prove
from loopbot.loop.start import Start
from loopbot.loop.verify import kind_of
from loopbot.records import comments


def run(job: Job, facts: Facts) -> None:
    at = start.fresh(job)
    if at is None:
        endings.close(job, job.item, "abandoned", "The branch to stack on is gone.")
        return job.end("waiting", "the branch to stack on is gone")
    branch, found = free_branch(job)
    if found:
        return _adopt(job, at, found)
    if not job.item.approved and not plan.plan(job, at.base):
        return None
    notes_read = len(job.item.notes)
    built = build_and_prove(job, at, {"The failing gate": plan.failing_gate(job)})
    if isinstance(built, NoChange):
        _close_unchanged(job, built)
    elif built:
        claim.look_for_stop(job)
        may_land = job.config.deliver == "push" and built.proof.complete and at.target == job.default_branch
        if not (may_land and _land(job, at, built, notes_read)):
            delivery = _commit(job, at, branch, built)
            publish.stage(job, delivery, notes_read)
            publish.push(job, branch, delivery.head, expected=None)
    return None


def free_branch(job: Job) -> tuple[str, Pull | None]:
    """The item's next branch. One that is there already with an open pull request comes with that."""
    for ordinal in count(1):
        branch = job.item.branch(ordinal)
        if branch in job.item.branches:
            continue
        found = job.forge.find_pull(branch) if branch in job.origin.heads else None
        if found and found.state == "open":
            return branch, found
        if branch not in job.origin.heads:
            break
    return branch, None


def _commit(job: Job, at: Start, branch: str, built: Built) -> Delivery:
    delivery = publish.new_delivery(job, at, branch, built.finish, built.proof)
    delivery = replace(delivery, judged=built.judged, judged_digest=built.proof.digest, scores=built.scores)
    return replace(delivery, head=publish.commit(job, at, built.code, delivery, delivery.finish, [at.base]))


def _land(job: Job, at: Start, built: Built, notes_read: int) -> bool:
    """`deliver: push`: fast-forward the default branch, proving once more if it has moved."""
    for is_last_try in (False, True):
        delivery = replace(
            _commit(job, at, job.item.branch(len(job.item.branches) + 1), built), branch=at.target
        )
        publish.stage(job, delivery, notes_read)
        settle.merged(job, job.item, Merged(item=job.item.id, ticked=True))
        try:
            publish.push(job, at.target, delivery.head, expected=at.base)
        except (Moved, Refused) as obstacle:
            job.ledger.discard()
            job.progress.say(f"Not landed: {obstacle}")
            tip = job.origin.heads.get(at.target)
            if is_last_try or not tip or isinstance(obstacle, Refused):
                break
            job.origin.fetch([tip])
            code = job.store.apply(tip, job.store.patch(at.base, built.code, "--binary", "--full-index"))
            at = Start(at.target, tip, tip)
            if not code or not (proof := prove(job, at, code)).complete:
                break
            built = replace(built, code=code, proof=proof)
        else:
            return True
    return False


def _close_unchanged(job: Job, answer: NoChange) -> None:
    """Nothing about "no change" can be proved, so a task stays unticked and gets an issue that says why."""
    item = job.item
    untick = "\n\nThe task is left unticked. Tick it if you agree, or reword it to have it tried again."
    outbox.tell(
        job,
        item,
        comments.no_change(answer.reason) + untick * (item.kind == "task" and not item.following_up),
    )
    endings.close(job, item, "done", "needed no change, says the builder", say=False)
    job.end("waiting", f"closed with no change: {answer.reason}")


def _adopt(job: Job, at: Start, found: Pull) -> None:
    """The ledger does not know this pull request, so it has no tier until a refresh proves it."""
    item, head = job.item, job.origin.heads[found.branch]
    if not item.approved:
        fork_point = job.origin.merge_base(at.base, head) or at.base
        paths = [change.path for change in job.store.changes(fork_point, head)][:60]
        criteria = list(job.task.accept[:60] if job.task and job.task.accept else [item.title[:1000]])
        contract = Contract(item.title[:1000], kind_of([found.title]) or "chore", paths or ["/"], criteria)
        job.ledger.add(Approved(item=item.id, rev=plan.agree(job, contract), digest=contract.digest, by=""))
    delivery = replace(publish.new_delivery(job, at, found.branch, Finish(found.title, ""), None), head=head)
    job.ledger.add(
        Published(item=item.id, delivery=delivery),
        Delivered(item=item.id, id="", pull=found.number, url=found.url),
    )
    job.again = True
    job.end("waiting", f"adopted {found.url}")
