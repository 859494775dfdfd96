"""Queueing the next milestone on a pull request, and what follows for it when that pull request ends."""

from loopbot.core.events import Event, Queued
from loopbot.core.events.item import Item
from loopbot.core.events.state import State
from loopbot.core.settings.config import BRANCH_PREFIX
from loopbot.loop import stacks, transitions
from loopbot.loop.base import Base
from loopbot.loop.facts import PullFacts
from loopbot.loop.intake.outcomes import if_landed
from loopbot.loop.services import Services

_ORPHANED = (
    "The milestone that this builds on ended without a merge, so this is withdrawn.\n\n"
    "If you reopen that one, reopen this one with it, or it is built anew."
)


def next_milestone(services: Services, base: Base, state: State, parent: Item) -> list[Event]:
    if not (parent.awaits_a_child and parent.delivery):
        return []
    queued = Queued(kind=parent.kind, title=parent.title, parent=parent.id, milestones=parent.upcoming)
    queued.target = parent.delivery.branch
    if parent.issue and parent.kind == "issue":
        ordinal = parent.milestones_merged + len(state.below(parent)) + 2
        queued.item, queued.thread = f"issue-{parent.issue.number}-{ordinal}", parent.issue
        queued.text, queued.author, queued.trusted = parent.text, parent.author, parent.trusted
    elif base.owed_roster and (task := stacks.next_task(base.owed_roster, state, parent)):
        queued.item, queued.title, queued.task = task.id, services.as_prose(task.title), task.name
    if not queued.item or (queued.item in state.items and not state.items[queued.item].closed):
        return []
    # Its branch would keep the parent's commits, which cannot be replayed twice.
    return [] if services.forge.only_rebases(base.branch) else [queued]


def after_its_parent(
    services: Services, base: Base, state: State, item: Item, found: PullFacts | None
) -> list[Event]:
    if item.parent and not state.below(item):
        return transitions.close(item, "abandoned", _ORPHANED, withdrawn=True)
    if not (item.has_outgrown_its_stack and found and found.pull.state == "open"):
        return []
    if landed := if_landed(services, base, item):  # a later one was merged, with it
        return landed
    is_moved = not found.pull.base.startswith(BRANCH_PREFIX) or state.is_owed(item, "pull")
    return [] if is_moved or item.is_stuck else [transitions.promise("pull", item.id)]
