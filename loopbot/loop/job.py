"""One run's connections and tools. The costly ones are made on first use."""

import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loopbot.agent.meter import Meter
from loopbot.backlog.read import parse
from loopbot.core import clock
from loopbot.core.config import CONFIG_PATH, LEDGER_BRANCH, Config
from loopbot.core.errors import Refused, UsageError
from loopbot.core.events import Outcome, Receipt
from loopbot.core.item import Item
from loopbot.core.progress import Progress
from loopbot.core.secrets import job_secrets
from loopbot.core.settings import parse_settings
from loopbot.core.state import State
from loopbot.core.task import Task
from loopbot.core.threads import Remote
from loopbot.forge.connect import connect, locate
from loopbot.forge.local import Local
from loopbot.forge.protocol import Forge
from loopbot.repo.checkout import Checkout
from loopbot.repo.ledger import Ledger
from loopbot.repo.origin import Origin
from loopbot.repo.trace import Trace
from loopbot.repo.work_folder import WorkFolder, open_work_folder

if TYPE_CHECKING:
    from loopbot.agent.conversation import ModelSession
    from loopbot.loop.unpublished import WorkInHand
    from loopbot.proof.gates import Gates
    from loopbot.repo.workspace import Workspace


class Job:
    config: Config
    base: str  # the default branch's commit, from which the settings and the backlog come

    def __init__(self, work_folder: WorkFolder, forge: Forge, origin: Origin, progress: Progress) -> None:
        self.work_folder = work_folder
        self.store = work_folder.store
        self.forge = forge
        self.origin = origin
        self.progress = progress
        self.run = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime(clock.now()))}-{secrets.token_hex(3)}"
        self.secrets = job_secrets(os.environ, also=[forge.remote().token])
        self.trace = Trace(self.run, self.secrets)
        self.ledger = Ledger(origin, self.secrets)
        self.default_branch = forge.default_branch()
        self.receipt = Receipt(run=self.run, step="idle", decision="")
        self.meter = Meter({}, None)
        self.started = time.monotonic()
        self.base = ""
        self.tasks: dict[str, Task] = {}
        self.has_backlog = False
        self.orientation: str | None = None
        self.refusal: Refused | None = None  # a write that the forge refused, which makes the job red
        self.again = False  # the facts moved under this run, and another should follow at once
        self.in_hand: WorkInHand | None = None
        self.client: Callable[[], Any] | None = None  # set by the demo, in place of a provider

    def catch_up(self) -> None:
        """Read the branches, the ledger, and the default branch's settings and backlog."""
        base = self.origin.look(self.default_branch).get(self.default_branch)
        if not base:
            raise UsageError(f"The default branch, {self.default_branch}, has no commits yet. Push one.")
        self.ledger.load()
        if base != self.base:
            self.origin.fetch([base], *([] if self.store.borrowed else ["--depth=1"]))
            self._read_settings(base)
            self.base = base

    def _read_settings(self, base: str) -> None:
        (settings,) = self.store.read([f"{base}:{CONFIG_PATH}"])
        if settings is None:
            raise self._not_committed(CONFIG_PATH, "Run `loopbot init`.")
        self.config = parse_settings(settings)
        path = self.config.backlog_path
        (data,) = self.store.read([f"{base}:{path}"])
        if data is None and self.config.backlog:
            raise self._not_committed(path, f"Create it, or change `backlog` in {CONFIG_PATH}.")
        self.has_backlog, self.tasks = data is not None, {}
        if data is not None:
            backlog = parse(data, path)
            for problem in [problem for problem in backlog.problems() if not problem.advice][:3]:
                self.progress.say(problem.message)
            self.tasks = {task.id: task for task in backlog.tasks}

    def _not_committed(self, path: str, otherwise: str) -> UsageError:
        is_here = (self.work_folder.checkout.root / path).exists()
        remedy = "It is not committed there yet: commit and push it." if is_here else otherwise
        return UsageError(f"{path} is not on {self.default_branch}. {remedy}")

    @property
    def state(self) -> State:
        return self.ledger.state

    @property
    def item(self) -> Item:
        """The claimed item. Look it up each time: a new fold makes new objects."""
        return self.state.items[self.receipt.item or ""]

    @property
    def task(self) -> Task | None:
        return self.tasks.get(self.receipt.item or "")

    @property
    def seconds_left(self) -> float:
        return self.started + self.config.limits.minutes * 60 - time.monotonic()

    def is_operator(self, user: str) -> bool:
        listed = [name.removeprefix("@").casefold() for name in self.config.operators]
        if listed and self.forge.name != "local":
            return user.casefold() in listed
        return bool(user) and user != self.forge.login() and self.forge.can_write(user)

    def end(self, outcome: Outcome, detail: str) -> None:
        self.receipt.outcome, self.receipt.detail = outcome, detail

    def item_file(self, name: str) -> str:
        return f"items/{self.receipt.item}/{name}"

    @cached_property
    def workspace(self) -> "Workspace":
        """Where the planner looks and the builder works."""
        return self.work_folder.workspace("work", self.config, self.progress)

    @cached_property
    def gates(self) -> "Gates":
        from loopbot.proof.gates import Gates

        workspace = self.work_folder.workspace("gates", self.config, self.progress)
        return Gates(workspace, self.config, self.progress, lambda key: self.ledger.read(f"gates/{key}.json"))

    def remember_passes(self, commit: str) -> None:
        self.ledger.write(f"gates/{self.gates.key(commit)}.json", self.gates.passes(commit))

    @cached_property
    def session(self) -> "ModelSession":
        from loopbot.agent import providers
        from loopbot.agent.conversation import ModelSession
        from loopbot.agent.driver import Driver

        client = self.client or (lambda: providers.make_client(providers.provider(self.config)))
        driver = Driver(client, self.meter, time.monotonic() + self.seconds_left, self.progress)
        return ModelSession(driver, self.config, self.progress, self.trace.message)


@contextmanager
def open_job(folder: Path, forge_name: str, progress: Progress) -> Iterator[Job]:
    checkout = Checkout(folder)
    hosted = locate(forge_name, os.environ, checkout.setting("remote.origin.url"))
    is_a_fallback = not hosted and forge_name == "auto" and not os.environ.get("LOOPBOT_FORGE")
    if is_a_fallback and checkout.commit(f"origin/{LEDGER_BRANCH}") and not checkout.commit(LEDGER_BRANCH):
        raise UsageError(
            "loopbot works on this repository's origin. Set LOOPBOT_TOKEN, or choose --forge local."
        )
    with open_work_folder(checkout, borrow=not (hosted and checkout.partial)) as work_folder:
        if hosted:
            forge = connect(*hosted)
            origin = Origin(work_folder.store, forge.remote())
        else:
            origin = Origin(work_folder.store, Remote(str(checkout.git_dir)))
            forge = Local(origin)
        yield Job(work_folder, forge, origin, progress)
