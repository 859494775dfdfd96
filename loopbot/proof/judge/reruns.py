"""Running tests again until the evidence tells. The counts are kept with the gate's first outcome."""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from loopbot.core import clock
from loopbot.core.settings.packages import Gate, parts
from loopbot.proof.identity import counterparts, name_of
from loopbot.proof.judge.observations import Observations
from loopbot.proof.outcome import WHOLE_GATE, Flake, Outcome, Tally, flake_key
from loopbot.proof.placeholders import has_report
from loopbot.proof.run import Run
from loopbot.proof.suite import Suite, defines, for_files

# For a test that fails 30% of the time, each count is wrong less than once in a hundred.
RUNS_TO_SEE_A_PASS = 7
RUNS_TO_SEE_A_FAILURE = 15
RUNS_TO_CONFIRM_A_FAILURE = 5
QUICK_SECONDS = 5  # a gate this quick is run whole, which keeps each test among its neighbours
MOST_NARROWED = 50

Tests = Sequence[str]


class Reruns:
    """Of one gate on one tree."""

    def __init__(self, seen: Observations, run: Run, suite: Suite) -> None:
        self._seen, self.run, self._suite = seen, run, suite
        self.first = seen.of(run)
        self.output = self.first.output  # of a run that failed
        self.was_narrowed = False
        self._whole_runs = 1

    @property
    def wavering(self) -> list[str]:
        """The tests that passed at first, and failed in a later run."""
        passed = {*self.first.named("passed"), *([WHOLE_GATE] if self.first.ok else [])}
        return [test for test, tally in self.first.tallies.items() if tally.failed and test in passed]

    def until_passed(self, tests: Tests, most: int = RUNS_TO_SEE_A_PASS, whole: bool = False) -> list[str]:
        """Those that never did."""
        return self._until(tests, lambda tally: tally.has_passed, most, whole)

    def until_failed(self, tests: Tests, most: int = RUNS_TO_SEE_A_FAILURE) -> list[str]:
        """Those that never did."""
        return self._until(tests, lambda tally: tally.failed > 0, most, whole=False)

    def remember_as_flaky(self, test: str) -> None:
        self._seen.flakes[flake_key(self.run.gate, test)] = Flake(self.first.tally(test), round(clock.now()))

    def remembered(self, test: str) -> Flake | None:
        return self._seen.flakes.get(flake_key(self.run.gate, test))

    def _until(self, tests: Tests, is_settled: Callable[[Tally], bool], most: int, whole: bool) -> list[str]:
        def still_open() -> list[str]:
            tallies = {test: self.first.tally(test) for test in tests}
            return [test for test, tally in tallies.items() if not is_settled(tally) and tally.runs < most]

        seconds_left = self._seen.config.limits.gate_minutes * 60
        ways = self._ways(still_open, whole)
        way = next(ways) if still_open() else None
        while way and (wanted := still_open()) and seconds_left > 0:
            run = way()
            outcome = self._seen.again(self._in_a_used_tree(run, wanted), self.first)
            seconds_left -= outcome.seconds
            if not self._take(run, outcome, wanted):
                way = next(ways, None)
        return [test for test in tests if not is_settled(self.first.tally(test))]

    def _ways(self, still_open: Callable[[], list[str]], whole: bool) -> Iterator[Callable[[], Run]]:
        """Of reaching the tests, cheapest first. The last is for a runner that stops at another's failure."""
        if not whole and (narrowed := self._narrowed(still_open())):
            yield lambda: replace(self.run, gate=narrowed)
        yield lambda: self.run
        if self.first.explained:
            others = set(self.first.failed_names)
            yield lambda: replace(self.run, left_out=tuple(sorted(others - set(map(name_of, still_open())))))

    def _in_a_used_tree(self, run: Run, tests: list[str]) -> Run:
        """Before a failure is called steady, it gets a try where it has run before, on a plain copy."""
        tallies = [self.first.tally(test) for test in tests]
        is_due = all(tally.failed == tally.runs == RUNS_TO_CONFIRM_A_FAILURE - 1 for tally in tallies)
        return replace(run, after=(*run.after, run.gate), plain=True) if is_due else run

    def _take(self, run: Run, outcome: Outcome, wanted: list[str]) -> bool:
        """Says whether any of them ran."""
        self.output = self.output or outcome.output
        if run.gate == self.run.gate:
            self._count_others(outcome, wanted)
            if outcome.ok and self.first.names_its_failures and not self.first.fails_without_them:
                self.first.explained = True
        ran = self._count(outcome, wanted)
        self.was_narrowed = self.was_narrowed or (bool(ran) and run.gate != self.run.gate)
        return bool(ran)

    def _count(self, outcome: Outcome, tests: list[str]) -> list[str]:
        first, same = self.first, counterparts(self.first.tests or (), outcome.tests or (), loosely=True)
        statuses = {test: (outcome.tests or {})[same[test]] for test in tests if test in same}
        statuses |= {WHOLE_GATE: "passed" if outcome.ok else "failed"} if WHOLE_GATE in tests else {}
        ran = [test for test, status in statuses.items() if status != "skipped"]
        for test in ran:
            tally, failed = first.tally(test), statuses[test] == "failed"
            differs = failed and outcome.symptoms.get(same.get(test, "")) != first.symptoms.get(test)
            first.tallies[test] = Tally(tally.failed + failed, tally.runs + 1, tally.varies or differs)
        return ran

    def _count_others(self, outcome: Outcome, asked: list[str]) -> None:
        """A failure is evidence, whichever test the run was made for."""
        first, passed = self.first, self.first.named("passed")
        results = outcome.results_as_in(first, loosely=True)
        others = {*(test for test in passed if results.get(test) == "failed"), *self.wavering} - {*asked}
        first.tallies |= {test: Tally(0, self._whole_runs) for test in others - first.tallies.keys()}
        self._count(outcome, sorted(others))
        self._whole_runs += 1

    def _narrowed(self, tests: list[str]) -> Gate | None:
        """`focused` for the files that hold these tests, where the gate is slow and that can be told."""
        package = self.run.gate.package
        focused = parts(self._seen.config)[package].focused
        is_worth_it = self.first.seconds >= QUICK_SECONDS and len(tests) <= MOST_NARROWED
        if not (is_worth_it and has_report(focused)) or WHOLE_GATE in tests:
            return None
        files = self._suite.test_files_in(self.run.tree, package)
        holders = [[file for file in files if defines(file, file.new, test)] for test in tests]
        chosen = [file for file in files if any(file in each for each in holders)]
        return for_files(Gate(focused, package), chosen) if all(holders) else None
