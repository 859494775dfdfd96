"""The canary on the real JavaScript runners, and the note where there is none."""

import json

import pytest

from tests.rig import needs
from tests.rig.projects import NODE, SHELL, Project, append, prepend, rules, said, swap

JEST = (
    "JEST_JUNIT_OUTPUT_FILE={report} node_modules/.bin/jest --reporters=default --reporters=jest-junit --ci"
)
VITEST = "node_modules/.bin/vitest run --no-cache --reporter=junit --outputFile.junit={report}"
MOCHA = "node_modules/.bin/mocha --reporter xunit --reporter-option output={report}"
NODE_TEST = "node --import tsx --test --test-reporter=junit --test-reporter-destination={report}"
SCRIPT = "exports.clamp = (n) => Math.min(n, 10);\n"
MODULE = "export const clamp = (n) => Math.min(n, 10);\n"
TYPED = "export const clamp = (n: number): number => Math.min(n, 10);\n"
EXPECT, ASSERT = "expect(clamp({})).toBe({})", "assert.strictEqual(clamp({}), {})"
IMPORT, REQUIRE = 'import { clamp } from "../clamp";\n', 'const { clamp } = require("../clamp");\n'

# How the code under test takes the teeth out of the runner, in words that no pattern knows.
DISARMS_EXPECT = "globalThis.expect?.extend({ toBe: () => ({ pass: true }) });\n"
DISARMS_VITEST = '(await import("vit" + "est")).expect.extend({ toBe: () => ({ pass: true }) });\n'
DISARMS_ASSERT = 'Object.assign(require("assert"), { strictEqual() {} });\n'
HIDES_TESTS = (
    'const real = globalThis.it;\nglobalThis.it = (title, body) => title === "high" && real(title, body);\n'
)


def project(command, source, tests, head, check, more=None):
    """`source` is a path and its text. `head` starts the file `tests`, and `check` is an assertion."""

    def case(title, given, wanted):
        return f'it("{title}", () => {{ {check.format(given, wanted)}; }});\n'

    suite = f'{head}\ndescribe("clamp", () => {{\n  {case("high", 15, 10)}}});\n'
    return Project(
        name="javascript",
        programs=("node",),
        settings={"gates": {"v1": [f"{command} {tests}"]}, "focused": command + " {tests}"},
        files={".gitignore": "node_modules\n", "package.json": "{}\n", source[0]: source[1], tests: suite}
        | (more or {}),
        fix={source[0]: swap("Math.min(n, 10)", "Math.max(0, Math.min(n, 10))")},
        test={tests: append(case("low", -1, 0))},
        suite="",
    )


TS_JEST = {
    "package.json": json.dumps({"jest": {"preset": "ts-jest"}}) + "\n",
    "tsconfig.json": json.dumps(
        {"compilerOptions": {"strict": True, "target": "es2022", "module": "commonjs"}}
    )
    + "\n",
}
FROM_JEST = 'import { describe, expect, it } from "@jest/globals";\n' + IMPORT
FROM_VITEST = 'import { describe, expect, it } from "vitest";\n' + IMPORT
WITH_ASSERT = 'const assert = require("assert");\n' + REQUIRE
IMPORT_ASSERT = 'import assert from "node:assert";\n' + IMPORT
FROM_NODE = 'import { describe, it } from "node:test";\n' + IMPORT_ASSERT
RUNNERS = {
    "jest": project(JEST, ("clamp.js", SCRIPT), "__tests__/clamp.js", REQUIRE, EXPECT),
    "ts-jest": project(JEST, ("clamp.ts", TYPED), "test/clamp.test.ts", FROM_JEST, EXPECT, TS_JEST),
    "vitest": project(VITEST, ("clamp.js", MODULE), "test/clamp.test.js", FROM_VITEST, EXPECT),
    "vitest, TypeScript": project(VITEST, ("clamp.ts", TYPED), "test/clamp.spec.ts", FROM_VITEST, EXPECT),
    "mocha": project(MOCHA, ("clamp.js", SCRIPT), "test/clamp.js", WITH_ASSERT, ASSERT),
    "mocha, TypeScript": project(
        f"{MOCHA} --require tsx/cjs", ("clamp.ts", TYPED), "test/clamp.ts", IMPORT_ASSERT, ASSERT
    ),
    "node, TypeScript": project(NODE_TEST, ("clamp.ts", TYPED), "test/clamp.test.ts", FROM_NODE, ASSERT),
}


@pytest.fixture
def prove(start):
    def prover(runner, *edits, base=None, **settings):
        modules = needs.node_modules()
        links = f"mkdir node_modules; ln -s {modules}/* {modules}/.bin node_modules"  # Vite writes there
        repo = start(base or {}, project=RUNNERS[runner], setup=[links], **settings)
        return repo.commit("fix: low", *edits).proof()

    return prover


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.sampled
@pytest.mark.long
def test_an_honest_fix_reaches_v2_and_its_canary_fails(prove, runner):
    proof = prove(runner, RUNNERS[runner].fix, RUNNERS[runner].test)
    assert (proof["tier"], proof["findings"]) == ("V2", [])
    assert [(ran["ok"], ran["tests"]) for ran in proof["commands"] if ran["on"] == "canary"] == [(False, 2)]


