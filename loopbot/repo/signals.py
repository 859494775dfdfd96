"""Halting work from outside: SIGINT, SIGTERM, the run's deadline and a look for `/loop stop`.

Each arrives as a Halt in the main thread, wherever it is waiting, except in a shielded block.
"""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from loopbot.core.errors import Interrupted, LimitReached

LOOK_EVERY_SECONDS = 30.0


class _Shield:
    depth = 0
    deferred: Interrupted | None = None


@contextmanager
def shielded() -> Iterator[None]:
    """Finish this block before halting."""
    _Shield.depth += 1
    try:
        yield
    finally:
        _Shield.depth -= 1
    if _Shield.deferred and not _Shield.depth:
        halt, _Shield.deferred = _Shield.deferred, None
        raise halt


@contextmanager
def interruptible() -> Iterator[None]:
    """The first SIGINT or SIGTERM raises Interrupted. CI sends both, so later ones are ignored."""
    numbers = (signal.SIGINT, signal.SIGTERM)

    def interrupt(number: int, _: FrameType | None) -> None:
        for each in numbers:
            signal.signal(each, lambda *_: None)
        halt = Interrupted(f"interrupted by {signal.Signals(number).name}")
        if not _Shield.depth:
            raise halt
        _Shield.deferred = halt

    before = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def watched(seconds: float, look: Callable[[], None] | None = None) -> Iterator[None]:
    """Raise LimitReached after `seconds`, and until then call `look` now and again."""
    deadline = time.monotonic() + seconds

    def wind() -> None:
        signal.setitimer(signal.ITIMER_REAL, max(0.1, min(LOOK_EVERY_SECONDS, deadline - time.monotonic())))

    def ring(*_: object) -> None:
        if not _Shield.depth:
            if time.monotonic() >= deadline:
                raise LimitReached(f"the run's {seconds / 60:g} minutes are spent")
            if look:
                look()
        wind()

    before = signal.signal(signal.SIGALRM, ring)
    wind()
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
