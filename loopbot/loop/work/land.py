"""`deliver: push`: fast-forward the default branch, proving once more if it has moved."""

from msgspec.structs import replace

from loopbot.core.errors import Moved, Refused
from loopbot.core.events import Merged
from loopbot.loop import transitions as endings
from loopbot.loop.job import Job
from loopbot.loop.work import publish
from loopbot.loop.work.basis import Built, Start
from loopbot.loop.work.prove import prove


def land(job: Job, at: Start, built: Built) -> bool:
    """False if the change must be a pull request after all."""
    if at.target != job.default_branch:
        return False
    try:
        if _try_landing(job, at, built):
            return True
        tip = job.origin.heads.get(at.target)
        if not tip or tip == at.base:
            return False
        job.origin.fetch([tip])
        code = job.store.apply(tip, job.store.patch(at.base, built.code, "--binary", "--full-index"))
        moved = Start(at.target, tip, tip)
        return bool(
            code and _try_landing(job, moved, replace(built, code=code, proof=prove(job, moved, code)))
        )
    except Refused as refusal:
        job.ledger.discard()
        job.progress.say(f"Not landed: {refusal}")
        return False


def _try_landing(job: Job, at: Start, built: Built) -> bool:
    if not built.proof.complete:
        return False
    delivery = publish.first_commit(job, at, job.item.branch(len(job.item.branches) + 1), built)
    publish.stage(job, replace(delivery, branch=at.target), built.notes_read)
    endings.merged(job, job.item, Merged(item=job.item.id, ticked=True))
    try:
        publish.push(job, at.target, delivery.head, expected=at.base)
    except Moved:
        job.ledger.discard()
        return False
    return True
