"""Running tests again until the evidence tells. The counts are kept with the gate's first outcome."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from loopbot.core.settings.packages import Gate, is_within, parts
from loopbot.git.store import Changed
from loopbot.proof import paths
from loopbot.proof.change import TooLarge, read_files
from loopbot.proof.collect import Gates
from loopbot.proof.identity import counterparts
from loopbot.proof.outcome import WHOLE_GATE, Outcome, Tally
from loopbot.proof.placeholders import has_report
from loopbot.proof.suite import defines, for_files

# For a test that fails 30% of the time, each count is wrong less than once in a hundred.
RUNS_TO_SEE_A_PASS = 7
RUNS_TO_SEE_A_FAILURE = 15
RUNS_TO_CONFIRM_A_FAILURE = 5
QUICK_SECONDS = 5  # a gate this quick is run whole, which keeps each test among its neighbours


class Reruns:
    """Of one gate on one tree."""

    def __init__(self, gates: Gates, commit: str, gate: Gate, base: str) -> None:
        self._gates, self._commit, self._gate, self._base = gates, commit, gate, base
        self.first = gates.run(commit, gate, base)
        self.output = self.first.output  # of a run that failed
        self.was_narrowed = False
        self._whole_runs = 1

    @property
    def wavering(self) -> list[str]:
        """The tests that passed at first, and failed in a later run."""
        statuses = self.first.tests or {}
        return [t for t, tally in self.first.tallies.items() if tally.failed and statuses.get(t) == "passed"]

    def until_passed(
        self, tests: Sequence[str], most: int = RUNS_TO_SEE_A_PASS, whole: bool = False
    ) -> list[str]:
        """Those that never did."""
        return self._until(tests, lambda tally: tally.has_passed, most, whole)

    def until_failed(self, tests: Sequence[str], most: int = RUNS_TO_SEE_A_FAILURE) -> list[str]:
        """Those that never did."""
        return self._until(tests, lambda tally: tally.failed > 0, most, whole=False)

    def _until(
        self, tests: Sequence[str], is_settled: Callable[[Tally], bool], most: int, whole: bool
    ) -> list[str]:
        seconds_left = self._gates.config.limits.gate_minutes * 60
        gate = None
        for _ in range(most):
            tallies = {test: self.first.tally(test) for test in tests}
            unsettled = [
                test for test, tally in tallies.items() if not is_settled(tally) and tally.runs < most
            ]
            if not unsettled or seconds_left <= 0:
                break
            gate = gate or (self._gate if whole else self._narrowed(unsettled))
            outcome = self._gates.run_afresh(self._commit, gate, self._base)
            seconds_left -= outcome.seconds
            self.output = self.output or outcome.output
            if gate == self._gate:
                self._count_others(outcome, unsettled)
            if self._count(outcome, unsettled):
                self.was_narrowed = self.was_narrowed or gate != self._gate
            else:
                gate = self._gate
        return [test for test in tests if not is_settled(self.first.tally(test))]

    def _count(self, outcome: Outcome, tests: list[str]) -> bool:
        """Says whether all of them ran."""
        first, same = self.first, counterparts(self.first.tests or (), outcome.tests or ())
        statuses = {test: (outcome.tests or {})[same[test]] for test in tests if test in same}
        statuses |= {WHOLE_GATE: "passed" if outcome.ok else "failed"} if WHOLE_GATE in tests else {}
        ran = [test for test, status in statuses.items() if status != "skipped"]
        for test in ran:
            tally, failed = first.tally(test), statuses[test] == "failed"
            differs = failed and outcome.symptoms.get(same.get(test, "")) != first.symptoms.get(test)
            first.tallies[test] = Tally(tally.failed + failed, tally.runs + 1, tally.varies or differs)
        return len(ran) == len(tests)

    def _count_others(self, outcome: Outcome, asked: list[str]) -> None:
        """A failure is evidence, whichever test the run was made for."""
        first, passed = self.first, self.first.named("passed")
        results = outcome.results_as_in(first)
        others = {*(test for test in passed if results.get(test) == "failed"), *self.wavering} - {*asked}
        first.tallies |= {test: Tally(0, self._whole_runs) for test in others - first.tallies.keys()}
        self._count(outcome, sorted(others))
        self._whole_runs += 1

    def _narrowed(self, tests: list[str]) -> Gate:
        """`focused` for the files that hold these tests, where the gate is slow and that can be told."""
        config, store, package = self._gates.config, self._gates.store, self._gate.package
        focused = parts(config)[package].focused
        if self.first.seconds < QUICK_SECONDS or not has_report(focused) or WHOLE_GATE in tests:
            return self._gate
        listed = store.listing(self._commit).items()
        found = [Changed(path, None, blob) for path, blob in listed if is_within(path, package)]
        found = [each for each in found if paths.is_test(each.path, config) and paths.is_runnable(each.path)]
        with suppress(TooLarge):
            files = read_files(store, found)
            holders = [[file for file in files if defines(file, file.new, test)] for test in tests[:50]]
            if all(holders) and len(tests) <= 50:
                return for_files(
                    Gate(focused, package), [f for f in files if any(f in each for each in holders)]
                )
        return self._gate
