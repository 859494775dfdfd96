"""Halting work from outside: a signal, a time limit, or a thread that watches for something.

Each arrives as a Halt in the main thread, wherever it is waiting, except in a shielded block. The handlers
wait for no lock that the interrupted code could hold.
"""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from loopbot.core.errors import Halt, Interrupted, LimitReached, LoopbotError

Look = Callable[[], None] | None

LOOK_EVERY_SECONDS = 30.0
SECONDS_AFTER_A_SIGNAL = 5.0  # CI kills a cancelled job after about seven
RING_AGAIN_SECONDS = 5.0  # Python drops an exception that is raised in a finaliser


class _Shield(threading.local):
    depth = 0
    deferred: Halt | None = None


_shield = _Shield()


@contextmanager
def shielded() -> Iterator[None]:
    """Finish this block before halting."""
    _shield.depth += 1
    try:
        yield
    finally:
        _shield.depth -= 1
        if _shield.deferred and not _shield.depth:
            halt, _shield.deferred = _shield.deferred, None
            raise halt


def _halt(halt: Halt) -> None:
    if not _shield.depth:
        raise halt
    if not isinstance(_shield.deferred, Interrupted):
        _shield.deferred = halt


def _send_to_the_main_thread(number: int) -> None:
    signal.pthread_kill(threading.main_thread().ident or 0, number)


def _ignore(number: int, frame: FrameType | None) -> None:
    """Not SIG_IGN, which child processes would inherit."""


@contextmanager
def interruptible() -> Iterator[None]:
    """The first SIGINT, SIGTERM or SIGHUP raises Interrupted. CI sends two, so later ones are ignored.

    What tidies up after it has some seconds. Then it is interrupted too, shielded or not.
    """
    heeded = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        heeded.append(signal.SIGHUP)
    overdue, over = threading.Event(), threading.Event()
    arrivals, bell = os.pipe()  # Python writes each signal's number here, whichever thread got it
    os.set_blocking(bell, False)
    first: list[str] = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        if over.is_set():
            return
        if overdue.is_set():
            raise Interrupted(first[0])
        if not first:
            first.append(f"interrupted by {signal.Signals(number).name}")
            _halt(Interrupted(first[0]))

    def insist() -> None:
        while (number := os.read(arrivals, 1)[0]) not in heeded:
            if over.is_set():
                return
        # Handlers run in the main thread alone, and a signal that another thread got does not end its wait.
        _send_to_the_main_thread(number)
        patience = SECONDS_AFTER_A_SIGNAL
        while not over.wait(patience):
            overdue.set()
            _send_to_the_main_thread(signal.SIGTERM)
            patience = 0.5

    timer = threading.Thread(target=insist, daemon=True)
    timer.start()
    earlier_bell = signal.set_wakeup_fd(bell, warn_on_full_buffer=False)
    before = {number: signal.signal(number, interrupt) for number in heeded}
    try:
        yield
    finally:
        over.set()
        signal.set_wakeup_fd(earlier_bell)
        os.write(bell, b"\0")
        timer.join()
        os.close(arrivals)
        os.close(bell)
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def watched(seconds: float, late: str = "", look: Look = None) -> Iterator[None]:
    """Raise LimitReached(late) after `seconds`. Until then a thread calls `look`, whose Halt arrives here."""
    deadline = time.monotonic() + seconds
    found: list[Halt] = []
    over = threading.Event()

    def ring(number: int, frame: FrameType | None) -> None:
        if found or time.monotonic() >= deadline:
            _halt(found[0] if found else LimitReached(late))

    def keep_looking() -> None:
        while look and not over.wait(LOOK_EVERY_SECONDS):
            try:
                with suppress(LoopbotError, OSError):  # the next look may do better
                    look()
            except Halt as halt:
                found.append(halt)
                _send_to_the_main_thread(signal.SIGALRM)

    signal.signal(signal.SIGALRM, ring)
    try:
        signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.1), RING_AGAIN_SECONDS)
        threading.Thread(target=keep_looking, daemon=True).start()
        yield
    finally:
        signal.signal(signal.SIGALRM, _ignore)  # a slow look may still ring
        signal.setitimer(signal.ITIMER_REAL, 0)
        over.set()
