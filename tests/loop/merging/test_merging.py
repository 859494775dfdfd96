"""Merging by policy, through the whole loop."""

import json
from unittest import mock

import pytest

from loopbot.forge.github import GitHub
from loopbot.loop.intake import merging
from tests.rig.crash import Killer
from tests.rig.model import call
from tests.rig.night import dashboard, open_pulls, run_ci, start, states, unproved_merges
from tests.rig.world import bash, finish, honest, make, restate


@pytest.fixture
def green(world):
    """One pull request that the next run would merge."""
    start(world, "alpha").run()
    run_ci(world)
    return world


def test_it_merges_once_the_checks_pass_and_goes_on_in_the_same_run(world):
    start(world, "alpha", "beta", limits={"open_prs": 1}).run()
    assert "**loopbot will merge this** once the forge's checks pass" in world.site.pulls()[0].body
    assert world.run()["step"] == "idle" and "reported no check" in world.loopbot("status").out
    run_ci(world)
    assert world.run()["title"] == "Add beta"
    assert states(world) == ["merged", "open"] and "[x] Add alpha" in world.read(".loop/BACKLOG.md")
    assert "Add alpha" in dashboard(world).body.partition("### Merged by loopbot")[2]
    assert unproved_merges(world) == []


@pytest.mark.long
@pytest.mark.parametrize("forge", ["gitlab", "local"])
def test_on_the_other_forges(open_world, forge):
    world = start(open_world(forge), "alpha")
    world.run()
    if forge != "local":
        run_ci(world)
    assert world.run()["step"] == "idle" and states(world) == ["merged"]
    assert world.read("src/alpha.txt") == "ok" and unproved_merges(world) == []


def test_with_no_policy_it_merges_nothing_and_says_what_it_would_have(world):
    start(world, "alpha", "beta", merge=None).model.script(
        planner=[restate(), restate("beta", decisions=["Be terse"])]
    )
    world.run("--until-idle")
    run_ci(world)
    world.run()
    first, second = world.site.pulls()
    assert (
        "would merge this once" in first.body and "would leave this to you. It has 1 decision" in second.body
    )
    assert states(world) == ["open", "open"] and world.site.issues() == []
    world.site.merge(first.ref)
    world.run("--until-idle")
    world.revert()
    seen = json.loads(world.loopbot("report", "--json").out)["merging"]
    assert (seen["changes"], seen["would_merge"], seen["reverted"], seen["held_by"]) == (
        2,
        1,
        1,
        {"decision": 1},
    )


@pytest.mark.long
def test_the_evaluators_word_alone_merges_nothing_and_all_three_places_say_why(world):
    start(world, "alpha").model.otherwise = honest
    world.run()
    run_ci(world)
    world.run()
    why = "No command checked 3 of its criteria."
    assert states(world) == ["open"] and why in world.site.pulls()[0].body
    assert why in dashboard(world).body and json.loads(world.loopbot("status", "--json").out)[0][
        "not_merged"
    ] == [why]


@pytest.mark.long
def test_those_that_wait_their_hour_hold_up_no_work_and_are_then_proved_again_in_turn(world, later):
    start(world, "alpha", "beta", "gamma", merge={"per_day": 5}, limits={"open_prs": 1})
    for _ in range(3):
        world.run()
        run_ci(world)
    assert states(world) == ["open"] * 3
    later(3700)
    steps = []
    for _ in range(3):
        steps.append(world.run()["step"])
        run_ci(world)
    assert steps == ["refresh", "refresh", "idle"] and states(world) == ["merged"] * 3
    assert unproved_merges(world) == [] and len(world.model.asked("evaluator")) == 3


@pytest.mark.long
def test_the_days_limit_holds_until_the_next(world, later):
    start(world, "alpha", "beta", merge={"wait_minutes": 0, "per_day": 1})
    for _ in range(3):
        world.run()
        run_ci(world)
    assert states(world) == ["merged", "open"] and "`merge.per_day` is 1" in world.site.pulls()[1].body
    later(86_400)
    world.run()
    assert states(world) == ["merged", "merged"]


@pytest.mark.long
def test_the_rolling_pull_request_goes_last(world):
    start(world, "alpha", "beta", bookkeeping="separate")
    for _ in range(5):
        world.run()
        run_ci(world)
    assert set(states(world)) == {"merged"} and world.read(".loop/BACKLOG.md").count("[x]") == 2
    assert "refresh" not in [each["step"] for each in world.events("receipt")]


