"""Running tests on mutants, each in a clean tree like any gate's, side by side and within the time that is left."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from enum import Enum, auto
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.errors import SetupFailed
from loopbot.core.settings.packages import gates_before
from loopbot.git.store import FILE
from loopbot.proof.collect import Collector
from loopbot.proof.judge.trial import Trial
from loopbot.proof.outcome import Outcome, flake_key
from loopbot.proof.run import Run, Tree
from loopbot.sandbox.work_tree import Conditions

HANG_FACTOR = 5  # times what the same command took to pass
LEAST_HANG_SECONDS = 10
MEMORY_FACTOR = 3  # times what the same command used to pass
SPARE_BYTES = 2**29

Job = TypeVar("Job")
Result = TypeVar("Result")
Passes = dict[Run, Outcome]  # runs that passed without a mutant


class Fate(Enum):
    CAUGHT = auto()
    SURVIVED = auto()
    NOT_BUILT = auto()  # or it failed without naming a test
    NOT_TRIED = auto()


class Breakage(Struct, frozen=True):
    path: str
    content: bytes | None
    mode: str
    is_laid_over: bool = False  # after `install` and `setup`, which spares running them again

    @property
    def can_be_laid_over(self) -> bool:
        return self.content is not None and self.mode == FILE


class Sighting(Struct, frozen=True):
    fate: Fate
    failures: list[str] = []  # what the tests that caught it said


def passes_of(trial: Trial, runs: Iterable[Run]) -> Passes:
    return {run: trial.outcomes.get(run) or trial.seen.of(run) for run in runs}


def seconds_of(passes: Passes) -> float:
    return sum(outcome.seconds for outcome in passes.values())


class Hunt:
    def __init__(self, trial: Trial, collector: Collector, seconds: float) -> None:
        self._runner, self._store = collector.runner, collector.store
        self._flakes, self._suite = trial.seen.flakes, trial.gates("v1")
        config = trial.config
        has_earlier_gates = any(gates_before(config, gate) for gate in self._suite)
        self.may_build = bool(
            config.install or config.setup or has_earlier_gates
        )  # something from the source
        self._deadline, self._called_off = time.monotonic() + seconds, threading.Event()
        self._workers = min(collector.stage.jobs, _cores())
        self._conditions = Conditions(
            has_company=self._workers > 1, is_called_off=self._called_off.is_set, deadline=self._deadline
        )
        self._turns: dict[Tree, threading.Lock] = {}  # two mutants may come to the same tree

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def in_order(
        self,
        jobs: Sequence[Job],
        is_wanted: Callable[[Job], bool],
        work_for: Callable[[Job], Callable[[], Result]],
    ) -> Iterator[tuple[Job, Result]]:
        """As if one at a time: a result is dropped if an earlier one has made its job unwanted."""
        waiting = deque(jobs)
        begun: deque[tuple[Job, Future[Result]]] = deque()
        with ThreadPoolExecutor(self._workers) as threads:
            try:
                while waiting or begun:
                    while waiting and len(begun) < 2 * self._workers - 1:
                        if is_wanted(job := waiting.popleft()):
                            begun.append((job, threads.submit(work_for(job))))
                    if begun:
                        job, future = begun.popleft()
                        if is_wanted(job):
                            yield job, future.result()
                        else:
                            future.cancel()
            finally:
                self._called_off.set()
                threads.shutdown(cancel_futures=True)
                self._called_off.clear()

    def under(self, passes: Passes, breakage: Breakage) -> Sighting:
        """Any thread may call this."""
        runs = {self._broken(run, breakage): passed for run, passed in passes.items()}
        if breakage.is_laid_over or not runs:
            return self._first_sighting(runs)
        tree = next(iter(runs)).tree
        with self._turns.setdefault(tree, threading.Lock()):
            try:
                return self._first_sighting(runs)
            finally:
                self._runner.forget(only=tree)

    def _broken(self, run: Run, breakage: Breakage) -> Run:
        path, content = breakage.path, breakage.content
        if breakage.is_laid_over and content is not None:
            return replace(run, laid_over=((path, content),), is_warm=True)
        edit = None if content is None else self._store.content(content, breakage.mode)
        tree = Tree(run.tree.commit, run.tree.with_files({path: edit}).edits, may_not_build=True)
        return replace(run, tree=tree, is_warm=not self.may_build)

    def _first_sighting(self, runs: Passes) -> Sighting:
        try:
            seen = (self._sighting(run, passed) for run, passed in runs.items())
            return next((each for each in seen if each.fate is not Fate.SURVIVED), Sighting(Fate.SURVIVED))
        except SetupFailed:
            return Sighting(Fate.NOT_BUILT if self.seconds_left > 0 else Fate.NOT_TRIED)

    def _sighting(self, run: Run, passed: Outcome) -> Sighting:
        if self.seconds_left <= 0:
            return Sighting(Fate.NOT_TRIED)
        steady = [test for test in passed.named("passed") if not self._is_flaky(test, passed)]
        is_steady = not passed.symptoms and len(steady) == len(passed.named("passed"))
        hang = max(HANG_FACTOR * passed.seconds, LEAST_HANG_SECONDS)
        most_memory = MEMORY_FACTOR * passed.peak_bytes + SPARE_BYTES
        run = replace(run, seconds=hang, stops_early=is_steady, left_out=passed.failed_names)
        outcome = self._runner.run(run, replace(self._conditions, most_memory=most_memory))
        if outcome.timed_out:
            return Sighting(Fate.CAUGHT if outcome.seconds >= hang else Fate.NOT_TRIED)
        results = outcome.results_as_in(passed, loosely=True)
        if outcome.out_of_memory or "failed" in map(results.get, steady):
            return Sighting(Fate.CAUGHT, list(outcome.failures.values()))
        is_whole = outcome.names_its_failures and all(results.get(test) == "passed" for test in steady)
        neither_ran = passed.ran_nothing and outcome.ran_nothing
        return Sighting(Fate.SURVIVED if outcome.ok or is_whole or neither_ran else Fate.NOT_BUILT)

    def _is_flaky(self, test: str, passed: Outcome) -> bool:
        is_known = any(flake_key(gate, test) in self._flakes for gate in self._suite)
        return is_known or passed.tally(test).failed > 0 or test in passed.doubted


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
