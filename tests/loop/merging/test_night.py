"""A whole night on real Gitea, with no person."""

import re
from unittest import mock

import pytest
import yaml

from loopbot.forge.gitea import Gitea
from tests.rig.night import dashboard, open_pulls, start, thorough, unproved_merges
from tests.rig.projects import ROOT
from tests.rig.world import bash, finish, honest, restate

pytestmark = pytest.mark.long

PLAIN = ["alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta"]
HELD = {
    "unchecked": "No command checked",
    "decided": "1 decision",
    "large": "`merge.max_lines`",
    "risky": "1 hazard",
}
TRIGGERS = yaml.safe_load((ROOT / "ci-templates/gitea.yml").read_text())[True]  # as YAML reads `on`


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
            assert waiting[0] in TRIGGERS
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
