"""A ledger that format 1 wrote must open, whole, in every release. Never regenerate the file."""

import json
from pathlib import Path

import msgspec

from loopbot.core import events
from loopbot.core.events.state import State
from loopbot.core.markers import marker_of

LEDGER = Path(__file__).with_name("format-1.jsonl").read_bytes()


def holds(read, stored):
    if isinstance(stored, dict):
        return all(key in read and holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds, read, stored))
    return read == stored


def test_no_field_is_lost():
    read = msgspec.to_builtins(list(events.decode(LEDGER, "format-1.jsonl")))
    assert holds(read, [json.loads(line) for line in LEDGER.splitlines()])


def test_it_folds_to_the_same_items():
    state = State()
    for event in events.decode(LEDGER, "format-1.jsonl"):
        state.apply(event)
    assert [(item.title, item.state, item.waits_for, len(item.failures)) for item in state.open_items] == [
        ("Add beta", "waiting", "a review", 0),
        ("Add gamma", "waiting", "an answer", 1),
    ]
    assert [item.state for item in state.items.values() if item.closed] == ["done", "abandoned"]
    assert state.open_items[0].delivery.proof.headline == "V3-verified" and not state.intents


def test_its_markers_are_recognised():
    assert marker_of("Queued.\r\n\r\n<!-- loopbot:1:42d7448ac7eec189 -->\r\n") == "42d7448ac7eec189"
