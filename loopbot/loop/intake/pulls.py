"""Reading one pull request, from the forge and from git."""

from msgspec.structs import replace

from loopbot.core.errors import NotFound
from loopbot.core.events import Delivery, Disowned
from loopbot.core.events.item import Item
from loopbot.core.globs import names_check
from loopbot.core.settings.config import Config
from loopbot.core.threads import Check, Pull, Ref
from loopbot.git.store import Store
from loopbot.loop.facts import PullFacts
from loopbot.loop.posting.ownership import if_lost, is_own_pull
from loopbot.loop.services import Services
from loopbot.loop.stacks import incoming


def read_pull(
    services: Services, config: Config, item: Item, number: int, delivery: Delivery
) -> PullFacts | Disowned:
    ref, origin = Ref("pull", number), services.origin
    try:
        pull = services.forge.pull(number)
    except NotFound:
        if (lost := if_lost(services, item, ref)) and lost.is_foreign:
            return lost
        # Deleted, which is as good as closed.
        gone = Pull(number=number, url="", state="closed", title="", body="", branch="", base="", head="")
        return PullFacts(gone)
    if not is_own_pull(services, item, pull):
        return Disowned(item=item.id, thread=ref, is_foreign=True)
    head = origin.heads.get(delivery.branch)
    if pull.state != "open" or not head:
        return PullFacts(pull)
    bases = {pull.base, delivery.target}
    heads = origin.heads if bases <= origin.heads.keys() else origin.look(*bases)
    target = heads.get(pull.base, "")
    is_retargeted = pull.base != delivery.target and delivery.target in heads
    found = PullFacts(pull, head, target, is_retargeted=is_retargeted)
    if target and (target, head) != (delivery.base, delivery.head):
        fork_point = origin.merge_base(target, head)
        if fork_point == head:  # merged with git, and the forge has yet to notice
            return PullFacts(replace(pull, state="merged", head=head))
        has_its_base = pull.base == delivery.target
        if not fork_point or (has_its_base and _lies_between(origin.store, fork_point, delivery.base, head)):
            return replace(found, is_uprooted=True)
        is_stale = not delivery.separate and _ticks_a_moved_file(
            origin.store, delivery, fork_point, head, target
        )
        _, conflicts = origin.store.merge(head, incoming(origin, item, target, fork_point))
        found = replace(found, conflicts=conflicts, ticks_a_moved_file=is_stale)
    return replace(found, checks=heeded_checks(services, config, head))


def heeded_checks(services: Services, config: Config, commit: str) -> list[Check]:
    checks = services.forge.checks(commit)
    return [each for each in checks if not any(names_check(name, each.name) for name in config.ignore_checks)]


def _ticks_a_moved_file(store: Store, delivery: Delivery, fork_point: str, head: str, target: str) -> bool:
    code = delivery.proof.files if delivery.proof else []
    records = [each.path for each in store.changes(fork_point, head) if each.before and each.path not in code]
    return bool(records) and len(store.listing(target, *records)) < len(records)


def _lies_between(store: Store, fork_point: str, old_base: str, head: str) -> bool:
    """The branch still has commits that its base has dropped."""
    if fork_point == old_base or not store.has(old_base):
        return False
    was_dropped = store.merge_base(fork_point, old_base) == fork_point
    return was_dropped and store.merge_base(old_base, head) == old_base
