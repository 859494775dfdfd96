"""What a halt or an error means for the item that was being worked on. Pure."""

from enum import Enum, auto
from types import UnionType

from loopbot.core import errors
from loopbot.core.events import Event, Kept, Paused
from loopbot.core.item import Item
from loopbot.core.text import one_line
from loopbot.loop import transitions
from loopbot.loop.results import Fail, Wait


class When(Enum):
    ALWAYS = auto()
    CLAIM_LOST = auto()  # or the item was closed
    CALLS_MODEL = auto()
    HAS_PAID = auto()
    ON_ITS_OWN_BRANCH = auto()  # as opposed to the default branch, which every item shares


class Effect(Enum):
    NONE = auto()
    CUT_OFF = auto()  # it waits for `/loop retry`, or with no thread spends an attempt
    FAILED_ATTEMPT = auto()
    PAUSE = auto()  # the next run takes up the work
    COUNTED_PAUSE = auto()  # the same, for what may come again on every run; `limits.attempts` bounds these


PAUSES = (Effect.PAUSE, Effect.COUNTED_PAUSE)

# The first row that fits applies.
_TABLE: tuple[tuple[type | UnionType, When, Effect], ...] = (
    (errors.Cause, When.CLAIM_LOST, Effect.NONE),
    (errors.Interrupted, When.CALLS_MODEL, Effect.CUT_OFF),
    (errors.Interrupted | errors.Stopped, When.ALWAYS, Effect.NONE),
    (errors.LimitReached, When.ALWAYS, Effect.COUNTED_PAUSE),
    (errors.Refused, When.HAS_PAID, Effect.COUNTED_PAUSE),
    (errors.UsageError, When.ON_ITS_OWN_BRANCH, Effect.COUNTED_PAUSE),
    (errors.Moved | errors.ServiceError | errors.UsageError, When.ALWAYS, Effect.PAUSE),
    (Exception, When.ALWAYS, Effect.FAILED_ATTEMPT),  # loopbot's own fault
)


def effect_of(cause: errors.Cause, circumstances: set[When]) -> Effect:
    holds = {When.ALWAYS, *circumstances}
    return next(effect for kind, when, effect in _TABLE if isinstance(cause, kind) and when in holds)


def result_of(
    cause: errors.Cause, effect: Effect, item: Item, kept: Kept | None, attempts: int
) -> Wait | Fail:
    """`kept` describes the work that was saved, if any was."""
    events: list[Event] = []
    if effect is Effect.CUT_OFF:
        why = f"The job was {cause}. Its work is on the ledger." if kept else f"The job was {cause}."
        events = transitions.cut_off(item, why, attempts)
    elif effect is Effect.FAILED_ATTEMPT:
        events = transitions.fail_attempt(item, f"loopbot itself failed: {cause!r}", attempts).events
    elif effect in PAUSES:
        is_counted = effect is Effect.COUNTED_PAUSE
        events = [Paused(item=item.id, kept=kept or item.kept, at_limit=is_counted)]
        if is_counted and item.pauses + 1 >= attempts:
            why = f"{item.pauses + 1} runs in a row ended early: {one_line(str(cause), 400)}."
            if isinstance(cause, errors.LimitReached):
                why += " Raise the limit, or split the task."
            return Fail(why, [*events, *transitions.stuck(item, why, item.failures)])
    if isinstance(cause, errors.Interrupted | Exception):
        return Fail(str(cause), events)
    return Wait(str(cause), events, run_again=isinstance(cause, errors.Moved) and effect is Effect.PAUSE)
