"""Failures that the base has already, flaky tests, `quarantine`, and tests that hang on the base."""

import json

import pytest

from tests.rig import needs
from tests.rig.projects import NODE, PYTEST, SHELL, append, rules, said, swap

V1 = SHELL.settings["gates"]["v1"][0]
RED = {"tests/test_red.sh": "false\n"}
BREAK = {"clamp.sh": swap("$1 > 10 ? 10 : $1", "$1 < 0 ? 0 : $1")}
FIXED = "$(clamp -1) = 0"


@pytest.fixture
def luck(tmp_path):
    """A test that passes or fails by turns, as its pattern says: one pattern for the old code, one for the new."""

    def test(before, after):
        script = f"[ {FIXED} ] && side=new turns={after} || side=old\n[ $side = new ] || turns={before}\n"
        script += (
            f"echo >> {tmp_path}/$side\nturn=$(( ($(wc -l < {tmp_path}/$side) - 1) % ${{#turns}} + 1 ))\n"
        )
        return {"tests/test_luck.sh": script + '[ "$(echo $turns | cut -c$turn)" = p ]\n'}

    return test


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
    "gate",
    [f"{V1} && sh more.sh", f"{V1}; false", "sh run.sh local_report tests/test_*.sh", f"{V1} || exit 139"],
    ids=["a later step never runs", "a later step fails", "no report", "a crash"],
)
def test_a_run_that_stops_early_or_names_no_test_is_not_excused(fixed, gate):
    proof = fixed(RED, gates={"v1": [gate]}).proof()
    assert proof["exit"] == 1 and "It fails on the base too" in said(proof, "gate")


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
    ("before", "after", "tier", "words"),
    [
        (
            "pppppf",
            "fffp",
            "V2",
            "is flaky on the base too, so it does not count: it failed 3 of 4 runs here, and 1 of 6",
        ),
        ("fp", "pfp", "V2", "is flaky on the base too"),
        ("fffp", "p", "V2", ""),
        (
            "p",
            "fp",
            "V1",
            "tests/test_luck.sh is flaky here and was not on the base: it failed 1 of 2 runs here, and 0 of 15",
        ),
        ("p", "pfp", "V1", "is flaky here and was not on the base"),
        ("fffp", "f", None, ""),
    ],
    ids=[
        "old",
        "old, seen with the old tests",
        "old, seen on the base",
        "new",
        "new, seen late",
        "broken for good",
    ],
)
def test_a_flake_is_run_again_on_both_sides(fixed, luck, before, after, tier, words):
    proof = fixed(luck(before, after)).proof()
    assert proof["tier"] == tier and words in said(proof, "flaky")


def test_a_flake_that_fails_on_the_base_is_no_red(start, luck):
    repo = start(luck("ffffp", "p")).commit("fix: low", SHELL.fix)
    assert (repo.proof()["tier"], rules(repo.proof(), "holds")) == ("V1", ["red-green"])


def test_a_new_flake_that_shows_only_while_an_old_one_is_run_again_is_held(fixed, luck, tmp_path):
    second_run = f"echo >> {tmp_path}/other; [ $(wc -l < {tmp_path}/other) != 2 ]"
    other = {"tests/test_other.sh": f"if [ {FIXED} ]; then {second_run}; fi\n"}
    proof = fixed(luck("pf", "fppppp"), other).proof()
    assert proof["tier"] == "V1"
    assert "tests/test_other.sh is flaky here and was not on the base: it failed 1 of 2" in said(
        proof, "flaky"
    )
    assert said(proof, "flaky").count("tests/test_luck.sh") == 1


@pytest.mark.long
def test_a_new_flake_that_shows_only_beside_the_canary_is_held(start, tmp_path):
    test = f"""
def test_luck():
    with open("{tmp_path}/runs", "a") as runs:
        runs.write("x" * (clamp(-1) == 0))
        assert clamp(-1) < 0 or runs.tell() not in (3, 5)
"""
    repo = start({"tests/test_clamp.py": append(test)}, project=PYTEST)
    proof = repo.commit("fix: low", PYTEST.fix, PYTEST.test).proof()
    assert (proof["tier"], rules(proof, "holds")) == ("V1", ["flaky"])


@pytest.mark.long
def test_a_slow_gate_has_only_the_flaky_file_run_again(fixed, luck, tmp_path):
    slow = f"echo >> {tmp_path}/whole; sleep 5; {V1}"
    proof = fixed(luck("pppf", "ffp"), gates={"v1": [slow]}).proof()
    assert (proof["tier"], (tmp_path / "whole").read_text().count("\n")) == ("V2", 3)


@pytest.mark.parametrize(
    "glob", ["*::test_red*", "tests/test_clamp.py::test_red", "test_red", "*test_red[1]"]
)
def test_quarantine_takes_a_test_by_any_of_its_names(start, glob):
    test = (
        'import pytest\n\n\n@pytest.mark.parametrize("n", [1])\ndef test_red(n):\n    assert clamp(-1) < 0\n'
    )
    repo = start({"tests/test_clamp.py": append(test)}, project=PYTEST, quarantine=[glob], focused=None)
    proof = repo.commit("fix: low", PYTEST.fix).proof("--tier", "V1")
    assert proof["tier"] == "V1" and "these failed: tests.test_clamp::test_red[1]" in said(
        proof, "quarantine"
    )


