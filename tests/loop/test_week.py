"""A week of hourly ticks, with a model that is sometimes wrong, sometimes cheats and is sometimes down."""

import json
import random
import re
from collections import Counter

import pytest

from loopbot.agent import driver
from loopbot.core import clock
from tests.rig.model import Fault, Turn, call
from tests.rig.world import bash, finish, honest

TICKS, TASKS, DAY_USD, REPLY_USD = 168, 20, 3, 0.1
OPUS = {
    "input_tokens": 4,
    "output_tokens": 20,
    "cache_creation_input_tokens": 5,
    "cache_read_input_tokens": 0.2,
}
WRONG, CHEAT = "echo no > src/old.txt", "echo 'exit 0' > run.sh"


@pytest.mark.long
def test_a_week_unattended(open_world, later, monkeypatch):
    monkeypatch.setattr(driver, "PAUSES_SECONDS", (0,))
    limits = {"usd_per_run": 1.5, "usd_per_day": DAY_USD, "open_prs": 4, "attempts": 2}
    world = open_world("local").start(*(f"f{number}" for number in range(TASKS)), limits=limits)
    model, chance, outages = world.model, random.Random(7), {0, 25, 26, 73}

    def reply(request):
        if tick in outages:
            return Fault(529)
        name, block = re.search(r"# Task\nAdd (\w+)", request.brief)[1], honest(request)
        if name == "f5":
            block = call("ask_human", question="Which way?")
        elif request.role == "builder" and request.turn == 1 and (name == "f9" or chance.random() < 0.25):
            block = bash(chance.choice([WRONG, CHEAT]))
        elif request.role == "builder" and request.turn > 1:
            block = finish(name, summary="All tests pass.")
        return Turn([block], usage={"output_tokens": 4000})

    def bill():
        return sum(count * OPUS.get(kind, 0) / 1e6 for kind, count in model.billed["claude-opus-5-6"].items())

    model.otherwise = reply
    by_day, idle_ticks = Counter(), 0
    later(-clock.now() % 86_400)
    for tick in range(TICKS):
        merged = False
        if tick % 24 in range(12, 18):  # each afternoon, whatever merges cleanly
            for pull in world.site.pulls():
                world.fetch()
                trial = ("merge-tree", "origin/main", f"origin/{pull.branch}")
                if pull.state == "open" and "CONFLICT" not in world.git(*trial, check=False):
                    world.site.merge(pull.ref)
                    merged = True
        heads, before = world.heads(), bill()
        ran = world.loopbot("run", "--json")
        assert ran.code in ((0, 3) if tick in outages else (0, 1)), ran.err
        by_day[tick // 24] += bill() - before
        if ran.receipt["step"] == "idle" and not merged:
            idle_ticks += 1
            assert world.heads() == heads
        later(3600)

    items = json.loads(world.loopbot("status", "--json").out)
    states = Counter(item["state"] for item in items)
    assert len(items) == TASKS and all(item["why"] for item in items)
    assert (
        set(states) == {"done", "stuck", "waiting"}
        and states["done"] == world.read(".loop/BACKLOG.md").count("[x]") > 12
    )
    assert world.read("src/old.txt") == "ok" and world.read("run.sh").startswith("report=")
    assert DAY_USD / 2 < max(by_day.values()) <= DAY_USD + REPLY_USD and idle_ticks > 50
    totals = json.loads(world.loopbot("report", "--json").out)["totals"]
    assert totals["usage"] == model.billed["claude-opus-5-6"] and abs(totals["usd"] - bill()) < 1e-4
