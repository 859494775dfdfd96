"""Running one gate on one tree, in a workspace that the builder never wrote to."""

import secrets
import shlex
import time
from collections.abc import Mapping
from pathlib import Path

from loopbot.core.errors import Unavailable
from loopbot.core.progress import Progress
from loopbot.core.settings.config import CONFIG_PATH, Config
from loopbot.core.settings.packages import Gate, all_gates
from loopbot.git.store import Store
from loopbot.git.upstream import Upstream
from loopbot.git.work_folder import WorkFolder
from loopbot.proof import paths
from loopbot.proof.builds import Builds, failures
from loopbot.proof.ecosystem import ecosystem_for
from loopbot.proof.lanes import Lanes
from loopbot.proof.languages import LANGUAGES
from loopbot.proof.memory import Memory, Recall
from loopbot.proof.outcome import CANNOT_RUN, Outcome
from loopbot.proof.placeholders import fill, for_change, has_report, names_the_base
from loopbot.proof.reports.outcomes import read_outcome
from loopbot.proof.reports.read import USUAL_NAME
from loopbot.proof.reports.sources import Sources
from loopbot.sandbox.copies import CLOCK_TICK_SECONDS
from loopbot.sandbox.install import Installs
from loopbot.sandbox.launch import Sandbox
from loopbot.sandbox.stage import Stage
from loopbot.sandbox.workspace import Workspace
from loopbot.system.folders import remove

NOTHING = Gate("true")