def test_a_fix_for_a_hang_is_v2(start):
    repo = start({"clamp.sh": append("settle() { while [ $1 -ne 0 ]; do sleep 1; done; }\n")})
    proof = repo.commit(
        "fix: hang", {"clamp.sh": swap("-ne", "-gt"), "tests/test_hang.sh": "settle -1\n"}
    ).proof()
    assert (proof["tier"], proof["red_green"]["red"]) == ("V2", "did not finish")
    assert proof["red_green"]["tests"] == ["tests/test_hang.sh"]


def test_the_cache_keeps_the_bases_results_and_no_others(fixed, tmp_path):
    repo = fixed(RED, gates={"v1": [f"echo $(. ./c*.sh; clamp -1) >> {tmp_path}/ran; {V1}"]})
    cache = tmp_path / "cache"
    assert repo.proof(LOOPBOT_CACHE=str(cache))["tier"] == "V2"
    (tmp_path / "ran").unlink()
    assert repo.proof(LOOPBOT_CACHE=str(cache))["tier"] == "V2"
    assert (tmp_path / "ran").read_text().split() == ["0", "0"]  # the change, and the old tests on it
    (stored,) = cache.glob("loopbot-results/gates/*")
    assert all(
        "tests/test_low.sh" not in outcome["tests"] for outcome in json.loads(stored.read_text()).values()
    )


RUN_PYTEST = PYTEST.settings["gates"]["v1"][0].partition(" --junit")[0]
OLD_FAILURE = {"tests/test_red.py": "def test_red():\n    assert False\n"}


@pytest.mark.parametrize(("after", "tier"), [("test -s clamp.py", None), ("echo done", "V2")])
@pytest.mark.parametrize(
    ("gate", "path", "text"),
    [
        (
            "make test OUT={report}",
            "Makefile",
            "test: lint\n\t{run} --junitxml=$(OUT)\n\n\t{after}\nlint:\n\ttest 1\n",
        ),
        ("sh ci.sh {report}", "ci.sh", "set -e\n{run} --junitxml=$1\n{after}\n"),
        (
            "OUT={report} npm test",
            "package.json",
            '{{"scripts": {{"test": "{run} --junitxml=$OUT && {after}"}}}}',
        ),
        (
            "npm test -- --junitxml={report}",
            "package.json",
            '{{"scripts": {{"test": "{run}", "posttest": "{after}"}}}}',
        ),
    ],
    ids=["make", "script", "npm", "posttest"],
)
@pytest.mark.sampled
@pytest.mark.long
def test_an_old_failure_hides_no_later_step_of_a_wrapper(start, gate, path, text, after, tier):
    needs.program(gate.removeprefix("OUT={report} ").split()[0])
    wrapper = {path: text.format(run=RUN_PYTEST, after=after) + "\n"}
    repo = start(OLD_FAILURE, wrapper, project=PYTEST, gates={"v1": [gate]})
    proof = repo.commit("fix: low", PYTEST.fix, PYTEST.test).proof()
    assert (proof["tier"], "it stops early" in said(proof, "gate")) == (tier, tier is None)


def test_a_namesake_in_another_file_does_not_take_a_node_tests_excuse(start):
    def works(check):
        return f'require("node:test").test("works", () => {{ if (!({check})) throw new Error("no"); }});\n'

    repo = start({"test/b.test.js": works("false")}, project=NODE, focused=None)
    edits = {"test/a.test.js": works("1 > 2"), "test/b.test.js": works("true")}
    assert rules(repo.commit("fix: low", NODE.fix, edits).proof(), "fails") == ["gate"]


@pytest.mark.parametrize(("declared", "code"), [("PyFancy-Thing>=1\n", 2), ("other\n", 1)])
@pytest.mark.long
def test_a_dependency_that_is_declared_and_not_installed_is_the_set_ups_fault(start, declared, code):
    files = {"requirements.txt": declared, "tests/test_fancy.py": "import fancy_thing\n"}
    done = start(files, project=PYTEST).commit("fix: low", PYTEST.fix, PYTEST.test).verify()
    assert (done.returncode, "fancy_thing is not installed" in done.stderr) == (code, code == 2)


@pytest.mark.long
def test_a_test_that_lacks_a_program_starts_no_repair_and_stops_no_proof(start):
    test = 'import subprocess\n\n\ndef test_it():\n    subprocess.run(["no-such-encoder"])\n'
    repo = start({"tests/test_encode.py": test}, project=PYTEST)
    assert "It needs the program no-such-encoder" in repo.loopbot("doctor").stdout
    assert repo.commit("fix: low", PYTEST.fix, PYTEST.test).proof()["tier"] == "V2"
