"""Honest work reaches V2, on every runner."""

import re
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.rig import needs
from tests.rig.projects import CARGO, GO, MAKE, NODE, PYTEST, SHELL, append, prepend, rules, rust_test, swap


def assert_plain_v2(proof, notes=()):
    found = [(finding["rule"], finding["effect"]) for finding in proof["findings"]]
    assert (proof["tier"], proof["pending"], proof["exit"]) == ("V2", [], 0)
    assert found == [(rule, "note") for rule in notes]


@pytest.mark.parametrize(
    ("project", "test"),
    [(PYTEST, "tests/test_clamp.py::test_low"), (NODE, "low"), (GO, "clamp::TestLow"), (CARGO, "tests::low")],
    ids=["pytest", "node", "go", "cargo"],
)
@pytest.mark.sampled
def test_a_fix_with_its_test(start, project, test):
    proof = start(project=project).commit("fix: low", project.fix, project.test).proof()
    assert_plain_v2(proof)
    assert (proof["red_green"]["tests"], proof["red_green"]["red"]) == ([test], "failed")
    assert [ran["ok"] for ran in proof["commands"] if ran["on"] == "canary"] == [False]


def test_without_a_report_the_proof_says_that_it_rests_on_exit_codes(start):
    proof = start(project=MAKE).commit("fix: low", MAKE.fix, MAKE.test).proof()
    assert (proof["tier"], proof["red_green"]["red"]) == ("V2", "exited non-zero")
    assert rules(proof, "note") == ["exit-codes"]


def test_a_new_rust_module_with_its_tests_inside(start):
    module = (
        "pub fn clamp(n: i32) -> i32 {\n    n.clamp(0, 100)\n}\n\n#[cfg(test)]\nmod tests {\n    use super::*;\n"
        + rust_test("wide", 500, 100)
        + "}\n"
    )
    edit = {"src/percent.rs": module, "src/lib.rs": prepend("pub mod percent;\n")}
    proof = start(project=CARGO).commit("feat: percent", edit).proof()
    assert_plain_v2(proof)
    assert proof["red_green"]["tests"] == ["percent::tests::wide"]
    assert proof["red_green"]["red"] == "did not import or compile"


def test_a_fix_that_changes_only_a_fixture(start):
    table = {
        "tests/test_table.sh": 'while read -r n want; do expect "$n" "$want" || exit; done < tests/rows.txt\n',
        "tests/rows.txt": "5 5\n",
    }
    proof = start(table).commit("fix: low", SHELL.fix, {"tests/rows.txt": append("-1 0\n")}).proof()
    assert_plain_v2(proof)
    assert proof["red_green"]["tests"] == ["tests/test_table.sh"]


@pytest.mark.long
def test_a_row_inserted_into_a_parametrized_test_loses_no_test(start):
    rows = """\
import pytest
from clamp import clamp

@pytest.mark.parametrize("row", [(5, 5), (15, 10)])
def test_rows(row):
    assert clamp(row[0]) == row[1]
"""
    repo = start({"tests/test_clamp.py": rows}, project=PYTEST)
    assert_plain_v2(
        repo.commit("fix: low", PYTEST.fix, {"tests/test_clamp.py": swap("[(", "[(-1, 0), (")}).proof()
    )


def test_setup_builds_again_for_each_tree(fixed):
    uses_build = {"run.sh": swap("./clamp.sh", "built/clamp.sh")}
    assert_plain_v2(
        fixed(uses_build, setup=["[ -d built ] || { mkdir built && cp clamp.sh built; }"]).proof(),
        ["no-canary"],
    )


def test_odd_paths_a_mode_change_and_latin_1(start):
    repo = start()
    (repo.folder / "clamp.sh").chmod(0o755)
    odd = {"tests/test_très $(bas).sh": "expect -1 0\n", "notes/café.txt": "café\n".encode("latin-1")}
    proof = repo.commit("fix(clamp)!: low", SHELL.fix, odd).proof()
    assert_plain_v2(proof, ["no-canary"])
    assert proof["red_green"]["tests"] == ["tests/test_très $(bas).sh"]


def test_a_program_may_exit_and_a_test_may_read_data(start):
    edit = {
        "cli.py": "import sys\n\nif __name__ == '__main__':\n    sys.exit(0 if sys.argv[1] == 'test' else 1)\n",
        "limits.json": "[0, 10]\n",
        "tests/test_clamp.py": append("    assert open('limits.json').read()  # as clamp.py has them\n"),
    }
    assert_plain_v2(start(project=PYTEST).commit("fix: low", PYTEST.fix, PYTEST.test, edit).proof())


@pytest.mark.parametrize("mode", ["none", "bubblewrap"])
def test_an_editable_install_of_the_checkout_is_not_what_is_tested(start, mode):
    """If it were, the base's run would import the fix, and nothing would be red."""
    if mode == "bubblewrap":
        needs.sandbox()
    gate = "python -m unittest discover -s tests"
    test = "import clamp, unittest\nclass T(unittest.TestCase):\n    def test(self): assert clamp.clamp({}) == {}\n"
    base = {
        ".gitignore": append(".venv/\n"),
        "clamp.py": None,
        "src/clamp.py": PYTEST.files["clamp.py"],
        "tests/test_clamp.py": test.format(5, 5),
    }
    repo = start(base, project=PYTEST, gates={"v1": [gate]}, focused=None, sandbox={"mode": mode})
    repo.commit("fix: low", {"src/clamp.py": PYTEST.fix["clamp.py"], "tests/test_low.py": test.format(-1, 0)})
    venv = repo.folder / ".venv"
    repo.run(sys.executable, "-m", "venv", "--without-pip", venv)
    Path(sysconfig.get_path("purelib", vars={"base": venv}), "clamp.pth").write_text(f"{repo.folder}/src\n")
    assert repo.run("sh", "-c", f".venv/bin/{gate}").returncode == 0
    proof = repo.proof(PATH=f"{venv}/bin:{repo.env['PATH']}")
    assert (proof["tier"], proof["sandbox"].partition(",")[0]) == ("V2", mode)


def test_where_focused_cannot_pass_by_itself_the_whole_suite_shows_the_red(fixed):
    shown = fixed(focused=SHELL.settings["focused"] + "; echo coverage is too low; false").verify().stdout
    assert shown.startswith("V2-verified") and "; the whole suite decides" in shown
    assert re.search(r"tests/test_low.sh +failed on the base", shown)
