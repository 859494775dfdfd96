"""Read the forge anew. An event only wakes the bot, so a dropped or repeated one changes nothing."""

from msgspec.structs import replace

from loopbot.core import clock
from loopbot.core.errors import NotFound
from loopbot.core.events import Delivery
from loopbot.core.item import Item
from loopbot.core.state import State
from loopbot.core.threads import Comment, Pull, Thread
from loopbot.forge.protocol import Forge
from loopbot.loop.base import Base
from loopbot.loop.facts import Facts, PullFacts
from loopbot.loop.services import Services

FIRST_LOOK_BACK_SECONDS = 7 * 86_400


def gather(services: Services, base: Base, state: State) -> Facts:
    now = clock.now()
    since = 0.0 if services.forge.name == "local" else state.read_until or now - FIRST_LOOK_BACK_SECONDS
    # Threads before pull requests: an issue that a merge closed must not be seen without that merge.
    threads = _threads(services.forge, base.config.label, state, since)
    delivered = [(item, item.delivery) for item in state.open_items if item.pull and item.delivery]
    return Facts(
        now=now,
        fingerprint=services.origin.store.fingerprint(base.commit, base.config.bookkeeping),
        tasks=base.tasks,
        has_backlog=base.has_backlog,
        since=since,
        threads=threads,
        pulls={item.id: _pull(services, item, delivery) for item, delivery in delivered},
    )


def _threads(forge: Forge, label: str, state: State, since: float) -> list[tuple[Thread, list[Comment]]]:
    older = [] if state.read_until else forge.requested(label)
    of_items = {ref for item in state.items.values() for ref in item.threads}
    found = []
    for thread in {thread.ref: thread for thread in (*older, *forge.changed(since))}.values():
        worth_reading = thread.updated >= since and (thread.open or thread.ref in of_items)
        try:
            found.append((thread, forge.comments(thread.ref) if worth_reading else []))
        except NotFound:
            continue
    return sorted(found, key=lambda pair: pair[0].ref.number)


def _pull(services: Services, item: Item, delivery: Delivery) -> PullFacts:
    try:
        pull = services.forge.pull(item.pull)
    except NotFound:  # deleted, which is as good as closed
        pull = Pull(number=item.pull, url="", state="closed", title="", body="", branch="", base="", head="")
    origin = services.origin
    head = origin.heads.get(delivery.branch)
    if pull.state != "open" or not head:
        return PullFacts(pull)
    target = origin.heads.get(pull.base) or origin.look(pull.base).get(pull.base, "")
    conflicts = []
    if target and (target, head) != (delivery.base, delivery.head):
        if origin.merge_base(target, head) == head:  # merged with git, and the forge has yet to notice
            return PullFacts(replace(pull, state="merged", head=head))
        conflicts = origin.store.merge(head, target)[1]
    failing = [check for check in services.forge.checks(head) if check.state == "failed"]
    return PullFacts(pull, head, target, conflicts, failing)
