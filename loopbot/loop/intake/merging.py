"""Merging what the policy allows. The ledger is the lock, and everything is read again just before the merge."""

import math
from collections.abc import Iterator
from typing import Final

from msgspec.structs import replace

from loopbot.core import clock
from loopbot.core.commands import read_comment
from loopbot.core.errors import Refused
from loopbot.core.events import LEASE_SECONDS, Merging
from loopbot.core.events.entry import ROLLING
from loopbot.core.events.item import Item
from loopbot.core.events.state import State
from loopbot.core.markers import marker_of
from loopbot.core.merging import LONGEST_CHECK_SECONDS, Reason, is_on_its_way
from loopbot.core.text import in_a_row, one_line
from loopbot.core.threads import Comment, Ref
from loopbot.ledger.ledger import Draft
from loopbot.loop.base import Base
from loopbot.loop.containment import Trouble, contained
from loopbot.loop.facts import Facts, PullFacts
from loopbot.loop.intake.commands import is_operator
from loopbot.loop.intake.pulls import read_pull
from loopbot.loop.intake.threads import from_operators
from loopbot.loop.intake.weighing import weigh
from loopbot.loop.services import Services

QUEUED = "It is in the forge's merge queue."
_HOLDS_THE_LOCK = {"begun": LEASE_SECONDS, "queued": LONGEST_CHECK_SECONDS}


def next_to_merge(state: State, facts: Facts, tried: set[str]) -> str | None:
    """Records go last, since to move the base under another pull request would cost that one its proof."""
    coming = {name: why for name, why in facts.unmerged.items() if is_on_its_way(why)}
    others = {name: why for name, why in coming.items() if name != ROLLING}
    is_at_work = any(item.claim for item in state.open_items)
    in_line = others if others or is_at_work else coming
    return next((name for name, why in in_line.items() if not why and name not in tried), None)


def merge(services: Services, base: Base, facts: Facts, name: str) -> bool:
    """False if it is another job's turn. Otherwise the facts have moved."""
    found = facts.pulls[name]
    begun = Merging(item=name, head=found.head, base=found.target, checks=len(found.checks))
    if (last := services.ledger.state.items[name].merging) and last.head == found.head:
        begun.why = last.why

    def begin(draft: Draft) -> bool:
        item = draft.state.items.get(name)
        if not (item and item.delivery and item.delivery.head == found.head) or _is_locked(draft.state):
            return False
        draft.add(begun)
        return True

    if not services.ledger.transact(begin):
        return False
    ended = contained(services, _try, services, base, facts, begun)
    if isinstance(ended, Trouble):
        services.progress.say(f"Not merging {name}: {ended.why}")
        ended = replace(
            begun, stage="failed", why=[f"The merge failed, and will be tried again: {ended.why}"]
        )
    if ended:
        services.ledger.append([replace(ended, at=round(clock.now(), 3))])
    return True


def _is_locked(state: State) -> bool:
    """What is queued after another would land on a tree that was never proved."""
    tries = [item.merging for item in state.open_items if item.merging]
    return any(clock.now() < each.at + _HOLDS_THE_LOCK.get(each.stage, -math.inf) for each in tries)


def _try(services: Services, base: Base, facts: Facts, begun: Merging) -> Merging | None:
    """How it ended, or None if it is merged."""
    item = services.ledger.state.items[begun.item or ""]
    if reasons := _last_look(services, base, facts, item):
        objections = [each.text for each in reasons if each.rule == "objection"]
        services.progress.say(f"Not merging {item.id}: {reasons[0].text}")
        stage: Final = "objected" if objections else "called off"
        return replace(begun, stage=stage, why=objections or begun.why)
    if clock.now() > begun.at + LEASE_SECONDS / 2:  # another job may soon take the lock for a dead one's
        return replace(begun, stage="called off")
    try:
        is_merged = services.forge.merge(item.pull, begun.head, is_current=item.kind != "bookkeeping")
    except Refused as refusal:
        why = f"The forge refused the merge: {one_line(services.as_prose(str(refusal)), 600)}"
        services.progress.say(f"Not merging {item.id}. {why}")
        return replace(begun, stage="refused", why=[why])
    services.progress.say(f"{'Merged' if is_merged else 'Queued'} {item.url or item.id} under the policy.")
    return None if is_merged else replace(begun, stage="queued", why=[QUEUED])


def _last_look(services: Services, base: Base, facts: Facts, item: Item) -> list[Reason]:
    """The base is read last, since the forge's own guard is for the head."""
    assert item.delivery
    moved = [Reason("moment", "moved", "Something has happened since the decision.")]
    found = read_pull(services, base.config, item, item.pull, item.delivery)
    if not isinstance(found, PullFacts) or not found.target or _has_its_update_moved(services, item):
        return moved
    talk = {ref: services.forge.comments(ref) for ref in (item.issue, Ref("pull", item.pull)) if ref}
    objections = list(_objections(services, base, item, talk))
    heads = services.origin.look()
    services.ledger.load()
    state = services.ledger.state
    unheard = [each for ref, said in talk.items() for each in state.unheard(ref, said, facts.since)]
    wanted = {
        base.branch: base.commit,
        services.default_branch: base.settings_commit,
        item.delivery.branch: found.head,
    }
    now = state.items.get(item.id)
    has_moved = not wanted.items() <= heads.items() or not now or now.delivery != item.delivery
    if not now or has_moved or from_operators(services, base.config, unheard, takes_feedback=True):
        return moved
    return weigh(services, base, now, found, objections)


def _has_its_update_moved(services: Services, item: Item) -> bool:
    if not item.source:
        return False
    theirs = services.forge.pull(item.source.pull)
    return theirs.state != "open" or theirs.head != services.ledger.state.watched.get(theirs.number)


def _objections(services: Services, base: Base, item: Item, talk: dict[Ref, list[Comment]]) -> Iterator[str]:
    """A comment may say "not yet" in any words, and no model is asked whether it does."""
    if objectors := services.forge.objectors(item.pull):
        yield f"Changes are requested by {in_a_row(objectors, 3)}."
    here = talk[Ref("pull", item.pull)]
    if names := _unanswered(services, base, here):
        yield f"It has a comment by {names}, so it waits for a maintainer's bare `/loop go` on it."
        return
    if names := _unanswered(services, base, [each for said in talk.values() for each in said]):
        yield f"Its issue has a comment by {names}, so it waits for a maintainer's bare `/loop go`."


def _unanswered(services: Services, base: Base, comments: list[Comment]) -> str:
    """Who has spoken since the last `/loop go`, or beside it."""
    forge, names = services.forge, set[str]()
    for each in sorted(comments, key=lambda each: each.created):
        if (each.author == forge.login() and marker_of(each.body)) or each.author.endswith("[bot]"):
            continue
        said = read_comment(services.as_prose(each.body), in_item_thread=True)
        verbs = {command.verb for command in said.commands}
        if "go" in verbs and not each.edited and is_operator(forge, base.config, each.author):
            names = set()
        has_words = said.prose or any(command.text for command in said.commands)
        if (has_words and each.kind != "approval") or verbs & {"stop", "abandon"}:
            names.add(each.author or "a deleted user")
    return in_a_row(sorted(names), 3) if names else ""
