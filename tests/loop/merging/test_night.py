"""Whole nights: one on real Gitea with no person, and seeded ones in which people act at any moment."""

import os
import random
import re
from unittest import mock

import pytest

from loopbot.forge.gitea import Gitea
from loopbot.forge.github import GitHub
from loopbot.git.origin import Origin
from tests.rig.night import dashboard, open_pulls, run_ci, start, thorough, unproved_merges
from tests.rig.world import bash, finish, honest, restate

pytestmark = pytest.mark.long

PLAIN = ["alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta"]
HELD = {
    "unchecked": "No command checked",
    "decided": "1 decision",
    "large": "`merge.max_lines`",
    "risky": "1 hazard",
}
WALKS = int(os.environ.get("LOOPBOT_TEST_WALKS", 2))


def with_four_that_need_a_person(request):
    name = re.search(r"# Task\nAdd (\w+)", request.brief)[1]
    match name, request.role, request.turn:
        case "unchecked", _, _:
            return honest(request)
        case "decided", "planner", _:
            return restate(name, decisions=["Keep it short."])
        case "large", "builder", 1:
            return [honest(request), bash("seq 400 >> src/large.txt")]
        case "risky", "builder", 2:
            return finish(name, hazards=["Backups are never read."])
    return thorough(request)


def test_of_twelve_tasks_eight_are_merged_overnight_and_four_wait_with_their_reasons(open_world):
    tasks = [*PLAIN[:3], *HELD, *PLAIN[3:]]
    world = start(open_world("gitea"), *tasks, limits={"open_prs": 6})
    world.model.otherwise = with_four_that_need_a_person
    world.site.await_first_push()
    world.site.protect("main", checks=["ci"])
    waiting, jobs, tested = ["schedule"], 0, set()

    with mock.patch.object(Gitea, "dispatch", return_value=True) as dispatch:
        while waiting:
            world.run(GITHUB_EVENT_NAME=waiting.pop(0))
            jobs += 1
            heads, pulls = world.heads(), world.site.pulls()
            pushed = {heads[each.branch] for each in pulls if each.state == "open"} - tested
            for head in pushed:
                world.site.set_check(head, "ci", "passed")
            # The shipped workflow's triggers: checks that end, and loopbot's own call. Its own merges start no job.
            waiting += ["workflow_dispatch"] * dispatch.call_count
            waiting += ["workflow_run"] * len(pushed)
            tested |= pushed
            dispatch.reset_mock()

    print(f"{jobs} jobs")
    assert re.findall(r"\[x\] Add (\w+)", world.read(".loop/BACKLOG.md")) == PLAIN
    left = {each.title.split()[-1]: each.body for each in open_pulls(world)}
    assert left.keys() == HELD.keys() and unproved_merges(world) == [] and jobs <= 2 * len(tasks)
    assert all(why in left[name] and why in dashboard(world).body for name, why in HELD.items())


@pytest.mark.parametrize("seed", range(WALKS))
def test_whenever_people_act_each_tree_that_it_merges_is_one_that_it_proved(world, later, seed):
    chance, names = random.Random(seed), PLAIN[:3]
    start(world, *names, bookkeeping=chance.choice(["commit", "separate"]))
    world.site.protect("main", checks=["ci"], up_to_date=True)
    is_night = True

    def act():
        pull, file = chance.choice(open_pulls(world) or [None]), {f"src/{chance.random()}.txt": "mine"}
        move = chance.choice(["base", "base", "branch", "comment", "red"]) if pull else "base"
        if move in ("base", "branch"):
            world.push(file, pull.branch if move == "branch" else None)
        elif move == "comment":
            world.site.say("stranger", pull.ref, "Is this right?")
        else:
            world.site.set_check(world.heads()[pull.branch], "ci", "failed")

    def beset(call, odds):
        def beset_call(*arguments, **options):
            if is_night and chance.random() < odds:
                act()
            return call(*arguments, **options)

        return beset_call

    with (
        mock.patch.object(Origin, "look", beset(Origin.look, 0.03)),
        mock.patch.object(GitHub, "objectors", beset(GitHub.objectors, 0.3)),
        mock.patch.object(GitHub, "merge", beset(GitHub.merge, 0.3)),
    ):
        for number in range(9):
            is_night = number < 6
            ran = world.loopbot("run")
            assert ran.code in (0, 1) and "loopbot itself failed" not in ran.err, ran.err
            run_ci(world)
            later(200)
    assert unproved_merges(world) == [] and world.events("braked") == []
    by_policy = [each["change"] for each in world.events("merged") if each["by_policy"]]
    assert not any("by hand" in world.git("log", f"{each['base']}..{each['head']}") for each in by_policy)
    assert all(
        each.state == "merged" or "loopbot is not merging" in each.body or "will merge" in each.body
        for each in world.site.pulls()
    )
