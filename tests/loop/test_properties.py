"""What holds after any walk. `LOOPBOT_TEST_WALKS` sets how many are taken."""

import json
import os
import re
from collections import Counter

import pytest

from loopbot.core.markers import marker_of
from tests.rig import needs
from tests.rig.walk import ATTEMPTS, BACKLOG, DAY_USD, REFUSED, REPLY_USD, Walk, name_in

WALKS = int(os.environ.get("LOOPBOT_TEST_WALKS", 12 if needs.FULL else 2))
MOVES = 24


def come_to_rest(walk):
    for _ in range(20):
        if walk.run() == "idle":
            return
    raise AssertionError(f"never idle:\n{walk.killer.log}")


def on_main(walk):
    walk.world.fetch()
    return set(re.findall(r"src/(\w+)\.txt", walk.world.git("ls-tree", "-r", "origin/main")))


def be_a_good_maintainer(walk):
    """Answer what loopbot asks and merge what it offers, until all that nobody gave up is on main."""
    for _ in range(10):
        wanted = walk.names - walk.given_up - on_main(walk)
        if not wanted:
            return
        items = json.loads(walk.world.loopbot("status", "--json").out)
        waiting = {name_in(each["title"]) for each in items if each["state"] in ("waiting", "stuck")}
        for name in sorted(wanted):
            threads = [each for each in walk.threads() if name_in(each.title) == name]
            pulls = [each for each in walk.own_pulls() if each in threads]
            if pulls and pulls[0].base != "main":
                walk.site.retarget(pulls[0].ref, "main")
            elif not (pulls and walk.merge(pulls[0]) is not False) and name in waiting:
                thread = (pulls or [each for each in threads if each.state == "open"] or threads)[-1]
                walk.say(thread, "/loop retry")
                walk.say(thread, "/loop go")
        walk.later(86_400)
        come_to_rest(walk)
    raise AssertionError(f"{wanted} never finished:\n{walk.world.loopbot('status').out}")


def check_answers(walk, events):
    said = {each.ref: walk.world.bot_said(each.ref) for each in walk.threads()}
    markers = Counter(marker_of(body) for bodies in said.values() for body in bodies)
    assert set(markers.values()) <= {1}, "something was said twice"
    answers = Counter(event.get("answers") for event in events if event["type"] == "intent")
    key_of = {event.get("answers"): event["id"] for event in events if event["type"] == "intent"}
    for comment, thread in walk.commands.items():
        if thread in said:
            assert answers[f"comment-{comment}"] == 1
            assert key_of[f"comment-{comment}"] in map(marker_of, [*said[thread], *walk.deleted])


def check_approvals(events):
    approved, revs = {}, {}
    for event in events:
        item = event["item"]
        if event["type"] == "planned":
            revs[item] = event["rev"]
        elif event["type"] == "approved":
            approved[item] = event["rev"]
            assert not item.startswith("issue") or event["by"] == "operator"
        elif event["type"] == "claimed" and event["step"] == "build":
            assert approved[item] == revs[item]


def check_costs(walk):
    assert max(walk.bought.values()) <= DAY_USD + REPLY_USD + 1e-6
    pulls = Counter(name_in(each.title) for each in walk.threads(kind="pull"))
    for name, runs in Counter(name for name, _ in walk.paid_runs).items():
        plans = name.startswith("f")  # an issue's plan has a run of its own
        assert runs <= plans + ATTEMPTS * (1 + walk.asked[name]), name
        assert pulls[name] <= 1 + walk.asked[name], name


def check_tiers(walk):
    for pull in walk.threads(kind="pull"):
        if verified := re.match(r"\*\*V[12]-verified.*? at `(\w+)`", pull.body):
            found = walk.site.server.repository.git("grep", "-l", "^ok", verified[1], "--", "src")
            assert "src/old.txt" in found and f"src/{name_in(pull.title)}.txt" in found


@pytest.mark.parametrize("seed", range(WALKS))
def test_the_promises_hold_whatever_happens(world, later, seed):
    walk = Walk(world, later, seed)
    walk.run()
    walk.run()
    for _ in range(MOVES):
        walk.step()

    walk.is_calm = True
    walk.mend_backlog()
    later(86_400)
    come_to_rest(walk)
    be_a_good_maintainer(walk)

    assert REFUSED not in on_main(walk) and f"[ ] Add {REFUSED}" in world.read(BACKLOG)
    events = world.events()
    check_answers(walk, events)
    check_approvals(events)
    check_costs(walk)
    check_tiers(walk)
