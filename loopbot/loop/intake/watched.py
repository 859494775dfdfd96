"""Watched authors' pull requests. A red one becomes an item, and their branch is only read."""

import random

from loopbot.core.events import Event, Queued, Source, Watched
from loopbot.core.events.state import State
from loopbot.core.threads import Pull
from loopbot.forge.protocol import MOST_OPEN_PULLS
from loopbot.loop import transitions
from loopbot.loop.base import Base
from loopbot.loop.containment import Trouble, contained
from loopbot.loop.intake.pulls import heeded_checks
from loopbot.loop.services import Services

MOST_LOOKS = 20  # at checks, in one run


def news(services: Services, base: Base, state: State) -> list[Event]:
    authors = {name.removeprefix("@").casefold() for name in base.config.watch}
    listed = services.forge.open_pulls()
    theirs = [
        each
        for each in listed
        if each.author.casefold() in authors and each.base == base.branch and not each.fork
    ]
    settled = {each.number: each.head for each in theirs if state.watched.get(each.number) == each.head}
    events: list[Event] = []
    for pull in _some_of([each for each in theirs if each.number not in settled]):
        found = contained(services, _of_a_new_head, services, base, state, pull)
        if isinstance(found, Trouble):
            services.progress.say(f"Could not read {pull.url}: {found.why}")
        elif found is not None:
            events += found
            settled[pull.number] = pull.head
    if len(listed) < MOST_OPEN_PULLS:
        events += _of_those_that_ended(state, {each.number for each in listed})
    return [*events, Watched(heads=settled)] if settled != state.watched else events


def _some_of(unsettled: list[Pull]) -> list[Pull]:
    """The latest to change, and others by lot, so that checks which never end hide none."""
    latest, others = unsettled[: MOST_LOOKS // 2], unsettled[MOST_LOOKS // 2 :]
    return latest + random.sample(others, min(len(others), MOST_LOOKS - len(latest)))


def _of_a_new_head(services: Services, base: Base, state: State, pull: Pull) -> list[Event] | None:
    """None while its checks may yet fail."""
    states = {each.state for each in heeded_checks(services, base.config, pull.head)}
    if "failed" not in states and states != {"passed"}:
        return None
    earlier = [item for item in state.open_items if item.source and item.source.pull == pull.number]
    name = _name(services, base, pull) if "failed" in states else ""
    outdated = [item for item in earlier if item.id != name]
    why = f"{pull.url} has changed, so this is no longer needed."
    events = [
        event for item in outdated for event in transitions.close(item, "abandoned", why, withdrawn=True)
    ]
    if name and state.is_unstarted(name) and not (name in state.items and state.items[name].landed):
        title, source = services.as_prose(pull.title), Source(pull.number, pull.head)
        events.append(
            Queued(item=name, kind="update", title=title, trusted=False, author=pull.author, source=source)
        )
    return events


def _name(services: Services, base: Base, pull: Pull) -> str:
    """By what it changes, so that a rebase is not paid for again. Empty if loopbot cannot take it on."""
    from loopbot.proof.paths import is_protected, is_source, is_test  # an idle run seldom needs it

    store, fork_point = services.origin.store, services.origin.merge_base(base.commit, pull.head)
    changed = [each.path for each in store.changes(fork_point, pull.head)] if fork_point else []
    is_more = any(
        is_so(path, base.config) for path in changed for is_so in (is_protected, is_source, is_test)
    )
    if is_more or not (fork_point and changed):
        services.progress.say(
            f"{pull.url} fails, and is left alone: it changes nothing, or more than versions."
        )
        return ""
    return f"update-{pull.number}-{store.digest(fork_point, pull.head, context=0)[:7]}"


def _of_those_that_ended(state: State, still_open: set[int]) -> list[Event]:
    ended = [item for item in state.open_items if item.source and item.source.pull not in still_open]
    why = "The pull request that this mends was closed or merged."
    return [event for item in ended for event in transitions.close(item, "abandoned", why, withdrawn=True)]
