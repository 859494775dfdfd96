"""Gates that run early, beside the ladder's own, on trees that it will come to later.

The ladder asks for its runs in the usual order, and gets one that was made early in place of a new one.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from loopbot.core.errors import LoopbotError
from loopbot.proof.outcome import Outcome
from loopbot.sandbox.workspace import Workspace

Run = Callable[[Workspace], Outcome]


class Lanes:
    def __init__(self, main: Workspace) -> None:
        self._main, self._called_off = main, threading.Event()
        self.count = main.stage.config.limits.jobs - 1 if main.stage.keeps_trees_apart else 0
        self._workspaces: dict[int, Workspace] = {}
        self._threads: dict[int, ThreadPoolExecutor] = {}
        self._runs: defaultdict[Hashable, list[Future[Outcome]]] = defaultdict(list)

    @property
    def are_in_use(self) -> bool:
        return bool(self._threads)

    @contextmanager
    def open(self) -> Iterator[None]:
        """What was not asked for by the end is stopped."""
        self._called_off.clear()
        try:
            yield
        finally:
            self._called_off.set()
            for thread in self._threads.values():
                thread.shutdown(cancel_futures=True)
            self._threads.clear()
            self._runs.clear()

    def start(self, lane: int, what: Hashable, run: Run) -> None:
        """Each lane makes its runs in turn. With too few lanes, the last takes the rest."""
        lane = min(lane, self.count - 1)
        if lane not in self._workspaces:
            self._workspaces[lane] = self._main.alongside(self._called_off)
        if lane not in self._threads:
            self._threads[lane] = ThreadPoolExecutor(1)
        self._runs[what].append(self._threads[lane].submit(run, self._workspaces[lane]))

    def take(self, what: Hashable) -> Outcome | None:
        """None if the caller must make the run: none was begun, or it came to no verdict."""
        runs = self._runs[what]
        if not runs or (run := runs.pop(0)).cancel():
            return None
        try:
            outcome = run.result()
        except LoopbotError:
            return None
        return None if outcome.timed_out else outcome
