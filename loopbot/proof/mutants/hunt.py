"""Running the tests on one mutant, in a clean tree like any gate's, within the time that is left."""

import time
from collections.abc import Sequence
from enum import Enum, auto

from msgspec.structs import replace

from loopbot.core.errors import SetupFailed
from loopbot.proof.judge.trial import Trial
from loopbot.proof.outcome import Outcome, flake_key
from loopbot.proof.run import Run, Tree
from loopbot.proof.runner import Runner
from loopbot.sandbox.work_tree import Conditions

HANG_FACTOR = 5  # times what the same command took to pass
LEAST_HANG_SECONDS = 10
MEMORY_FACTOR = 3  # times what the same command used to pass
SPARE_BYTES = 2**29


class Fate(Enum):
    CAUGHT = auto()
    SURVIVED = auto()
    NOT_BUILT = auto()  # or it failed without naming a test
    NOT_TRIED = auto()


class Hunt:
    """With one list of runs, all of which passed on the change."""

    def __init__(self, trial: Trial, runner: Runner, runs: Sequence[Run], deadline: float) -> None:
        self._runner, self._deadline = runner, deadline
        self._passes = {run: trial.observe("V1", run, "change") for run in runs}
        self._flakes, self._suite = trial.seen.flakes, trial.gates("v1")

    @property
    def seconds(self) -> float:
        return sum(outcome.seconds for outcome in self._passes.values())

    @property
    def is_usable(self) -> bool:
        return bool(self._passes)

    def fate_of(self, mutant: Tree) -> Fate:
        try:
            fates = (self._under(replace(run, tree=mutant), passed) for run, passed in self._passes.items())
            return next((fate for fate in fates if fate is not Fate.SURVIVED), Fate.SURVIVED)
        except SetupFailed:
            return Fate.NOT_BUILT if time.monotonic() < self._deadline else Fate.NOT_TRIED
        finally:
            self._runner.forget(only=mutant)

    def _under(self, run: Run, passed: Outcome) -> Fate:
        if time.monotonic() >= self._deadline:
            return Fate.NOT_TRIED
        steady = [test for test in passed.named("passed") if not self._is_flaky(test, passed)]
        is_steady = not passed.symptoms and len(steady) == len(passed.named("passed"))
        hang = max(HANG_FACTOR * passed.seconds, LEAST_HANG_SECONDS)
        most_memory = MEMORY_FACTOR * passed.peak_bytes + SPARE_BYTES
        run = replace(run, seconds=hang, stops_early=is_steady, left_out=passed.failed_names)
        outcome = self._runner.run(run, Conditions(deadline=self._deadline, most_memory=most_memory))
        if outcome.timed_out:
            return Fate.CAUGHT if outcome.seconds >= hang else Fate.NOT_TRIED
        results = outcome.results_as_in(passed, loosely=True)
        if outcome.out_of_memory or "failed" in map(results.get, steady):
            return Fate.CAUGHT
        is_whole = outcome.names_its_failures and all(results.get(test) == "passed" for test in steady)
        neither_ran = passed.ran_nothing and outcome.ran_nothing
        return Fate.SURVIVED if outcome.ok or is_whole or neither_ran else Fate.NOT_BUILT

    def _is_flaky(self, test: str, passed: Outcome) -> bool:
        is_known = any(flake_key(gate, test) in self._flakes for gate in self._suite)
        return is_known or passed.tally(test).failed > 0 or test in passed.doubted
