"""From a label to a closed issue, all in the browser; and the same with a crash at every write."""

import random
import re

import pytest

from tests.rig import needs
from tests.rig.crash import Killer

MOMENTS = 68  # two for each write in the story; a test below keeps this true
SAMPLE = range(MOMENTS) if needs.FULL else sorted(random.Random(4).sample(range(MOMENTS), 3))


def play(world, run):
    """`run` returns once loopbot has nothing left to do."""
    site = world.site
    if site.name == "local":  # which has no issues to label: a task that needs a go-ahead gets a thread
        world.start("alpha", approval="always")
        run()
        issue = site.issues()[0].ref
    else:
        world.start()
        issue = site.open_issue("operator", "Add alpha", "We need it.")
        site.label("operator", issue)
        run()
    assert "### Plan, rev-1" in world.bot_said(issue)[-1]

    site.say("operator", issue, "Keep it to one line.")
    run()
    assert "### Plan, rev-2" in world.bot_said(issue)[-1]
    assert "operator: Keep it to one line." in world.model.asked("planner")[-1].brief

    site.say("operator", issue, "/loop go rev-1")
    run()
    assert (
        "Not approved: that go-ahead is for rev-1, and the current plan is rev-2" in world.bot_said(issue)[-1]
    )
    assert not world.model.asked("builder")

    site.say("operator", issue, "/loop go")
    run()
    (pull,) = site.pulls()
    first = world.heads()[pull.branch]
    assert pull.body.startswith(
        f"**V2-verified** at `{first[:7]}` · closes #{issue.number} · rev-2, approved by @operator"
    )

    site.review("operator", pull.ref, "Add a second line here.", path="src/alpha.txt", line=1)
    run()
    assert "src/alpha.txt:1: Add a second line here." in world.model.asked("builder")[-1].brief
    second = world.heads()[pull.branch]
    assert site.pulls()[0].body.startswith(f"**V2-verified** at `{second[:7]}`")
    assert site.status(second) == ("success", "V2-verified")

    site.merge(pull.ref)
    run()
    assert world.read("src/alpha.txt") == "ok\nrevised"
    assert world.git("rev-parse", f"{second}^") == first
    assert [each.state for each in (*site.issues(), *site.pulls())] == ["closed", "merged"]
    assert "[done]" in world.loopbot("status").out
    in_threads = [each.body for each in site.forge().comments(pull.ref) if each.author == site.bot]
    said = [*world.bot_said(issue), *in_threads]
    return [re.match(r"[# ]*([\w ,-]+)", body)[1].strip() for body in said]


SAID = ["Queued", "Plan, rev-1", "Plan, rev-2", "Not approved", "rev-2 is approved by", "Pushed"]


@pytest.mark.parametrize("forge", ["gitea", "github", "gitlab", "local"])
@pytest.mark.sampled
def test_the_story(open_world, forge):
    world = open_world(forge)
    assert play(world, lambda: world.run("--until-idle")) == SAID[forge == "local" :]


def surviving(world, killer, later):
    def run():
        while (step := killer.run()) != "idle":
            if step is None:
                later(3600)  # the dead job's claim and its writes expire
        for thread in (*world.site.issues(), *world.site.pulls()):
            if "`/loop retry` starts it afresh" in "".join(world.bot_said(thread.ref)[-1:]):
                world.site.say("operator", thread.ref, "/loop retry")
                run()

    return run


def test_the_sweep_covers_every_write(world, later):
    killer = Killer(world)
    play(world, surviving(world, killer, later))
    assert killer.moments == MOMENTS


@pytest.mark.parametrize("moment", SAMPLE)
def test_a_crash_doubles_nothing_and_loses_nothing(world, later, moment):
    killer = Killer(world, at=moment)
    said = play(world, surviving(world, killer, later))

    assert killer.moments > moment
    about_the_crash = [line for line in said if line.startswith(("The job died", "Starting afresh"))]
    assert [line for line in said if line not in about_the_crash] == SAID
    assert len(about_the_crash) in (0, 2)
    events = world.events()

    def all_of(kind, field):
        return sorted(event[field] for event in events if event["type"] == kind)

    assert all_of("claimed", "run") == all_of("receipt", "run")
    assert all_of("intent", "id") == all_of("delivered", "id")
