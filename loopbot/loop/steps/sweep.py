"""Sweep: look for drift and propose work. It never implements, and runs once per state of the code."""

from msgspec.structs import replace

from loopbot.agent import roles
from loopbot.agent.conversation import NoResult
from loopbot.core.contract import Contract, Finish
from loopbot.core.events import Closed, Swept
from loopbot.core.text import count, one_line
from loopbot.loop import claim
from loopbot.loop.job import Job
from loopbot.loop.work import branches, plan, publish
from loopbot.loop.work import brief as orient
from loopbot.loop.work.basis import Start
from loopbot.loop.work.prove import prove
from loopbot.records import briefs


def sweep(job: Job, fingerprint: str) -> None:
    if job.item.contract is None:
        found = _look(job)
        job.ledger.add(Swept(fingerprint=fingerprint))
        if not found:
            job.ledger.add(Closed(item=job.item.id, state="done", why="found nothing"))
            job.end("idle", "the sweep found nothing new")
            return
        # On the ledger first, so that a failed push does not buy them again.
        plan.agree(
            job, Contract("Propose these tasks, and do none.", "chore", [job.config.backlog_path], found)
        )
        plan.approve(job)
        claim.save(job)

    assert job.item.contract
    at, proposals = Start(job.default_branch, job.base, job.base), job.item.contract.criteria
    finish = Finish(
        f"chore: propose {count(len(proposals), 'task')}", briefs.bullets(proposals), proposals=proposals
    )
    delivery = publish.new_delivery(job, at, branches.next_branch(job)[0], finish, prove(job, at, job.base))
    delivery = replace(
        delivery, head=publish.commit(job, at, job.base, delivery, delivery.finish, [job.base])
    )
    publish.stage(job, delivery)
    publish.push(job, delivery.branch, delivery.head, expected=None)


def _look(job: Job) -> list[str]:
    listed = [*(task.title for task in job.tasks.values() if not task.done), *sorted(job.state.proposed)]
    parts = {"Listed or proposed already": briefs.bullets(one_line(title, 120) for title in listed[:60])}
    try:
        with orient.open_tools(job, job.workspace, job.base, writable=False) as tools:
            found = roles.sweep(job.session, tools, orient.brief(job, job.workspace, parts)).proposals
    except NoResult:
        return []
    known = {task.title.casefold() for task in job.tasks.values()}
    fresh = [title for title in found if one_line(title).casefold() not in known]
    return publish.for_the_record(job, Finish("", "", proposals=fresh)).proposals
