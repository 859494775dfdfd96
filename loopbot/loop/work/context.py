"""What a step works with. Nothing in it changes but the claim."""

import time
from dataclasses import dataclass
from functools import cached_property

from loopbot.agent import providers
from loopbot.agent.conversation import ModelSession
from loopbot.agent.driver import Driver
from loopbot.core.config import Config
from loopbot.core.events import Event
from loopbot.core.item import Item
from loopbot.core.task import Task
from loopbot.loop.base import Base, gates_for
from loopbot.loop.claim import Claim
from loopbot.loop.services import Services
from loopbot.proof.gates import Gates
from loopbot.repo.ledger import Draft
from loopbot.repo.store import Store
from loopbot.repo.workspace import Workspace


@dataclass(frozen=True, eq=False)
class Context:
    services: Services
    base: Base
    claim: Claim

    @property
    def item(self) -> Item:
        """As the ledger has it now. Look it up each time: a new fold makes new objects."""
        return self.services.ledger.state.items[self.claim.item]

    @property
    def task(self) -> Task | None:
        return self.base.tasks.get(self.claim.item)

    @property
    def config(self) -> Config:
        return self.base.config

    @property
    def store(self) -> Store:
        return self.services.origin.store

    @property
    def gates(self) -> Gates:
        return gates_for(self.services, self.base)

    @cached_property
    def workspace(self) -> Workspace:
        """Where the planner looks and the builder works. The gates have their own."""
        sandbox = self.gates.workspace.sandbox
        return self.services.folder.new_workspace(sandbox, self.config, self.services.progress)

    @cached_property
    def model(self) -> ModelSession:
        services, config = self.services, self.config
        client = services.model_client or (lambda: providers.make_client(providers.provider(config)))
        deadline = time.monotonic() + services.seconds_left(config)
        driver = Driver(client, self.claim.meter, deadline, services.progress)
        return ModelSession(driver, config, services.progress, services.trace.message)

    def say(self, line: str) -> None:
        self.services.progress.say(line)

    def checkpoint(self, events: list[Event]) -> None:
        """Commit what a crash must not make us pay for twice, and keep the claim. It ends nothing."""

        def add(draft: Draft) -> None:
            self.claim.require(draft.state)
            draft.add(*events)

        self.services.ledger.transact(add)