MEANWHILE = {
    "a push to the branch": lambda world, pull: world.push({"src/mine.txt": "mine"}, pull.branch),
    "a push to the base": lambda world, pull: world.push({"src/mine.txt": "mine"}),
    "a comment": lambda world, pull: world.site.say("operator", pull.ref, "Wait, is this right?"),
    "a stranger's comment": lambda world, pull: world.site.say("stranger", pull.ref, "This breaks my app."),
    "a red check": lambda world, pull: run_ci(world, "failed"),
}


@pytest.mark.sampled
@pytest.mark.parametrize("event", MEANWHILE)
def test_what_happens_between_the_decision_and_the_merge_calls_it_off(green, event):
    look, (pull,) = merging._last_look, open_pulls(green)

    def late_look(*arguments):
        MEANWHILE[event](green, pull)
        return look(*arguments)

    with mock.patch.object(merging, "_last_look", late_look):
        green.run()
    assert states(green) == ["open"] and len(green.events("merging")) == 2


@pytest.mark.long
def test_a_push_after_the_last_look_is_stopped_by_the_forges_guard(green):
    real, (pull,) = GitHub.merge, open_pulls(green)

    def late_merge(*arguments, **options):
        green.push({"src/mine.txt": "mine"}, pull.branch)
        return real(*arguments, **options)

    with mock.patch.object(GitHub, "merge", late_merge):
        green.run()
    run_ci(green)
    green.run()
    assert states(green) == ["open"] and "has not seen this very diff" in green.site.pulls()[0].body


@pytest.mark.long
def test_a_base_that_moves_during_the_merge_is_found_out_and_stops_the_merging(green):
    real = GitHub.merge

    def late_merge(*arguments, **options):
        green.push({"src/mine.txt": "mine"})
        return real(*arguments, **options)

    with mock.patch.object(GitHub, "merge", late_merge):
        green.run()
    (pull,) = green.site.pulls()
    assert ["the result was not proved" in each for each in green.bot_said(pull.ref)] == [True]
    assert "**Merging is paused.**" in dashboard(green).body
    assert "Merging is paused." in green.loopbot("status").out
    green.site.say("operator", dashboard(green).ref, "/loop go")
    green.run()
    assert "paused" not in dashboard(green).body


@pytest.mark.long
def test_a_strangers_comment_holds_it_until_a_maintainer_answers(green):
    (pull,) = open_pulls(green)
    green.site.say("stranger", pull.ref, "This breaks my app.")
    green.run()
    assert "It has a comment by stranger" in open_pulls(green)[0].body
    green.site.say("operator", pull.ref, "/loop go")
    green.run()
    assert states(green) == ["merged"]


@pytest.mark.long
def test_a_maintainers_not_yet_holds_it_whatever_the_builder_answers(green):
    green.site.say("operator", open_pulls(green)[0].ref, "Do not merge this before Monday.")
    green.model.script(builder=[call("close_item", reason="Understood.")])
    assert [green.run()["step"] for _ in range(2)] == ["revise", "idle"]
    assert "It has a comment by operator" in open_pulls(green)[0].body


@pytest.mark.long
@pytest.mark.parametrize("words", ["Do not merge it yet.", "/loop go but do not merge it yet"])
def test_what_is_said_in_its_issue_before_the_plan_holds_it(world, words):
    start(world, approval="strangers")
    issue = world.site.open_issue("operator", "Add alpha")
    world.site.label("operator", issue)
    world.site.say("operator", issue, words)
    world.run("--until-idle")
    run_ci(world)
    world.run()
    assert states(world) == ["open"] and "Its issue has a comment by operator" in world.loopbot("status").out
    world.site.say("operator", open_pulls(world)[0].ref, "/loop go")
    world.run()
    assert states(world) == ["merged"]


@pytest.mark.long
def test_a_stopped_one_says_that_it_waits_for_a_person(green):
    green.site.say("operator", open_pulls(green)[0].ref, "/loop stop\nWait, this is wrong.")
    for _ in range(2):
        green.run()
    assert "It needs /loop retry" in open_pulls(green)[0].body and "To be merged" not in dashboard(green).body


