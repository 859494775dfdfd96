"""Refresh: merge the base, recompute the bookkeeping, prove again. A model only if the code conflicts."""

from msgspec.structs import replace

from loopbot.core.contract import Finish
from loopbot.loop import publish, revise, start
from loopbot.loop.facts import Facts
from loopbot.loop.job import Job
from loopbot.loop.prove import prove


def run(job: Job, facts: Facts) -> None:
    at, old = start.on_pull(job, facts.pulls[job.item.id]), job.item.delivery
    assert old and at.head
    if at.conflicts:
        return revise.run(job, facts)
    proof = prove(job, at, at.code)
    delivery = replace(old, target=at.target, base=at.base, head=at.head, proof=proof)
    if proof.passed:  # otherwise the pull request loses its tier, and gains no commit
        words = Finish(
            f"chore: merge {at.target} and prove again" if at.behind else "chore: record the new proof", ""
        )
        head = publish.commit(
            job, at, at.code, delivery, words, [at.head, at.base] if at.behind else [at.head]
        )
        if at.behind or job.store.changes(at.head, head):
            delivery = replace(delivery, head=head)
    publish.stage(job, delivery)
    return publish.push(job, delivery.branch, delivery.head, expected=at.head)
