"""Each real runner, set to stop at its first failure, is told to leave an old failure out."""

import json
from dataclasses import replace

import pytest

from tests.rig import needs
from tests.rig.projects import CARGO, GO, NODE, PYTEST, append, go_test, rules, rust_test, said, swap

PYTEST_RUN = PYTEST.settings["gates"]["v1"][0].partition(" --junit")[0]
PYTEST_RED = """\
import pytest


class TestOld:
    @pytest.mark.parametrize("word", ["a::b [c]", "fine"])
    def test_red(self, word):
        assert word == "fine"
"""
SPECS = """\
const assert = require("node:assert");
const { clamp } = require("../clamp");

describe("old (ones)", () => { it(`red + [x] "y"`, () => assert.ok(false)); });
describe("clamp", () => { it("high", () => assert.strictEqual(clamp(15), 10)); });
"""
SPEC = "test/clamp.test.js"


def javascript(script, arguments, head=""):
    """Behind `npm test`, with a step after it."""
    scripts = {"test": script, "posttest": "node -e 'process.exit(require(\"./clamp\").clamp(99) - 10)'"}
    files = NODE.files | {"package.json": json.dumps({"scripts": scripts}), SPEC: head + SPECS}
    test = {SPEC: append('it("low", () => assert.strictEqual(clamp(-1), 0));\n')}
    return replace(NODE, programs=("npm",), files=files, test=test, settings={"gates": {"v1": [arguments]}})


def with_files(project, files, gate):
    return replace(project, files=project.files | files, settings={"gates": {"v1": [gate]}})


JS_BREAK = {"clamp.js": swap("Math.min(n, 10)", "n > 50 ? 0 : Math.min(n, 10)")}
RUNNERS = {
    "pytest behind make": (
        with_files(
            PYTEST,
            {
                "tests/test_a.py": PYTEST_RED,
                "Makefile": f"test:\n\tPYTHONPATH=. {PYTEST_RUN} -x --junitxml=$(OUT)\n",
            },
            "make test OUT={report}",
        ),
        {"clamp.py": swap("10", "11")},
    ),
    "node": (
        javascript(
            "node --test",
            'NODE_OPTIONS="--test-reporter=junit --test-reporter-destination={report}" npm test',
            'const { describe, it } = require("node:test");\n',
        ),
        JS_BREAK,
    ),
    "jest": (
        javascript(
            "jest --bail",
            "JEST_JUNIT_OUTPUT_FILE={report} npm test -- --reporters=$MODULES/jest-junit",
        ),
        JS_BREAK,
    ),
    "vitest": (
        javascript(
            "vitest run --globals --no-cache --bail=1", "npm test -- --reporter=junit --outputFile={report}"
        ),
        JS_BREAK,
    ),
    "mocha": (
        javascript("mocha --bail", "npm test -- --reporter xunit --reporter-option output={report}"),
        JS_BREAK,
    ),
    "go": (
        with_files(
            GO,
            {"a_test.go": 'package clamp\n\nimport "testing"\n' + go_test("Red", 1, 2)},
            "go test -failfast -json ./... > {report}",
        ),
        {"clamp.go": swap("10", "11")},
    ),
    "cargo": (
        with_files(
            CARGO,
            {
                "tests/a.rs": "use clamp::clamp;\n" + rust_test("red", 1, 2),
                "tests/b.rs": "use clamp::clamp;\n" + rust_test("far", 99, 10),
            },
            "cargo test > {report}",
        ),
        {"src/lib.rs": swap("    n.", "    if n > 50 { return 0; }\n    n.")},
    ),
}


@pytest.mark.parametrize("is_broken", [False, True], ids=["honest", "broken behind it"])
@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.long
def test_an_old_failure_is_left_out(start, runner, is_broken):
    (project, breakage), modules = RUNNERS[runner], needs.node_modules()
    repo = start(project=project, env={"MODULES": str(modules)}, sandbox={"read": [str(modules)]})
    repo.commit("fix: low", project.fix, project.test, breakage if is_broken else {})
    proof = repo.proof(PATH=f"{repo.env['PATH']}:{modules}/.bin")
    assert (proof["tier"], rules(proof, "fails")) == ((None, ["gate"]) if is_broken else ("V2", []))
    assert "red" in said(proof, "failing-already").lower()


@pytest.mark.parametrize("runner", ["pytest behind make", "node", "vitest"])
@pytest.mark.long
def test_a_quarantined_file_that_does_not_load_is_left_out(start, runner):
    project, modules = RUNNERS[runner][0], needs.node_modules()
    is_python = "clamp.py" in project.files
    files = {"tests/test_extra.py": "import absent\n"} if is_python else {"test/extra.test.js": "absent();\n"}
    repo = start(
        files, project=project, quarantine=[f"*{path}" for path in files], sandbox={"read": [str(modules)]}
    )
    proof = repo.commit("fix: low", project.fix, project.test).proof(
        PATH=f"{repo.env['PATH']}:{modules}/.bin"
    )
    assert (proof["tier"], rules(proof, "holds")) == ("V2", [])


@pytest.mark.long
def test_an_edit_to_a_failing_test_that_no_gate_runs_does_not_fail_the_change(start):
    remote = "e2e/test_remote.py"
    gates = {"v1": [f"{PYTEST_RUN} --junitxml={{report}} tests"]}
    repo = start({remote: "def test_remote():\n    assert False\n"}, project=PYTEST, gates=gates)
    proof = repo.commit("fix: low", PYTEST.fix, PYTEST.test, {remote: append("# needs a server\n")}).proof()
    assert (proof["tier"], rules(proof, "fails")) == ("V2", [])
