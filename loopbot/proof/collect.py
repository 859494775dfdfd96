"""Where the judge's results come from: the pool, the runner behind it, and what earlier jobs found."""

from collections.abc import Iterable
from contextlib import closing, suppress
from itertools import count

from msgspec.structs import replace

from loopbot.core.errors import SetupFailed, Unavailable
from loopbot.core.progress import Progress
from loopbot.core.settings.config import CONFIG_PATH, Config
from loopbot.core.settings.packages import Gate, all_gates, is_within
from loopbot.git.store import Store
from loopbot.git.upstream import Upstream
from loopbot.git.work_folder import WorkFolder
from loopbot.proof.judge.observations import Observations
from loopbot.proof.known import Known, Recall, nothing
from loopbot.proof.languages import LANGUAGES
from loopbot.proof.outcome import Outcome
from loopbot.proof.pool import Pool
from loopbot.proof.run import Run, usual_run
from loopbot.proof.runner import Runner, ecosystem_for
from loopbot.sandbox.access import Access
from loopbot.sandbox.install.installer import Installer, Recipe
from loopbot.sandbox.launch import Sandbox
from loopbot.sandbox.network.traffic import Traffic
from loopbot.sandbox.stage import Stage
from loopbot.sandbox.work_tree import WorkTree


class Collector:
    """Raises UsageError if there is no sandbox to be had."""

    def __init__(
        self,
        folder: WorkFolder,
        config: Config,
        upstream: Upstream,
        progress: Progress,
        recall: Recall = nothing,
    ) -> None:
        self.store, self.config, self.progress = folder.store, config, progress
        self.sandbox = Sandbox(config, folder, [each.toolchain for each in LANGUAGES], progress)
        self.stage = Stage(folder, self.sandbox, upstream, progress)
        self.installer = Installer(self.stage, ecosystem_for(config))
        self.runner, self.known = Runner(self.installer), Known(self.stage, recall)
        self.pool = Pool(self.runner.run, self.stage.jobs)
        self._turns = count(1)
        self.seen = Observations(config, self.pool, self.known, self.known.flakes)

    def begin(self, runs: Iterable[Run]) -> None:
        self.pool.begin([run for run in runs if not self.known.get(run)])

    def outcome(self, commit: str, gate: Gate, base: str) -> Outcome:
        return self.seen.of(usual_run(self.config, commit, gate, base))

    def refusals(self, run: Run) -> list[str]:
        """Make the run again, to find out which hosts it asks for in vain."""
        with suppress(SetupFailed):  # a service may want a port that is then bridged
            return self.pool[replace(run, names_hosts=True)].refusals if self.sandbox.is_guarded else []
        return []

    def require_ready(self, commit: str, afresh: bool = False) -> None:
        """Raises SetupFailed unless the commit can be installed and set up, and its services start.

        Where a change could not be, do it afresh: what worked for the base earlier may be down now.
        """
        prepared = self.installer.prepared(Recipe(commit, turn=next(self._turns) if afresh else 0))
        if self.config.services:
            with closing(WorkTree(self.stage, prepared.layers)) as tree:
                tree.run("true", Access(services=True, traffic=Traffic()))

    def require_working(self, base: str) -> None:
        """Raises if the set-up is at fault. Then no change is, and no money is to be spent on one."""
        self.require_ready(base)
        for gate in all_gates(self.config, *(("v0", "v1") if self.config.services else ("v1",))):
            self.outcome(base, gate, base)


def absent_packages(store: Store, commit: str, config: Config) -> list[str]:
    if not config.packages:
        return []
    found = store.listing(commit, *(f"{name}/" for name in config.packages), recursive=False)
    return [name for name in config.packages if not any(is_within(path, name) for path in found)]


def require_packages(store: Store, commit: str, config: Config) -> None:
    if absent := absent_packages(store, commit, config):
        reason = f"`packages` in {CONFIG_PATH} names {absent[0]}, and {commit[:7]} has no such folder."
        raise Unavailable(reason, remedy="Remove it there and from every `needs`, or give its new path.")
