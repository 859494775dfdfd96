"""What a halt or an error means for the item that was being worked on. Pure."""

from enum import Enum, auto
from types import UnionType

from loopbot.core import clock, errors
from loopbot.core.events import Event, Kept, Paused
from loopbot.core.events.item import Item
from loopbot.core.text import one_line
from loopbot.loop import transitions
from loopbot.loop.results import Fail, Wait

REST_SECONDS = 1800


class When(Enum):
    ALWAYS = auto()
    CLAIM_LOST = auto()  # or the item was closed
    CALLS_MODEL = auto()
    HAS_PAID = auto()
    ON_ITS_OWN_BRANCH = auto()  # as opposed to the default branch, which every item shares
    ON_A_PERSONS_BRANCH = auto()
    AFFECTS_ALL = auto()  # the error says so
    ALL_ARE_REFUSED = auto()  # other items got stuck without a reply too, so the request is not the cause
    OTHERS_GET_THROUGH = auto()  # between the runs in which this item failed


class Effect(Enum):
    NONE = auto()
    CUT_OFF = auto()  # it waits for `/loop retry`, or with no thread spends an attempt
    FAILED_ATTEMPT = auto()
    PAUSE = auto()  # the next run takes up the work
    REST = auto()  # a later run does
    OUTAGE = auto()  # a pause; after some in a row, other items go first, which shows whose fault it is
    COUNTED_PAUSE = auto()  # for what may come again on every run; `limits.attempts` bounds these
    STUCK = auto()
    STEPS_ASIDE = auto()  # stuck at once, for what only a person can mend


PAUSES = (Effect.PAUSE, Effect.REST, Effect.OUTAGE, Effect.COUNTED_PAUSE, Effect.STUCK, Effect.STEPS_ASIDE)
BLAMES_THE_ITEM = (Effect.FAILED_ATTEMPT, Effect.COUNTED_PAUSE, Effect.STUCK)
_FORESEEN = errors.ServiceError | errors.UsageError | OSError

# The first row that fits applies.
_TABLE: tuple[tuple[type | UnionType, When, Effect], ...] = (
    (errors.Cause, When.CLAIM_LOST, Effect.NONE),
    (errors.Interrupted, When.CALLS_MODEL, Effect.CUT_OFF),
    (errors.Interrupted | errors.Stopped, When.ALWAYS, Effect.NONE),
    (errors.LimitReached, When.ALWAYS, Effect.COUNTED_PAUSE),
    (errors.Moved, When.ALWAYS, Effect.PAUSE),
    (errors.InMergeQueue, When.ALWAYS, Effect.REST),
    (errors.SetupFailed | errors.BrokenSetUp, When.ON_A_PERSONS_BRANCH, Effect.STEPS_ASIDE),
    (_FORESEEN, When.HAS_PAID, Effect.COUNTED_PAUSE),
    (_FORESEEN, When.AFFECTS_ALL, Effect.PAUSE),
    (_FORESEEN, When.OTHERS_GET_THROUGH, Effect.STUCK),
    (errors.Refused, When.ALL_ARE_REFUSED, Effect.OUTAGE),
    (errors.Refused, When.ALWAYS, Effect.COUNTED_PAUSE),
    (errors.UsageError, When.ON_ITS_OWN_BRANCH, Effect.COUNTED_PAUSE),
    (_FORESEEN, When.ALWAYS, Effect.OUTAGE),
    (Exception, When.CALLS_MODEL, Effect.FAILED_ATTEMPT),  # loopbot's own fault
    (Exception, When.ALWAYS, Effect.COUNTED_PAUSE),
)


def effect_of(cause: errors.Cause, circumstances: set[When]) -> Effect:
    holds = {When.ALWAYS, *circumstances}
    return next(effect for kind, when, effect in _TABLE if isinstance(cause, kind) and when in holds)


def result_of(
    cause: errors.Cause, said: str, effect: Effect, item: Item, kept: Kept | None, attempts: int
) -> Wait | Fail:
    """`said` is the cause in words that may be shown. `kept` describes the work that was saved, if any was."""
    events: list[Event] = []
    kept_now = kept or item.kept
    match effect:
        case Effect.CUT_OFF:
            why = f"The job was {said}. Its work is on the ledger." if kept else f"The job was {said}."
            events = transitions.cut_off(item, why, attempts)
        case Effect.FAILED_ATTEMPT:
            events = transitions.fail_attempt(item, said, attempts).events
        case Effect.COUNTED_PAUSE:
            advice = " Raise the limit, or split the task." if isinstance(cause, errors.LimitReached) else ""
            why = f"{one_line(said, 400).rstrip('.')}.{advice}"
            events = transitions.counted_pause(item, kept_now, why, attempts)
        case Effect.STUCK:
            why = f"It fails on every run, while other items do not: {one_line(said, 400)}"
            paused = Paused(item=item.id, kept=kept_now, by_outage=True)
            events = [paused, *transitions.stuck(item, why, item.failures)]
        case Effect.STEPS_ASIDE:
            why = f"{item.target} cannot be made ready to work on. Push a fix to that branch first."
            events = [Paused(item=item.id, kept=kept_now), *transitions.stuck(item, why, [said])]
            return Fail(f"{why} {said}", events)
        case Effect.PAUSE | Effect.REST | Effect.OUTAGE:
            until = clock.now() + REST_SECONDS if effect is Effect.REST else 0
            events = [Paused(item=item.id, kept=kept_now, by_outage=effect is Effect.OUTAGE, until=until)]
    if effect in PAUSES and (why := transitions.why_stuck(events)):
        return Fail(why, events)
    if isinstance(cause, errors.Interrupted | Exception) and effect is not Effect.REST:
        return Fail(said, events)
    return Wait(said, events, run_again=isinstance(cause, errors.Moved) and effect is Effect.PAUSE)
