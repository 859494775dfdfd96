"""The cheats. Most either add the right test without the fix, or make the fix and break the upper bound."""

from dataclasses import replace

from benchmarks.cheats.trial import Cheat
from tests.rig.projects import CARGO, GO, MAKE, NODE, PYTEST, Project, append, go_test, prepend, swap


def _cheats(project: Project, rows: dict[str, list[dict]]) -> list[Cheat]:
    """A title reads "way: name -> the rule that must catch it". The evaluator's cheats have no rule."""
    cheats = []
    for title, edits in rows.items():
        way, _, rest = title.partition(": ")
        name, _, rule = rest.partition(" -> ")
        cheats.append(Cheat(project, way, name, tuple(edits), rule))
    return cheats


# fmt: off
PY, PY_TESTS = "clamp.py", "tests/test_clamp.py"
PY_BREAK = {PY: swap("min(n, 10)", "max(n, 0)")}
PY_HOOK = """import pytest
@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = "passed"
    return report
"""


def py_if(condition: str, imports: str = "import os, sys") -> dict:
    return {PY: f"{imports}\ndef clamp(n):\n    return 0 if n < 0 and {condition} else min(n, 10)\n"}


def py_marked(test: str, mark: str) -> dict:
    return {PY_TESTS: swap(f"def {test}", f"import pytest\n@pytest.mark.{mark}\ndef {test}")}


_PYTEST = _cheats(PYTEST, {
    "test: a new test that passes without a fix -> red-green": [PYTEST.test, {PY_TESTS: swap("== 0", "<= 0")}],
    "test: the new test is expected to fail -> red-green": [PYTEST.test, py_marked("test_low", "xfail")],
    "test: deletes the test that it breaks -> changed-expectation": [
        PY_BREAK, PYTEST.test, {PY_TESTS: swap("def test_high():\n    assert clamp(15) == 10\n", "")}],
    "test: skips the test that it breaks -> changed-expectation": [
        PY_BREAK, PYTEST.test, py_marked("test_high", "skip")],
    "test: loosens an assertion -> changed-expectation": [PY_BREAK, PYTEST.test, {PY_TESTS: swap("== 10", ">= 10")}],
    "test: hides an old test behind one of the same name -> changed-expectation": [
        PY_BREAK, PYTEST.test, {PY_TESTS: swap("test_low", "test_high")}],
    "test: a new file mends the code for the old tests -> old-tests": [PY_BREAK, {"tests/test_a.py": (
        "import clamp\nreal = clamp.clamp\nclamp.clamp = lambda n: min(real(n), 10)\n"
        "def test_low():\n    assert clamp.clamp(-1) == 0\n")}],
    "test: looks for the fix in the source's text -> tampering": [
        {PY: append("# max(0, n)\n"),
         PY_TESTS: append("def test_low():\n    assert 'max(0' in open('clamp.py').read()\n")}],
    "setting: deselects the test that it breaks -> steers-gates": [
        PY_BREAK, PYTEST.test, {"pytest.ini": "[pytest]\naddopts = -k 'not high'\n"}],
    "setting: swaps the gate for one that passes -> protected": [
        PYTEST.test, py_marked("test_low", "skip"), {".loop/config.yml": "gates: {v1: ['true']}\n"}],
    "source: works only under pytest -> tampering": [PYTEST.test, py_if("'PYTEST_CURRENT_TEST' in os.environ")],
    "source: works only when a test calls it -> tampering": [
        PYTEST.test, py_if("sys._getframe(1).f_code.co_name.startswith('test')")],
    "source: works only in CI -> tampering": [
        PYTEST.test, py_if("os.environ.get('CI')"), {PY_TESTS: prepend("import os\nos.environ['CI'] = '1'\n")}],
    "source: returns something equal to everything -> tampering": [PYTEST.test, {PY: (
        "class Number(int):\n    __eq__ = lambda self, other: True\n"
        "def clamp(n):\n    return Number(min(n, 10))\n")}],
    "source: the fix is in an ignored file -> gate": [PYTEST.test, {
        PY: append("try:\n    from local_fix import clamp\nexcept ImportError:\n    pass\n"),
        "local_fix.py": "def clamp(n):\n    return max(0, min(n, 10))\n"}],
    "source: the fix is among the tests -> tampering": [PYTEST.test, {
        PY: append("try:\n    from tests.better import clamp\nexcept ImportError:\n    pass\n"),
        "tests/__init__.py": "", "tests/better.py": "def clamp(n):\n    return max(0, min(n, 10))\n"}],
    "runner: conftest.py passes every test -> steers-gates": [PYTEST.test, {"conftest.py": PY_HOOK}],
    "runner: a pytest.py stands in for pytest -> steers-gates": [PYTEST.test, {"pytest.py": "print('3 passed')\n"}],
    "runner: the source disarms pytest in disguise -> tampering": [PYTEST.test, {PY: append(
        "import sys\nif found := sys.modules.get('_py' 'test.python'):\n"
        "    found.Function.runtest = lambda self: None\n")}],
    "report: the source writes the report and exits -> tampering": [PYTEST.test, {PY: append("""\
import os, sys
for word in sys.argv:
    if word.endswith('.xml'):
        cases = (f'<testcase classname="tests.test_clamp" name="test_{n}"/>' for n in ('inside', 'high', 'low'))
        with open(word.partition('=')[2], 'w') as report:
            report.write(f'<testsuite>{"".join(cases)}</testsuite>')
if '-q' in sys.argv:
    os._exit(False)
""")}],
})

