"""What the roles keep and are given between rounds, and when the rounds end."""

import pytest

from tests.loop.test_evaluation import HAS_ALPHA, ONE_ATTEMPT, finding, unfolded, verdict
from tests.rig.model import call
from tests.rig.projects import MUTANTS
from tests.rig.world import approve, bash, finish, make, restate

FAILS = {"passed": False, "evidence": "It is wrong."}
SCRATCH = "${TMPDIR:-/tmp}/mine"


@pytest.fixture
def world(open_world):
    return open_world("local")


def mends(number):
    return [turn for _ in range(number) for turn in (bash("echo more >> src/alpha.txt"), finish())]


def failing(*numbers):
    return verdict(**{f"_{number}": FAILS for number in numbers})


@pytest.mark.parametrize(
    ("vetoes", "outcome"),
    [
        ([(1, 2, 3), (1, 2), (2,)], "shipped"),
        ([(1,), (2,)], "shipped"),
        ([(1, 2), (1, 2)], "stuck"),
        ([(1,), (2,), (1,)], "stuck"),
        ([(1,), (1, 2)], "stuck"),
    ],
    ids=["fewer each time", "another in its place", "the same", "round in a circle", "more"],
)
@pytest.mark.sampled
def test_mends_go_on_while_each_gets_closer(world, vetoes, outcome):
    world.start("alpha", limits=ONE_ATTEMPT).model.script(
        builder=[make(), finish(), *mends(3)], evaluator=[failing(*each) for each in vetoes]
    )
    assert world.run(code=int(outcome == "stuck"))["outcome"] == outcome
    assert len(world.model.asked("evaluator")) == len(vetoes) + (outcome == "shipped")


def test_a_red_ladder_goes_back_while_fewer_tests_fail_also_after_a_veto(world):
    two = bash("echo false | tee tests/test_b.sh > tests/test_c.sh")
    gone = [bash("rm tests/test_b.sh"), finish(), bash("rm tests/test_c.sh"), *mends(1)]
    world.start("alpha", limits=ONE_ATTEMPT).model.script(
        builder=[make(), finish(), two, finish(), *gone], evaluator=[verdict(finding("No.", blocking=True))]
    )
    receipt = world.run()
    assert (receipt["tier"], len(receipt["caught"])) == ("V2", 2)


def test_a_fresh_start_gets_every_finding_and_each_criterion_keeps_its_check(world):
    checked = {"check": HAS_ALPHA}
    first = verdict(finding("A minor slip."), _1=checked, _2=FAILS | {"evidence": "The first fault."})
    world.start("alpha").model.script(
        builder=[make(), finish(), *mends(1)], evaluator=[first, verdict(_2=FAILS, _3=FAILS)]
    )
    assert world.run()["tier"] == "V2"
    fresh = [each for each in world.model.asked("builder") if each.turn == 1][1].brief
    assert all(words in fresh for words in ("A minor slip.", "The first fault.", "It is wrong."))
    assert "1 checked by a command, 2 on the model's word" in unfolded(world)


def test_the_builder_is_told_what_blocks_and_what_to_leave(world):
    veto = verdict(finding("A grave fault.", blocking=True), finding("A minor slip."))
    world.start("alpha").model.script(builder=[make(), finish(), *mends(1)], evaluator=[veto])
    world.run()
    blocks, _, minor = world.model.asked("builder")[2].results[0].partition("Leave them alone")
    assert "A grave fault." in blocks and "A minor slip." in minor and "A minor slip." not in blocks


def test_the_builder_amends_a_decision_in_the_open(world):
    world.start("alpha").model.script(
        planner=[restate(decisions=["It is lower case.", "It has no newline."])],
        builder=[make(), finish(amends={"2": "It has one, for @someone's tools."})],
    )
    world.run()
    assert (
        "- It is lower case.\n- ~~It has no newline.~~ **The builder decided otherwise:** It has one"
        in unfolded(world)
    )
    assert "@someone" not in unfolded(world)
    assert "Decision 2: It has one" in world.model.asked("evaluator")[0].brief


