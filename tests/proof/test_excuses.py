"""Failures that the base has already, flaky tests, `quarantine`, and tests that hang on the base."""

import pytest

from tests.rig.projects import NODE, PYTEST, SHELL, append, rules, said, swap

V1 = SHELL.settings["gates"]["v1"][0]
RED = {"tests/test_red.sh": "false\n"}
BREAK = {"clamp.sh": swap("$1 > 10 ? 10 : $1", "$1 < 0 ? 0 : $1")}


def test_a_test_that_fails_already_is_named_and_does_not_count(fixed):
    repo = fixed(RED)
    proof = repo.proof()
    assert (proof["exit"], proof["tier"], proof["red_green"]["tests"]) == (0, "V2", ["tests/test_low.sh"])
    assert said(proof, "failing-already") == "Failing already on the base, so not counted: tests/test_red.sh."
    assert "3 passed, 1 failing already" in repo.verify().stdout


def test_a_document_is_verified_on_a_red_base(start):
    proof = start(RED).commit("docs: more", {"README.md": append("More.\n")}).proof("--strict")
    assert (proof["exit"], proof["required"], rules(proof, "note")) == (
        0,
        "V0",
        ["failing-already", "red-green"],
    )


def test_a_new_failure_beside_an_old_one_fails_alone(start):
    proof = start(RED).commit("fix: low", BREAK, SHELL.test).proof()
    assert said(proof, "gate").endswith("exited 1: tests/test_high.sh failed.")


@pytest.mark.parametrize(
    ("gate", "result"),
    [
        (f"{V1} && test -s clamp.sh", ("V2", [])),
        (f"{V1} && ! grep '< 0' clamp.sh", (None, ["gate"])),
        (f"{V1}; false", ("V0", ["unexcused"])),
        (f"LOOPBOT_LEAVE_OUT= {V1}", ("V0", ["unexcused"])),
        ("LOOPBOT_LEAVE_OUT= sh run.sh local_report tests/test_*.sh", (None, ["gate"])),
    ],
    ids=["a later step passes", "the change breaks it", "it fails anyway", "it cannot be told", "no report"],
)
def test_it_is_excused_only_if_the_gate_exits_0_without_it(fixed, gate, result):
    proof = fixed(RED, gates={"v1": [gate]}).proof()
    assert (proof["tier"], rules(proof, "fails") + rules(proof, "holds")) == result


@pytest.mark.long
def test_the_failing_test_may_share_a_file_with_the_new_one(start):
    red = {"tests/test_clamp.py": append("\n\ndef test_red():\n    assert clamp(1) == 2\n")}
    proof = start(red, project=PYTEST).commit("fix: low", PYTEST.fix, PYTEST.test).proof()
    assert (proof["tier"], proof["red_green"]["tests"]) == ("V2", ["tests/test_clamp.py::test_low"])
    assert [f["rule"] for f in proof["findings"]] == ["failing-already"]


def test_mending_a_test_that_fails_already_is_red_then_green(start):
    proof = start(RED, SHELL.test).commit("fix: low", SHELL.fix).proof()
    assert (proof["tier"], proof["red_green"]["tests"]) == ("V2", ["tests/test_low.sh"])


@pytest.mark.parametrize(
    "glob",
    ["*::test_red*", "tests/test_clamp.py::test_red", "test_red", "*test_red[1]"],
)
@pytest.mark.long
def test_quarantine_takes_a_test_by_any_of_its_names(start, glob):
    test = (
        'import pytest\n\n\n@pytest.mark.parametrize("n", [1])\ndef test_red(n):\n    assert clamp(-1) < 0\n'
    )
    repo = start({"tests/test_clamp.py": append(test)}, project=PYTEST, quarantine=[glob], focused=None)
    proof = repo.commit("fix: low", PYTEST.fix).proof("--tier", "V1")
    assert proof["tier"] == "V1" and "these failed: tests.test_clamp::test_red[1]" in said(
        proof, "quarantine"
    )


def test_quarantine_takes_a_class_by_its_path_from_above_pytests_root(start):
    red = "class TestNet:\n    def test_red(self):\n        assert False\n"
    files = {"api/pytest.ini": "[pytest]\n", "api/test_a.py": f"{red}\n\ndef test_green():\n    pass\n"}
    gates = {"v1": ["python -m pytest --junitxml={report} api"]}
    repo = start(files, project=PYTEST, quarantine=["api/test_a.py::TestNet"], gates=gates, focused=None)
    proof = repo.commit("test: more", {"api/test_b.py": "def test_b():\n    pass\n"}).proof()
    assert "TestNet::test_red" in said(proof, "quarantine")


@pytest.mark.long
def test_a_fix_for_a_hang_is_v2(start):
    repo = start({"clamp.sh": append("settle() { while [ $1 -ne 0 ]; do sleep 1; done; }\n")})
    proof = repo.commit(
        "fix: hang", {"clamp.sh": swap("-ne", "-gt"), "tests/test_hang.sh": "settle -1\n"}
    ).proof()
    assert (proof["tier"], proof["red_green"]["red"]) == ("V2", "did not finish")
    assert proof["red_green"]["tests"] == ["tests/test_hang.sh"]


def test_the_cache_keeps_the_bases_results_and_no_others(fixed, tmp_path):
    repo, cache = fixed(RED), tmp_path / "cache"
    assert repo.proof(LOOPBOT_CACHE=str(cache))["tier"] == "V2"
    reused = {ran["on"] for ran in repo.proof(LOOPBOT_CACHE=str(cache))["commands"] if ran["reused"]}
    (stored,) = cache.glob("loopbot-results/gates/*")
    assert reused == {"base"} and "tests/test_low.sh" not in stored.read_text()


def test_a_namesake_in_another_file_does_not_take_a_node_tests_excuse(start):
    def works(check):
        return f'require("node:test").test("works", () => {{ if (!({check})) throw new Error("no"); }});\n'

    repo = start({"test/b.test.js": works("false")}, project=NODE, focused=None)
    edits = {"test/a.test.js": works("1 > 2"), "test/b.test.js": works("true")}
    assert rules(repo.commit("fix: low", NODE.fix, edits).proof(), "fails") == ["gate"]


@pytest.mark.parametrize(("declared", "is_advised"), [("PyFancy-Thing>=1\n", True), ("other\n", False)])
@pytest.mark.long
def test_a_known_error_text_adds_advice_and_decides_nothing(start, declared, is_advised):
    files = {"requirements.txt": declared, "tests/test_fancy.py": "import fancy_thing\n"}
    done = start(files, project=PYTEST).commit("fix: low", PYTEST.fix, PYTEST.test).verify()
    assert (done.returncode, "fancy_thing is not installed" in done.stderr) == (2, is_advised)


@pytest.mark.long
def test_a_test_that_lacks_a_program_stops_no_proof(start):
    test = 'import subprocess\n\n\ndef test_it():\n    subprocess.run(["no-such-encoder"])\n'
    repo = start({"tests/test_encode.py": test}, project=PYTEST)
    assert "It needs the program no-such-encoder" in repo.loopbot("doctor").stdout
    assert repo.commit("fix: low", PYTEST.fix, PYTEST.test).proof()["tier"] == "V2"


@pytest.mark.long
def test_an_old_failure_that_a_new_fixture_mends_is_held_and_not_refused(start):
    repo = start({"tests/test_data.sh": "[ -f tests/fixtures/data.txt ]\n"})
    proof = repo.commit("fix: add the missing data", {"tests/fixtures/data.txt": "a\n"}).proof()
    assert (proof["passed"], proof["tier"]) == (True, "V1") and "changed-expectation" in rules(proof, "holds")
