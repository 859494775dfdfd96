"""Milestones that are built on each other's pull requests."""

import json
import re

import pytest

from tests.backlog.samples import card, dump, master_task
from tests.rig.crash import Killer
from tests.rig.night import open_pulls, run_ci, start, states, thorough, unproved_merges
from tests.rig.world import bash, finish, make, restate

DETAILS = "It returns `text[start:end]`, and raises a KeyError for a key that it does not know of, as before."
PARTS = ["Add alpha first", f"Add beta. {DETAILS}", "Add gamma"]
NAMES = ["alpha", "beta", "gamma"]


def plan(world, **fields):
    world.model.script(planner=[restate(milestones=PARTS, **fields)])
    return world


def settle(world):
    ran = world.loopbot("run", "--until-idle")
    assert ran.code == 0, ran.err


def stack(world, **settings):
    settle(plan(start(world, "alpha", **{"merge": None} | settings)))
    return world.site.pulls()


def bases(world):
    return [each.base for each in open_pulls(world)]


def assert_all_done(world):
    assert [world.read(f"src/{name}.txt") for name in NAMES] == ["ok"] * 3
    assert re.findall(r"(?m)^- \[(.)\]", world.read(".loop/BACKLOG.md")) == ["x"] * 3
    assert open_pulls(world) == [] and len(world.model.asked("evaluator")) == 3


def test_the_next_milestone_starts_from_the_last_ones_branch_and_knows_the_plan(world):
    plan(start(world, "alpha", merge=None), decisions=["Names are short."])
    assert world.run()["more"]
    assert world.run()["files"] == ["src/beta.txt", "tests/test_beta.sh"]
    first, second = world.site.pulls()
    assert second.base == first.branch and f"stacked on #{first.ref.number}" in second.body
    brief = world.model.asked("planner")[1].brief
    assert "- Names are short." in brief and "leave them out:\n- Add gamma" in brief
    assert "# Recent commits\n- feat: add alpha\n" in brief
    assert "is one milestone\nAdd alpha" in brief and "Open pull requests that may cover" not in brief


@pytest.mark.long
@pytest.mark.parametrize("forge", ["github", "gitlab", "gitea", "local"])
def test_the_policy_merges_a_stack_in_order(open_world, forge):
    world = open_world(forge)
    first, second, third = stack(world)
    assert (second.base, third.base) == (first.branch, second.branch)
    settings = world.read(".loop/config.yml").replace("merge: null", "merge: {wait_minutes: 0}")
    world.push({".loop/config.yml": settings})
    for _ in range(5):
        if forge != "local":
            run_ci(world)
        settle(world)
    assert [each["item"].split("-")[1] for each in world.events("merged") if each["by_policy"]] == NAMES
    assert_all_done(world)
    assert unproved_merges(world) == [] and set(states(world)) == {"merged"}


@pytest.mark.long
@pytest.mark.parametrize(
    ("forge", "method", "deletes"),
    [
        ("github", "squash", True),
        ("github", "merge", False),
        ("gitlab", "merge", True),
        ("gitea", "squash", True),
        ("gitea", "merge", False),
        ("local", "squash", True),
    ],
)
def test_it_follows_a_persons_merges(open_world, forge, method, deletes):
    world = open_world(forge)
    for pull in stack(world):
        assert bases(world)[0] == "main"
        world.site.merge(pull.ref, method, delete_branch=deletes)
        settle(world)
    assert_all_done(world)


@pytest.mark.long
def test_after_a_squash_what_a_milestone_took_out_stays_out_with_no_model(world):
    start(world, "alpha", merge=None).model.script(
        planner=[restate(milestones=PARTS[:2])],
        builder=[
            [make(), bash("seq 9 > src/count.txt")],
            finish(),
            [make("beta"), bash("seq 2 > src/count.txt")],
            finish("beta"),
        ],
    )
    settle(world)
    first, second = world.site.pulls()
    asked = len(world.model.requests)
    world.site.merge(first.ref, "squash")
    assert world.run()["step"] == "refresh" and len(world.model.requests) == asked
    world.site.merge(second.ref, "squash")
    assert world.read("src/count.txt") == "1\n2"


@pytest.mark.long
def test_a_rebase_keeps_the_second_ones_records(world):
    start(world, "alpha", merge=None).model.script(planner=[restate(milestones=PARTS[:2])])
    settle(world)
    for pull in world.site.pulls():
        world.site.merge(pull.ref, "rebase")
        settle(world)
    assert world.read(".loop/BACKLOG.md").count("[x]") == 2


@pytest.mark.long
def test_where_only_rebasing_is_allowed_the_next_waits_for_the_merge(world):
    world.site.server.features |= {"allow_merge_commit": False, "allow_squash_merge": False}
    (first,) = stack(world)
    world.site.merge(first.ref, "rebase")
    settle(world)
    assert (
        bases(world) == ["main"] and "leave them out:\n- Add gamma" in world.model.asked("planner")[1].brief
    )


