"""Observing: gather the facts, settle the ledger by them, and make the writes that are owed."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from loopbot.core.errors import Refused
from loopbot.loop import outbox
from loopbot.loop.base import Base, read_base
from loopbot.loop.facts import Facts
from loopbot.loop.intake.gather import gather
from loopbot.loop.intake.settle import settle
from loopbot.loop.services import Services
from loopbot.repo.ledger import Draft


class Observed(Struct, frozen=True):
    base: Base
    facts: Facts
    refusal: Refused | None = None  # of a write to the forge, which makes the job red


def observe(services: Services) -> Observed:
    services.origin.look(services.default_branch)
    read_base(services)  # with bad settings, nothing is written
    services.ledger.transact(lambda draft: outbox.adopt_orphans(draft, services.run))
    earlier_refusal = outbox.flush(services)
    seen = services.ledger.transact(lambda draft: _gather_and_settle(services, draft))
    refusal = outbox.flush(services)
    refusal = earlier_refusal or refusal
    unsent = [intent for intent in services.ledger.state.intents.values() if not intent.owner]
    if refusal and any(intent.action == "pull" for intent in unsent):
        raise refusal  # more work would only pile up behind it
    return Observed(seen.base, seen.facts, refusal)


@contextmanager
def observe_only(services: Services) -> Iterator[Observed]:
    """Write nothing. Within the block, the ledger's state is what the next run would find."""
    services.origin.look(services.default_branch)
    with services.ledger.draft() as draft:
        yield _gather_and_settle(services, draft)


def _gather_and_settle(services: Services, draft: Draft) -> Observed:
    base = read_base(services)
    facts = gather(services, base, draft.state)
    settle(services, base, facts, draft)
    return Observed(base, facts)
