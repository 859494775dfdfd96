"""An item's next branch, and the pull request that may be on it already."""

from itertools import count

from msgspec.structs import replace

from loopbot.core.contract import Contract, Finish
from loopbot.core.events import Delivered, Published
from loopbot.core.threads import Pull
from loopbot.core.tier import kind_of
from loopbot.loop.job import Job
from loopbot.loop.work import plan, publish
from loopbot.loop.work.basis import Start


def next_branch(job: Job) -> tuple[str, Pull | None]:
    for branch in map(job.item.branch, count(1)):
        if branch in job.item.branches:
            continue
        if branch not in job.origin.heads:
            break
        if (found := job.forge.find_pull(branch)) and found.state == "open":
            return branch, found
    return branch, None


def adopt(job: Job, at: Start, found: Pull) -> None:
    """The ledger does not know this pull request, so it has no tier until a refresh proves it."""
    item, head = job.item, job.origin.heads[found.branch]
    if not item.approved:
        fork_point = job.origin.merge_base(at.base, head) or at.base
        paths = [change.path for change in job.store.changes(fork_point, head)]
        criteria = list(job.task.accept) if job.task and job.task.accept else [item.title]
        plan.agree(job, Contract(item.title, kind_of([found.title]) or "chore", paths or ["/"], criteria))
        plan.approve(job)
    delivery = publish.new_delivery(job, at, found.branch, Finish(found.title, ""), None)
    job.ledger.add(
        Published(item=item.id, delivery=replace(delivery, head=head)),
        Delivered(item=item.id, id="", pull=found.number, url=found.url),
    )
    job.again = True
    job.end("waiting", f"adopted {found.url}")
