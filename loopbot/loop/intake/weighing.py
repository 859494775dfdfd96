"""Putting each open pull request before the merge policy."""

from msgspec.structs import replace

from loopbot.core import clock
from loopbot.core.events import Event, Weighed
from loopbot.core.events.item import Item
from loopbot.core.events.state import State
from loopbot.core.merging import Offer, Reason
from loopbot.loop import transitions
from loopbot.loop.base import Base
from loopbot.loop.containment import Trouble, contained
from loopbot.loop.facts import Facts, PullFacts
from loopbot.loop.item_history import has_commits_by_people
from loopbot.loop.policy import Moment, reasons_against
from loopbot.loop.services import Services

ASK_AGAIN_SECONDS = 3600  # of a forge that has refused, when nothing shows that it might now agree


def weigh_all(services: Services, base: Base, facts: Facts, state: State) -> dict[str, list[Reason]]:
    """By item."""
    weighed: dict[str, list[Reason]] = {}
    for item in state.bottom_up:
        found = facts.pulls.get(item.id)
        if found and found.target and item.pull and item.id not in facts.troubles:
            objections = _objections(item, found, facts)
            is_held_below = any(each.lasts for each in weighed.get(item.parent, ()))
            reasons = contained(services, weigh, services, base, item, found, objections, is_held_below)
            if isinstance(reasons, Trouble):
                reasons = [Reason("moment", "trouble", reasons.why)]
            weighed[item.id] = reasons
    return weighed


def weigh(
    services: Services,
    base: Base,
    item: Item,
    found: PullFacts,
    objections: list[str],
    is_held_below: bool = False,
) -> list[Reason]:
    assert item.delivery
    state, offer = services.ledger.state, Offer(item.kind, item.contract, item.delivery)
    now, below = clock.now(), state.below(item)
    has_news = bool(item.claim or item.unread or found.is_uprooted or state.is_owed(item, "pull", "comment"))
    as_it_stands = replace(item.delivery, base=found.target, head=found.head)
    moment = Moment(
        now=now,
        shown_at=item.shown_at,
        pushed_at=item.pushed_at,
        head=found.head,
        goes_into=found.pull.base,
        base_branch=base.branch,
        base=found.target,
        checks=None if services.forge.name == "local" else found.checks,
        is_draft=found.pull.draft,
        is_busy=has_news,
        waits_for=_waits_for(item, state),
        has_its_update_moved=item.source is not None and item.source.pull not in state.watched,
        has_conflicts=bool(found.conflicts or found.ticks_a_moved_file),
        has_commits_by_people=has_commits_by_people(services.origin, as_it_stands, item.inherited),
        objections=objections,
        merged_today=state.merged_on(now),
        brake=state.brake.why if state.brake else "",
        stacked_on=below[-1].url if below else "",
        is_that_held=is_held_below,
    )
    return reasons_against(offer, base.config, moment)


def _waits_for(item: Item, state: State) -> str:
    """A stop in an issue reaches its latest milestone, and holds them all."""
    if item.waiting or item.suspension:
        return item.waits_for
    latest = state.item_at(item.issue) if item.issue else None
    return "/loop retry in its issue" if latest and latest.waiting and latest.waiting.on == "retry" else ""


def _objections(item: Item, found: PullFacts, facts: Facts) -> list[str]:
    """Those of the last try stand until something happens, so that an idle run asks the forge nothing more."""
    last = item.merging
    if not last or last.stage in ("begun", "called off"):
        return []
    if (last.head, last.checks) != (found.head, len(found.checks)):
        return []
    has_news = any(
        thread.ref in item.threads and thread.updated >= int(last.at) for thread, _ in facts.threads
    )
    is_old = last.stage != "objected" and facts.now > last.at + ASK_AGAIN_SECONDS
    return [] if has_news or is_old else last.why


def news(item: Item, reasons: list[Reason]) -> list[Event]:
    """The pull request says what it waits for, and is edited only when that changes."""
    held_by = [each.text for each in reasons if each.about == "state" and each.rule != "objection"]
    if item.merging and item.delivery and item.merging.head == item.delivery.head:
        held_by += item.merging.why  # also while another try is due
    is_unsettled = any(each.about == "moment" for each in reasons) and not (item.waiting or item.suspension)
    if held_by == item.held_by or is_unsettled:
        return []
    return [Weighed(item=item.id, reasons=held_by), transitions.promise("pull", item.id)]
