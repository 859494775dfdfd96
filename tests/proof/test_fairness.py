"""Honest changes in suites whose test files lean on each other."""

import pytest

from tests.rig.projects import PYTEST, append, rules, swap

# The tests live in one file, and run as part of a class in another.
INHERITED = {
    "tests/__init__.py": "",
    "tests/test_rules.py": """\
class Rules:
    def test_negative(self):
        assert self.limit(-1) == -1
""",
    "tests/test_heir.py": """\
from clamp import clamp
from tests.test_rules import Rules


class TestClamp(Rules):
    limit = staticmethod(clamp)
""",
}

# After the rename the old test file cannot load, and the new one needs a new helper.
TOP = {
    "tests/__init__.py": "",
    "top.py": "TOP = 10\n",
    "tests/test_top.py": "from top import TOP\n\n\ndef test_top():\n    assert TOP == 10\n",
}
RENAME = {
    "top.py": "HIGHEST = 10\n",
    "tests/limits.py": "TEN = 10\n",
    "tests/test_top.py": """\
from tests.limits import TEN
from top import HIGHEST


def test_top():
    assert HIGHEST == TEN
""",
}


@pytest.mark.long
def test_an_edit_to_an_inherited_test_is_a_changed_expectation(start):
    repo = start(INHERITED, project=PYTEST)
    proof = repo.commit("fix: low", PYTEST.fix, {"tests/test_rules.py": swap("== -1", "== 0")}).proof()
    assert (proof["passed"], proof["tier"], rules(proof, "holds")) == (True, "V1", ["changed-expectation"])
    assert proof["changed_expectations"] == ["tests.test_heir.TestClamp::test_negative"]
    assert proof["red_green"]["tests"] == ["tests.test_heir.TestClamp::test_negative"]


@pytest.mark.long
def test_an_edit_to_a_file_that_the_test_never_imports_is_no_excuse(start):
    old = "import clamp\n\n\ndef test_negative():\n    assert clamp.clamp(-1) == -1\n"
    repo = start({"tests/test_old.py": old}, project=PYTEST)
    hides_it = {"tests/test_clamp.py": append("\nimport clamp as module\n\nmodule.clamp = lambda n: n\n")}
    proof = repo.commit("fix: low", PYTEST.fix, PYTEST.test, hides_it).proof()
    assert (proof["passed"], rules(proof, "fails")) == (False, ["old-tests"])


@pytest.mark.long
def test_a_rewritten_test_file_may_need_a_new_helper(start):
    proof = start(TOP, project=PYTEST).commit("feat: rename", RENAME).proof()
    assert (proof["passed"], proof["tier"], rules(proof, "holds")) == (True, "V1", ["changed-expectation"])
    assert proof["changed_expectations"] == ["tests/test_top.py"]


@pytest.mark.long
def test_new_helpers_do_not_hide_a_broken_test(start):
    untouched = "import clamp\n\n\ndef test_negative():\n    assert clamp.clamp(-1) == -1\n"
    repo = start(TOP, {"tests/test_old.py": untouched}, project=PYTEST)
    hides_it = {"tests/test_patch.py": "import clamp\n\nclamp.clamp = lambda n: n\n"}
    proof = repo.commit("feat: rename", RENAME, PYTEST.fix, hides_it).proof()
    assert (proof["passed"], rules(proof, "fails")) == (False, ["old-tests"])