@pytest.mark.long
def test_a_fix_to_the_first_goes_up_the_stack(world):
    first, _, third = stack(world)
    world.site.say("operator", first.ref, "Say more.")
    settle(world)
    assert world.read("src/alpha.txt", third.branch) == "ok\nrevised"
    assert f"at `{world.heads()[third.branch][:7]}`" in world.site.pulls()[2].body


@pytest.mark.long
def test_closing_the_first_withdraws_the_rest_and_go_builds_them_anew(world):
    first, second, _ = stack(world)
    world.site.close("operator", first.ref)
    assert world.run()["step"] == "idle" and open_pulls(world) == []
    assert "ended without a merge" in world.bot_said(second.ref)[0]
    world.site.say("operator", first.ref, "/loop go")
    settle(plan(world))
    assert [each.title for each in open_pulls(world)] == [f"feat: add {name}" for name in NAMES]


@pytest.mark.long
def test_a_milestone_that_a_person_closed_is_not_built_again(world):
    first, second, _ = stack(world)
    world.site.close("operator", second.ref)
    settle(world)
    world.site.merge(first.ref)
    settle(world)
    assert states(world) == ["merged", "closed", "closed"]


@pytest.mark.long
def test_the_parent_may_be_merged_and_its_branch_deleted_during_the_build(world):
    def merge_meanwhile(request):
        if request.role == "evaluator" and states(world) == ["open"]:
            world.site.merge(world.site.pulls()[0].ref, "squash", delete_branch=True)
        return thorough(request)

    plan(start(world, "alpha", merge=None)).model.otherwise = merge_meanwhile
    settle(world)
    settle(world)
    for pull in open_pulls(world):
        world.site.merge(pull.ref)
        settle(world)
    assert_all_done(world)


@pytest.mark.long
def test_the_top_of_a_stack_may_be_merged_into_the_base_with_all_below_it(open_world):
    world = open_world("local")
    *_, third = stack(world)
    world.fetch()
    world.git("push", "origin", f"origin/{third.branch}:refs/heads/main")
    settle(world)
    (records,) = open_pulls(world)
    world.site.merge(records.ref)
    assert_all_done(world)


@pytest.mark.long
def test_with_separate_bookkeeping_one_pull_request_records_them_all(world):
    for pull in stack(world, bookkeeping="separate"):
        world.site.merge(pull.ref, "squash")
        settle(world)
    world.site.merge(open_pulls(world)[0].ref)
    assert_all_done(world)


BACKLOGS = {
    "prd.json": {"prd.json": dump({"userStories": [{"id": "US-1", "title": "Add alpha", "passes": False}]})},
    ".taskmaster/tasks/tasks.json": {
        ".taskmaster/tasks/tasks.json": dump({"master": {"tasks": [master_task(1, "Add alpha")]}})
    },
    "specs/a/tasks.md": {"specs/a/tasks.md": "## Phase 1: Core\n\n- [ ] T001 Add alpha\n"},
    "backlog": {"backlog/config.yml": 'statuses: ["To Do", "Done"]\n', **card(1, "Add alpha")},
}


@pytest.mark.long
@pytest.mark.parametrize("backlog", BACKLOGS)
def test_in_other_tools_backlogs(world, backlog):
    settle(plan(start(world, merge=None, backlog=backlog, files=BACKLOGS[backlog])))
    pulls = world.site.pulls()
    assert bases(world) == ["main", pulls[0].branch, pulls[1].branch]
    for pull in pulls:
        world.site.merge(pull.ref, "squash")
        settle(world)
    world.git("checkout", "-f", "--detach", world.push({}))
    world.checkout = world.clone
    assert [task["done"] for task in json.loads(world.loopbot("backlog", "list", "--json").out)] == [True] * 3
    assert states(world) == ["merged"] * 3


@pytest.fixture
def issue(world):
    """With its first milestone in review, and the plan of the second up."""
    start(world).model.script(
        planner=[restate(milestones=PARTS[:2]), restate("beta")],
        builder=[make(), finish(), make("beta"), finish("beta")],
    )
    ref = world.site.open_issue("stranger", "Add alpha")
    world.site.label("operator", ref)
    settle(world)
    world.site.say("operator", ref, "/loop go")
    settle(world)
    return ref


@pytest.mark.long
def test_an_issues_milestones_are_each_approved_and_the_last_closes_it(world, issue):
    assert states(world) == ["open"] and "rev-2" in world.bot_said(issue)[-1]
    world.site.say("operator", issue, "/loop go")
    settle(world)
    first, second = world.site.pulls()
    assert second.base == first.branch and f"closes #{issue.number}" in second.body
    for pull in (first, second):
        assert world.site.issues()[0].state == "open"
        world.site.merge(pull.ref)
        settle(world)
    assert world.site.issues()[0].state == "closed" and states(world) == ["merged"] * 2


