"""What each halt means for its item."""

import pytest

from loopbot.core.errors import (
    InMergeQueue,
    Interrupted,
    LimitReached,
    Moved,
    Refused,
    ServiceError,
    Stopped,
    UsageError,
)
from loopbot.core.events import Kept
from loopbot.core.events.item import Item
from loopbot.core.threads import Ref
from loopbot.loop.ending.halts import Effect, When, effect_of, result_of
from loopbot.loop.results import Fail, Wait

CAUSES = (Interrupted, Stopped, Moved, LimitReached, Refused, ServiceError, UsageError, KeyError)
EVERYTHING_ELSE = {When.CALLS_MODEL, When.HAS_PAID, When.ON_ITS_OWN_BRANCH}


@pytest.mark.parametrize(
    ("cause", "circumstances", "effect"),
    [
        (Interrupted, {When.CALLS_MODEL}, Effect.CUT_OFF),
        (Interrupted, {When.ON_ITS_OWN_BRANCH}, Effect.NONE),
        (Stopped, EVERYTHING_ELSE, Effect.NONE),
        (Moved, EVERYTHING_ELSE, Effect.PAUSE),
        (LimitReached, set(), Effect.COUNTED_PAUSE),
        (InMergeQueue, EVERYTHING_ELSE, Effect.REST),
        (ServiceError, EVERYTHING_ELSE, Effect.COUNTED_PAUSE),
        (ServiceError, {When.CALLS_MODEL}, Effect.OUTAGE),
        (ServiceError, {When.CALLS_MODEL, When.OTHERS_GET_THROUGH}, Effect.STUCK),
        (ServiceError, {When.AFFECTS_ALL, When.OTHERS_GET_THROUGH}, Effect.PAUSE),
        (Refused, {When.CALLS_MODEL}, Effect.COUNTED_PAUSE),
        (Refused, {When.CALLS_MODEL, When.ALL_ARE_REFUSED}, Effect.OUTAGE),
        (UsageError, {When.CALLS_MODEL}, Effect.OUTAGE),
        (UsageError, {When.ON_ITS_OWN_BRANCH}, Effect.COUNTED_PAUSE),
        (OSError, {When.HAS_PAID}, Effect.COUNTED_PAUSE),
        (KeyError, {When.CALLS_MODEL}, Effect.FAILED_ATTEMPT),
        (KeyError, set(), Effect.COUNTED_PAUSE),
        *((cause, {When.CLAIM_LOST, *EVERYTHING_ELSE}, Effect.NONE) for cause in CAUSES),
    ],
)
def test_the_effect(cause, circumstances, effect):
    assert effect_of(cause("why"), circumstances) is effect


ISSUE = {"home": Ref("issue", 1)}


@pytest.mark.parametrize(
    ("cause", "effect", "fields", "kind", "events"),
    [
        (Stopped, Effect.NONE, {}, Wait, []),
        (Interrupted, Effect.NONE, {}, Fail, []),
        (Interrupted, Effect.CUT_OFF, ISSUE, Fail, ["waiting:retry", "intent"]),
        (Interrupted, Effect.CUT_OFF, {}, Fail, ["attemptfailed"]),
        (KeyError, Effect.FAILED_ATTEMPT, {"failures": ["a"]}, Fail, ["attemptfailed"]),
        (
            KeyError,
            Effect.FAILED_ATTEMPT,
            {"failures": ["a", "b"]},
            Fail,
            ["attemptfailed", "waiting:stuck", "intent"],
        ),
        (ServiceError, Effect.PAUSE, {"pauses": 2}, Fail, ["paused"]),
        (LimitReached, Effect.COUNTED_PAUSE, {"pauses": 1}, Wait, ["paused"]),
        (LimitReached, Effect.COUNTED_PAUSE, {"pauses": 2}, Fail, ["paused", "waiting:stuck", "intent"]),
    ],
)
def test_the_result(cause, effect, fields, kind, events):
    result = result_of(
        cause("why"), "why", effect, Item(id="a", kind="task", title="A", **fields), None, attempts=3
    )
    tags = [
        each.__struct_config__.tag + (f":{each.on}" if hasattr(each, "on") else "") for each in result.events
    ]
    assert (type(result), tags) == (kind, events) and "why" in result.detail


@pytest.mark.parametrize(("saved", "kept"), [(Kept(notes_read=2), 2), (None, 1)])
def test_a_pause_that_saved_nothing_leaves_the_earlier_work(saved, kept):
    item = Item(id="a", kind="task", title="A", kept=Kept(notes_read=1))
    (paused,) = result_of(ServiceError("down"), "down", Effect.PAUSE, item, saved, attempts=3).events
    assert (paused.kept.notes_read, paused.at_limit) == (kept, False)


@pytest.mark.parametrize(
    ("cause", "effect", "again"),
    [(Moved, Effect.PAUSE, True), (Moved, Effect.NONE, False), (LimitReached, Effect.COUNTED_PAUSE, False)],
)
def test_only_a_moved_branch_starts_the_next_run_at_once(cause, effect, again):
    assert (
        result_of(cause("why"), "why", effect, Item(id="a", kind="task", title="A"), None, 3).run_again
        == again
    )
