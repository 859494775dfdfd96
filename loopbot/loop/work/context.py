"""What a step works with. Nothing in it changes but the claim."""

import time
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from loopbot.agent import providers
from loopbot.agent.conversation import ModelSession
from loopbot.agent.driver import Driver
from loopbot.agent.images import Images, linked_in
from loopbot.backlog.roster import Roster
from loopbot.core.errors import Stopped
from loopbot.core.events import Event
from loopbot.core.events.item import Item
from loopbot.core.settings.config import Config
from loopbot.core.task import Task
from loopbot.git.files import Tree
from loopbot.git.store import Store
from loopbot.ledger.ledger import Draft
from loopbot.loop.base import Base, collector_for
from loopbot.loop.claim import LEDGER_GONE, Claim
from loopbot.loop.intake.commands import is_operator
from loopbot.loop.services import Services
from loopbot.proof.collect import Collector
from loopbot.studio.studio import Studio


@dataclass(frozen=True, eq=False)
class Context:
    services: Services
    base: Base
    claim: Claim
    config: Config
    task: Task | None
    store: Store
    collector: Collector
    model: ModelSession

    @property
    def item(self) -> Item:
        """As the ledger has it now. Look it up each time: a new fold makes new objects."""
        if item := self.services.ledger.state.items.get(self.claim.item):
            return item
        raise Stopped(LEDGER_GONE)

    @property
    def studio(self) -> Studio:
        return Studio(self.model, self.collector)

    @cached_property
    def base_tree(self) -> Tree:
        return Tree(self.store, self.base.commit)

    @property
    def roster(self) -> Roster | None:
        """With the claimed item, which may be newer than the look at the base."""
        roster = self.base.roster
        if roster and self.task and self.task.name:
            return replace(roster, names={**roster.names, self.task.id: self.task.name})
        return roster

    @property
    def has_an_unwritten_task(self) -> bool:
        """It is a milestone, which only the rolling pull request has yet."""
        return self.task is not None and not self.task.name

    @property
    def unseen_images(self) -> dict[str, str]:
        return self.model.images.unseen if self.model.images else {}

    def say(self, line: str) -> None:
        self.services.progress.say(line)

    def checkpoint(self, events: list[Event]) -> None:
        """Commit what a crash must not make us pay for twice, and keep the claim. It ends nothing."""

        def add(draft: Draft) -> None:
            self.claim.require(draft.state)
            draft.add(*events)

        self.services.ledger.transact(add)


def context_for(services: Services, base: Base, claim: Claim) -> Context:
    config, progress, collector = base.config, services.progress, collector_for(services, base)
    client = services.model_client or (lambda: providers.make_client(providers.provider(config)))
    driver = Driver(client, claim.meter, time.monotonic() + services.seconds_left(config), progress)
    item = services.ledger.state.items.get(claim.item)
    task = base.tasks.get(claim.item)
    images = _images(services, config, item, task) if item and claim.decision.calls_model else None
    model = ModelSession(driver, config, progress, services.trace.message, services.secrets, images)
    return Context(services, base, claim, config, task, services.origin.store, collector, model)


def _images(services: Services, config: Config, item: Item, task: Task | None) -> Images:
    """Those of new feedback come first. A stranger's comment gets none fetched."""
    new, earlier = (
        [note.text for note in notes] for notes in (item.due, item.notes[: item.notes_read][::-1])
    )
    texts = [*new, item.text, task.body if task else "", *earlier]
    of_an_issue = linked_in([item.text]) if item.kind == "issue" else []
    by_strangers = of_an_issue if of_an_issue and not is_operator(services.forge, config, item.author) else []
    images = Images(
        linked_in(texts), lambda url, most: services.forge.image(url, most, url not in by_strangers)
    )
    for url, why in images.unseen.items():
        services.progress.say(services.as_prose(f"The image {url} is not seen. {why}"))
    return images
