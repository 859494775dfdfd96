"""Watched authors' red pull requests, and pull requests that cover a task."""

import pytest

from tests.rig.model import call
from tests.rig.night import open_pulls
from tests.rig.world import approve, bash, finish, restate

FITS_THE_LIBRARY = "grep -q lib-$(cat .deps/lib) src/app.txt\n"
FILES = {
    "requirements.txt": "1\n",
    "src/app.txt": "lib-1\n",
    "tests/test_app.sh": FITS_THE_LIBRARY,
    ".gitignore": ".deps/\n",
}
INSTALL = ["mkdir .deps && grep -x '[0-9]' requirements.txt > .deps/lib"]


@pytest.fixture
def bumped(world):
    def bump(version="2", state="failed", mend="echo lib-2 > src/app.txt", **settings):
        world.start(files=FILES, install=INSTALL, watch=["writer"], **settings)
        head = world.push({"requirements.txt": f"{version}\n"}, "bump")
        theirs = world.site.open_pull("writer", "bump", "Update lib to 2")
        world.site.set_check(head, "ci", state, "test_app fails")
        world.model.script(planner=[restate("lib", kind="chore")], builder=[bash(mend), finish("lib")])
        world.model.otherwise = approve
        return head, theirs

    return bump


def test_a_red_update_is_mended_in_a_pull_request_that_holds_both(world, bumped):
    head, theirs = bumped()
    receipt = world.run()
    assert (receipt["tier"], receipt["files"]) == ("V2", ["requirements.txt", "src/app.txt"])
    ours = world.site.pulls()[-1]
    assert (ours.base, world.heads()["bump"]) == ("main", head) and f"mends #{theirs.number}" in ours.body
    brief = world.model.asked("planner")[0].brief
    assert "Update lib to 2" in brief and "+2" in brief and "test_app fails" in brief
    assert world.run()["step"] == "idle"


@pytest.mark.long
def test_the_planners_prototype_fits_the_builders_tree_which_has_the_update(world, bumped):
    world.model.script(planner=[bash("echo 2 > requirements.txt; echo lib-2 > src/app.txt")])
    bumped(mend="git apply ${TMPDIR:-/tmp}/prototype.patch")
    assert world.run()["tier"] == "V2"


@pytest.mark.long
def test_that_it_does_not_install_is_the_task(world, bumped):
    bumped("2.x", mend="echo 2 > requirements.txt; echo lib-2 > src/app.txt")
    assert world.run()["tier"] == "V2"


@pytest.mark.long
def test_a_rebase_is_not_paid_for_again_and_its_closing_withdraws_the_mend(world, bumped):
    _, theirs = bumped()
    world.run()
    world.site.set_check(world.push({}, "bump"), "ci", "failed")
    assert world.run()["step"] == "idle" and len(open_pulls(world)) == 2
    world.site.close("writer", theirs)
    assert world.run()["step"] == "idle" and open_pulls(world) == []


@pytest.mark.long
@pytest.mark.parametrize("state", ["passed", "pending"])
def test_one_that_does_not_fail_is_left_alone(world, bumped, state):
    bumped(state=state)
    assert world.run()["step"] == "idle" and not world.model.requests


@pytest.mark.long
@pytest.mark.parametrize("has_moved_on", [False, True])
def test_a_mend_is_merged_only_while_it_is_of_the_update_that_they_offer(world, bumped, has_moved_on):
    def checked(request):
        rulings = approve(request)["input"]["criteria"]
        return call("verdict", criteria=[each | {"check": FITS_THE_LIBRARY} for each in rulings])

    bumped(merge={"wait_minutes": 0, "paths": ["src/**", "requirements.txt"]})
    world.model.otherwise = checked
    world.site.set_check(world.run()["commit"], "ci", "passed")
    if has_moved_on:
        world.site.set_check(world.push({"requirements.txt": "3\n"}, "bump"), "ci", "pending")
    world.run()
    assert world.read("requirements.txt") == ("1" if has_moved_on else "2")


def open_updates(world, number):
    """Each with a check that never ends."""
    heads = [world.git("commit-tree", "-p", "HEAD", "-m", f"Bump {n}", "HEAD^{tree}") for n in range(number)]
    world.git("push", "origin", *(f"{head}:refs/heads/bump-{n}" for n, head in enumerate(heads)))
    for n, head in enumerate(heads):
        world.site.open_pull("writer", f"bump-{n}", f"Bump {n}")
        world.site.set_check(head, "ci", "pending")
    return heads


@pytest.mark.long
def test_checks_that_never_end_do_not_hide_a_red_update(world, bumped):
    bumped()
    open_updates(world, 22)
    assert any(world.run()["step"] != "idle" for _ in range(12))


@pytest.mark.long
@pytest.mark.parametrize("forge", ["github", "gitlab"])
def test_an_idle_run_asks_three_times_for_each_of_its_own_and_at_most_once_for_each_other(
    open_world, later, forge
):
    world, own, others = open_world(forge), 20, 50
    world.start(*(f"task{n}" for n in range(own)), watch=["writer"], merge={}, limits={"open_prs": own})
    heads = open_updates(world, others)
    world.run("--until-idle")
    assert len(open_pulls(world)) == own + others

    def requests_when_idle():
        for _ in range(4):
            later(200)
            world.site.server.requests.clear()
            assert world.run()["step"] == "idle"
        return len(world.site.server.requests)

    while_they_run = requests_when_idle()
    for head in heads:
        world.site.set_check(head, "ci", "passed")
    once_they_pass = requests_when_idle()
    print(f"{while_they_run} requests, then {once_they_pass}")
    assert while_they_run <= 3 * own + others and once_they_pass <= 3 * own + 8


@pytest.mark.long
def test_a_task_waits_for_the_pull_request_that_covers_it(world):
    world.start("alpha")
    for branch, title in {"theirs": "Support alpha", "other": "Tidy the docs"}.items():
        world.push({f"src/{branch}.txt": "ok\n"}, branch)
        world.site.open_pull("writer", branch, title)
    theirs = world.site.pulls()[0].ref
    world.model.script(planner=[call("ask_human", question="It is under way.", covered_by=theirs.number)])
    assert world.run()["outcome"] == "waiting"
    brief = world.model.asked("planner")[0].brief
    assert f"{theirs.number}: Support alpha" in brief and "Tidy the docs" not in brief
    assert world.run()["step"] == "idle"
    world.site.close("writer", theirs)
    assert world.run()["tier"] == "V2"