@pytest.mark.long
def test_a_change_to_a_gates_own_script_is_left_to_a_person(world):
    edit = [make(), bash("echo '# quicker' >> run.sh")]
    start(world, "alpha").model.script(
        planner=[restate(scope=["src/**", "tests/**", "run.sh"])], builder=[edit, finish()]
    )
    world.run()
    assert "`merge.paths` does not name run.sh" in open_pulls(world)[0].body


@pytest.mark.long
def test_a_merge_that_fails_holds_up_no_other_work(world):
    start(world, "alpha", "beta").run()
    run_ci(world)
    world.site.server.fail("PUT", r"/merge$", 500)
    assert world.run()["title"] == "Add beta" and "The merge failed" in open_pulls(world)[0].body


@pytest.mark.long
def test_a_request_for_changes_holds_it(green):
    green.site.request_changes("reader", open_pulls(green)[0].ref, "No.")
    green.run()
    assert "Changes are requested by reader" in open_pulls(green)[0].body


@pytest.mark.long
def test_on_gitlab_a_request_for_changes_outlasts_the_mend(open_world):
    world = start(open_world("gitlab"), "alpha")
    world.run()
    world.site.request_changes("writer", open_pulls(world)[0].ref, "Say more.")
    assert world.run()["step"] == "revise"
    run_ci(world)
    world.run()
    assert "Changes are requested by writer" in open_pulls(world)[0].body


@pytest.mark.long
def test_a_refusal_is_said_once_and_an_approval_gets_past_it(green, later):
    green.site.protect("main", checks=["ci"], approvals=1)
    for _ in range(3):
        green.run()
        later(200)
    tries, (pull,) = len(green.events("merging")), open_pulls(green)
    assert pull.body.count("The forge refused the merge") == 1 and green.bot_said(pull.ref) == []
    green.run()
    assert len(green.events("merging")) == tries
    green.site.approve("operator", pull.ref)
    green.run()
    assert states(green) == ["merged"]


@pytest.mark.long
def test_a_red_base_gets_a_proved_revert_and_nothing_more_is_merged_until_a_person_says(green):
    green.run()
    green.push({"tests/test_alone.sh": "! test -e src/alpha.txt\n"})
    assert green.run()["step"] == "idle" and len(green.model.asked("planner")) == 1
    (revert,) = open_pulls(green)
    assert revert.title == "chore: revert Add alpha" and "they pass without it" in revert.body
    run_ci(green)
    green.run()
    green.site.merge(revert.ref)
    green.push({".loop/BACKLOG.md": green.read(".loop/BACKLOG.md") + "\n- [ ] Add beta\n"})
    for _ in range(2):
        green.run()
        run_ci(green)
    (beta,) = open_pulls(green)
    assert beta.title == "feat: add beta" and "Merging is paused" in beta.body
    green.site.say("operator", revert.ref, "/loop go")
    green.run()
    assert open_pulls(green) == []


@pytest.mark.long
def test_a_red_base_that_the_revert_does_not_mend_gets_a_repair(green):
    green.run()
    green.break_it().run("--dry-run")
    green.loopbot("run")
    assert green.events("braked") == [] and "repair" in [each["kind"] for each in green.events("queued")]


@pytest.mark.long
@pytest.mark.parametrize("moment", range(12))
def test_a_crash_at_any_write_merges_once_and_counts_it(green, later, moment):
    killer = Killer(green, at=moment)
    assert killer.run() is None
    later(700)
    killer.spare()
    assert states(green) == ["merged"] and [each["by_policy"] for each in green.events("merged")] == [True]
    assert "Add alpha" in dashboard(green).body.partition("### Merged by loopbot")[2]


@pytest.mark.long
def test_while_one_is_in_the_merge_queue_no_other_joins_it(world, later):
    world.site.server.classic_queues.add("main")
    start(world, "alpha", "beta").run("--until-idle")
    run_ci(world)
    for _ in range(2):
        world.run()
        later(1000)
    assert [world.site.thread(each.ref).queued for each in open_pulls(world)] == [True, False]
    assert "in the forge's merge queue" in open_pulls(world)[0].body


@pytest.mark.long
def test_two_jobs_do_not_merge_two_changes_onto_one_base(world):
    start(world, "alpha", "beta").run("--until-idle")
    run_ci(world)
    for job in [world.spawn("run") for _ in range(2)]:
        assert job.communicate()[1] is not None and job.returncode == 0
    assert sorted(states(world)) == ["merged", "open"] and unproved_merges(world) == []
