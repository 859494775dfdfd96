"""Holding an item: getting ready, taking the claim, and noticing its loss."""

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from msgspec.structs import astuple

from loopbot.agent import providers
from loopbot.agent.meter import Meter, require_prices
from loopbot.agent.outside.agents import require_agent
from loopbot.core import clock
from loopbot.core.contract import Finish
from loopbot.core.errors import Stopped
from loopbot.core.events import Claimed, Event, ItemKind, Queued
from loopbot.core.events.state import State
from loopbot.core.evidence import Proof
from loopbot.core.verdict import Assessment
from loopbot.forge.locate import was_woken_by_checks
from loopbot.ledger.ledger import Draft
from loopbot.ledger.shared_branch import LostRace
from loopbot.loop.base import Base, collector_for, news_of_the_backlog
from loopbot.loop.decide import Decision
from loopbot.loop.services import Services
from loopbot.loop.stacks import milestones_from
from loopbot.loop.unpublished import Work

if TYPE_CHECKING:
    from loopbot.sandbox.launch import Sandbox

GRACE_SECONDS = 300
LEDGER_GONE = "the ledger was deleted or replaced during the run"


@dataclass
class Claim:
    """All that changes during a step is here, so that `finish` has it even if the step is halted."""

    item: str
    title: str
    sandbox: "Sandbox"
    decision: Decision
    event: Claimed
    meter: Meter
    work: Work | None = None
    said: Finish | None = None  # by the builder of the attempt at hand, so far
    assessment: Assessment = field(default_factory=Assessment)  # that attempt's last
    found: list[str] = field(default_factory=list)  # against it, in any round
    proofs: list[Proof] = field(default_factory=list)
    caught: list[str] = field(default_factory=list)  # the builder said "done", and the ladder said no

    def is_held(self, state: State) -> bool:
        held = state.items[self.item].claim if self.item in state.items else None
        return held is not None and held.run == self.event.run

    def require(self, state: State) -> None:
        """Raises Stopped unless the work is still wanted, and this run's to do."""
        if self.item not in state.items:
            raise Stopped(LEDGER_GONE)
        if not self.is_held(state):
            raise Stopped("its claim expired, and another job took over")
        item = state.items[self.item]
        if item.closed:
            raise Stopped(f"it was {item.closed_why}")
        if item.waiting and item.waiting.on == "retry":
            raise Stopped(f"it was {item.waiting.why}")


def get_ready(services: Services, base: Base, decision: Decision) -> None:
    """Fail on a missing key, price or sandbox before a claim is taken or money is spent."""
    if decision.calls_model:
        if base.matches_nothing and base.backlog_error:
            raise base.backlog_error
        if not services.model_client:
            providers.provider(base.config)
            require_prices(base.config, astuple(base.config.models))
        require_agent(base.config)
        providers.preload()
    if decision.item:
        collector_for(services, base)


def _queued(services: Services, base: Base, item: str, kind: ItemKind) -> list[Event]:
    if kind != "task":
        return [Queued(item=item, kind=kind, title="Sweep for drift")]
    news, task = news_of_the_backlog(services, base), base.tasks[item]
    if news and services.ledger.state.task_items:  # another job has followed the backlog further
        raise LostRace
    title, milestones = services.as_prose(task.title), milestones_from(task, services.ledger.state)
    return [*news, Queued(item=item, kind=kind, title=title, task=task.name, milestones=milestones)]


def take_claim(services: Services, base: Base, decision: Decision, draft: Draft) -> Claim | None:
    """Add the claim to the draft, whose push is the lock. None for an idle run."""
    item, config = decision.item, base.config
    if item is None:
        return None
    get_ready(services, base, decision)
    if decision.calls_model and decision.step != "mend":  # the base's health may be from another machine
        with services.time_limit(config):
            collector_for(services, base).require_working(base.commit)
    if decision.new:
        draft.add(*_queued(services, base, item, decision.new))
    most = config.limits.reserve(draft.state.spent(clock.now()))
    event = Claimed(
        item=item,
        run=services.run,
        step=decision.step,
        expires=clock.now() + max(services.seconds_left(config), 0) + GRACE_SECONDS,
        reserved=most if most and decision.calls_model else 0,
        calls_model=decision.calls_model,
        opens_pull=decision.opens_pull,
        woken_by_checks=was_woken_by_checks(os.environ),
    )
    draft.add(event)
    services.folder.set_room_aside()
    sandbox = collector_for(services, base).sandbox
    return Claim(item, draft.state.items[item].title, sandbox, decision, event, Meter(config, most))
