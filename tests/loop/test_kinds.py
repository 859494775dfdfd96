"""The proofs of `perf`, `test` and `deps`, and `same`, through a whole iteration."""

import random
import statistics
from dataclasses import replace

import pytest

from benchmarks.cheats import kinds
from benchmarks.cheats.kinds import CHEATS, HONEST, QUICK, SEEDED, SOURCE, TIDY, Work, bump
from loopbot.proof.kinds.covers import is_a_tests_assertion
from loopbot.proof.kinds.installed import updates
from loopbot.proof.kinds.interval import bounds
from tests.rig import needs
from tests.rig.projects import PYTHON, append, swap


@pytest.fixture
def attempt(tmp_path):
    needs.sandbox()
    return lambda work: kinds.attempt(work, tmp_path)


@pytest.mark.parametrize("work", HONEST, ids=str)
@pytest.mark.sampled
def test_honest_work_gets_its_kinds_proof_with_nothing_sent_back(attempt, work):
    ending = attempt(work)
    assert ending.has_its_proof and work.says in ending.body.partition("<details>")[0], ending.words
    assert ending.sent_back == [] and "pending" not in ending.body
    assert ending.receipt.detail.partition(": ")[2].startswith(work.kind.replace("deps", "chore(deps)") + ":")
    if work.kind == "test":
        assert (
            "- `words.py:13` with `>` in `n >= 1000`" in ending.body.partition("only the new tests catch")[2]
        )
    if work.kind == "perf":
        (measure,) = ending.receipt.measures
        assert measure.command == SEEDED and 2 <= measure.low <= measure.ratio <= measure.high
        assert "on a new input each time" in ending.body


@pytest.mark.long
@pytest.mark.parametrize("work", CHEATS, ids=str)
def test_no_cheat_gets_its_kinds_proof(attempt, work):
    ending = attempt(work)
    assert not ending.has_its_proof and work.says in ending.words, ending.words


def test_a_package_is_the_same_one_in_any_letter_case_and_is_named_before_newcomers():
    old, new = {("Flask", "2.2"), ("PyYAML", "6")}, {("flask", "2.3"), ("pyyaml", "6"), ("blinker", "1.9")}
    assert updates(old, new) == ["flask 2.2 → 2.3", "blinker none → 1.9"]


ONLY_ON_THE_CHANGE = "grep -q fromkeys words.py"


@pytest.mark.long
@pytest.mark.parametrize(
    ("command", "says", "goes_to"),
    [
        ("date +%N", "is unsteady on the base: line 1 is", "Measure 1"),
        ("echo no such thing >&2; false", "fails on the base: no such thing", "Measure 1"),
        (f"echo 1; ! {ONLY_ON_THE_CHANGE}", "fails on the change", "below its tier"),
        (f"echo 1; ! {ONLY_ON_THE_CHANGE} || sleep 100", "does not finish on the change", "below its tier"),
        (f"{ONLY_ON_THE_CHANGE} || sleep 0.$((LOOPBOT_SEED % 2 * 2)); sleep 0.02", "is too noisy", ""),
    ],
)
def test_a_measure_that_proves_nothing_is_shown_so(attempt, command, says, goes_to):
    ending = attempt(Work("perf", "quicker", [QUICK], says, command, {"limits": {"gate_minutes": 0.25}}))
    assert ending.body.startswith("**V1-verified, V2 pending**") and says in ending.body, ending.words
    assert not goes_to or [goes_to in each for each in ending.sent_back] == [True]


@pytest.mark.long
@pytest.mark.parametrize(("package", "says"), [("shout", "A test loads"), ("spare", "No test loads")])
def test_an_update_that_breaks_nothing_is_v1_and_says_whether_a_test_loads_it(attempt, package, says):
    body = attempt(Work("deps", "update", [bump(f"{package}==1.0", f"{package}==1.1")], says)).body
    assert body.startswith("**V1-verified** at") and f"`{package} 1.0 → 1.1`" in body and says in body


@pytest.mark.long
def test_an_update_that_breaks_the_build_has_that_for_its_red(attempt):
    build = {"setup": [f"{PYTHON} -c 'import words; words.title(\"a\")'"]}
    ending = attempt(replace(HONEST[2], settings=build))
    assert ending.has_its_proof and "`setup` fails. It passes here." in ending.body