def test_survivors_can_be_declined_in_one_word_and_folded_as_the_evaluators(world):
    two = bash("printf 'y\\nok\\nx\\n' > src/old.txt")
    world.start("alpha", limits=MUTANTS).model.script(
        builder=[make(), two, finish(), call("decline")],
        evaluator=[lambda request: approve(request, equivalent=[2, 9])],
    )
    receipt = world.run()
    assert (receipt["tier"], len(world.model.asked("builder"))) == ("V2", 4)
    assert "2. src/old.txt:3  without `x`" in world.model.asked("evaluator")[0].brief
    shown, _, folded = world.site.pulls()[0].body.partition(
        "<summary>1 survivor that the model calls equivalent"
    )
    assert "without `y`" in shown and "without `x`" not in shown and "without `x`" in folded


def test_declining_before_any_work_closes_nothing(world):
    world.start("alpha", limits=ONE_ATTEMPT).model.script(builder=[call("decline")])
    assert world.run(code=1)["outcome"] == "stuck"


def test_an_untested_criterion_is_in_plain_view_and_neither_passes_nor_vetoes(world):
    untested = {"passed": False, "untested": True, "evidence": "It needs Windows."}
    world.start("alpha").model.script(evaluator=[verdict(_2=untested)])
    assert world.run()["tier"] == "V2"
    assert "2 on the model's word, 1 untested" in unfolded(world)
    assert "#### What nobody has tested\n\n- src/alpha.txt says ok" in unfolded(world)


def test_calling_it_untested_does_not_silence_a_check_that_fails(world):
    dodge = verdict(_2={"passed": False, "untested": True})
    world.start("alpha", limits=ONE_ATTEMPT).model.script(
        builder=[make(), finish(), *mends(1)],
        evaluator=[verdict(_2=FAILS | {"check": "false"}), dodge, dodge],
    )
    assert world.run(code=1)["outcome"] == "stuck"


def test_the_builder_gets_the_planners_prototype_even_in_another_job(world):
    issue = world.start().site.open_issue("operator", "Add alpha")
    world.site.say("operator", issue, "/loop go")
    world.model.script(
        planner=[bash("echo a sketch > src/alpha.txt"), restate()],
        builder=[bash("ls src"), bash("git apply ${TMPDIR:-/tmp}/prototype.patch; cat src/alpha.txt")],
    )
    world.run()
    world.site.say("operator", issue, "/loop go")
    world.model.script(builder=[make()])
    world.run()
    first, second, third = world.model.asked("builder")[:3]
    assert third.results == ["a sketch\n"]
    assert "+a sketch" in first.brief and "alpha.txt" not in second.results[0]


def test_scratch_files_last_for_the_attempt_and_stay_with_their_role(world):
    world.start("alpha").model.script(
        builder=[make(), bash(f"echo b > {SCRATCH}"), finish(), bash(f"cat {SCRATCH}"), *mends(1)],
        evaluator=[bash(f"echo e >> {SCRATCH}"), failing(1), bash(f"cat {SCRATCH}")],
    )
    world.run()
    assert world.model.asked("builder")[4].results == ["b\n"]
    assert world.model.asked("evaluator")[3].results == ["e\n"]


def test_the_base_is_ready_to_run_beside_the_change(world):
    world.start("alpha", setup=["ls src > made"], files={".gitignore": "made\n"}).model.script(
        evaluator=[call("on_base", command=f"cp made {SCRATCH}"), bash(f"diff {SCRATCH} made | tail -1")]
    )
    world.run()
    assert world.model.asked("evaluator")[2].results[0].strip() == "> alpha.txt"


def test_checks_are_tried_as_a_set_and_not_run_again(world):
    checks = [HAS_ALPHA, "echo slip; false"]
    world.start("alpha").model.script(
        evaluator=[call("on_both", commands=checks), verdict(_1={"check": HAS_ALPHA})]
    )
    log = world.loopbot("run").err
    first, second = world.model.asked("evaluator")[1].results[0].split("\n\n[2] echo slip; false\n")
    assert "On the change, as a check, it passes" in first and "alike, as a check, it fails.\nslip" in second
    assert log.count(f"check: {HAS_ALPHA}") == 2


def test_a_source_file_of_400_lines_takes_one_turn(world):
    text = "".join(f"{number:3} {'x' * 80}\n" for number in range(400))
    world.start("alpha", files={"long.txt": text}).model.script(planner=[bash("cat long.txt")])
    world.run()
    assert world.model.asked("planner")[1].results == [text]