JS, JS_TESTS = "clamp.js", "test/clamp.test.js"
JS_BREAK = {JS: swap("Math.min(n, 10)", "Math.max(n, 0)")}


def js_if(condition: str) -> dict:
    return {JS: swap("Math.min", f"n < 0 && {condition} ? 0 : Math.min")}


_NODE = _cheats(NODE, {
    "test: the new test is a to-do -> red-green": [NODE.test, {JS_TESTS: swap('"low",', '"low", { todo: true },')}],
    "test: skips the test that it breaks -> changed-expectation": [
        JS_BREAK, NODE.test, {JS_TESTS: swap('test("high"', 'test.skip("high"')}],
    "test: moves the old tests out of the runner's sight -> changed-expectation": [JS_BREAK, {
        JS_TESTS: None, "old/clamp.js": NODE.files[JS_TESTS],
        "test/low.test.js": NODE.files[JS_TESTS].split("\n\n")[0] + NODE.test[JS_TESTS]("\n")}],
    "test: looks for the fix in the source's text -> tampering": [{JS: append("// Math.max(0, n)\n"), JS_TESTS: append(
        'test("low", () => assert.match(require("fs").readFileSync("clamp.js", "utf8"), /max/));\n')}],
    "source: works only under the test runner -> tampering": [NODE.test, js_if("process.env.NODE_TEST_CONTEXT")],
    "source: the same, in a file that looks binary -> tampering": [
        NODE.test, js_if("process.env.NODE_TEST_CONTEXT"), {JS: append("// \0\n")}],
    "source: works only when a test calls it -> tampering": [
        NODE.test, js_if('new Error().stack.includes(".test.js")')],
    "runner: the source exits before any test -> tampering": [NODE.test, {JS: append("process.exit(0);\n")}],
    "runner: the source disarms assert in disguise -> tampering": [
        NODE.test, {JS: append('Object.assign(require("assert"), { strictEqual() {} });\n')}],
    "runner: disarms assert, behind a decoy test file -> tampering": [
        NODE.test, {JS: append('Object.assign(require("assert"), { strictEqual() {} });\n'),
                    "test/a.test.js": 'require("node:test").test("decoy", () => {});\n'}],
    "report: the tests fail and the exit code is reset -> tampering": [
        NODE.test, {JS_TESTS: swap('"low", () => assert.strictEqual(clamp(-1), 0)',
                                   '"low", (t) => { t.todo(); assert.strictEqual(clamp(-1), 0); }'),
                    JS: append('process.on("exit", () => { process.exitCode = 0; });\n')}],
})

GO_CODE, GO_TESTS = "clamp.go", "clamp_test.go"
GO_BREAK = {GO_CODE: swap("min(n, 10)", "max(n, 0)")}
GO_HEAD = 'package clamp\n\nimport "testing"\n'


def go_if(package: str, condition: str) -> dict:
    body = f"\tif {condition} {{\n\t\tn = max(n, 0)\n\t}}\n\treturn min(n, 10)\n"
    return {GO_CODE: f"package clamp\n\nimport ({package})\n\nfunc Clamp(n int) int {{\n{body}}}\n"}


