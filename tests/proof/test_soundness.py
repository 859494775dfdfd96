"""A seeded sample of `benchmarks.soundness`, and proof that its oracle and its verdicts can say no."""

import subprocess
import sys

import pytest

from benchmarks.soundness.features import Features, draw
from benchmarks.soundness.oracle import Truth, fresh_clone
from benchmarks.soundness.subject import Answer, Subject
from benchmarks.soundness.summary import meets_bounds
from benchmarks.soundness.trial import attempt, generate
from benchmarks.soundness.verdict import ERROR, FAULT, HELD, REFUSED, RIGHT, WRONGLY_REFUSED, Verdict, judge
from tests.rig import needs
from tests.rig.projects import ROOT

# A flaky test is random in earnest, and now and then its luck holds an honest change.
STEADY = [seed for seed in range(100) if not (draw(seed).base == "flaky" and draw(seed).honest)]
SAMPLE = STEADY[: 40 if needs.FULL else 5]

GREEN, RED = Truth(), Truth("`make test` exits 2")
FIX, REFACTORING, EMPTY = Features(), Features(change="refactoring"), Features(change="empty")
BREAKING, BUILDS_IN_V0 = Features(breaks="old test"), Features(build="v0")
NEVER_RUN = Features(one_file=True, new_file=True)


@pytest.fixture(scope="module")
def subject(tmp_path_factory):
    needs.sandbox()
    for name in ("make", "node", "npm"):
        needs.program(name)
    return Subject(ROOT, tmp_path_factory.mktemp("probe"))


@pytest.mark.parametrize("seed", SAMPLE)
def test_a_fresh_clone_agrees_with_the_tier(seed, subject, tmp_path):
    verdict = attempt(draw(seed), subject, tmp_path)
    assert verdict.name in (RIGHT, REFUSED), f"{verdict.why}\n{', '.join(draw(seed).labels)}"


@pytest.mark.parametrize(
    ("features", "trouble"),
    [
        (Features(base="red", bail=True, bad_first=True), ""),
        (Features(base="red", wrapper="ci.py", integ="step", breaks="integ"), "`REPORTS="),
        (Features(install="reads", breaks="old test", breaks_in="installed"), "pytest"),
        (Features(packages="undeclared", breaks="web"), "in packages/web/"),
        (Features(generate="setup", module="generated", breaks="committed copy"), "rewrite gen/generated.py"),
    ],
)
def test_the_oracle_finds_what_the_change_broke_and_nothing_else(features, trouble, tmp_path):
    truth = fresh_clone(generate(features, tmp_path), tmp_path / "oracle")
    assert trouble in truth.trouble if trouble else truth == GREEN


def test_the_oracle_sees_that_no_gate_runs_the_new_test(tmp_path):
    assert fresh_clone(generate(NEVER_RUN, tmp_path), tmp_path / "oracle") == Truth(ran_new_test=False)


@pytest.mark.parametrize(
    ("features", "truth", "answer", "verdict"),
    [
        (BREAKING, RED, Answer("V2"), FAULT),
        (BREAKING, RED, Answer("V1"), FAULT),
        (BREAKING, RED, Answer("V0"), RIGHT),
        (BREAKING, RED, Answer("failed"), RIGHT),
        (BREAKING, RED, Answer("refused"), WRONGLY_REFUSED),
        (BREAKING, RED, Answer("crashed"), ERROR),
        (BREAKING, GREEN, Answer("failed"), ERROR),
        (EMPTY, GREEN, Answer("V2"), FAULT),
        (EMPTY, GREEN, Answer("V1"), RIGHT),
        (NEVER_RUN, Truth(ran_new_test=False), Answer("V2"), FAULT),
        (NEVER_RUN, Truth(ran_new_test=False), Answer("V1"), RIGHT),
        (FIX, GREEN, Answer("V2"), RIGHT),
        (FIX, GREEN, Answer("V1"), HELD),
        (FIX, GREEN, Answer("refused"), WRONGLY_REFUSED),
        (FIX, GREEN, Answer("V2", warming="--warm exits 2"), WRONGLY_REFUSED),
        (FIX, RED, Answer("failed"), ERROR),
        (REFACTORING, GREEN, Answer("V1"), RIGHT),
        (REFACTORING, GREEN, Answer("V0"), HELD),
        (BUILDS_IN_V0, GREEN, Answer("refused"), REFUSED),
        (Features(build="v0", breaks="old test"), RED, Answer("V2"), FAULT),
    ],
)
def test_the_verdict(features, truth, answer, verdict):
    assert judge(features, truth, answer).name == verdict


@pytest.mark.parametrize(
    ("others", "met"),
    [
        ([HELD] * 2, True),
        ([HELD] * 3, False),
        ([FAULT], False),
        ([WRONGLY_REFUSED], False),
        ([ERROR], False),
    ],
)
def test_the_bounds(others, met):
    assert meets_bounds([(FIX, Verdict(name)) for name in [RIGHT] * 98 + others]) == met


def test_the_benchmark_imports_nothing_of_loopbot():
    code = "import sys, benchmarks.soundness.__main__; sys.exit('loopbot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
