"""Making one run: its tree, what earlier gates left there, the command, and the outcome."""

import re

from msgspec.structs import replace

from loopbot.core.settings.config import Config, Strings
from loopbot.core.settings.packages import Gate, all_gates, gates_before
from loopbot.proof import paths, probe_log
from loopbot.proof.bytecode import Bytecode
from loopbot.proof.languages import LANGUAGES
from loopbot.proof.outcome import Outcome
from loopbot.proof.placeholders import fill, for_change, has_report, with_reports_in
from loopbot.proof.reports.outcomes import read_outcome
from loopbot.proof.reports.sources import Sources
from loopbot.proof.run import Run, Tree
from loopbot.sandbox.access import Access
from loopbot.sandbox.install.installer import Ecosystem, Installer, Recipe
from loopbot.sandbox.layers import Layers
from loopbot.sandbox.network.traffic import Traffic
from loopbot.sandbox.work_tree import Conditions, WorkTree
from loopbot.system.once import Once

Variables = dict[str, str]

_COMPILER_CACHES = [each for language in LANGUAGES for each in language.toolchain.compiler_caches]
LEAVE_OUT = "LOOPBOT_LEAVE_OUT"  # names a file with one test on each line


class Runner:
    """Several threads may use it at once."""

    def __init__(self, installer: Installer) -> None:
        self._installer, self._stage = installer, installer.stage
        self._config, self._store = installer.stage.config, installer.stage.store
        self._commits: Once[Tree, str] = Once()
        self._kept: Once[Run, tuple[Outcome, WorkTree]] = Once()  # for the gates that come after them
        self._bytecode = Bytecode(installer.stage)
        tests = all_gates(self._config, "v1", "v2")
        self._followed = {earlier for gate in tests for earlier in gates_before(self._config, gate)}

    def run(self, run: Run, conditions: Conditions) -> Outcome:
        conditions = replace(conditions, plain=run.plain)
        if run.gate in self._followed and not run.turn:
            return self._keeping(run, conditions)[0]
        outcome, tree = self._make(run, conditions)
        tree.close()
        return outcome

    def commit_of(self, tree: Tree) -> str:
        if not tree.edits:
            return tree.commit
        return self._commits.get(tree, lambda: self._store.commit(tree.commit, dict(tree.edits)))

    def forget(self, but: Tree | None = None, only: Tree | None = None) -> None:
        """Free the disk of the trees that will not be asked for again."""
        for run in [run for run in list(self._kept.made) if run.tree != but and only in (None, run.tree)]:
            self._kept.made.pop(run)[1].close()
        for tree in [tree for tree in list(self._commits.made) if only in (None, tree)]:
            self._installer.forget(self._commits.made.pop(tree))

    def _keeping(self, run: Run, conditions: Conditions) -> tuple[Outcome, WorkTree]:
        key = replace(run, seconds=0, stops_early=False, is_meant_to_fail=False)
        return self._kept.get(key, lambda: self._make(run, conditions))

    def _make(self, run: Run, conditions: Conditions) -> tuple[Outcome, WorkTree]:
        commit, stage = self.commit_of(run.tree), self._stage
        origin = run.tree.commit if run.tree.edits else ""
        recipe = Recipe(commit, origin, run.tree.may_not_build, run.in_full, run.shows_it_to_setup)
        prepared = self._installer.prepared(recipe, conditions)
        refs = self._installer.checkouts.refs(commit, run.hides_the_change)
        layers = self._left_by_earlier(run, conditions) or (refs, *prepared.layers)
        tree = WorkTree(stage, layers, conditions)
        try:
            with self._bytecode.warming(run, tree):
                outcome = self._in_tree(run, commit, tree)
            if not (run.tree.edits or run.laid_over):
                is_quick = run.gate in all_gates(self._config, "v0")
                rewritten = prepared.rewritten(prepared.layers if is_quick else tree.stack())
                outcome.rewritten = [path for path in rewritten if self._must_stay(path)]
        except BaseException:
            tree.close()
            raise
        is_the_bases_own = run.tree == Tree(stage.upstream.commit) and not run.laid_over
        if is_the_bases_own and run.gate in all_gates(self._config, "v0", "v1"):
            self._installer.cache.share(str(run.gate), tree.written(), _COMPILER_CACHES)
        may_be_the_overlay = tree.is_an_overlay and not (run.is_meant_to_fail or outcome.timed_out)
        outcome.is_provisional = conditions.has_company or may_be_the_overlay
        return outcome, tree

    def _must_stay(self, path: str) -> bool:
        return not (self._installer.is_a_lock_file(path) or self._config.is_bookkeeping(path))

    def _left_by_earlier(self, run: Run, conditions: Conditions) -> Layers:
        """If the last of them failed, a later turn does not build on that."""
        if not run.after:
            return ()
        earlier = replace(run, gate=run.after[-1], after=run.after[:-1], laid_over=(), left_out=(), seconds=0)
        outcome, tree = self._keeping(replace(earlier, turn=0, plain=False), conditions)
        if outcome.exit and run.turn:
            tree = self._keeping(replace(earlier, turn=1), conditions)[1]
        return tree.stack()

    def _in_tree(self, run: Run, commit: str, tree: WorkTree) -> Outcome:
        base = commit if run.hides_the_change else run.base
        gate = for_change(run.gate, self._store, base, commit, self._config)
        if not gate:
            return Outcome(0, 0, tests={} if has_report(run.gate.run) else None)
        if run.hides_the_change:
            gate = Gate(fill(run.gate.run, {"base": "HEAD"}), gate.package)
        self._stage.progress.doing(f"gate: {gate.run}")
        files = {f"tree/{path}": content for path, content in run.laid_over}
        command = _to_first_failure(gate.run) if run.stops_early else gate.run
        files |= {probe_log.PATH: b""} if run.is_probed else {}
        values: Variables = {}
        if run.left_out:
            command, values = self._leaving_out(run.left_out, command, files)
        tree.put(files)
        reports = tree.room.scratch / "reports"
        reports.mkdir()
        reports.chmod(0o777)
        traffic = Traffic()
        access = Access(
            services=True, values=values, watched=run.watched, names_hosts=run.names_hosts, traffic=traffic
        )
        result = tree.run(with_reports_in(reports, command), access, run.seconds, gate.package)
        if commit != run.base:
            self._stage.sandbox.traffic.add(traffic)
        outcome = read_outcome(
            gate, result, reports, tree.room.tree, self._config, Sources(self._store, commit)
        )
        outcome.refusals = traffic.refusals
        outcome.reached = probe_log.read(tree.written()) if run.is_probed else None
        if outcome.refusals and not outcome.ok:
            outcome.advice = " ".join(outcome.refusals)
        return outcome

    def _leaving_out(self, tests: Strings, command: str, files: dict[str, bytes]) -> tuple[str, Variables]:
        """Every runner is told, in variables that pass through a wrapper. Its helper lies beside the tree."""
        work = self._stage.work
        files["left-out.txt"] = "".join(f"{test}\n" for test in tests).encode(errors="replace")
        values = {LEAVE_OUT: f"{work}/left-out.txt"}
        for language in LANGUAGES:
            command = language.leaving_out(command, tests)
            if helper := language.leave_out_helper:
                files[helper.name] = helper.source.read_bytes()
                option = helper.option.format(folder=work)
                values[helper.variable] = f"{self._config.env.get(helper.variable, '')} {option}".strip()
                command = re.sub(rf"\b({helper.variable})=", r'\1="$\1 "', command)  # if it sets its own
        return command, values


def _to_first_failure(command: str) -> str:
    for language in LANGUAGES:
        for whole, brief in language.first_failure.items():
            command = re.sub(whole, brief, command)
    return command


def ecosystem_for(config: Config) -> Ecosystem:
    def is_input(path: str) -> bool:
        return paths.matches(path, config.install_from or paths.MANIFESTS)

    return Ecosystem(is_input, [lock for locks in paths.LOCK_FILES.values() for lock in locks], _unlocked)


def _unlocked(command: str) -> str:
    for language in LANGUAGES:
        for strict, lenient in language.unlock.items():
            command = re.sub(strict, lenient, command)
    return command
