"""Doing runs side by side. A result never depends on it: a run that had company says so, and others have none."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress

from loopbot.core.errors import SetupFailed
from loopbot.proof.outcome import Outcome
from loopbot.proof.run import Run
from loopbot.sandbox.work_tree import Conditions


class Pool:
    """For one thread to use."""

    def __init__(self, make: Callable[[Run, Conditions], Outcome], jobs: int) -> None:
        self._make, self._jobs = make, jobs
        self._threads = ThreadPoolExecutor(jobs)
        self._begun: dict[Run, Future[Outcome]] = {}
        self._done: dict[Run, Outcome] = {}
        self._stopped: list[Run] = []  # they start afresh when one of them is asked for
        self._called_off = threading.Event()
        self._in_company = Conditions(has_company=True, is_called_off=self._called_off.is_set)

    def begin(self, runs: Iterable[Run]) -> None:
        """Those that will be asked for, in the order in which they should start."""
        for run in runs if self._jobs > 1 else ():
            if run not in self._begun and run not in self._done:
                self._begun[run] = self._threads.submit(self._make, run, self._in_company)

    def __getitem__(self, run: Run) -> Outcome:
        if run.turn:
            return self._alone(run)
        if run not in self._done:
            self._done[run] = self._beside_others(run) or self._alone(run)
        return self._done[run]

    @contextmanager
    def open(self) -> Iterator[None]:
        """What was not asked for by the end is stopped."""
        try:
            yield
        finally:
            self._stop()
            self._begun, self._done, self._stopped = {}, {}, []

    def _beside_others(self, run: Run) -> Outcome | None:
        if run in self._stopped:
            self.begin([run, *self._stopped])
            self._stopped = []
        with suppress(SetupFailed):  # that, too, must show with nothing beside it
            if run in self._begun:
                return self._begun[run].result()
            if not all(future.done() for future in self._begun.values()):
                return self._make(run, self._in_company)  # at once, since the judge is waiting
        return None

    def _alone(self, run: Run) -> Outcome:
        """A commit's own failure is not kept back for the others. After a mixed tree's, the proof mostly goes on."""
        if run.tree.edits:
            wait(self._begun.values())
        self._stop()
        return self._make(run, Conditions())

    def _stop(self) -> None:
        unfinished = [run for run, future in self._begun.items() if not future.done()]
        futures = [self._begun.pop(run) for run in unfinished]
        self._called_off.set()
        wait([future for future in futures if not future.cancel()])
        self._called_off.clear()
        self._stopped += unfinished
