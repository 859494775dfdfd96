"""The refresh step: merge the base, recompute the bookkeeping, prove again. It calls no model."""

from msgspec.structs import replace

from loopbot.core.contract import Finish
from loopbot.core.events import Resumed
from loopbot.loop.facts import PullFacts
from loopbot.loop.results import Fail, Ship
from loopbot.loop.work.basis import for_pull
from loopbot.loop.work.context import Context
from loopbot.loop.work.plan import if_altered
from loopbot.loop.work.prove import prove
from loopbot.loop.work.publish import commit, is_separate, ship
from loopbot.records import commits


def refresh(context: Context, found: PullFacts) -> Ship | Fail:
    if altered := if_altered(context):
        return altered
    item, basis = context.item, for_pull(context, found)
    assert item.delivery
    proof = prove(context, basis)
    delivery = replace(item.delivery, target=basis.target, base=basis.base, head=found.head, proof=proof)
    if not proof.passed:  # the pull request loses its tier, and gains no commit
        return ship(context, delivery, found.head)
    delivery = replace(delivery, separate=is_separate(context, basis))
    what = f"merge {basis.target} and prove again" if basis.behind else "record the new proof"
    subject = commits.of_the_harness(what, context.config, after=delivery.finish.subject)
    head = commit(context, basis, basis.code, delivery, Finish(subject, ""), basis.parents)
    if basis.behind or context.store.changes(found.head, head):
        delivery = replace(delivery, head=head)
    if found.head != item.delivery.head and item.waiting and item.waiting.on == "stuck":  # a person mended it
        return ship(context, delivery, found.head, Resumed(item=item.id, afresh=True))
    return ship(context, delivery, found.head)
