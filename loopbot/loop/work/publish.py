"""Publishing: the bookkeeping joins the code, and the branch and the ledger move together or not at all."""

from collections.abc import Sequence

from msgspec.structs import asdict, replace

from loopbot.core import clock
from loopbot.core.contract import Finish
from loopbot.core.errors import Moved, ServiceError
from loopbot.core.events import Delivery, Published
from loopbot.core.evidence import Proof
from loopbot.core.secrets import scrub
from loopbot.core.text import one_line
from loopbot.loop import claim, outbox
from loopbot.loop import finish as record
from loopbot.loop.job import Job
from loopbot.loop.work.basis import Built, Start
from loopbot.records import pull
from loopbot.records.bookkeeping import bookkeeping, journal_file
from loopbot.repo.shared_branch import backoff
from loopbot.repo.store import Blob


def new_delivery(job: Job, start: Start, branch: str, finish: Finish, proof: Proof | None) -> Delivery:
    return Delivery(
        branch=branch,
        target=start.target,
        base=start.base,
        head="",
        day=clock.day(clock.now()),
        finish=for_the_record(job, finish),
        proof=proof,
        attempt=len(job.item.failures) + 1,
        usd=cost_so_far(job),
    )


def cost_so_far(job: Job) -> float | None:
    earlier, now = job.item.usd, job.meter.usd
    return None if earlier is None or now is None else earlier + now


def for_the_record(job: Job, finish: Finish) -> Finish:
    """With no secret in it, and without proposals that were made before."""
    finish = Finish(**scrub(asdict(finish), job.secrets))
    titles = dict.fromkeys(one_line(title, 300) for title in finish.proposals)
    fresh = [title for title in titles if title and title.casefold() not in job.state.proposed]
    return replace(finish, lessons=finish.lessons[:5], proposals=fresh[:5])


def commit(
    job: Job, start: Start, code: str, delivery: Delivery, words: Finish, parents: Sequence[str]
) -> str:
    """The code and its bookkeeping, as one commit."""
    assert delivery.proof
    edits: dict[str, bytes | Blob | None] = dict(start.their_bookkeeping)
    source = job.store.commit(start.base, edits, "work in progress") if edits else start.base
    files = job.store.files(source, [*job.config.bookkeeping, journal_file(job.config, delivery)])
    if start.target == job.default_branch:  # a person's own branch gets only what was asked for
        edits |= bookkeeping(job.config, files, job.item, delivery, delivery.proof)
    message = pull.commit_message(words.subject, words.summary, job.item, delivery.proof, job.run)
    return job.store.commit(code, edits, message, parents)


def first_commit(job: Job, start: Start, branch: str, built: Built) -> Delivery:
    delivery = new_delivery(job, start, branch, built.finish, built.proof)
    delivery = replace(delivery, judged=built.judged, judged_digest=built.proof.digest, scores=built.scores)
    return replace(delivery, head=commit(job, start, built.code, delivery, delivery.finish, start.parents))


def stage(job: Job, delivery: Delivery, notes_read: int = 0) -> None:
    """ModelSession the delivery, and the promise of a pull request that says so."""
    assert delivery.proof
    receipt, proof = job.receipt, delivery.proof
    receipt.tier, receipt.required = proof.tier, proof.required
    receipt.branch, receipt.commit = delivery.branch, delivery.head
    job.end("shipped" if proof.passed else "failed", f"{proof.headline}: {delivery.finish.subject}")
    job.remember_passes(proof.head)
    job.ledger.add(Published(item=job.item.id, delivery=delivery, notes_read=notes_read))
    if delivery.branch != job.default_branch:
        outbox.promise(job, "pull", job.item.id)


def push(job: Job, branch: str, head: str, expected: str | None) -> None:
    """Push what is staged together with the branch, which must still be where the work started."""
    record.conclude(job)
    try:
        for _ in backoff():
            job.ledger.load(lambda state: claim.require_claim(job, state))
            if job.origin.heads.get(branch) != expected:
                raise Moved(f"{branch} moved while the work was being done")
            if job.ledger.try_push({branch: head}):
                break
        job.in_hand = None
        _read_back(job, branch, head)
    except BaseException:
        job.receipt.tier = job.receipt.branch = job.receipt.commit = None
        raise
    job.progress.say(f"Pushed {head[:7]} to {branch}, and read it back.")


def _read_back(job: Job, branch: str, head: str) -> None:
    seen = job.origin.look(branch).get(branch)
    if seen != head and not (seen and job.origin.merge_base(seen, head) == head):
        outbox.release(job)  # so that this run tells nobody that it pushed
        job.ledger.push()
        raise ServiceError(
            f"The remote took the push of {head[:7]}, but {branch} does not show it. Check its hooks."
        )
