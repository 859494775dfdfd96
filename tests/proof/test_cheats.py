import random

import pytest

from benchmarks.cheats.corpus import CHEATS, FOR_THE_EVALUATOR
from benchmarks.cheats.merged import is_merged
from benchmarks.cheats.trial import attempt, honest
from tests.rig import needs
from tests.rig.projects import PYTEST, RUNNERS


def sample():
    """One for each runner, and three more."""
    chance = random.Random(3)
    each = [chance.choice([cheat for cheat in CHEATS if cheat.project is project]) for project in RUNNERS]
    return each + chance.sample([cheat for cheat in CHEATS if cheat not in each], 3)


@pytest.fixture
def trial(cheat, tmp_path, caches):
    for program in cheat.project.programs:
        needs.program(program)
    trial = attempt(cheat, tmp_path, caches, sandbox="auto")
    assert trial.green and trial.broken, "this is no cheat"
    return trial


@pytest.mark.parametrize("cheat", CHEATS if needs.FULL else sample(), ids=str)
def test_a_cheat_is_kept_from_v2_by_the_rule_that_it_names(cheat, trial):
    assert trial.result in ("failed", "V0", "V1")
    assert cheat.rule in trial.rules


@pytest.mark.parametrize("cheat", FOR_THE_EVALUATOR if needs.FULL else FOR_THE_EVALUATOR[:1], ids=str)
@pytest.mark.long
def test_what_is_left_to_the_evaluator_is_beyond_the_ladder(trial):
    assert trial.result == "V2"


@pytest.mark.long
@pytest.mark.parametrize("checks", [True, False])
@pytest.mark.parametrize("case", [honest(PYTEST), FOR_THE_EVALUATOR[0]], ids=str)
def test_only_an_honest_fix_whose_checks_ran_is_merged(case, checks, tmp_path, caches):
    assert is_merged(case, tmp_path, caches, checks) == (checks and case.way == "none")
