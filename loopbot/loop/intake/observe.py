"""Observing: gather the facts, settle the ledger by them, and make the writes that are owed."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.errors import BranchInTheWay, InMergeQueue, LoopbotError, Refused, ServiceError
from loopbot.core.events.entry import ROLLING
from loopbot.core.events.state import State
from loopbot.ledger.ledger import Draft
from loopbot.loop.base import Base, news_of_the_backlog, read_base, with_the_ledger
from loopbot.loop.facts import Facts
from loopbot.loop.intake import dashboard, watched
from loopbot.loop.intake.gather import gather
from loopbot.loop.intake.rolling import roll
from loopbot.loop.intake.settle import settle
from loopbot.loop.posting import outbox
from loopbot.loop.services import Services


class Observed(Struct, frozen=True):
    base: Base
    facts: Facts
    error: LoopbotError | None = None  # it makes the job red, once the work that it does not touch is done


def observe(services: Services) -> Observed:
    services.origin.look(services.default_branch)
    read_base(services)  # with bad settings, nothing is written
    services.ledger.transact(lambda draft: outbox.adopt_orphans(draft, services.run))
    earlier = outbox.flush(services)
    seen, later = _look(services)
    if seen.base.config.merge:
        seen, later = _merge_what_is_due(services, seen, later)
    if seen.base.config.merge or seen.base.config.watch:
        services.ledger.transact(lambda draft: draft.add(*dashboard.news(draft.state, seen.facts)))
        outbox.flush(services)
    if no_pulls := earlier.no_pulls or later.no_pulls:
        raise no_pulls  # more work would only pile up behind it
    return replace(seen, error=seen.error or earlier.error or later.error)


def _look(services: Services) -> tuple[Observed, outbox.Sent]:
    seen = services.ledger.transact(lambda draft: _gather_and_settle(services, draft))
    seen, state = _with_rolling_pull(services, seen), services.ledger.state
    moves_one = any(item.has_outgrown_its_stack and state.is_owed(item, "pull") for item in state.open_items)
    sent = outbox.flush(services)
    if moves_one and not sent.error:  # so that it is proved on its new base in this run
        seen = services.ledger.transact(lambda draft: _gather_and_settle(services, draft))
        sent = outbox.flush(services)
    return seen, sent


def _merge_what_is_due(services: Services, seen: Observed, sent: outbox.Sent) -> tuple[Observed, outbox.Sent]:
    """A merge is no step: the run looks again, and goes on."""
    from loopbot.loop.intake import merging  # only where there is a policy

    tried = set[str]()
    while (name := merging.next_to_merge(services.ledger.state, seen.facts, tried)) and merging.merge(
        services, seen.base, seen.facts, name
    ):
        tried.add(name)
        services.origin.look()
        seen, later = _look(services)
        sent = sent if sent.error else later
    return seen, sent


@contextmanager
def observe_only(services: Services) -> Iterator[Observed]:
    """Write nothing. Within the block, the ledger's state is what the next run would find."""
    services.origin.look(services.default_branch)
    with services.ledger.draft() as draft:
        yield _gather_and_settle(services, draft)


def _gather_and_settle(services: Services, draft: Draft) -> Observed:
    while True:
        base = with_the_ledger(services, read_base(services))
        if draft.state.task_items:
            draft.add(*news_of_the_backlog(services, base))
        facts = gather(services, base, draft.state)
        if not _may_lack_a_merge(services, base, facts, draft.state):
            break
    base, troubles = settle(services, base, facts, draft)
    facts = replace(facts, tasks=base.tasks, troubles=troubles)
    if base.config.watch:
        draft.add(*watched.news(services, base, draft.state))
    if base.config.merge:
        from loopbot.loop.intake import weighing  # only where there is a policy

        facts = replace(facts, unmerged=weighing.weigh_all(services, base, facts, draft.state))
        for name, reasons in facts.unmerged.items():
            draft.add(*weighing.news(draft.state.items[name], reasons))
    return Observed(base, facts, _error(base, facts, draft.state, services.run))


def _may_lack_a_merge(services: Services, base: Base, facts: Facts, state: State) -> bool:
    """The forge was asked after git. Where the ledger speaks for the files, the base must be no older."""
    names = [name for name, found in facts.pulls.items() if found.pull.state == "merged"]
    merged = [state.items[name].delivery for name in names]
    is_built_on = any(state.items[name].merging or state.items[name].child for name in names)
    if not (is_built_on or any(each and (each.separate or each.entries) for each in merged)):
        return False
    return services.origin.look().get(base.branch) != base.commit


def _with_rolling_pull(services: Services, seen: Observed) -> Observed:
    """In a push of its own, so that a refusal of its branch holds up nothing else."""
    state = services.ledger.state
    if state.owed or any(item.id == ROLLING for item in state.open_items):
        try:
            services.ledger.transact(lambda draft: roll(services, seen.base, seen.facts, draft))
        except InMergeQueue:
            pass  # what it lacks goes into the next one
        except Refused as refusal:
            return replace(seen, error=seen.error or refusal)
    return seen


def _error(base: Base, facts: Facts, state: State, run: str) -> LoopbotError | None:
    if not facts.can_branch:
        return BranchInTheWay()
    for name, why in facts.troubles.items():
        item = state.items[name]
        if not base.backlog_error and any(each.run == run for each in item.troubles):
            return ServiceError(f"{name} could not be read, and waits for a later run: {why}")
    return base.backlog_error
