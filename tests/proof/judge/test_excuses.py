"""Failures that are not the change's: those that the base has, flakes, and those of a busy machine."""

import pytest

from loopbot.core.errors import BrokenSetUp
from loopbot.core.settings.config import Gates
from loopbot.proof.terms import Terms
from tests.proof.judge.pretend import COMMENT, FIX, NEW_TEST, SOURCE, SUITE, by_turns, judge, said, verdict

RED = {"tests/test_a_red.sh": "False"}
BREAK = {SOURCE: "fixed, and broken"}
LUCK = "tests/test_luck.sh"


def test_an_old_failure_is_named_and_does_not_count():
    proof, _ = judge(FIX, NEW_TEST, base=RED)
    assert proof.tier == "V2" and "not counted: tests/test_a_red.sh" in said(proof, "failing-already")


@pytest.mark.parametrize("stops", [False, True])
def test_it_hides_no_other_test(stops):
    assert verdict(BREAK, NEW_TEST, base=RED, stops_at_a_failure=stops) == (None, ["gate"])


def test_a_runner_that_stops_at_each_of_several_old_failures_gets_to_its_end():
    reds = RED | {"tests/test_b_red.sh": "False", "tests/test_z_red.sh": "False"}
    greens = {f"tests/test_{number}.sh": "True" for number in range(30)}
    proof, _ = judge(FIX, NEW_TEST, base=reds | greens, stops_at_a_failure=True)
    assert proof.tier == "V2" and all(path in said(proof, "failing-already") for path in reds)


def test_nor_does_it_keep_the_new_test_from_running_on_the_base():
    assert verdict(FIX, NEW_TEST, base=RED, stops_at_a_failure=True, settings={"focused": ""}) == ("V2", [])


@pytest.mark.parametrize(
    ("step", "result"),
    [("True", ("V2", [])), ("'fixed' not in code", (None, ["gate"])), ("False", ("V0", ["unexcused"]))],
    ids=["passes", "broken by the change", "fails on the base too"],
)
def test_nor_a_later_step(step, result):
    assert verdict(FIX, NEW_TEST, base=RED, later_step=step) == result


@pytest.mark.parametrize(("by", "result"), [("", ("V0", ["unexcused"])), ("operator", ("V2", []))])
def test_a_runner_that_cannot_leave_it_out_waits_for_a_person(by, result):
    assert verdict(FIX, NEW_TEST, base=RED, obeys=False, terms=Terms(kind="fix", confirmed_by=by)) == result


def test_an_old_failure_that_reads_otherwise_is_held():
    assert verdict(FIX, NEW_TEST, base={"tests/test_red.sh": "code"}) == ("V1", ["fails-differently"])


def test_a_repair_gets_no_excuse():
    assert verdict(FIX, NEW_TEST, base=RED, terms=Terms(repair=True)) == (None, ["gate"])


@pytest.mark.parametrize("obeys", [True, False])
@pytest.mark.parametrize(
    ("before", "after", "tier", "words"),
    [
        ("pppppf", "fffp", "V2", "is flaky on the base too, so it does not count"),
        ("fp", "pfp", "V2", "is flaky on the base too"),
        ("fffp", "p", "V2", ""),
        (
            "p",
            "fp",
            "V0",
            f"{LUCK} is flaky here and was not on the base",
        ),
        ("p", "pfp", "V0", "is flaky here and was not on the base"),
        ("fffp", "f", None, ""),
    ],
    ids=["old", "seen with the old tests", "seen on the base", "new", "new, seen late", "broken for good"],
)
def test_a_flake_is_run_again_on_both_sides(before, after, tier, words, obeys):
    proof, _ = judge(FIX, NEW_TEST, base={LUCK: by_turns(before, after)}, obeys=obeys)
    assert proof.tier == tier and words in said(proof, "flaky")


def test_a_new_test_that_is_flaky_is_held():
    assert verdict(FIX, NEW_TEST, {LUCK: by_turns("p", "fp")}) == ("V0", ["flaky"])


def test_a_new_flake_that_shows_only_while_an_old_one_is_run_again_is_held():
    tests = {LUCK: by_turns("pf", "ffppppp"), "tests/test_other.sh": by_turns("p", "ppf" + "p" * 20)}
    proof, _ = judge(FIX, NEW_TEST, base=tests)
    assert proof.tier == "V0" and "tests/test_other.sh is flaky here and was not" in said(proof, "flaky")


def test_a_flake_that_fails_on_the_base_is_no_red():
    assert verdict(FIX, base={LUCK: by_turns("fffffp", "p")}) == ("V1", ["red-green"])


def test_a_slow_gate_has_only_the_flaky_file_run_again():
    proof, project = judge(FIX, NEW_TEST, base={LUCK: by_turns("pppf", "ffpp")}, seconds=60)
    again = [run for run in project.runs if run.turn and not run.left_out and not run.is_meant_to_fail]
    assert proof.tier == "V2" and sum(run.gate.run == SUITE for run in again) < sum(
        LUCK in run.gate.run for run in again
    )


def test_a_test_that_passes_only_in_a_used_tree_still_speaks():
    second_time = {"tests/test_cold.sh": "bool(run.after) and 'bad' not in code"}
    assert verdict({SOURCE: "fixed, and bad"}, NEW_TEST, base=second_time) == (None, ["gate"])
    assert verdict(FIX, NEW_TEST, base=second_time) == ("V2", [])


def test_a_failure_counts_only_if_it_shows_with_nothing_beside_it():
    assert verdict(FIX, NEW_TEST, base={"tests/test_timed.sh": "run.turn > 0"}, is_crowded=True) == ("V2", [])


def test_but_a_new_flake_cannot_pass_for_that():
    flake = {LUCK: by_turns("p", "fppf")}
    assert verdict(FIX, NEW_TEST, base=flake, is_crowded=True) == ("V0", ["flaky"])


def test_nor_is_such_a_failure_a_red():
    timed = {"tests/test_new.sh": "'comment' in code or run.turn > 0"}
    assert verdict(COMMENT, timed, is_crowded=True) == ("V1", ["red-green"])


def test_nor_is_one_that_an_overlay_causes():
    assert verdict(COMMENT, {"tests/test_new.sh": "run.plain"}, is_crowded=True) == ("V1", ["red-green"])


@pytest.mark.parametrize(
    ("test", "settings", "remedy"),
    [
        ("bool(run.after)", {"gates": Gates(("True",), (SUITE,))}, "to `setup`"),
        ("run.in_full", {"install_from": ("package.json",)}, "`install_from` leaves out"),
    ],
    ids=["a quick gate builds", "the install lacks a file"],
)
def test_a_test_that_passes_only_as_in_ci_is_a_fault_of_the_set_up(test, settings, remedy):
    with pytest.raises(BrokenSetUp, match=remedy):
        judge(FIX, NEW_TEST, base={"tests/test_built.sh": test}, settings=settings)


@pytest.mark.parametrize("turns", ["fp", "fpfpp", "ffp"])
def test_a_flake_is_not_taken_for_one(turns):
    flake = by_turns(turns + "pp", "p")
    assert (
        verdict(FIX, NEW_TEST, base={LUCK: flake}, settings={"gates": Gates(("True",), (SUITE,))})[0] == "V2"
    )
