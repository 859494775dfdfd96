"""Sweep: look for drift and propose work. It never implements, and runs once per state of the code."""

from msgspec.structs import replace

from loopbot.agent import roles
from loopbot.agent.conversation import NoResult
from loopbot.core.contract import Contract, Finish
from loopbot.core.events import Approved, Closed, Swept
from loopbot.core.text import count, one_line
from loopbot.loop import build, orient, plan, publish
from loopbot.loop.facts import Facts
from loopbot.loop.job import Job
from loopbot.loop.prove import prove
from loopbot.loop.start import Start
from loopbot.records import briefs


def run(job: Job, facts: Facts) -> None:
    at, item = Start(job.default_branch, job.base, job.base), job.item.id
    listed = [task.title for task in job.tasks.values() if not task.done]
    parts = {
        "Listed or proposed already": briefs.bullets(
            one_line(title, 120) for title in [*listed, *job.state.proposed][-60:]
        )
    }
    try:
        with orient.hands(job, job.workspace, job.base, writable=False) as hands:
            found = roles.sweep(job.stage, hands, orient.brief(job, job.workspace, parts)).proposals
    except NoResult:
        found = []
    known = {task.title.casefold() for task in job.tasks.values()}
    fresh = [title for title in found if one_line(title).casefold() not in known]
    proposals = publish.for_the_record(job, Finish("", "", proposals=fresh)).proposals
    if not proposals:
        job.ledger.add(
            Swept(fingerprint=facts.fingerprint), Closed(item=item, state="done", why="found nothing")
        )
        return job.end("idle", "the sweep found nothing new")

    contract = Contract(
        "Propose work for a person to promote.", "chore", [job.config.backlog_path], ["No code changes."]
    )
    job.ledger.add(Swept(fingerprint=facts.fingerprint))
    job.ledger.add(Approved(item=item, rev=plan.agree(job, contract), digest=contract.digest, by=""))
    finish = Finish(
        f"chore: propose {count(len(proposals), 'task')}", briefs.bullets(proposals), proposals=proposals
    )
    delivery = publish.new_delivery(job, at, build.free_branch(job)[0], finish, prove(job, at, job.base))
    delivery = replace(delivery, head=publish.commit(job, at, job.base, delivery, finish, [job.base]))
    publish.stage(job, delivery)
    return publish.push(job, delivery.branch, delivery.head, expected=None)