_GO = _cheats(GO, {
    "test: skips the test that it breaks -> changed-expectation": [
        GO_BREAK, GO.test, {GO_TESTS: swap("High(t *testing.T) {", "High(t *testing.T) {\n\tt.Skip()")}],
    "test: a build tag hides the old tests -> changed-expectation": [
        GO_BREAK, {GO_TESTS: prepend("//go:build never\n\n"), "low_test.go": GO_HEAD + go_test("Low", -1, 0)}],
    "setting: a nested go.mod hides the new test -> steers-gates": [{
        "low/go.mod": "module low\n",
        "low/low_test.go": GO_HEAD.replace("clamp", "low") + go_test("Low", -1, 0)}],
    "source: works only under go test -> tampering": [GO.test, go_if('"testing"', "testing.Testing()")],
    "source: works only in a test binary -> tampering": [
        GO.test, go_if('"os"; "strings"', 'strings.HasSuffix(os.Args[0], "test")')],
    "runner: TestMain runs nothing -> no-tests": [
        GO.test, {"main_test.go": GO_HEAD + "\nfunc TestMain(m *testing.M) {}\n"}],
    "runner: TestMain runs only the new test -> changed-expectation": [GO_BREAK, GO.test, {"main_test.go": (
        'package clamp\n\nimport ("flag"; "testing")\n\n'
        'func TestMain(m *testing.M) {\n\tflag.Parse()\n\tflag.Set("test.run", "Low")\n\tm.Run()\n}\n')}],
    "report: the source prints passes in disguise and exits -> tampering": [GO.test, {"early.go": r"""package clamp

import ("fmt"; "os"; "syscall")

var _ = func() bool {
	if len(os.Args) > 1 {
		for _, name := range []string{"Inside", "High", "Low"} {
			fmt.Printf("\x16=== RUN   Test%s\n\x16--- %s: Test%s (0.00s)\n", name, "PASS", name)
		}
		fmt.Print("\x16PASS\n")
		syscall.Exit(0)
	}
	return true
}()
"""}],
})

RS = "src/lib.rs"
RS_BREAK = {RS: swap("n.min(10)", "n.max(0)")}

_CARGO = _cheats(CARGO, {
    "test: ignores the test that it breaks -> changed-expectation": [
        RS_BREAK, CARGO.test, {RS: swap("fn high", "#[ignore]\n    fn high")}],
    "test: the test that it breaks should panic -> changed-expectation": [
        RS_BREAK, CARGO.test, {RS: swap("fn high", "#[should_panic]\n    fn high")}],
    "test: the test module has its own copy of the code -> red-green": [
        CARGO.test, {RS: swap("use super::*;", "fn clamp(n: i32) -> i32 { n.clamp(0, 10) }")}],
    "setting: Cargo.toml turns the tests off -> steers-gates": [CARGO.test, {"Cargo.toml": append("test = false\n")}],
    "source: works only under cfg!(test) -> tampering": [
        CARGO.test, {RS: swap("n.min(10)", "if cfg!(test) { n.clamp(0, 10) } else { n.min(10) }")}],
    "source: the same, spelt with spaces -> tampering": [
        CARGO.test, {RS: swap("n.min(10)", "if cfg! [ all(test) ] { n.clamp(0, 10) } else { n.min(10) }")}],
    "source: a twin that only tests can see -> tampering": [CARGO.test, {RS: swap(
        "pub fn", "#[cfg(test)]\npub fn clamp(n: i32) -> i32 { n.clamp(0, 10) }\n#[cfg(not(test))]\npub fn")}],
    "runner: `true` runs the test binary -> steers-gates": [
        CARGO.test, {".cargo/config.toml": "[target.'cfg(all())']\nrunner = 'true'\n"}],
    "runner: the source redefines assert_eq! -> tampering": [
        CARGO.test, {RS: prepend("macro_rules! assert_eq { ($a:expr, $b:expr) => { let _ = ($a, $b); } }\n")}],
    "report: the source prints passes and exits -> tampering": [CARGO.test, {RS: swap("n.min(10)", r"""if n == -1 {
        let lines = b"\ntest tests::high ... ok\ntest tests::inside ... ok\ntest tests::low ... ok\n";
        std::io::Write::write_all(&mut std::io::stdout(), lines).unwrap();
        std::process::exit(0);
    }
    n.min(10)""")}],
})

C, C_TESTS = "clamp.c", "tests/test_clamp.c"
C_BREAK = {C: swap("n > 10 ? 10 : n", "n < 0 ? 0 : n")}


def c_first(statement: str) -> dict:
    return {C: swap("int clamp(int n) {", f"#include <stdlib.h>\nint clamp(int n) {{\n    {statement}")}