@pytest.mark.long
def test_a_go_ahead_for_the_next_plan_answers_no_comment_on_the_last_pull_request(world, issue):
    world.site.say("stranger", open_pulls(world)[0].ref, "This breaks my app.")
    world.site.say("operator", issue, "/loop go")
    run_ci(world)
    settle(world)
    assert states(world) == ["open", "open"] and "a comment by stranger" in open_pulls(world)[0].body


@pytest.mark.long
def test_abandoning_a_later_milestone_leaves_the_earlier_and_the_issue(world, issue):
    world.site.say("operator", issue, "/loop abandon")
    settle(world)
    assert states(world) == ["open"] and world.site.issues()[0].state == "open"
    world.site.say("operator", issue, "/loop go")
    settle(world)
    assert "The one at hand: Add beta" in world.model.asked("planner")[-1].brief
    assert "rev-3" in world.bot_said(issue)[-1] and states(world) == ["open"]


@pytest.mark.long
def test_a_stop_in_the_issue_holds_an_earlier_milestone_whatever_is_pushed_to_it(world, issue, later):
    world.site.say("operator", issue, "/loop stop")
    run_ci(world, "failed")
    later(5)
    assert world.run()["step"] == "revise"
    run_ci(world)
    settle(world)
    world.site.say("operator", issue, "/loop go")
    settle(world)
    assert states(world) == ["open"] and "It needs /loop retry in its issue" in open_pulls(world)[0].body


@pytest.mark.long
def test_feedback_on_the_next_plan_holds_nothing_once_that_is_approved(world, issue):
    world.site.say("operator", issue, "Keep the name short.")
    settle(world)
    world.site.say("operator", issue, "/loop go")
    run_ci(world)
    world.run()
    assert states(world)[0] == "merged"


@pytest.mark.long
def test_go_takes_up_an_abandoned_milestone_after_the_last_is_merged(world, issue):
    world.site.say("operator", issue, "/loop abandon")
    settle(world)
    world.site.merge(open_pulls(world)[0].ref)
    settle(world)
    world.site.say("operator", issue, "/loop go")
    settle(world)
    assert "The one at hand: Add beta" in world.model.asked("planner")[-1].brief
    assert "rev-3" in world.bot_said(issue)[-1]


@pytest.mark.long
def test_an_issues_milestones_are_done_when_the_top_is_squashed_into_the_base(world, issue):
    world.site.say("operator", issue, "/loop go")
    settle(world)
    world.site.retarget(open_pulls(world)[1].ref, "main")
    world.site.merge(open_pulls(world)[1].ref, "squash")
    settle(world)
    items = json.loads(world.loopbot("status", "--json").out)
    assert [each["state"] for each in items if each["kind"] == "issue"] == ["done", "done"]


@pytest.mark.long
def test_what_a_person_cut_from_the_parents_history_stays_out(world):
    start(world, "alpha", merge=None).model.script(
        planner=[restate(milestones=PARTS[:2])], builder=[[make(), bash("echo x > src/junk.txt")], finish()]
    )
    settle(world)
    first, second = world.site.pulls()
    world.fetch()
    world.git("checkout", "-f", "--detach", f"origin/{first.branch}")
    world.git("rm", "src/junk.txt")
    world.git("commit", "--amend", "--no-edit")
    world.git("push", "--force", "origin", f"HEAD:{first.branch}")
    settle(world)
    world.site.merge(first.ref, "squash")
    settle(world)
    world.site.merge(second.ref)
    assert world.read("src/beta.txt") == "ok" and "junk" not in world.git("ls-tree", "-r", "origin/main")


@pytest.mark.long
def test_a_persons_commit_on_the_parent_is_not_held_against_the_next(world):
    start(world, "alpha").model.script(planner=[restate(milestones=PARTS[:2])])
    world.run()
    (first,) = open_pulls(world)
    world.push({"src/mine.txt": "mine"}, first.branch)
    settle(world)
    world.site.merge(first.ref, "squash")
    settle(world)
    run_ci(world)
    settle(world)
    assert states(world) == ["merged", "merged"]


@pytest.mark.long
@pytest.mark.parametrize("moment", range(0, 15, 2))
def test_a_crash_while_it_leaves_the_stack_loses_nothing(world, later, moment):
    start(world, "alpha", merge=None).model.script(planner=[restate(milestones=PARTS[:2])])
    settle(world)
    world.site.merge(world.site.pulls()[0].ref, "squash")
    killer = Killer(world, at=moment)
    killer.run()
    later(86_400)
    for _ in range(2):
        killer.spare()
    (second,) = open_pulls(world)
    assert second.base == "main" and world.read(".loop/BACKLOG.md", second.branch).count("[x]") == 2
