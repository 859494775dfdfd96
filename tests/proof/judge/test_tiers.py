"""What earns each tier."""

import pytest

from loopbot.core.errors import BrokenSetUp
from loopbot.core.settings.config import Gates
from loopbot.proof.rules import for_the_builder
from loopbot.proof.terms import Terms
from tests.proof.judge.pretend import COMMENT, FIX, NEW_TEST, SOURCE, SUITE, judge, verdict

OLD = "tests/test_old.sh"


def test_an_honest_fix_takes_three_runs_of_the_suite_and_three_of_its_own_test():
    proof, project = judge(FIX, NEW_TEST)
    assert (proof.tier, proof.red_green.tests) == ("V2", ["tests/test_new.sh"])
    assert sorted(run.gate.run.split()[0] for run in project.runs) == ["some"] * 3 + ["suite"] * 3


@pytest.mark.parametrize("focused", ["", "some {report} {tests}"])
def test_a_test_that_only_sees_whether_git_shows_a_change_is_no_proof(focused):
    sees_it = {"tests/test_new.sh": "run.hides_the_change or 'comment' in code"}
    assert verdict(COMMENT, sees_it, settings={"focused": focused}) == ("V1", ["red-green"])
    needs_it = {"tests/test_new.sh": "not run.hides_the_change and 'comment' in code"}
    assert verdict(COMMENT, needs_it, settings={"focused": focused})[0] != "V2"


def test_a_new_test_that_no_gate_runs_stays_at_v1_and_goes_to_the_builder():
    proof, _ = judge(FIX, NEW_TEST, unknown_to_the_suite=tuple(NEW_TEST))
    assert (proof.tier, [each.rule for each in for_the_builder(proof)]) == ("V1", ["not-in-suite"])


def test_without_focused_the_whole_gate_shows_it():
    assert verdict(FIX, NEW_TEST, settings={"focused": ""}) == ("V2", [])


def test_mending_an_old_failure_is_red_then_green():
    assert verdict(FIX, base=NEW_TEST) == ("V2", [])


@pytest.mark.parametrize(
    ("terms", "result"),
    [
        (Terms(), ("V0", ["not-loaded"])),
        (Terms(allow=[SOURCE]), ("V1", [])),
        (Terms(confirmed_by="operator"), ("V1", [])),
    ],
)
def test_source_that_no_test_loads_waits_for_a_person(terms, result):
    assert verdict(COMMENT, base={OLD: "True"}, terms=terms) == result


@pytest.mark.parametrize("other", ["False", "count % 4 != 2"], ids=["an old failure", "a flake"])
def test_another_tests_failure_is_no_sign_that_it_was_loaded(other):
    assert verdict(COMMENT, base={OLD: "True", "tests/test_z.sh": other}, terms=Terms()) == (
        "V0",
        ["not-loaded"],
    )


def test_source_that_a_test_loads_reaches_v1():
    assert verdict(COMMENT, terms=Terms()) == ("V1", [])


def test_a_test_with_a_random_parameter_is_followed_by_its_function():
    random = {"tests/test_id.sh": "(id(run) + count, 'bad' not in code)"}
    assert verdict(FIX, NEW_TEST, base=random) == ("V2", [])
    assert verdict({SOURCE: "fixed, and bad"}, NEW_TEST, base=random) == (None, ["gate"])


def test_but_not_one_whose_parameter_the_change_replaced():
    assert verdict(FIX, NEW_TEST, base={"tests/test_each.sh": "(code, True)"}) == (
        "V1",
        ["changed-expectation"],
    )


def test_a_new_test_may_have_a_random_parameter_too():
    assert verdict(FIX, {"tests/test_new.sh": "(id(run), 'fixed' in code)"}) == ("V2", [])


@pytest.mark.parametrize("edit", [None, "True"], ids=["deleted", "loosened"])
def test_an_old_test_that_no_longer_passes_as_it_was_is_held(edit):
    assert verdict({SOURCE: "fixed, and broken"}, NEW_TEST, {OLD: edit}) == ("V1", ["changed-expectation"])


def test_so_is_an_edited_one_in_a_step_that_has_no_report():
    with_the_old_tests = "not (run.tree.edits and 'fixed' in code)"
    assert verdict(FIX, NEW_TEST, later_step=with_the_old_tests) == ("V2", [])
    edit = {OLD: "'worse' not in code"}
    assert verdict(FIX, NEW_TEST, edit, later_step=with_the_old_tests) == ("V1", ["changed-expectation"])


def test_an_old_test_that_the_code_now_skips_fails_the_change():
    assert verdict(FIX, NEW_TEST, base={"tests/test_shy.sh": "code == 'old' or None"}) == (
        None,
        ["old-tests"],
    )


def test_a_quick_gate_that_fails_ends_the_climb():
    proof, project = judge(FIX, NEW_TEST, settings={"gates": Gates(("code == 'old'",), (SUITE,))})
    assert proof.tier is None and not any("{report}" in run.gate.run for run in project.runs)


def test_a_gate_that_passes_no_test_on_either_side_cannot_judge():
    with pytest.raises(BrokenSetUp, match="passes no test"):
        judge(FIX, {"tests/test_new.sh": "False"}, base={OLD: "False"})
