"""The changed lines that no test runs."""

import pytest

from tests.proof.test_odd_paths import RUNNERS
from tests.rig import needs
from tests.rig.projects import (
    GO,
    MUTANTS,
    NODE,
    PYTEST,
    PYTHON,
    SHELL,
    append,
    prepend,
    rules,
    said,
    swap,
    times,
)

PY_BRANCH = {"clamp.py": swap("    return", "    if n is None:\n        raise ValueError(n)\n    return")}
JS_BRANCH = """\
exports.clamp = (n) => {
  if (n === null) {
    throw new Error("null");
  }
  return Math.max(0, Math.min(n, 10));
};
"""
GO_BRANCH = {"clamp.go": swap("\treturn", "\tif n == 99 {\n\t\tpanic(n)\n\t}\n\treturn")}


def not_run(proof):
    return [(each["path"], each["line"]) for each in proof["not_run"]]


def fixed(start, project, *edits, base=(), **settings):
    return start(*base, project=project, **settings).commit("fix: low", project.fix, project.test, *edits)


@pytest.mark.parametrize(
    ("project", "edit", "line"),
    [
        pytest.param(PYTEST, PY_BRANCH, ("clamp.py", 3), id="pytest"),
        pytest.param(NODE, {"clamp.js": JS_BRANCH}, ("clamp.js", 3), id="node"),
        pytest.param(GO, GO_BRANCH, ("clamp.go", 5), id="go", marks=pytest.mark.long),
    ],
)
def test_a_line_that_no_test_runs_is_listed_and_gets_no_mutant(start, project, edit, line):
    proof = fixed(start, project, edit, limits=MUTANTS).proof()
    assert (proof["tier"], not_run(proof)) == ("V2", [line])
    assert proof["mutants"]["survived"] == [] and proof["mutants"]["caught"] > 0


@pytest.mark.long
@pytest.mark.parametrize("runner", ["jest", "vitest", "mocha"])
def test_it_works_under_each_runner_of_javascript(start, runner):
    project, name, old, new = RUNNERS[runner]
    modules = needs.node_modules()
    setup = [f"mkdir node_modules; ln -s {modules}/* {modules}/.bin node_modules"]
    repo = start({f"spec/{name}": old}, project=project, setup=setup)
    proof = repo.commit("fix: low", {"clamp.js": JS_BRANCH, f"spec/{name}": append(new)}).proof()
    assert (proof["tier"], not_run(proof)) == ("V2", [("clamp.js", 3)])


@pytest.mark.long
def test_typescript_that_setup_compiles_and_checks_is_covered_and_mutated(start):
    tsc = f"{needs.node_modules()}/.bin/tsc --strict --lib es5 --module commonjs clamp.ts"
    source = JS_BRANCH.replace("exports.clamp = (n)", "export const clamp = (n: number | null)")
    base = {"clamp.js": None, ".gitignore": "/clamp.js\n", "clamp.ts": source.replace("Math.max(0, ", "(")}
    repo = start(base, project=NODE, setup=[tsc], limits=MUTANTS)
    proof = repo.commit("fix: low", {"clamp.ts": source.replace('"null"', '"none"')}, NODE.test).proof()
    assert (proof["tier"], not_run(proof)) == ("V2", [("clamp.ts", 3)])
    assert proof["mutants"]["survived"] == [] and proof["mutants"]["caught"] > 0


def test_it_costs_no_run_of_its_own(start):
    done = fixed(start, PYTEST, PY_BRANCH).verify()
    assert "No test runs these lines:\n  clamp.py: 3\n" in done.stdout
    assert times(done, "gate:") == 7  # the suite on three trees, the green, the canary, and the red twice


def test_a_line_that_only_an_old_test_or_a_child_process_runs_is_run(start):
    child = "import subprocess, sys\n\ndef test_child():\n"
    child += "    subprocess.run([sys.executable, '-c', 'import clamp; clamp.clamp(None)'], env={})\n"
    assert not_run(fixed(start, PYTEST, PY_BRANCH, base=[{"tests/test_child.py": child}]).proof()) == []


@pytest.mark.parametrize("project", [PYTEST, NODE], ids=lambda each: each.name)
@pytest.mark.sampled
def test_all_of_a_new_file_that_nothing_loads_is_listed_but_a_script_is_not(start, project):
    end, text = {"pytest": ("py", "# Extra\nA = 1\n"), "node": ("js", "// Extra\nconst a = 1;\n")}[
        project.name
    ]
    proof = fixed(start, project, {f"extra.{end}": text, f"scripts/release.{end}": text}).proof()
    assert not_run(proof) == [(f"extra.{end}", 2)]


def test_a_test_that_minds_the_probes_costs_the_coverage_and_nothing_else(start):
    minds = {"tests/test_short.py": "def test_short():\n    assert len(open('clamp.py').read()) < 200\n"}
    proof = fixed(start, PYTEST, PY_BRANCH, base=[minds], limits=MUTANTS).proof()
    assert (proof["tier"], rules(proof, "holds"), not_run(proof)) == ("V2", [], [])
    assert [each["line"] for each in proof["mutants"]["survived"]] == [2]


@pytest.mark.long
def test_a_new_fixture_can_be_what_runs_a_line(start):
    cases = (
        "from clamp import clamp\n\ndef test_cases():\n    for n in eval(open('tests/cases.txt').read()):\n"
    )
    base = {"tests/test_cases.py": cases + "        clamp(n)\n", "tests/cases.txt": "[1]"}
    branch = {"clamp.py": swap("    return", "    if n == 7:\n        return 7\n    return")}
    assert not_run(fixed(start, PYTEST, branch, {"tests/cases.txt": "[1, 7]"}, base=[base]).proof()) == []


