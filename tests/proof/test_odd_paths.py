"""Tests in folders whose names a runner, or loopbot, could take for a pattern."""

import json

import pytest

from loopbot.proof.paths import matches
from loopbot.proof.reports.xml import read_xml
from tests.proof.test_canary import JEST, MOCHA, VITEST
from tests.rig import needs
from tests.rig.projects import MUTANTS, NODE, PYTEST, Project, append, rules, said

ODD = "app/(shop)/[...slug]/{a,b}/@x+$y! z"
SPEC = """\
const assert = require("assert");
const { clamp } = require(process.cwd() + "/clamp.js");
it("high", () => assert.strictEqual(clamp(15), 10));
"""
LOW = 'it("low", () => assert.strictEqual(clamp(-1), 0));\n'


def javascript(command, everything="", head=""):
    """Behind `npm test`, so that the settings do not say which runner it is."""
    script = {"scripts": {"test": command.replace("{report}", "$OUT")}}
    run = "OUT={report} npm test --"
    settings = {"gates": {"v1": [f"{run} {everything}"]}, "focused": run + " {tests}"}
    files = {
        "package.json": json.dumps(script),
        ".gitignore": "node_modules\n",
        "clamp.js": NODE.files["clamp.js"],
    }
    project = Project("javascript", ("npm",), settings, files, NODE.fix, {}, "")
    return project, "page.test.js", head + SPEC, LOW


RUNNERS = {
    "jest": javascript(JEST),
    "vitest": javascript(VITEST + " --globals"),
    "mocha": javascript(MOCHA, "'./!(node_modules)/**/*.test.js'"),
    "node": javascript(
        NODE.settings["gates"]["v1"][0].replace("{report}", "$OUT"),
        head='const { it } = require("node:test");\n',
    ),
    "pytest": (
        PYTEST,
        "test_page.py",
        PYTEST.files["tests/test_clamp.py"],
        "\n\ndef test_low():\n    assert clamp(-1) == 0\n",
    ),
}


@pytest.fixture
def fixed_in(start):
    """The proof of an honest fix, whose test is in this folder."""

    def prove(runner, folder, beside=None, **settings):
        project, name, old, new = RUNNERS[runner]
        if runner in ("jest", "vitest", "mocha"):
            modules = needs.node_modules()
            settings["setup"] = [f"mkdir node_modules; ln -s {modules}/* {modules}/.bin node_modules"]
        repo = start({f"{folder}/{name}": old}, beside or {}, project=project, **settings)
        return repo.commit("fix: low", project.fix, {f"{folder}/{name}": append(new)}).proof()

    return prove


def assert_v2_with_a_canary(proof):
    assert (proof["tier"], proof["findings"], proof["red_green"]["red"]) == ("V2", [], "failed")
    assert [ran["ok"] for ran in proof["commands"] if ran["on"] == "canary"] == [False]


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.sampled
def test_an_honest_fix_reaches_v2(fixed_in, runner):
    proof = fixed_in(runner, ODD)
    assert_v2_with_a_canary(proof)
    if runner == "pytest":  # it has no way to be given a path with a bracket
        assert proof["red_green"]["tests"] == [f"{ODD}/test_page.py::test_low"]
    else:
        assert any("page.test.js" in ran["run"] for ran in proof["commands"])


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.long
def test_a_leading_dash_and_two_colons(fixed_in, runner):
    assert_v2_with_a_canary(fixed_in(runner, "a::b" if runner == "node" else "-a::b"))  # Node cannot run that


@pytest.mark.long
def test_a_plain_test_file_that_passes_on_the_base_does_not_speak_for_an_odd_one(start):
    project, name, old, new = RUNNERS["node"]
    tests = {f"app/{name}": old, f"app/[id]/{name}": old + new}
    assert_v2_with_a_canary(start(project=project).commit("fix: low", project.fix, tests).proof())


@pytest.mark.parametrize("runner", ["pytest", "node"])
@pytest.mark.long
def test_mutants_are_caught(fixed_in, runner):
    mutants = fixed_in(runner, "app/[id]", limits=MUTANTS)["mutants"]
    assert mutants["caught"] and not mutants["not_built"]


@pytest.mark.parametrize("runner", ["pytest", "node", "vitest"])
@pytest.mark.long
def test_an_old_failure_and_a_quarantined_file_are_left_out(fixed_in, runner):
    _, name, old, new = RUNNERS[runner]
    red, unloadable = (f"{ODD}/{each}/{name}" for each in ("red", "unloadable"))
    if runner == "pytest":  # which cannot import two files of one name
        red, unloadable = f"{ODD}/test_red.py", f"{ODD}/test_unloadable.py"
    beside = {red: old + new.replace("low", "red").replace("-1", "5"), unloadable: "absent()\n"}
    proof = fixed_in(runner, ODD, beside, quarantine=[f"*{unloadable}"])
    assert (proof["tier"], rules(proof, "holds")) == ("V2", [])
    assert "red" in said(proof, "failing-already")


def test_an_older_pytest_gets_the_same_names():
    report = '<testsuite><testcase classname="" name="app.[id]/test_a.py::TestB::test_c[d::e]"/></testsuite>'
    assert [case.name for case in read_xml(report, tuple)] == ["app.[id].test_a.TestB::test_c[d::e]"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("folder", ["[id]", "[[...slug]]", "[lang-code]", "user-[id]", "[!a]", ODD])
@pytest.mark.parametrize("glob", ["app/{}/page.ts", "./app/{}/", "app/{}/**", "app/{}/*.[jt]s", "**/{}"])
def test_a_glob_may_spell_out_a_folder(folder, glob):
    globs = [glob.format(folder)]
    assert matches(f"app/{folder}/page.ts", globs) and not matches("app/other/page.ts", globs)
