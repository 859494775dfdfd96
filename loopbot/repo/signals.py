"""Halting work from outside: a signal, the run's deadline and a look for `/loop stop`.

Each arrives as a Halt in the main thread, wherever it is waiting, except in a shielded block.
"""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from loopbot.core.errors import Interrupted, LimitReached

LOOK_EVERY_SECONDS = 30.0
_UNDER_NOHUP = (signal.SIGHUP, signal.SIG_IGN)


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
    """The first of these signals raises Interrupted. CI sends two, so later ones are ignored."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def interrupt(number: int, _: FrameType | None) -> None:
        for each in heeded:
            signal.signal(each, lambda *_: None)
        halt = Interrupted(f"interrupted by {signal.Signals(number).name}")
        if not _Shield.depth:
            raise halt
        _Shield.deferred = halt

    heeded = [number for number in numbers if (number, signal.getsignal(number)) != _UNDER_NOHUP]
    before = {number: signal.signal(number, interrupt) for number in heeded}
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
