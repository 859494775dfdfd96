"""Refresh: merge the base, recompute the bookkeeping, prove again. A model only if the code conflicts."""

from msgspec.structs import replace

from loopbot.core.contract import Finish
from loopbot.core.events import Resumed
from loopbot.loop.facts import PullFacts
from loopbot.loop.job import Job
from loopbot.loop.work import basis as start
from loopbot.loop.work import publish
from loopbot.loop.work.prove import prove


def refresh(job: Job, found: PullFacts) -> None:
    at, old = start.on_pull(job, found), job.item.delivery
    assert old and at.head
    proof = prove(job, at, at.code)
    delivery = replace(old, target=at.target, base=at.base, head=at.head, proof=proof)
    if proof.passed:  # otherwise the pull request loses its tier, and gains no commit
        subject = f"chore: merge {at.target} and prove again" if at.behind else "chore: record the new proof"
        head = publish.commit(job, at, at.code, delivery, Finish(subject, ""), at.parents)
        if at.behind or job.store.changes(at.head, head):
            delivery = replace(delivery, head=head)
        if at.head != old.head and job.item.waiting and job.item.waiting.on == "stuck":  # a person mended it
            job.ledger.add(Resumed(item=job.item.id, afresh=True))
    publish.stage(job, delivery)
    publish.push(job, delivery.branch, delivery.head, expected=at.head)
