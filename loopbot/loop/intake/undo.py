"""When one of loopbot's own merges may have gone wrong: the brake, and a revert that is proved to mend the base."""

from collections.abc import Callable

from loopbot.core import clock
from loopbot.core.contract import Finish
from loopbot.core.events import Braked, Delivery, Event, Merging, Published, Queued
from loopbot.core.events.item import Item
from loopbot.core.events.state import OwnMerge, State
from loopbot.core.text import one_line
from loopbot.core.threads import Ref
from loopbot.ledger.ledger import Draft
from loopbot.loop import transitions
from loopbot.loop.base import Base
from loopbot.loop.decide import suspects
from loopbot.loop.services import Services
from loopbot.render import commits, merging


def if_not_as_proved(services: Services, base: Base, item: Item, tried: Merging) -> list[Event]:
    """Not every forge can guard the base, so what came of the merge is read back."""
    store = services.origin.store
    services.origin.merge_base(base.commit, tried.base)  # deepens a shallow history
    services.origin.fetch([tried.head])
    trees = store.git("log", "--first-parent", "--format=%T", f"{tried.base}..{base.commit}").split()
    if store.git("rev-parse", f"{tried.head}^{{tree}}") in trees:
        return []
    why = f"{base.branch} moved while {item.url} was being merged, so the result was not proved."
    told = transitions.promise("comment", item.id, Ref("pull", item.pull), f"{why} {merging.HOW_TO_GO_ON}")
    return [Braked(item=item.id, why=why), told]


def offer_a_revert(
    services: Services, base: Base, evidence: str, is_green: Callable[[str], bool], draft: Draft
) -> None:
    """For a red base. The latest merge is tried first."""
    store = services.origin.store
    for merged in _untried(draft.state):
        change = merged.change
        if not (
            services.origin.can_fetch_alone(change.base) and services.origin.can_fetch_alone(change.head)
        ):
            continue
        services.progress.say(f"Trying {base.branch} without {merged.url}.")
        code, misfit = store.apply_what_fits(
            base.commit, store.patch(change.head, change.base, "--binary", "--full-index")
        )
        if store.changes(base.commit, code) and is_green(code):
            return _publish(
                services, base, merged, code, merging.revert_summary(merged, evidence, bool(misfit)), draft
            )
    return None


def _untried(state: State) -> list[OwnMerge]:
    if any(item.kind == "revert" for item in state.open_items):
        return []
    return [each for each in suspects(state, clock.now()) if _name(each) not in state.items]


def _name(merged: OwnMerge) -> str:
    return f"revert-{merged.pull}"


def _publish(services: Services, base: Base, merged: OwnMerge, code: str, summary: str, draft: Draft) -> None:
    name, title = _name(merged), f"Revert {one_line(merged.title, 80)}"
    subject = commits.of_the_harness(title, base.config)
    message = commits.message(subject, f"This reverts commit {merged.change.head}.", services.run, name)
    draft.add(Queued(item=name, kind="revert", title=title))
    delivery = Delivery(
        branch=draft.state.items[name].new_branch(services.origin.heads),
        target=base.branch,
        base=base.commit,
        head=services.origin.commit(code, {}, message, [base.commit]),
        day=clock.day(clock.now()),
        finish=Finish(subject, summary),
        proof=None,
    )
    draft.branches[delivery.branch] = delivery.head
    draft.add(Published(item=name, delivery=delivery))
    why = f"{base.branch} turned red after {merged.url} was merged."
    draft.add(Braked(item=name, why=why), transitions.promise("pull", name))
