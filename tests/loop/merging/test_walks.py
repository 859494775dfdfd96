"""Seeded nights in which people act at any moment. `LOOPBOT_TEST_WALKS` sets how many."""

import os
import random
from contextlib import ExitStack
from unittest import mock

import pytest

from loopbot.forge.github import GitHub
from loopbot.git.origin import Origin
from tests.rig.night import open_pulls, run_ci, start, unproved_merges
from tests.rig.world import restate

WALKS = int(os.environ.get("LOOPBOT_TEST_WALKS", 2))
RUNS = 5
# The chance that somebody acts just before each call. It is highest between the decision and the merge.
MOMENTS = {
    (Origin, "look"): 0.015,
    (Origin, "push"): 0.015,
    (GitHub, "pull"): 0.015,
    (GitHub, "checks"): 0.03,
    (GitHub, "retarget"): 0.2,
    (GitHub, "objectors"): 0.2,
    (GitHub, "merge"): 0.25,
}


def act(world, chance):
    pull, file = chance.choice(open_pulls(world) or [None]), {f"src/{chance.random()}.txt": "mine"}
    move = chance.choice(["base", "base", "branch", "comment", "red"]) if pull else "base"
    if move in ("base", "branch"):
        world.push(file, pull.branch if move == "branch" else None)
    elif move == "comment":
        world.site.say("stranger", pull.ref, "Is this right?")
    else:
        world.site.set_check(world.heads()[pull.branch], "ci", "failed")


@pytest.mark.long
@pytest.mark.parametrize("seed", range(WALKS))
def test_whenever_people_act_each_tree_that_it_merges_is_one_that_it_proved(world, later, seed):
    chance, is_a_stack = random.Random(seed), seed % 2
    tasks = ["alpha"] if is_a_stack else ["alpha", "beta"]
    start(world, *tasks, bookkeeping=chance.choice(["commit", "separate"]))
    world.model.script(planner=[restate(milestones=["Add alpha first", "Add beta"] if is_a_stack else [])])
    world.site.protect("main", checks=["ci"], up_to_date=True)

    def beset(call, odds):
        def beset_call(*arguments, **options):
            if chance.random() < odds:
                act(world, chance)
            return call(*arguments, **options)

        return beset_call

    with ExitStack() as patches:
        for (owner, name), odds in MOMENTS.items():
            patches.enter_context(mock.patch.object(owner, name, beset(getattr(owner, name), odds)))
        for number in range(RUNS):
            ran = world.loopbot("run")
            assert ran.code in (0, 1) and "loopbot itself failed" not in ran.err, ran.err
            if number:  # so that both are open before either is merged
                run_ci(world)
            later(200)

    by_policy = [each["change"] for each in world.events("merged") if each["by_policy"]]
    print(f"{len(by_policy)} merged by the policy")
    merged = [each.branch for each in world.site.pulls() if each.state == "merged"]
    assert len(by_policy) == sum("bookkeeping" not in branch for branch in merged)
    assert unproved_merges(world) == [] and world.events("braked") == []
    by_hand = ("log", "--format=%H", "--grep=by hand", "origin/main")
    assert world.git(*by_hand) == world.git(*by_hand, "--first-parent"), "a person's commit was merged"
