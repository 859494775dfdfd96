"""A seeded random walk over the real loop: commands, strangers, merges, missed wake-ups and crashes."""

import random
import re
from collections import Counter

import pytest

from loopbot.core import clock
from tests.rig import needs
from tests.rig.crash import Killer
from tests.rig.model import Turn
from tests.rig.world import bash, finish, honest

COMMANDS = ["go"] * 6 + ["go rev-1", "stop", "retry", "retry", "abandon", "verified"]
REPLY_USD, RUN_USD, DAY_USD = 0.2, 1, 4


class Walk:
    def __init__(self, world, later, seed):
        self.world, self.site, self.later = world, world.site, later
        self.random = random.Random(seed)
        self.killer = Killer(world)
        self.asked_for_help = Counter()
        self.commands = 0
        self.goes = Counter()  # from operators, by thread
        self.bought = Counter()  # by day
        world.model.otherwise = self.reply
        world.start("alpha", limits={"usd_per_run": RUN_USD, "usd_per_day": DAY_USD, "attempts": 2})
        world.site.server.repository.git("config", "receive.denyNonFastForwards", "true")
        world.site.server.repository.git("config", "receive.denyDeletes", "true")
        self.open_issue()

    def reply(self, request):
        self.bought[clock.day(clock.now())] += REPLY_USD
        block = honest(request)
        if request.role == "builder" and self.random.random() < 0.15:
            block = bash("echo no > src/old.txt") if request.turn == 1 else finish()
        usage = {"input_tokens": 0, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0}
        return Turn([block], usage=usage | {"output_tokens": int(REPLY_USD / 20e-6)})

    def thread(self):
        threads = [*self.site.issues(), *self.site.pulls()]
        return self.random.choice([each for each in threads if each.state == "open"] or threads).ref

    def open_issue(self):
        issue = self.site.open_issue("stranger", f"Add f{len(self.site.issues())}")
        self.site.label("operator", issue)

    def command(self):
        ref, text = self.thread(), self.random.choice(COMMANDS)
        self.site.say("operator", ref, f"/loop {text}")
        self.commands += 1
        self.goes[ref.number] += text.startswith("go")

    def help(self):
        self.site.say("writer", ref := self.thread(), "/loop help")
        self.asked_for_help[ref] += 1
        self.commands += 1

    def feedback(self):
        self.site.say("operator", self.thread(), "Make it nicer.")

    def stranger(self):
        self.site.say("stranger", self.thread(), f"/loop {self.random.choice([*COMMANDS, 'help'])}")

    def merge(self):
        for pull in [pull for pull in self.site.pulls() if pull.state == "open" and not pull.draft][:1]:
            self.world.fetch()
            if not re.search(
                "CONFLICT", self.world.git("merge-tree", "origin/main", f"origin/{pull.branch}", check=False)
            ):
                self.site.merge(pull.ref, self.random.choice(["merge", "squash"]))

    def run(self):
        self.killer.run()

    def crash(self):
        self.killer.at = self.killer.moments + self.random.randrange(12)
        self.killer.run()
        self.killer.at = None
        self.later(self.random.choice([0, 3600]))

    def wait(self):
        self.later(self.random.choice([60, 3600, 30_000]))

    def step(self):
        weights = {
            "run": 8,
            "command": 6,
            "crash": 3,
            "merge": 3,
            "stranger": 2,
            "feedback": 1,
            "help": 1,
            "wait": 1,
            "open_issue": 1,
        }
        getattr(self, self.random.choices(list(weights), list(weights.values()))[0])()
        open_items = [
            re.sub(r"--\d+$", "", pull.branch) for pull in self.site.pulls() if pull.state == "open"
        ]
        assert len(open_items) == len(set(open_items))


@pytest.mark.parametrize("seed", range(10 if needs.FULL else 1))
def test_the_promises_hold_whatever_happens(world, later, seed):
    walk = Walk(world, later, seed)
    for _ in range(60):
        walk.step()
    later(3600)
    while walk.killer.run() != "idle":
        pass
    events = world.events()

    assert {"planned", "approved", "published"} <= {event["type"] for event in events}
    approved, revs = {}, {}
    for event in events:
        item = event["item"]
        if event["type"] == "planned":
            revs[item] = event["rev"]
        elif event["type"] == "approved":
            approved[item] = event["rev"]
            assert not item.startswith("issue") or (event["by"] == "operator" and sum(walk.goes.values()))
        elif event["type"] == "published" or (event["type"] == "claimed" and event["step"] == "build"):
            assert approved[item] == revs[item]

    threads = [each.ref for each in (*world.site.issues(), *world.site.pulls())]
    said = {ref: world.bot_said(ref) for ref in threads}
    markers = Counter(body.rpartition("<!--")[2] for bodies in said.values() for body in bodies)
    assert set(markers.values()) == {1}
    assert len(markers) == sum(event["type"] == "intent" and event["action"] == "comment" for event in events)
    answers = sum(event["type"] == "intent" and event["item"] is None for event in events)
    assert answers == walk.commands + sum(issue.title.startswith("Add f") for issue in world.site.issues())
    assert {ref: sum(body.startswith("| Command") for body in said[ref]) for ref in threads} == {
        ref: walk.asked_for_help[ref] for ref in threads
    }

    assert world.site.pulls()
    for pull in world.site.pulls():
        commit = re.match(r"\*\*V[12]-verified.*? at `(\w+)`", pull.body)[1]
        world.git("checkout", "-f", "--detach", commit)
        features = [world.clone / "src" / f"{test.stem[5:]}.txt" for test in world.clone.glob("tests/*")]
        assert len(features) > 1 and all(file.read_text().startswith("ok") for file in features)
    assert max(walk.bought.values()) <= DAY_USD + REPLY_USD + 1e-6
