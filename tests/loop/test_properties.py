"""What holds after any walk. `LOOPBOT_TEST_WALKS` sets how many are taken, and every eighth is on real Gitea."""

import json
import os
import re
from collections import Counter

import pytest

from loopbot.core import events as e
from loopbot.core.events.state import State
from loopbot.core.markers import marker_of
from tests.rig import needs
from tests.rig.walk import ATTEMPTS, DAY_USD, REFUSED, REPLY_USD, Walk, name_in

WALKS = int(os.environ.get("LOOPBOT_TEST_WALKS", 8 if needs.FULL else 2))
FIRST = int(os.environ.get("LOOPBOT_TEST_FIRST_WALK", 0))
MOVES = 30


def come_to_rest(walk):
    for _ in range(20):
        if walk.run() == "idle":
            return
    raise AssertionError(f"never idle:\n{walk.killer.log}")


def on_main(walk):
    walk.world.fetch()
    return set(re.findall(r"src/(\w+)\.txt", walk.world.git("ls-tree", "-r", "origin/main")))


def ticks(walk):
    lines = walk.world.read(walk.file).split("\n")
    return Counter(name_in(line) for line in lines if line.startswith("- [x]")) - walk.done_twins


def put_the_records_right(walk):
    """Merge the rolling pull request, and edit the backlog where loopbot asks for that. False if all is done."""
    for pull in [each for each in walk.own_pulls() if name_in(each.title) == "record"]:
        if pull.base != "main":
            walk.site.retarget(pull.ref, "main")
        elif walk.merge(pull) is False:
            walk.say(pull, "/loop retry")
            walk.say(pull, "/loop go")
        return True
    return False


def be_a_good_maintainer(walk):
    """Answer what loopbot asks and merge what it offers, until all that nobody gave up is on main."""
    for _ in range(14):
        wanted = walk.names - walk.given_up - on_main(walk)
        if not (wanted or put_the_records_right(walk)):
            return
        items = json.loads(walk.world.loopbot("status", "--json").out) if wanted else []
        for name in wanted & ticks(walk).keys():
            if has_said(walk, name, "Untick its task"):
                walk.give_up(name)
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


def has_said(walk, name, *texts):
    threads = [each for each in walk.threads() if name_in(each.title) == name]
    said = [*(body for each in threads for body in walk.world.bot_said(each.ref)), *walk.deleted]
    said += [each["body"] for each in walk.world.events("intent") if name in (each["item"] or "")]
    return any(text in body for text in texts for body in said)


def check_ticks(walk):
    """A person may merge the records of a change that was just taken back. Then loopbot must say so."""
    there, ticked = on_main(walk), ticks(walk)
    assert set(ticked.values()) <= {1}, ticked
    for name in ticked.keys() - there:
        assert has_said(walk, name, "Untick its task"), f"{name} is ticked, and not on main"
    for name in there & {"alpha", "beta"} - ticked.keys() - walk.given_up:
        is_put_off = "record" in walk.given_up or walk.endings["record"]
        assert is_put_off or has_said(walk, name, "If it is the same work"), (
            f"{name} is on main, and not ticked"
        )


def check_words(walk, events):
    state, threads = State(), {each.ref: each for each in walk.threads()}
    for event in e.decode("\n".join(map(json.dumps, events)).encode(), ""):
        state.apply(event)
    briefs = "".join({request.brief for request in walk.world.model.requests})
    for item in state.items.values():
        assert all(note.text in briefs for note in item.notes[: item.notes_read]), "read, and no role saw it"
    kept = {event["note"]["text"] for event in events if event["type"] == "noted"}
    answered = {event.get("answers") for event in events if event["type"] == "intent"}
    for ref in set(walk.words.values()) & threads.keys() - walk.reopened:
        for comment in walk.comments(ref):
            assert comment.body not in walk.words or comment.body in kept or comment.id in answered, comment
    for text, ref in walk.written_in.items():
        assert threads[ref].body.count(text) == 1, threads[ref].body


def check_answers(walk, events):
    said = {each.ref: walk.world.bot_said(each.ref) for each in walk.threads()}
    markers = Counter(marker_of(body) for bodies in said.values() for body in bodies)
    assert set(markers.values()) <= {1}, "something was said twice"
    answers = Counter(event.get("answers") for event in events if event["type"] == "intent")
    key_of = {event.get("answers"): event["id"] for event in events if event["type"] == "intent"}
    for comment, thread in walk.commands.items():
        if thread in said:
            assert answers[comment] == 1
            assert key_of[comment] in map(marker_of, [*said[thread], *walk.deleted])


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
    assert walk.is_real or max(walk.bought.values()) <= DAY_USD + REPLY_USD + 1e-6
    pulls = Counter(name_in(each.title) for each in walk.threads(kind="pull"))
    for name, runs in Counter(name for name, _ in walk.paid_runs).items():
        plans = name.startswith("f")  # an issue's plan has a run of its own
        assert runs <= plans + ATTEMPTS * (1 + walk.asked[name]), name
        assert pulls[name] <= 1 + walk.endings[name], f"{name} was built twice"


def check_tiers(walk):
    walk.world.git("fetch", "origin", "+refs/*:refs/all/*")
    for pull in walk.threads(kind="pull"):
        if verified := re.match(r"\*\*V[12]-verified.*? at `(\w+)`", pull.body):
            found = walk.world.git("grep", "-l", "^ok", verified[1], "--", "src")
            assert "src/old.txt" in found and f"src/{name_in(pull.title)}.txt" in found


@pytest.mark.parametrize("seed", range(FIRST, FIRST + WALKS))
def test_the_promises_hold_whatever_happens(open_world, later, seed):
    world = open_world("gitea" if seed % 8 == 7 else "github")
    walk = Walk(world, later, seed)
    walk.run()
    walk.run()
    for _ in range(MOVES):
        walk.step()

    walk.is_calm = True
    walk.mend_backlog()
    walk.later(86_400)
    come_to_rest(walk)
    be_a_good_maintainer(walk)

    assert REFUSED not in on_main(walk)
    events = world.events()
    check_ticks(walk)
    check_words(walk, events)
    check_answers(walk, events)
    check_approvals(events)
    check_costs(walk)
    check_tiers(walk)