class Gates:
    """`base`, wherever it is given, is the commit that the tree was changed from. Its own code is trusted."""

    def __init__(self, workspace: Workspace, memory: Memory) -> None:
        self.workspace, self.memory, self.lanes = workspace, memory, Lanes(workspace)
        self.builds = Builds(all_gates(workspace.stage.config, "v0"))
        self.store, self.config, self.progress = (
            workspace.store,
            workspace.stage.config,
            workspace.stage.progress,
        )

    def knows(self, commit: str, gate: Gate, base: str) -> bool:
        filled = for_change(gate, self.store, base, commit, self.config)
        return not filled or self.memory.get(commit, filled) is not None

    def run(self, commit: str, gate: Gate, base: str, seconds: float = 0) -> Outcome:
        """Once for each tree. A failure that its tests do not explain gets one rerun."""
        filled = for_change(gate, self.store, base, commit, self.config)
        if not filled:
            return Outcome(0, 0, tests={} if has_report(gate.run) else None)
        outcome = self.memory.get(commit, filled) or self._settle(commit, gate, base, seconds)
        self.memory.put(commit, filled, outcome)
        if outcome.builds:
            self.builds.learn(gate)
        return outcome

    def _settle(self, commit: str, gate: Gate, base: str, seconds: float) -> Outcome:
        outcome = self.run_afresh(commit, gate, base, seconds)
        if self._may_lack_a_build(outcome, commit, gate, base):
            outcome = self._with_every_build(outcome, commit, gate, base, seconds)
        is_final = outcome.ok or outcome.explained or outcome.ran_nothing or outcome.timed_out
        if not is_final and outcome.exit not in CANNOT_RUN:
            again = self.run_afresh(commit, gate, base, seconds)
            if again.ok:
                again.flaky, again.output = True, outcome.output
                outcome = again
        if commit == base:
            self.workspace.share_caches()
        return outcome

    def _may_lack_a_build(self, outcome: Outcome, commit: str, gate: Gate, base: str) -> bool:
        """Not for what fails on the base too, where that was tried."""
        if outcome.timed_out or not failures(outcome) or self._is_quick(gate):
            return False
        had = self.workspace.quick_gates_run if self.workspace.holds(commit) else self.builds.due(commit)
        on_base = self.memory.get(base, gate)
        known = on_base.results_as_in(outcome) if on_base else {}
        is_new = any(known.get(test) != "failed" for test in failures(outcome))
        return is_new and any(each not in had for each in self._filled(self.builds.suspects, commit, base))

    def _with_every_build(self, bare: Outcome, commit: str, gate: Gate, base: str, seconds: float) -> Outcome:
        built = self.run_anew(self.builds.suspects, commit, gate, base, seconds)
        if mended := failures(bare) - failures(built):
            self.workspace.lay_out_anew()
            if mended.isdisjoint(failures(self.run_afresh(commit, gate, base, seconds))):
                return bare  # it was a flake, which must not be hidden
            self.builds.learn(self.builds.suspects[-1])
        return built

    def run_altered(self, commit: str, gate: Gate, base: str, files: Mapping[str, bytes]) -> Outcome:
        """Run once with some files replaced, without another `setup`."""
        with self.workspace.altered(commit, files):
            return self.run_afresh(commit, gate, base)

    def partial_on(self, commit: str, base: str) -> list[Gate]:
        """The `v0` gates that go by what has changed, and may see less of that on this tree."""
        on_change, here = (
            self._filled(self.builds.suspects, each, base) for each in (self.builds.head, commit)
        )
        branch = self.workspace.stage.upstream.branch
        return [
            gate
            for gate, filled in on_change.items()
            if names_the_base(gate.run, branch) or filled != here.get(gate)
        ]

    def run_anew(self, first: list[Gate], commit: str, gate: Gate, base: str, seconds: float) -> Outcome:
        """Run once on a clean tree, after these gates and no others."""
        self.workspace.lay_out_anew()
        return self._run_after(first, commit, gate, base, seconds)

    def run_afresh(self, commit: str, gate: Gate, base: str, seconds: float = 0) -> Outcome:
        return self._run_after(self.builds.due(commit), commit, gate, base, seconds)

    def _run_after(self, quick: list[Gate], commit: str, gate: Gate, base: str, seconds: float) -> Outcome:
        workspace = self.workspace
        filled = for_change(gate, self.store, base, commit, self.config) or NOTHING
        if self.lanes.are_in_use and (early := self.lanes.take((self.memory.key(commit), filled, *quick))):
            return early
        workspace.enter(commit, trusted=commit == base)
        if self._is_quick(gate):
            workspace.quick_gates_run.add(gate)
            return self._run_watching_for_builds(commit, filled, seconds)
        self._catch_up(workspace, commit, self._filled(quick, commit, base))
        return self._run_in(workspace, commit, filled, seconds)

    def _run_watching_for_builds(self, commit: str, gate: Gate, seconds: float) -> Outcome:
        time.sleep(CLOCK_TICK_SECONDS)  # so that what was laid out is older
        started = time.time() - CLOCK_TICK_SECONDS / 2
        outcome = self._run_in(self.workspace, commit, gate, seconds)
        outcome.builds = not all(map(paths.is_a_cache, self.workspace.written_since(started)))
        return outcome

    def run_early(self, lane: int, commit: str, gate: Gate, base: str, seconds: float = 0) -> None:
        """Begin a run that `run_afresh` will be asked for, if there is a lane and the tree needs no install."""
        filled = for_change(gate, self.store, base, commit, self.config)
        if not (self.lanes.count and filled) or self.memory.get(commit, filled):
            return
        if installed := self.workspace.installs.at_hand(commit):
            quick = self.builds.due(commit)
            first = self._filled(quick, commit, base)

            def run(workspace: Workspace) -> Outcome:
                workspace.enter(commit, installed=installed)
                self._catch_up(workspace, commit, first)
                return self._run_in(workspace, commit, filled, seconds)

            self.lanes.start(lane, (self.memory.key(commit), filled, *quick), run)

    def _is_quick(self, gate: Gate) -> bool:
        return gate in all_gates(self.config, "v0")

    def _filled(self, quick: list[Gate], commit: str, base: str) -> dict[Gate, Gate]:
        """As they ran on the change. But on the base, nothing of the change's may be used."""
        like = base if commit == base else self.builds.head or commit
        filled = {gate: for_change(gate, self.store, base, like, self.config, tree=commit) for gate in quick}
        return {gate: each for gate, each in filled.items() if each}

    def _catch_up(self, workspace: Workspace, commit: str, quick: Mapping[Gate, Gate]) -> None:
        for gate, filled in quick.items():
            if gate not in workspace.quick_gates_run:
                self._run_in(workspace, commit, filled, 0)
                workspace.quick_gates_run.add(gate)  # not before, as a lane may be called off

    def _run_in(self, workspace: Workspace, commit: str, gate: Gate, seconds: float) -> Outcome:
        workspace.stage.progress.doing(f"gate: {gate.run}")
        folder = workspace.scratch / secrets.token_hex(6)
        folder.mkdir()
        folder.chmod(0o777)
        places = {"report": shlex.quote(f"{folder}/{USUAL_NAME}"), "report_dir": shlex.quote(str(folder))}
        result = workspace.run(fill(gate.run, places), seconds=seconds, folder=gate.package)
        tree = workspace.stage.room.as_seen.tree
        outcome = read_outcome(gate, result, folder, tree, self.config, Sources(self.store, commit))
        remove(folder)
        return outcome

    def require_ready(self, commit: str) -> None:
        """Raises SetupFailed unless the commit can be installed and set up, and its services start."""
        self.workspace.enter(commit, trusted=commit == self.workspace.stage.upstream.commit)
        if self.config.services:
            self.workspace.run("true")


def open_gates(
    folder: WorkFolder,
    config: Config,
    upstream: Upstream,
    progress: Progress,
    recall: Recall = lambda _: None,
    cache: Path | None = None,
) -> Gates:
    """In a new workspace. Raises UsageError if there is no sandbox to be had."""
    sandbox = Sandbox(config, folder.checkout, [each.toolchain for each in LANGUAGES])
    stage = Stage(folder.new_stage_folder(), folder.store, sandbox, config, upstream, progress)
    installs = Installs(stage, cache or folder.path, ecosystem_for(config))
    return Gates(Workspace(stage, installs), Memory(stage, recall))


def absent_packages(store: Store, commit: str, config: Config) -> list[str]:
    found = (
        store.listing(commit, *(f"{name}/" for name in config.packages), recursive=False)
        if config.packages
        else {}
    )
    return [
        name
        for name in config.packages
        if not any(path == name or path.startswith(f"{name}/") for path in found)
    ]


def require_packages(store: Store, commit: str, config: Config) -> None:
    if absent := absent_packages(store, commit, config):
        reason = f"`packages` in {CONFIG_PATH} names {absent[0]}, and {commit[:7]} has no such folder."
        raise Unavailable(reason, remedy="Remove it there and from every `needs`, or give its new path.")
