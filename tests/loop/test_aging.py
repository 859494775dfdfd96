"""The ledger as it grows old, and what its pushes set off."""

import json

import pytest

from loopbot.ledger import event_log
from loopbot.loop import base

LEDGER = "loopbot-ledger"


@pytest.mark.long
def test_a_snapshot_is_only_a_cache(world, monkeypatch):
    monkeypatch.setattr(event_log, "SNAPSHOT_EVERY_BYTES", 1000)
    world.start("alpha", "beta").run()
    world.site.merge(world.site.pulls()[0].ref)
    world.run()
    world.run()
    status, kept = world.loopbot("status", "--json").out, json.loads(world.read("snapshot.json", LEDGER))
    assert len(json.loads(status)) == 2 and world.loopbot("report", "--json").out.count("shipped")

    damaged = [
        None,
        "{",
        json.dumps(kept | {"state": {"items": 1}}),
        json.dumps(kept | {"fold": "x", "state": {}}),
    ]
    for snapshot in damaged:
        world.push({"snapshot.json": snapshot}, LEDGER)
        assert world.loopbot("status", "--json").out == status
        assert world.run()["step"] == "idle"
    assert json.loads(world.read("snapshot.json", LEDGER))["state"]["items"] == kept["state"]["items"]


def test_an_edit_to_old_events_outranks_the_snapshot(world, monkeypatch):
    monkeypatch.setattr(event_log, "SNAPSHOT_EVERY_BYTES", 1000)
    world.start("alpha").run()
    first = min(path for path in world.ledger_files() if path.startswith("events/"))
    world.push({first: world.read(first, LEDGER).replace("Add alpha", "Add omega") + "\n"}, LEDGER)
    assert "Add omega" in world.loopbot("status").out


def test_gate_results_are_bounded(world, monkeypatch):
    monkeypatch.setattr(base, "MOST_GATE_RESULTS", 5)
    world.start("alpha", "beta").run()
    world.push({f"gates/{number:040}.json": "{}" for number in range(20)}, LEDGER)
    world.run()
    assert sum(path.startswith("gates/") for path in world.ledger_files()) == 5


@pytest.mark.parametrize("folder", ["", "apps/web/"])
def test_ledger_pushes_deploy_nothing(world, folder):
    world.start("alpha", files={f"{folder}vercel.json": "{}"}).run()
    assert json.loads(world.read(f"{folder}vercel.json", LEDGER)) == {"git": {"deploymentEnabled": False}}
    subjects = world.git("log", "--format=%s", f"origin/{LEDGER}").splitlines()
    assert all(subject.startswith("[skip ci]") for subject in subjects)
