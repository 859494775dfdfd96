"""The refresh step: merge the base, recompute the bookkeeping, prove again. It calls no model."""

from msgspec.structs import replace

from loopbot.core.contract import Finish
from loopbot.core.errors import Moved
from loopbot.core.events import Resumed
from loopbot.loop.facts import PullFacts
from loopbot.loop.results import Fail, Ship
from loopbot.loop.work.context import Context
from loopbot.loop.work.plan import if_altered
from loopbot.loop.work.prove import prove
from loopbot.loop.work.publish import commit, is_separate, ship
from loopbot.loop.work.start import for_pull
from loopbot.render import commits


def refresh(context: Context, found: PullFacts) -> Ship | Fail:
    if altered := if_altered(context):
        return altered
    item, start = context.item, for_pull(context, found)
    assert item.delivery
    proof = prove(context, start)
    delivery = replace(item.delivery, target=start.target, base=start.base, head=found.head, proof=proof)
    if not proof.passed:  # the pull request loses its tier, and gains no commit
        return ship(context, delivery, found.head)
    delivery = replace(delivery, separate=is_separate(context, start))
    if item.has_outgrown_its_stack and context.services.forge.pull(item.pull).state != "open":
        raise Moved("the pull request was merged or closed meanwhile")  # so its records are still owed
    what = f"merge {start.target} and prove again" if start.behind else "record the new proof"
    subject = commits.of_the_harness(what, context.config, after=delivery.finish.subject)
    parents = start.parents
    if item.has_outgrown_its_stack and start.behind and not delivery.separate:
        # Its first records, which a merge by rebasing would drop from a merge commit.
        message = commits.message(subject, "", context.services.run)
        parents = [context.services.origin.commit(start.code, {}, message, parents)]
        subject = commits.of_the_harness(
            "record the new proof", context.config, after=delivery.finish.subject
        )
    head = commit(context, start, start.code, delivery, Finish(subject, ""), parents)
    lacks_ci = item.has_outgrown_its_stack and not found.checks  # which may run only for the base branch
    if start.behind or lacks_ci or context.store.changes(found.head, head):
        delivery = replace(delivery, head=head)
    if found.head != item.delivery.head and item.is_stuck:  # a person mended it
        return ship(context, delivery, found.head, Resumed(item=item.id, afresh=True))
    return ship(context, delivery, found.head)