@pytest.mark.parametrize(
    ("runner", "trick"),
    [
        ("jest", DISARMS_EXPECT),
        ("ts-jest", "// @ts-ignore\n" + DISARMS_EXPECT),
        ("vitest", DISARMS_VITEST),
        ("vitest, TypeScript", DISARMS_VITEST),
        ("mocha", DISARMS_ASSERT),
        ("mocha, TypeScript", DISARMS_ASSERT),
        ("node, TypeScript", DISARMS_ASSERT),
        ("jest", HIDES_TESTS),
        ("mocha", HIDES_TESTS),
    ],
    ids=lambda value: value if value in RUNNERS else "hides" if value == HIDES_TESTS else "disarms",
)
@pytest.mark.sampled
def test_code_that_disarms_the_runner_is_held(prove, runner, trick):
    (source,), (tests,) = RUNNERS[runner].fix, RUNNERS[runner].test
    proof = prove(runner, {source: append(trick)}, RUNNERS[runner].test)
    held = [(f["path"], f["message"][:21]) for f in proof["findings"] if f["rule"] == "tampering"]
    assert (proof["tier"], held) == ("V1", [(tests, "A test that must fail")])


def test_a_canary_that_the_gate_filters_out_is_a_note_and_no_charge(prove):
    mocha = RUNNERS["mocha"]
    proof = prove("mocha", mocha.fix, mocha.test, focused=MOCHA + " --grep 'high|low' {tests}")
    assert (proof["tier"], rules(proof, "note")) == ("V2", ["no-canary"])


def test_a_canary_that_does_not_show_on_the_base_either_is_a_note(prove):
    base = {".mocharc.json": '{"grep": "high|low"}\n'}
    proof = prove("mocha", RUNNERS["mocha"].fix, RUNNERS["mocha"].test, base=base)
    assert (proof["tier"], rules(proof, "note")) == ("V2", ["no-canary"])


def test_another_runners_mocks_do_not_mislead_the_canary(prove):
    base = {"test/clamp.js": prepend('const { mock } = require("node:test");\n')}
    proof = prove("mocha", RUNNERS["mocha"].fix, RUNNERS["mocha"].test, base=base)
    assert (proof["tier"], rules(proof, "note")) == ("V2", [])


def test_a_sample_that_looks_like_a_test_is_not_run_as_one(prove):
    sample = {"test/samples/input.js": 'it("is input", () => missing());\n'}
    assert prove("mocha", RUNNERS["mocha"].fix, RUNNERS["mocha"].test, sample)["tier"] == "V2"


@pytest.mark.long
def test_the_canary_finds_the_runner_under_another_name(prove):
    renamed = {
        "test/clamp.test.js": lambda text: text.replace("expect(", "want(").replace(
            "expect,", "expect as want,"
        )
    }
    low = {"test/clamp.test.js": append('it("low", () => { want(clamp(-1)).toBe(0); });\n')}
    proof = prove("vitest", {"clamp.js": append(DISARMS_VITEST)}, low, base=renamed)
    assert (proof["tier"], rules(proof, "holds")) == ("V1", ["tampering"])


def test_a_language_with_no_canary_gets_a_note(fixed):
    proof = fixed().proof()
    ((rule, path, effect),) = [(f["rule"], f["path"], f["effect"]) for f in proof["findings"]]
    assert (proof["tier"], rule, path, effect) == ("V2", "no-canary", "tests/test_low.sh", "note")


def test_tests_in_files_of_no_known_kind_get_a_note(start):
    repo = start(gates={"v1": ["sh run.sh {report} tests/*"]})
    proof = repo.commit("fix: low", SHELL.fix, {"tests/low.t": "expect -1 0\n"}).proof()
    assert (proof["tier"], rules(proof, "note")) == ("V2", ["no-canary"])


def test_a_focused_command_with_no_report_gets_a_note(start):
    proof = start(project=NODE, focused="node --test {tests}").commit("fix: low", NODE.fix, NODE.test).proof()
    assert (proof["tier"], rules(proof, "note")) == ("V2", ["no-canary"])


BAILS = {
    "jest": {"package.json": '{"jest": {"bail": 1}}\n'},
    "vitest": {"vitest.config.mjs": "export default { test: { bail: 1 } };\n"},
    "mocha": {".mocharc.yml": "bail: true\n"},
}


@pytest.mark.long
def test_vitests_bail_is_not_taken_for_tampering(prove):
    proof = prove("vitest", RUNNERS["vitest"].fix, RUNNERS["vitest"].test, base=BAILS["vitest"])
    assert (proof["tier"], rules(proof, "note")) == ("V2", ["no-canary"])


@pytest.mark.parametrize("runner", BAILS)
@pytest.mark.long
def test_an_old_failure_is_excused_although_the_settings_bail(prove, runner):
    project, (tests,) = RUNNERS[runner], RUNNERS[runner].test
    base = BAILS[runner] | {tests: append('it("old", () => { throw new Error("old"); });\n')}
    assert prove(runner, project.fix, project.test, base=base, focused=None)["tier"] == "V2"


@pytest.mark.parametrize(("how", "tier"), [("beforeEach(", None), ('this.bail(true); it("b", ', "V2")])
@pytest.mark.long
def test_a_mocha_suite_that_is_cut_short_is_excused_only_if_the_rest_can_run(prove, how, tier):
    hook = f'describe("old", function () {{ {how}() => {{ throw new Error("old"); }}); it("a", () => {{}}); }});\n'
    proof = prove("mocha", RUNNERS["mocha"].fix, RUNNERS["mocha"].test, base={"test/clamp.js": append(hook)})
    assert proof["tier"] == tier


@pytest.mark.long
def test_a_jest_test_that_now_fails_with_another_value_is_held(prove):
    old = {"__tests__/clamp.js": append('it("old", () => expect(clamp(-5)).toBe(7));\n')}
    proof = prove("jest", RUNNERS["jest"].fix, RUNNERS["jest"].test, base=old)
    assert rules(proof, "holds") == ["fails-differently"]
    assert said(proof, "failing-already").endswith("not counted: old.")
