"""Read the forge anew. An event only wakes the bot, so a dropped or repeated one changes nothing."""

import random

from msgspec import Struct

from loopbot.core import clock
from loopbot.core.errors import NotFound
from loopbot.core.events import Disowned
from loopbot.core.events.item import Item
from loopbot.core.events.state import State
from loopbot.core.settings.config import BLOCKING_BRANCH
from loopbot.core.threads import Comment, Ref, Thread
from loopbot.forge.protocol import Forge
from loopbot.git.backlog_files import fingerprint_of_code
from loopbot.loop.base import Base
from loopbot.loop.containment import Trouble, contained
from loopbot.loop.facts import Facts, PullFacts
from loopbot.loop.intake.pulls import read_pull
from loopbot.loop.posting.ownership import is_own_thread
from loopbot.loop.services import Services

FIRST_LOOK_BACK_SECONDS = 7 * 86_400
HOMES_PER_RUN = 5  # of the items that are next in line, and as many of the others, by lot


class _Visit(Struct, frozen=True):
    seen: tuple[Thread, list[Comment]] | None = None
    lost: Disowned | None = None
    is_reopened: bool = False


def gather(services: Services, base: Base, state: State) -> Facts:
    now = clock.now()
    since = 0.0 if services.forge.name == "local" else state.read_until or now - FIRST_LOOK_BACK_SECONDS
    # Threads before pull requests: an issue that a merge closed must not be seen without that merge.
    listed = _listed(services.forge, base.config.label, state, since)
    visits = {ref: contained(services, _visit, services, state, each, since) for ref, each in listed.items()}
    for item, home in _homes_to_look_at(state, listed):
        visits[home] = contained(services, _visit_home, services, state, item, home)
    read = {ref: visit for ref, visit in visits.items() if isinstance(visit, _Visit)}
    reopened = [ref for ref, visit in read.items() if visit.is_reopened]
    pulls = _pulls(services, base, state, reopened)

    troubles = {key: found.why for key, found in pulls.items() if isinstance(found, Trouble)}
    for ref, visit in visits.items():
        if isinstance(visit, Trouble):
            services.progress.say(f"Could not read {ref}: {visit.why}")
            if owner := state.item_at(ref):
                troubles[owner.id] = visit.why
    lost = [visit.lost for visit in read.values() if visit.lost]
    lost += [found for found in pulls.values() if isinstance(found, Disowned)]
    return Facts(
        now=now,
        fingerprint=fingerprint_of_code(services.origin.store, base.commit, base.config),
        tasks=base.tasks,
        has_backlog=base.has_backlog,
        is_backlog_broken=base.backlog_error is not None,
        can_branch=BLOCKING_BRANCH not in services.origin.heads,
        since=since,
        threads=[visit.seen for ref, visit in read.items() if visit.seen and ref in listed],
        homes=[visit.seen for ref, visit in read.items() if visit.seen and ref not in listed],
        pulls={key: found for key, found in pulls.items() if isinstance(found, PullFacts)},
        lost=lost,
        reopened=reopened,
        troubles=troubles,
        unreadable=[thread for ref, thread in listed.items() if ref not in read],
    )


def _listed(forge: Forge, label: str, state: State, since: float) -> dict[Ref, Thread]:
    older = [] if state.read_until else forge.requested(label)
    threads = sorted((*older, *forge.changed(since)), key=lambda thread: thread.ref.number)
    return {thread.ref: thread for thread in threads}


def _homes_to_look_at(state: State, listed: dict[Ref, Thread]) -> list[tuple[Item, Ref]]:
    """No listing shows a deletion. A bounded number keeps an idle run cheap."""
    without_a_pull = [item for item in state.open_items if not item.pull]
    homes = [(item, item.home) for item in without_a_pull if item.home and item.home not in listed]
    next_in_line = [pair for pair in homes if pair[0].state == "queued"][:HOMES_PER_RUN]
    others = [pair for pair in homes if pair not in next_in_line]
    return next_in_line + random.sample(others, min(len(others), HOMES_PER_RUN))


def _visit_home(services: Services, state: State, item: Item, home: Ref) -> _Visit:
    try:
        thread = services.forge.thread(home)
    except NotFound:
        return _Visit(lost=Disowned(item=item.id, thread=home))
    if thread.ref != home:
        return _Visit(lost=Disowned(item=item.id, thread=home, is_foreign=True))
    return _visit(services, state, thread, 0)


def _visit(services: Services, state: State, thread: Thread, since: float) -> _Visit:
    item = state.item_at(thread.ref)
    try:
        is_worth_reading = item or (thread.open and thread.updated >= since)
        comments = services.forge.comments(thread.ref) if is_worth_reading else []
        if item and not is_own_thread(services, item, thread, comments):
            return _Visit((thread, comments), Disowned(item=item.id, thread=thread.ref, is_foreign=True))
        is_reopened = bool(item and _is_reopened(services.forge, state, item, thread))
        return _Visit((thread, comments), is_reopened=is_reopened)
    except NotFound:  # `read_pull` says what that means for a pull request
        lost = Disowned(item=item.id, thread=thread.ref) if item and thread.ref == item.home else None
        return _Visit(lost=lost)


def _is_reopened(forge: Forge, state: State, item: Item, thread: Thread) -> bool:
    was_over = thread.ref.kind == "pull" and thread.ref.number in item.past_pulls
    if not (was_over and thread.open) or forge.name == "local" or state.is_owed(item, "close"):
        return False
    return forge.pull(thread.ref.number).state == "open"  # a listing may lag


def _pulls(
    services: Services, base: Base, state: State, reopened: list[Ref]
) -> dict[str, PullFacts | Disowned | Trouble]:
    wanted = [(item, item.pull, item.delivery) for item in state.open_items if item.pull and item.delivery]
    for ref in reopened:
        if (item := state.item_at(ref)) and (last := item.would_resume(ref)):
            wanted.append((item, last.pull, last.delivery))
    return {each[0].id: contained(services, read_pull, services, base.config, *each) for each in wanted}
