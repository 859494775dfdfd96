"""Read the forge anew. An event only wakes the bot, so a dropped or repeated one changes nothing."""

from msgspec.structs import replace

from loopbot.core import clock
from loopbot.core.errors import NotFound
from loopbot.core.events import Delivery
from loopbot.core.item import Item
from loopbot.core.threads import Comment, Pull, Thread
from loopbot.loop.facts import Facts, PullFacts
from loopbot.loop.job import Job

FIRST_LOOK_BACK_SECONDS = 7 * 86_400


def gather(job: Job) -> Facts:
    now = clock.now()
    since = 0.0 if job.forge.name == "local" else job.state.read_until or now - FIRST_LOOK_BACK_SECONDS
    # Threads before pull requests: an issue that a merge closed must not be seen without that merge.
    threads = _threads(job, since)
    delivered = [(item, item.delivery) for item in job.state.open_items if item.pull and item.delivery]
    return Facts(
        now=now,
        fingerprint=job.store.fingerprint(job.base, job.config.bookkeeping),
        tasks=job.tasks,
        has_backlog=job.has_backlog,
        since=since,
        threads=threads,
        pulls={item.id: _pull(job, item, delivery) for item, delivery in delivered},
    )


def _threads(job: Job, since: float) -> list[tuple[Thread, list[Comment]]]:
    older = [] if job.state.read_until else job.forge.requested(job.config.label)
    known = {ref for item in job.state.items.values() for ref in item.threads}
    found = []
    for thread in {thread.ref: thread for thread in (*older, *job.forge.changed(since))}.values():
        worth_reading = thread.updated >= since and (thread.open or thread.ref in known)
        try:
            found.append((thread, job.forge.comments(thread.ref) if worth_reading else []))
        except NotFound:
            continue
    return sorted(found, key=lambda pair: pair[0].ref.number)


def _pull(job: Job, item: Item, delivery: Delivery) -> PullFacts:
    try:
        pull = job.forge.pull(item.pull)
    except NotFound:  # deleted, which is as good as closed
        pull = Pull(number=item.pull, url="", state="closed", title="", body="", branch="", base="", head="")
    head = job.origin.heads.get(delivery.branch)
    if pull.state != "open" or not head:
        return PullFacts(pull)
    target = job.origin.heads.get(pull.base) or job.origin.look(pull.base).get(pull.base, "")
    conflicts = []
    if target and (target, head) != (delivery.base, delivery.head):
        if job.origin.merge_base(target, head) == head:  # merged with git, and the forge has yet to notice
            return PullFacts(replace(pull, state="merged", head=head))
        conflicts = job.store.merge(head, target)[1]
    return PullFacts(
        pull, head, target, conflicts, [check for check in job.forge.checks(head) if check.state == "failed"]
    )
