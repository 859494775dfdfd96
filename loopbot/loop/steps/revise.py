"""Revise: feedback, failing checks and conflicts reach the builder, and the fix is a new commit."""

from msgspec.structs import replace

from loopbot.core.contract import Finish, NoChange
from loopbot.core.errors import Moved
from loopbot.core.events import Delivery, Revised
from loopbot.loop import claim, outbox
from loopbot.loop import transitions as endings
from loopbot.loop import unpublished as keep
from loopbot.loop.facts import PullFacts
from loopbot.loop.job import Job
from loopbot.loop.work import basis as start
from loopbot.loop.work import publish
from loopbot.loop.work.attempt import build_and_prove
from loopbot.loop.work.basis import Built, Start
from loopbot.records import briefs, comments
from loopbot.records.text import quoted

MOST_LOGS = 5


def revise(job: Job, found: PullFacts) -> None:
    item = job.item
    at, old = start.on_pull(job, found), item.delivery
    assert old and at.head
    answered = Revised(
        item=item.id, head=at.head, notes_read=len(item.notes), for_checks=not (item.unread or at.conflicts)
    )
    built = build_and_prove(job, at, _context(job, at, old, found))
    if isinstance(built, NoChange) and at.conflicts:
        endings.fail_run(job, f"The conflicts were left as they are: {built.reason}")
    elif isinstance(built, NoChange):
        job.ledger.add(answered)
        outbox.tell(job, job.item, comments.no_change(built.reason))
        job.end("waiting", f"answered with no change: {built.reason}")
    elif built:
        claim.look_for_stop(job)
        if job.forge.pull(item.pull).state != "open":
            raise Moved("the pull request was merged or closed while the fix was being made")
        delivery, words = _commit(job, at, old, built)
        keep.set_aside(job, "kept.patch")  # in case the merge wins the race after all
        publish.stage(job, delivery)
        job.ledger.add(answered)
        outbox.tell(
            job,
            job.item,
            f"Pushed `{delivery.head[:7]}`: **{built.proof.headline}**.\n\n{quoted(words.summary)}",
        )
        publish.push(job, delivery.branch, delivery.head, expected=at.head)


def _context(job: Job, at: Start, old: Delivery, found: PullFacts) -> dict[str, str]:
    logs = [
        briefs.data(f"check {check.name}", job.forge.log_tail(check)) for check in found.failing[:MOST_LOGS]
    ]
    if old.proof and not old.proof.passed:
        logs.append(briefs.data("harness", old.proof.failure()))
    return {
        "The pull request": f"The tree holds the change so far (git diff {at.base[:12]}). Answer what is asked of it.",
        "Failing checks": "\n".join(logs),
    }


def _commit(job: Job, at: Start, old: Delivery, built: Built) -> tuple[Delivery, Finish]:
    assert at.head
    words, before = publish.for_the_record(job, built.finish), old.finish
    delivery = replace(
        old,
        target=at.target,
        base=at.base,
        finish=replace(
            before,
            summary=f"{before.summary}\n\nThen: {words.summary}".strip()[-8000:],
            lessons=[*before.lessons, *words.lessons][-10:],
            stale_lessons=[*before.stale_lessons, *words.stale_lessons][-10:],
            proposals=[*before.proposals, *words.proposals][-10:],
        ),
        proof=built.proof,
        judged=built.judged,
        judged_digest=built.proof.digest,
        scores=built.scores,
        usd=publish.cost_so_far(job),
        superseded=[at.head],
    )
    parents = at.parents
    if at.behind and not at.conflicts:  # the merge on its own, so that the fix can be read on its own
        merged = job.store.merge(at.head, at.base)
        tree = publish.commit(job, at, at.code, delivery, words, parents) if merged[1] else merged[0]
        parents = [job.store.commit(tree, {}, f"chore: merge {at.target}\n\nLoop-Run: {job.run}\n", parents)]
    return replace(delivery, head=publish.commit(job, at, built.code, delivery, words, parents)), words