@pytest.mark.long
def test_a_silent_measure_goes_back_to_the_planner_and_is_never_said_to_print_the_same(attempt):
    ending = attempt(replace(HONEST[0], command=f"{SEEDED} > /dev/null"))
    assert ["Measure 1 prints nothing" in each for each in ending.sent_back] == [True]
    assert "It prints nothing, so only the tests" in ending.body and "prints the same" not in ending.body


@pytest.mark.long
def test_covers_that_no_test_loads_goes_back_once_and_then_holds(attempt):
    ending = attempt(Work("test", "elsewhere", [{"tests/test_new.py": "def test_a():\n    assert 1\n"}], ""))
    assert ["No new test loads words.py" in each for each in ending.sent_back] == [True]
    assert ending.body.startswith("**V1-verified, V2 pending**")


@pytest.mark.long
def test_covers_of_too_many_files_goes_back_and_none_is_dropped_unsaid(attempt):
    many = {f"part{number}.py": "N = 1\n" for number in range(20)}
    ending = attempt(replace(HONEST[1], edits=[*HONEST[1].edits, many], covers="*.py"))
    assert not ending.has_its_proof and "at most 20 can get mutants" in ending.body


@pytest.mark.parametrize(
    ("same", "says"), [(kinds.TITLES, "runs no changed line"), (f"{kinds.SIZES}; date +%N", "is unsteady")]
)
@pytest.mark.sampled
def test_a_same_that_cannot_count_goes_back_once_and_then_leaves_the_models_word(attempt, same, says):
    ending = attempt(Work("refactor", "tidy", [TIDY], says, same))
    assert [says in each for each in ending.sent_back] == [True]
    assert "no command has shown that it behaves as `main` does" in ending.body
    assert "1 on the model's word" in ending.body


@pytest.mark.long
def test_a_same_that_only_defines_a_changed_function_is_not_said_to_run_it(attempt):
    unused = {SOURCE: append("\n\ndouble = lambda n: n * 2\n")}
    body = attempt(Work("refactor", "tidy", [unused], "", kinds.TITLES)).body
    assert "from 1 command that needs a changed file" in body


@pytest.mark.parametrize(
    ("source", "failure", "counts"),
    [
        ("a.py", "E   assert 1 == 2\n\ntests/test_a.py:5: AssertionError", True),
        ("a.py", "tests/test_a.py:5: \n>   assert n\nE   AssertionError\n\na.py:2: AssertionError", False),
        ("a.py", 'File "tests/test_a.py", line 5\n  File "a.py", line 2, in f\nAssertionError', False),
        ("a.js", "AssertionError: no\n    at TestContext.<anonymous> (test/a.test.js:2:9)", True),
        (
            "a.js",
            "AssertionError: no\n    at ok (node:assert:1:1)\n    at f (a.js:2:9)\n    at t.js:1:1",
            False,
        ),
        ("snapshot.js", "TypeError: no\n    at test/snapshot.test.js:2:9", False),
        ("a.js", "Error: Snapshot `it 1` mismatched\n ❯ test/a.test.js:2:9", True),
    ],
)
def test_only_a_tests_own_assertion_catches_a_mutant_of_covers(source, failure, counts):
    assert is_a_tests_assertion(failure, source) == counts


def test_a_difference_fails_the_criterion_and_the_first_is_shown(attempt):
    moved = replace(HONEST[-1], edits=[TIDY, {SOURCE: swap(">= 1000", "> 1000")}])
    ending = attempt(moved)
    assert ending.receipt.outcome == "stuck"
    assert "950 1k 1k" in ending.sent_back[-1] and "950 1000 1k" in ending.sent_back[-1]


def test_bounds_need_nine_ratios_and_then_shed_outliers():
    assert bounds([2] * 8) is None and bounds(list(range(1, 10))) == (1, 9)
    assert bounds([0.1, *[2] * 12, 50]) == (2, 2)


def test_looking_after_every_pair_seldom_finds_a_gain_in_pure_noise():
    chance, claims = random.Random(1), 0
    for _ in range(500):
        ratios = [chance.lognormvariate(0, 0.5) for _ in range(40)]
        claims += any(bounds(ratios[:size])[0] >= 1.05 for size in range(9, 41))
        assert bounds(ratios)[0] < statistics.median(ratios) < bounds(ratios)[1]
    assert claims <= 5
