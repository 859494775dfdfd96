"""What a step returns. `finish` commits its events, and puts its detail on the receipt."""

from collections.abc import Callable

from msgspec import Struct

from loopbot.core.events import Delivery, Event
from loopbot.core.evidence import Proof


class _Result(Struct, frozen=True):
    detail: str
    events: list[Event] = []


class Ship(_Result, frozen=True, kw_only=True):
    """Push the delivery's branch together with the events."""

    delivery: Delivery
    expected: str | None  # where that branch must still stand; None if it is new
    instead: "Callable[[], Ship] | None" = None  # what to push if the branch has moved, or refuses


class Wait(_Result, frozen=True):
    """The item waits for a person, or for a later run."""

    run_again: bool = False  # the facts moved under this run, so the next should start at once


class Fail(_Result, frozen=True):
    """The work failed. The events say whether the item is stuck."""


class Close(_Result, frozen=True):
    """The item is over, and nothing is published."""

    proof: Proof | None = None  # of a person's branch, if that is what was asked for
    is_idle: bool = False


Result = Ship | Wait | Fail | Close