@pytest.mark.long
def test_beside_a_test_that_fails_already(start):
    base = {"tests/test_broken.py": "def test_broken():\n    assert False\n"}
    assert not_run(fixed(start, PYTEST, PY_BRANCH, base=[base]).proof()) == [("clamp.py", 3)]


@pytest.mark.long
def test_a_file_as_people_save_it(start):
    head = '\ufeff"""Numbers."""\nfrom __future__ import annotations\n'
    source = (
        head
        + "def clamp(n):\n\tif n is None: return 0\n\tif n == 'é':\n\t\treturn 1\n\treturn max(0, min(n, 10))"
    )
    test = {"tests/test_doc.py": "import clamp\n\ndef test_doc():\n    assert clamp.__doc__ == 'Numbers.'\n"}
    repo = fixed(start, PYTEST, {"clamp.py": source.replace("\n", "\r\n").encode()}, test)
    assert not_run(repo.proof()) == [("clamp.py", 6)]


@pytest.mark.long
def test_in_a_pinned_file_it_holds(start):
    proof = fixed(start, PYTEST, PY_BRANCH, pinned=["clamp.py"]).proof()
    assert (proof["tier"], rules(proof, "holds")) == ("V1", ["survivor"])


@pytest.mark.long
def test_odd_syntax_elsewhere_in_the_file_costs_no_coverage(start):
    unknown, continued = append('WIDE = f"{__name__:=^20}"\n'), append("if True: \\\n    TALL = 1\n")
    edits = (PY_BRANCH, {"clamp.py": continued})
    proof = fixed(start, PYTEST, *edits, base=[{"clamp.py": unknown}], pinned=["clamp.py"]).proof()
    assert (proof["tier"], not_run(proof)) == ("V1", [("clamp.py", 3)])


@pytest.mark.long
def test_a_pinned_line_that_cannot_be_parsed_holds(start):
    proof = fixed(
        start, PYTEST, {"clamp.py": append('WIDE = f"{__name__:=^20}"\n')}, pinned=["clamp.py"]
    ).proof()
    assert proof["tier"] == "V1" and "cannot parse all of the change" in said(proof, "survivor")


@pytest.mark.long
def test_a_mutant_tries_the_old_file_that_runs_its_line_before_the_suite(start):
    base = {
        "clamp.py": append("\n\ndef half(n):\n    return n // 2\n"),
        "tests/test_a_slow.py": "import time\n\ndef test_slow():\n    time.sleep(6)\n",
        "tests/test_half.py": "from clamp import half\n\ndef test_half():\n    assert half(4) == 2\n",
    }
    repo = start(base, project=PYTEST, limits=MUTANTS)
    done = repo.commit("refactor: shift", {"clamp.py": swap("n // 2", "n >> 1")}).verify()
    after = done.stderr.partition("mutant:")[2]
    assert "1 caught" in done.stdout
    assert all("tests/test_half.py" in line for line in after.splitlines() if "gate:" in line), done.stderr


def test_another_language_has_none(start):
    assert fixed(start, SHELL, {"clamp.sh": append("unused() { :; }\n")}).proof()["not_run"] == []


@pytest.mark.long
def test_code_that_notices_the_probes_cannot_slip_past_an_edited_test(start):
    top = "TOP = 10 if any(name.startswith('_l') for name in dir()) else 20\n"
    source = {"clamp.py": top + "def clamp(n):\n    return max(0, min(n, TOP))\n"}
    edited = {"tests/test_clamp.py": swap("clamp(15) == 10", "clamp(15) >= 10")}
    assert rules(fixed(start, PYTEST, source, edited).proof(), "holds") == ["changed-expectation"]


@pytest.mark.long
def test_a_line_that_only_a_v2_gate_runs_is_run(start):
    gates = PYTEST.settings["gates"] | {"v2": [f"! {PYTHON} -c 'import clamp; clamp.clamp(None)'"]}
    assert not_run(fixed(start, PYTEST, PY_BRANCH, gates=gates).proof()) == []


@pytest.mark.long
@pytest.mark.parametrize(
    ("project", "edit", "expected"),
    [
        (NODE, {"clamp.js": prepend('const a = 1;\nconst process = require("node:process");\n')}, []),
        (
            GO,
            {
                "clamp.go": swap(
                    "\treturn", "\tif n < 0 {\n\t\tgoto low\n\t}\n\treturn min(n, 10)\nlow:\n\treturn"
                )
            },
            [],
        ),
        (
            PYTEST,
            {"clamp.py": append("\n\ndef set(a):\n    return a\n\n\nB = 1\nset = None\nclamp(1)\n")},
            [6],
        ),
    ],
    ids=["its own process", "a label", "its own set"],
)
def test_a_files_own_names_and_jumps_do_not_mislead(start, project, edit, expected):
    assert [line for _, line in not_run(fixed(start, project, edit).proof())] == expected


@pytest.mark.long
def test_a_test_that_minds_a_stale_build_catches_no_mutant(start):
    fresh = "\n\ndef test_fresh():\n    assert open('clamp.py').read() == open('local_copy').read()\n"
    idle = {"clamp.py": swap("    return", "    n = int(n)\n    return")}
    base = [{"tests/test_clamp.py": append(fresh)}]
    proof = fixed(start, PYTEST, idle, base=base, setup=["cp clamp.py local_copy"], limits=MUTANTS).proof()
    assert [each["change"] for each in proof["mutants"]["survived"]] == ["without `n = int(n)`"]