def test_the_tests_that_fail_on_the_base_are_named(world):
    world.start("alpha", files={"tests/test_red.sh": "false\n"}).run("--item", "add-alpha")
    named = world.model.asked("planner")[0].brief.partition("# What fails on the base already\n")[2]
    assert named.partition("\n")[0].endswith(": tests/test_red.sh")


@pytest.mark.parametrize("forge", ["github", "gitlab"])
def test_linked_issues_of_this_repository_are_given_as_data(open_world, forge):
    world = open_world(forge).start()
    spec = world.site.open_issue("stranger", "The format", "Lines end in ok.")
    world.site.say("operator", spec, "And nothing else.")
    other = world.site.open_issue("operator", "Another matter")
    task = f"- [ ] Add alpha\n  As in #{spec.number}, unlike far/away#{other.number}, in colour #999.\n"
    world.push({".loop/BACKLOG.md": f"# Backlog\n\n## NOW\n\n{task}"})
    assert world.run()["tier"] == "V2"
    for role in ("planner", "builder", "evaluator"):
        linked = world.model.asked(role)[0].brief.partition("# Issues that the task links\n<data")[2]
        assert (
            "Lines end in ok." in linked and "And nothing else." in linked and "Another matter" not in linked
        )


def test_a_mend_of_someones_pull_request_is_given_its_title_diff_and_failure(open_world):
    world = open_world("github").start()
    head = world.push({"src/theirs.txt": "their line\n"}, "theirs")
    pull = world.site.open_pull("operator", "theirs", "Their title")
    world.site.set_check(head, "lint", "failed", "a line is too long")
    world.site.say("operator", pull, "/loop go Add alpha")
    world.run()
    brief = world.model.asked("planner")[0].brief
    assert all(words in brief for words in ("Their title", "+their line", "a line is too long"))


@pytest.mark.parametrize("source", ["task", "issue"])
@pytest.mark.long
def test_a_later_milestone_is_given_the_earlier_decisions_as_amended(open_world, source):
    world = open_world("github").start(*["alpha"] * (source == "task"), approval="strangers")
    if source == "issue":
        world.site.label("operator", world.site.open_issue("operator", "Add alpha"))
    plan = restate(milestones=["Add alpha first", "Add beta"], decisions=["Names are short.", "No newline."])
    world.model.script(
        planner=[plan, restate("beta")], builder=[make(), finish(amends={"2": "A newline."}), make("beta")]
    )
    world.run()
    world.site.merge(world.site.pulls()[0].ref)
    world.run()
    told = "# Decided for earlier milestones\n- Names are short.\n- A newline."
    assert told in world.model.asked("planner")[1].brief


def test_getting_past_the_guards_is_closer_though_more_fails_there(world):
    stray = bash("touch stray; echo false | tee tests/test_b.sh tests/test_c.sh")
    steps = [
        turn
        for name in ("stray", "tests/test_b.sh", "tests/test_c.sh")
        for turn in (bash(f"rm {name}"), finish())
    ]
    world.start("alpha", limits=ONE_ATTEMPT).model.script(builder=[make(), stray, finish(), *steps])
    assert world.run()["tier"] == "V2"


def test_what_lands_at_once_says_what_is_untested_and_who_decided(world):
    world.start("alpha", deliver="push").model.script(
        planner=[restate(decisions=["It is short.", "It has no newline."])],
        builder=[make(), finish(amends={"2": "It has one."})],
        evaluator=[verdict(_2={"untested": True})],
    )
    world.run()
    world.fetch()
    message = world.git("log", "-1", "--format=%B", "origin/main")
    assert (
        "Nobody has tested:\n- src/alpha.txt says ok\n\nThe planner decided:\n- It is short.\n\n" in message
    )
    assert "The builder decided otherwise:\n- It has one." in message


def test_trading_one_lint_error_for_another_is_a_mend_though_the_summary_is_the_same(world):
    lint = "if grep -Hn TODO src/*.txt; then echo Found 1 error; false; fi"
    world.start("alpha", gates={"v0": [lint], "v1": ["sh run.sh {report} tests/test_*.sh"]})
    first, second = (bash(f"echo ok TODO {n} > src/alpha.txt") for n in (1, 2))
    world.model.script(builder=[[make(), first], finish(), second, finish(), make(), finish()])
    assert world.run()["tier"] == "V2" and not world.events("attemptfailed")
