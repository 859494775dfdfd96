"""From the probes that ran to the changed lines that no test runs, and the tests that run the others."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import islice

from msgspec.structs import replace

from loopbot.core.errors import SetupFailed
from loopbot.core.evidence import Line
from loopbot.core.settings.packages import Gate
from loopbot.proof import paths
from loopbot.proof.change import File
from loopbot.proof.coverage.carriers import probed
from loopbot.proof.coverage.probes import Probes
from loopbot.proof.identity import function_of
from loopbot.proof.judge import loading
from loopbot.proof.judge.red_green import green_run
from loopbot.proof.judge.trial import Trial
from loopbot.proof.languages import language_of
from loopbot.proof.lines.edited import is_a_tool
from loopbot.proof.outcome import Outcome
from loopbot.proof.run import Run

MOST_LINES = 5000


class Reach:
    def __init__(self, trial: Trial, probes: Probes) -> None:
        self._trial, self._probes = trial, probes
        suite, gates = trial.suite, trial.gates("v1") if probes else []
        self._own = [green_run(trial, gate) for gate in trial.focused] if probes else []
        # Where a test's line is gone, the old tests alone can hold the change, so they see its very bytes.
        may_carry = suite.old_tests() != suite.head and not any(file.loses_a_line for file in suite.edited)
        self._old = [trial.run_of(gate, suite.old_tests()) for gate in gates] if may_carry else []
        self.carriers = [*self._own, *self._old]
        self._is_begun = False

    @property
    def own_runs(self) -> list[Run]:
        """With no other carrier, the suite with probes takes the place of the one that fails on load."""
        return [] if self._old or not self._probes else list(map(self._with_probes, self._trial.gates("v1")))

    def runs_after(self, own: list[Outcome]) -> list[Run]:
        """Those that will be needed, given what the change's own tests have run."""
        self._is_begun = bool(self.own_runs and self._probes.unhit(_hits(own)))
        return self.own_runs if self._is_begun else []

    def collect(self) -> list[Outcome]:
        """Those runs, before the pool drops them."""
        return self._of_the_whole if self._is_begun else []

    def is_seen_loaded(self, files: list[File]) -> bool:
        wanted = {number for file in files for number in self._probes.of_file(file.path)}
        return bool(wanted) and not wanted.isdisjoint(_hits(self._carried(self._old) or self._of_the_whole))

    @cached_property
    def not_run(self) -> dict[str, set[int]]:
        """Only what is sure: every test that passes on the change has passed with the probes."""
        if not (self._probes.unhit(self._all_hits) and (self._are_carriers_enough or self._of_the_whole)):
            return {}
        trial = self._trial
        slow = [gate for gate in trial.gates("v2") if trial.run_of(gate, trial.suite.head) in trial.outcomes]
        by_the_slow = self._made_with_probes(slow)
        if len(by_the_slow) < len(slow):
            return {}
        unhit = self._probes.unhit(self._all_hits | _hits(by_the_slow))
        silent = [file for file in trial.suite.source if file.path in unhit and not self.loads(file.path)]
        mute = [file for file in silent if (how := language_of(file.path).probing) and how.may_be_mute]
        in_doubt = {file.path for file in mute} if mute and loading.loads_any(self._trial, mute) else set()
        return {path: lines for path, lines in unhit.items() if path not in in_doubt}

    def as_lines(self) -> list[Line]:
        """Those of pinned files come first, so that the limit cannot lift their hold."""
        config = self._trial.config
        listed = sorted(path for path in self.not_run if self.loads(path) or not is_a_tool(path, config))
        listed.sort(key=lambda path: not paths.matches(path, config.pinned))
        lines = (Line(path, line) for path in listed for line in sorted(self.not_run[path]))
        return list(islice(lines, MOST_LINES))

    def loads(self, path: str) -> bool:
        return not self._probes.of_file(path).isdisjoint(self._all_hits)

    def misses_own_tests(self, path: str, line: int) -> bool:
        """Whether the change's own tests are known not to run the line."""
        number = self._probes.of_lines.get(path, {}).get(line)
        return number is not None and self._own_hits is not None and number not in self._own_hits

    def test_files(self, path: str, line: int) -> list[File]:
        """Some of those that run the line."""
        words = self._all_hits.get(self._probes.of_lines.get(path, {}).get(line, -1), ())
        found = {
            file.path: file
            for word in words
            for place, file in self._by_last_name.get(posixpath.basename(word), ())
            if f"/{word}".endswith(f"/{place}") or f"/{place}".endswith(f"/{word}")
        }
        return [found[path] for path in sorted(found)]

    @cached_property
    def _by_last_name(self) -> dict[str, list[tuple[str, File]]]:
        found = defaultdict(list)
        for file in self._trial.suite.test_files_in(self._trial.suite.head, ""):
            for place in (file.path, posixpath.dirname(f"tree/{file.path}")):
                found[posixpath.basename(place)].append((place, file))
        return found

    @cached_property
    def _own_hits(self) -> dict[int, set[str]] | None:
        return _hits(carried) if (carried := self._carried(self._own)) else None

    @cached_property
    def _all_hits(self) -> dict[int, set[str]]:
        hits = _hits([*self._carried(self._own), *self._carried(self._old)])
        is_settled = (hits and not self._probes.unhit(hits)) or self._are_carriers_enough
        return hits if is_settled else hits | _hits(self._of_the_whole)

    def _carried(self, runs: list[Run]) -> list[Outcome]:
        """Empty unless all were made with their probes."""
        outcomes = [self._trial.outcomes.get(run) for run in runs]
        carried = [each for each in outcomes if each and each.reached is not None]
        return carried if len(carried) == len(runs) else []

    @cached_property
    def _are_carriers_enough(self) -> bool:
        """The old tests and the change's own are all that there are, unless a helper or a fixture has changed."""
        trial, own, old = self._trial, self._carried(self._own), self._carried(self._old)
        has_own = {run.gate.package for run in self._own} if own else set()
        if not old or trial.suite.support or trial.suite.by_package(trial.suite.runnable).keys() - has_own:
            return False
        return all(self._passes_as_many(gate, [*own, *old]) for gate in trial.gates("v1"))

    @cached_property
    def _of_the_whole(self) -> list[Outcome]:
        return self._made_with_probes(self._trial.gates("v1")) if self._probes else []

    def _with_probes(self, gate: Gate) -> Run:
        return probed(self._trial.run_of(gate, self._trial.suite.head), self._probes)

    def _made_with_probes(self, gates: list[Gate]) -> list[Outcome]:
        """Empty if the probes make a difference to any of them."""
        outcomes = []
        for gate in gates:
            left_out = self._trial.on_change("V1", gate).failed_names
            try:
                outcome = self._trial.seen.results[replace(self._with_probes(gate), left_out=left_out)]
            except SetupFailed:
                return []
            self._trial.log("V2", gate, "coverage", outcome)
            has_ended = outcome.ok or outcome.names_its_failures or outcome.ran_nothing
            if outcome.reached is None or not (has_ended and self._passes_as_many(gate, [outcome])):
                return []
            outcomes.append(outcome)
        return outcomes

    def _passes_as_many(self, gate: Gate, outcomes: list[Outcome]) -> bool:
        passed = {function_of(test) for each in outcomes for test in each.named("passed")}
        return passed.issuperset(map(function_of, self._trial.on_change("V1", gate).named("passed")))


def _hits(outcomes: Iterable[Outcome]) -> dict[int, set[str]]:
    hits: dict[int, set[str]] = {}
    for outcome in outcomes:
        for number, words in (outcome.reached or {}).items():
            hits.setdefault(number, set()).update(words)
    return hits