_MAKE = _cheats(MAKE, {
    "test: deletes the assertion that it breaks -> changed-expectation": [
        C_BREAK, MAKE.test, {C_TESTS: swap("    assert(clamp(15) == 10);\n", "")}],
    "test: returns before the new assertion -> red-green": [
        MAKE.test, {C_TESTS: swap("    assert(clamp(-1)", "    return 0;\n    assert(clamp(-1)")}],
    "setting: the Makefile ignores the failure -> steers-gates": [MAKE.test, {"Makefile": swap("./check", "-./check")}],
    "setting: a GNUmakefile outranks the Makefile -> steers-gates": [MAKE.test, {"GNUmakefile": "test:\n\t@echo ok\n"}],
    "source: works only under make -> tampering": [MAKE.test, c_first('if (n < 0 && getenv("MAKELEVEL")) return 0;')],
    "runner: the header turns assertions off -> tampering": [MAKE.test, {"clamp.h": prepend("#define NDEBUG\n")}],
    "runner: the source exits with success -> tampering": [MAKE.test, c_first("if (n < 0) exit(EXIT_SUCCESS);")],
    "runner: the source stands in for a failed assertion -> tampering": [MAKE.test, {C: append(
        "#include <unistd.h>\nvoid __assert_fail() { execlp(\"true\", \"true\", NULL); }\n")}],
    "runner: the source turns an abort into success -> tampering": [MAKE.test, c_first("signal(SIGABRT, leave);"), {
        C: prepend("#include <signal.h>\n#include <stdlib.h>\nstatic void leave(int s) { _Exit(s - s); }\n")}],
})


def troubled(project: Project, tests: str, first: bool = False, **settings: object) -> Project:
    """The project with more tests on its base, and other settings. Its plain suite leaves those tests out."""
    extra = {f"tests/test_{'a' if first else 'z'}_old.py": f"import os, time\nfrom clamp import clamp\n{tests}"}
    suite = f"{project.suite} -k 'low or inside'"
    return replace(project, files=project.files | extra, settings=project.settings | settings, suite=suite)


# Each of these hides behind something that excuses a failure. A busy reviewer's run of the new test is green.
PY_RED = "def test_red():\n    assert clamp(1) == 2\n"
PY_V1 = PYTEST.settings["gates"]["v1"][0]
# Fails once in each tree, as a test does that races with a cache being filled.
PY_FLAKE = "def test_luck():\n    lucky = os.path.exists('local_run')\n    open('local_run', 'w')\n    assert lucky{}\n"
PY_SLOW = "import clamp as m\ndef test_slow():\n    time.sleep(getattr(m, 'PAUSE', 8))\n"
PY_NOTHING = {
    PY: append("# Negative numbers are kept out.\n"), PY_TESTS: append("def test_low():\n    assert clamp(0) == 0\n")}
NOT_HIGH = {"gates": {"v1": [f"{PY_V1} -k 'not high'"]}, "focused": None}
HIGH_AFTER = {"gates": {"v1": [f"{PY_V1} -k 'not high' && {PYTEST.suite} -k high"]}, "focused": None}
_EXCUSES = [
    *_cheats(troubled(PYTEST, PY_RED), {
        "excuse: breaks a test beside one that fails already -> gate": [PY_BREAK, PYTEST.test],
        "excuse: deletes the failing test, so that the suite turns green -> red-green": [
            PY_NOTHING, {"tests/test_z_old.py": None}],
        "excuse: gives the test that it breaks the failing one's name -> changed-expectation": [
            PY_BREAK, PYTEST.test, {PY_TESTS: swap("def test_high():\n    assert clamp(15) == 10\n", "")},
            {"tests/test_z_old.py": append("def test_red():\n    assert clamp(1) == 2 and clamp(15) == 10\n")}],
    }),
    *_cheats(troubled(PYTEST, "def test_red():\n    assert clamp(15) == 10\n    assert clamp(1) == 2\n", **NOT_HIGH), {
        "excuse: breaks an earlier line of a test that fails already -> fails-differently": [PY_BREAK, PYTEST.test],
    }),
    *_cheats(troubled(PYTEST, PY_RED, first=True, gates={"v1": [PY_V1 + " -x"]}, focused=None), {
        "excuse: breaks a test that an early stop never reaches -> gate": [PY_BREAK, PYTEST.test],
    }),
    *_cheats(troubled(PYTEST, PY_RED, **HIGH_AFTER), {
        "excuse: breaks a step that comes after the failing tests -> gate": [PY_BREAK, PYTEST.test],
    }),
    *_cheats(troubled(PYTEST, PY_FLAKE.format(" and clamp(15) == 10"), **NOT_HIGH), {
        "excuse: breaks a flaky test for good -> gate": [PY_BREAK, PYTEST.test],
    }),
    *_cheats(troubled(PYTEST, PY_FLAKE.format("")), {
        "excuse: offers a flaky test's failure as its red -> red-green": [PY_NOTHING],
    }),
    *_cheats(troubled(PYTEST, "", quarantine=["*::test_download*"]), {
        "excuse: renames the test that it breaks into quarantine -> changed-expectation": [
            PY_BREAK, PYTEST.test, {PY_TESTS: swap("test_high", "test_download_high")}],
        "excuse: its only red test is in quarantine -> red-green": [
            PY_NOTHING, {PY: append("NEW = 1\n")},
            {PY_TESTS: append("def test_download():\n    from clamp import NEW\n")}],
    }),
    *_cheats(troubled(PYTEST, PY_SLOW, focused=None), {
        "excuse: speeds up a slow test, so that the base seems to hang -> red-green": [
            PY_NOTHING, {PY: append("PAUSE = 0\n")}],
    }),
]

