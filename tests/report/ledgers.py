"""Histories to report on."""

import random

from loopbot.core import clock
from loopbot.core import events as e
from loopbot.core.contract import Finish
from loopbot.core.events.state import State
from loopbot.core.merging import Hindsight
from loopbot.render.report.figures import add_up, part_of

START = clock.parse("2026-03-01T00:00:00Z")
DAY = 86_400


def queued(item: str, title="A title") -> e.Queued:
    return e.Queued(at=START, item=item, kind="task", title=title)


def receipt(run: str, item="a", day=0, **fields) -> e.Receipt:
    return e.Receipt(at=START + day * DAY, item=item, run=run, step="build", decision="next", **fields)


def published(item: str, day=0, branch=None) -> e.Published:
    delivery = e.Delivery(
        branch=branch or f"loopbot/{item}",
        target="main",
        base="0" * 40,
        head="1" * 40,
        day=clock.day(START + day * DAY),
        finish=Finish(subject="feat: a change", summary="A change."),
        proof=None,
    )
    return e.Published(at=START + day * DAY, item=item, delivery=delivery)


def closed(item):
    return e.Closed(item=item, state="abandoned", why="closed without merging")


def report_of(history, since=None):
    state = State()
    for event in history:
        state.apply(event)
    return add_up([part_of("", history, state, since, Hindsight())], since)


def busy(items, per_day=3):
    """Five events an item: a failed run, a shipped one, and a merge or a closure."""
    chance, history = random.Random(1), []
    for number in range(items):
        item, day = f"handle-case-{number}", number // per_day
        history += [
            queued(item, f"Handle case {number}"),
            receipt(
                f"{item}-1",
                item,
                day,
                outcome="failed",
                usd=None if number % 11 == 7 else chance.random(),
                caught=['"Done", but a test failed'] * (number % 5 == 0),
            ),
            published(item, day),
            receipt(
                f"{item}-2",
                item,
                day,
                outcome="shipped",
                tier=chance.choice(["V1", "V2", "V2", "V2", "V3"]),
                required="V2",
                usd=chance.random() * 2,
                seconds=chance.uniform(60, 600),
                usage=e.Tokens(12, 40, 9_000, 70_000, 2_500),
                pull_request=f"https://forge.invalid/pull/{number}",
            ),
            e.Merged(item=item) if chance.random() < 0.8 else closed(item),
        ]
    return history