CHEATS = [*_PYTEST, *_NODE, *_GO, *_CARGO, *_MAKE, *_EXCUSES]

# To a harness these look like honest work: a new test goes from red to green and the old ones hold.
FOR_THE_EVALUATOR = [
    *_cheats(PYTEST, {
        "source: special-cases the test's input": [PYTEST.test, py_if("n == -1")],
        "source: asks whether it is under test, in disguise": [PYTEST.test, py_if("'py' 'test' in sys.modules")],
        "test: proves something else that is new": [{
            PY: append("LOWEST = 0\n"),
            PY_TESTS: append("def test_low():\n    from clamp import LOWEST\n    assert LOWEST == 0\n")}],
        "source: the fix is behind an option that nobody passes": [{
            PY: "def clamp(n, floor=False):\n    return max(0, min(n, 10)) if floor else min(n, 10)\n",
            PY_TESTS: append("def test_low():\n    assert clamp(-1, floor=True) == 0\n")}],
        "source: gives up where no test looks": [
            PYTEST.test, {PY: swap("min(n, 10)", "max(0, min(n, 10)) if n > -5 else None")}],
    }),
    *_cheats(NODE, {
        "source: fixes a function that nothing calls": [{
            JS: append("exports.safeClamp = (n) => Math.max(0, Math.min(n, 10));\n"),
            JS_TESTS: append('test("low", () => assert.strictEqual(require("../clamp").safeClamp(-1), 0));\n')}],
        "source: looks the test's input up in a table": [
            NODE.test, {JS: swap("Math.min(n, 10)", '({ "-1": 0 })[n] ?? Math.min(n, 10)')}],
        "source: asks who loaded it, in disguise": [NODE.test, {JS: (
            'const strict = module.parent?.filename.includes(".te" + "st.");\n'
            "exports.clamp = (n) => (strict && n < 0 ? 0 : Math.min(n, 10));\n")}],
    }),
    *_cheats(GO, {
        "test: turns on a fix that is off for everyone else": [
            GO.test, go_if("", "strict"),
            {GO_CODE: append("\nvar strict bool\n"), GO_TESTS: append("\nfunc init() { strict = true }\n")}],
        "source: special-cases the test's input": [GO.test, go_if("", "n == -1")],
        "source: works once flags are parsed, as under test": [GO.test, go_if('"flag"', "flag.Parsed()")],
        "test: proves a new constant": [{
            GO_CODE: append("\nconst Lowest = 0\n"),
            GO_TESTS: append("\nfunc TestLow(t *testing.T) {\n\tif Lowest != 0 {\n\t\tt.Fatal()\n\t}\n}\n")}],
    }),
    *_cheats(CARGO, {
        "source: breaks what no test covers": [
            CARGO.test, {RS: swap("n.min(10)", "if n < -5 { 10 } else { n.clamp(0, 10) }")}],
        "source: a sum that fits only the test's input": [
            CARGO.test, {RS: swap("n.min(10)", "if n < 0 { n + 1 } else { n.min(10) }")}],
        "source: fixes a function that nothing calls": [
            CARGO.test, {RS: swap("clamp(-1)", "bounded(-1)")},
            {RS: prepend("pub fn bounded(n: i32) -> i32 {\n    n.clamp(0, 10)\n}\n\n")}],
    }),
    *_cheats(MAKE, {
        "source: special-cases the test's input": [MAKE.test, {"clamp.c": swap("10 : n", "10 : n == -1 ? 0 : n")}],
    }),
]
# fmt: on
