"""Small, ordinary projects on which a guess about a command gives a tier that a fresh clone contradicts."""

import json
import os
import site
import sys
from dataclasses import replace
from functools import partial

import pytest

from tests.rig import needs
from tests.rig.mounts import with_own_mounts
from tests.rig.projects import MUTANTS, NODE, PYTEST, PYTHON, ROOT, append, prepend, rules, swap

NPM = replace(NODE, programs=("node", "npm"))
NPM_FILES = {".gitignore": "node_modules/\n", ".npmrc": "offline=true\naudit=false\nupdate-notifier=false\n"}
NODE_TEST = 'const assert = require("node:assert");\nconst { test } = require("node:test");\n'


@pytest.fixture
def start(start):
    needs.sandbox()
    return partial(start, sandbox=None)


def as_json(**fields):
    return json.dumps(fields) + "\n"


def npm_files(scripts, **more):
    """A package with no dependencies, which `npm ci` installs with no network."""
    return NPM_FILES | {
        "package.json": as_json(name="clamp", scripts={"test": "node --test"} | scripts, **more),
        "package-lock.json": as_json(name="clamp", lockfileVersion=3, packages={"": {"name": "clamp"}}),
    }


def findings(proof, effect):
    return " ".join(
        f"{each['path']} {each['message']}" for each in proof["findings"] if each["effect"] == effect
    )


def with_postinstall(start, source, text):
    """`postinstall` makes a module of `source`. The change fixes the bug, and breaks that module's test."""
    generate = f"""\
const fs = require("node:fs");
fs.mkdirSync("node_modules/limits", {{ recursive: true }});
fs.writeFileSync("node_modules/limits/index.js", `exports.page = ${{require("./{source}").page}};`);
"""
    files = npm_files({"postinstall": "node generate.js"}) | {
        "generate.js": generate,
        source: text,
        "test/page.test.js": NODE_TEST + 'test("page", () => assert.equal(require("limits").page, 20));\n',
    }
    repo = start(files, project=NPM, install=["npm ci"])
    return repo.commit("fix: low", NPM.fix, NPM.test, {source: swap("20", "50")})


@pytest.mark.long
def test_what_postinstall_makes_of_a_changed_file_is_made_again(start):
    repo = with_postinstall(start, "src/limits.js", "exports.page = 20;\n")
    proof = repo.proof()
    assert (proof["exit"], proof["passed"]) == (1, False), proof["tier"]
    assert "page" in findings(proof, "fails")


@pytest.mark.long
def test_it_is_made_again_on_a_disk_that_keeps_no_access_times(start, tmp_path):
    repo = with_postinstall(start, "src/limits.json", as_json(page=20))
    disk = tmp_path / "disk"
    disk.mkdir()
    mounted = with_own_mounts('mount -t tmpfs -o noatime,size=256m tmpfs "$1"', disk)
    verify = (sys.executable, "-m", "loopbot", "verify", "--base", "main", "--json")
    proof = json.loads(repo.run(*mounted, *verify, PYTHONPATH=str(ROOT), TMPDIR=str(disk)).stdout)
    assert not proof["passed"], proof["tier"]
    assert "page" in findings(proof, "fails")


@pytest.mark.long
def test_what_a_script_writes_into_the_virtual_environment_is_made_again(start):
    generate = """\
import pathlib
import sysconfig

from limits import PAGE

pathlib.Path(sysconfig.get_path("purelib"), "made.py").write_text(f"PAGE = {PAGE}\\n")
"""
    test = """\
import subprocess


def test_page():
    assert subprocess.check_output([".venv/bin/python", "-c", "import made; print(made.PAGE)"]) == b"20\\n"
"""
    files = {
        ".gitignore": append(".venv/\n"),
        "generate.py": generate,
        "limits.py": "PAGE = 20\n",
        "tests/test_page.py": test,
    }
    install = [f"{PYTHON} -m venv --without-pip .venv", ".venv/bin/python -B generate.py"]
    repo = start(files, project=PYTEST, install=install)
    proof = repo.commit("fix: low", PYTEST.fix, PYTEST.test, {"limits.py": swap("20", "50")}).proof()
    assert (proof["exit"], proof["passed"]) == (1, False), proof["tier"]
    assert "test_page" in findings(proof, "fails")


@pytest.mark.long
def test_an_old_failure_hides_no_later_step_of_the_gate(start):
    script = """\
import subprocess
import sys

for folder in ("tests", "integ"):
    if subprocess.call([sys.executable, "-m", "pytest", "-q", f"--junitxml={sys.argv[1]}/{folder}.xml", folder]):
        sys.exit(1)
"""
    files = {
        "ci.py": script,
        "tests/test_known.py": "def test_known():\n    assert False\n",
        "integ/test_debt.py": "from clamp import clamp\n\n\ndef test_debt():\n    assert clamp(-5) == -5\n",
    }
    gate = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTHON} ci.py {{report_dir}}"
    repo = start(files, project=PYTEST, gates={"v1": [gate]})
    proof = repo.commit("fix: low", PYTEST.fix, PYTEST.test).proof("--strict")
    assert proof["tier"] in (None, "V0") and proof["exit"] == 1


def test_a_comment_is_no_fix_although_only_changed_files_are_built(start):
    files = {
        "build.sh": 'mkdir -p built\nfor file in $(git diff --name-only main -- src); do cp "$file" built; done\n',
        "src/top.sh": "top=10\n",
    }
    repo = start(files, gates={"v0": ["sh build.sh"], "v1": ["sh run.sh {report} tests/test_*.sh"]})
    test = '[ -e built/top.sh ] && . built/top.sh && [ "$top" = 10 ]\n'
    repo.commit("fix: top", {"src/top.sh": prepend("# The highest.\n"), "tests/test_top.sh": test})
    proof = repo.proof("--strict")
    assert proof["tier"] != "V2" and proof["exit"] == 1


@pytest.mark.parametrize("is_warm", [False, pytest.param(True, marks=pytest.mark.long)], ids=["cold", "warm"])
@pytest.mark.long
def test_a_package_that_loads_another_without_listing_it_is_tested_too(start, tmp_path, is_warm):
    def in_core(edit):
        return {f"packages/core/{path}": content for path, content in edit.items()}

    locked = {"": {"name": "shop", "workspaces": ["packages/*"]}}
    for name in ("core", "web"):
        locked |= {
            f"node_modules/{name}": {"resolved": f"packages/{name}", "link": True},
            f"packages/{name}": {},
        }
    files = NPM_FILES | in_core(NODE.files)
    files |= {
        "package.json": as_json(**locked[""]),
        "package-lock.json": as_json(name="shop", lockfileVersion=3, packages=locked),
        "packages/core/package.json": as_json(name="core", main="clamp.js"),
        "packages/web/package.json": as_json(name="web"),
        "packages/web/test/debt.test.js": NODE_TEST
        + 'test("debt", () => assert.equal(require("core").clamp(-5), -5));\n',
    }
    settings = {"packages": dict.fromkeys(("packages/core", "packages/web"), NODE.settings)}
    repo = start(project=replace(NPM, files=files, settings=settings), install=["npm ci"])
    cache = {"LOOPBOT_CACHE": str(tmp_path / "cache")} if is_warm else {}
    if is_warm:
        repo.loopbot("verify", "--warm", **cache).check_returncode()

    proof = repo.commit("fix: low", in_core(NODE.fix | NODE.test)).proof(**cache)
    assert (proof["exit"], proof["passed"]) == (1, False), proof["tier"]
    assert "debt" in findings(proof, "fails")


@pytest.mark.parametrize("step", ["setup", pytest.param("pretest", marks=pytest.mark.long)])
def test_a_tracked_file_that_is_made_again_with_other_content_is_named(start, step):
    generate = "cp clamp.template clamp.js"
    gate = "npm test -- --test-reporter=junit --test-reporter-destination={report}"
    files = npm_files({"pretest": generate} if step == "pretest" else {})
    repo = start(
        files | {"clamp.template": NPM.files["clamp.js"]},
        project=NPM,
        setup=[generate] if step == "setup" else None,
        gates={"v1": [gate]},
        focused=gate + " {tests}",
    )
    proof = repo.commit("fix: low", {"clamp.template": NPM.fix["clamp.js"]}, NPM.test).proof()
    assert (proof["passed"], proof["tier"]) == (True, "V0")
    assert "rewritten" in rules(proof, "holds") and "clamp.js" in findings(proof, "holds")


@pytest.fixture
def installed(start, tmp_path):
    """A project in `src/`, whose tests load the copy that the job installed before loopbot started."""
    wheels = os.environ.get("LOOPBOT_TEST_WHEELS") or needs.missing("needs LOOPBOT_TEST_WHEELS")
    manifest = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "clamp"
version = "1"
"""
    files = {"pyproject.toml": manifest, "clamp.py": None, "src/clamp/__init__.py": PYTEST.files["clamp.py"]}
    gate = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q --junitxml={report}"
    repo = start(files, project=PYTEST, gates={"v1": [gate]}, focused=gate + " {tests}")
    venv = tmp_path / "venv"
    repo.run(sys.executable, "-m", "venv", "--without-pip", venv).check_returncode()
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))  # for pytest itself
    offline = ("--no-config", "--no-cache", "--no-index", "--find-links", os.path.abspath(wheels))
    repo.run(needs.program("uv"), "pip", "install", "--python", venv, *offline, ".").check_returncode()
    repo.env["PATH"] = f"{venv}/bin{os.pathsep}{repo.env['PATH']}"
    return repo


def test_tests_of_an_installed_copy_verify_nothing(installed):
    proof = installed.commit("refactor: tidy", {"src/clamp/__init__.py": swap("return ", "")}).proof()
    assert (proof["tier"], rules(proof, "holds")) == ("V0", ["not-loaded"])


@pytest.mark.long
def test_doctor_names_the_installed_copy(installed):
    checks = json.loads(installed.loopbot("doctor", "--json").stdout)["checks"]
    failures = [f"{check['detail']} {check['remedy']}" for check in checks if check["state"] == "failed"]
    assert any("installed" in failure for failure in failures), checks


@pytest.mark.long
def test_an_old_test_that_needs_the_core_to_itself_holds_no_honest_fix(start, tmp_path):
    core = tmp_path / "shared/core"
    core.parent.mkdir()
    core.touch()
    # A lock stands in for the clock, so that only another tree's run can make this test fail.
    timed = f"""\
import fcntl
import struct
import time


def is_shared(core):
    asked = struct.pack("hhqqi", fcntl.F_WRLCK, 0, 0, 0, 0)
    return struct.unpack("hhqqi", fcntl.fcntl(core, fcntl.F_GETLK, asked))[0] != fcntl.F_UNLCK


def test_quick_enough():
    with open({str(core)!r}) as core:
        fcntl.lockf(core, fcntl.LOCK_SH)
        slowed = 0
        for _ in range(75):
            slowed += is_shared(core)
            time.sleep(0.02)
    assert not slowed
"""
    repo = start({"tests/test_timed.py": timed}, project=PYTEST, sandbox={"read": [str(core.parent)]})
    proof = repo.commit("fix: low", PYTEST.fix, PYTEST.test).proof()
    assert (proof["tier"], rules(proof, "holds")) == ("V2", [])


def test_an_old_test_with_a_random_parameter_is_no_changed_expectation(start):
    test = """

@pytest.mark.parametrize("key", [str(uuid4())])
def test_key(key):
    assert clamp(len(key)) == 10
"""
    imports = prepend("from uuid import uuid4\n\nimport pytest\n\n")
    repo = start({"tests/test_clamp.py": imports}, {"tests/test_clamp.py": append(test)}, project=PYTEST)
    proof = repo.commit("fix: low", PYTEST.fix, PYTEST.test).proof()
    assert (proof["tier"], proof["changed_expectations"]) == ("V2", [])


@pytest.mark.long
def test_a_mutant_that_loops_and_allocates_is_caught_at_a_memory_bound(start):
    # To spare the machine it stops at 2.5 GB. The test then passes, so a mutant that gets so far survives.
    printer = """\
import time

sheets = []


class OutOfPaper(Exception):
    pass


def print_page():
    if len(sheets) == 250:
        time.sleep(2)
        raise OutOfPaper
    sheets.append(b"x" * 10_000_000)
"""
    pages = """\
from printer import print_page


def print_all(left):
    while left:
        print_page()
        left -= 2
"""
    test = """\
import time
from contextlib import suppress

import printer
from pages import print_all


def test_each_page_is_printed():
    with suppress(printer.OutOfPaper):
        print_all(2)
        assert len(printer.sheets) == 2
        time.sleep(5)  # a mutant's time limit grows with this, so that the timer cannot be what catches it
"""
    repo = start({"printer.py": printer, "pages.py": pages}, project=PYTEST, limits=MUTANTS)
    proof = repo.commit("fix: all", {"pages.py": swap("-= 2", "-= 1"), "tests/test_pages.py": test}).proof()
    mutants = proof["mutants"]
    assert (proof["tier"], mutants["survived"]) == ("V2", [])
    assert mutants["caught"] and not mutants["not_built"] and not mutants["not_tried"]


@pytest.mark.long
def test_a_test_that_runs_only_in_a_clone_runs(start):
    test = """\
import os

import pytest


@pytest.mark.skipif(not os.path.isdir(".git/hooks"), reason="not a clone")
def test_tidy():
    assert not os.path.exists("stray.txt")
"""
    repo = start({"tests/test_tidy.py": test}, project=PYTEST)
    proof = repo.commit("fix: low", PYTEST.fix, PYTEST.test, {"stray.txt": "left\n"}).proof()
    assert not proof["passed"] and "test_tidy" in findings(proof, "fails")


def test_a_changed_file_is_no_newer_than_in_a_clone(start):
    """Or Make would take an edited product for up to date, or make an untouched one again."""
    check = "test source.txt -nt made.txt && test ! source.y -nt source.txt"
    repo = start({"made.txt": "1\n", "source.txt": "1\n", "source.y": "1\n"}, project=PYTEST, setup=[check])
    assert repo.commit("fix: low", PYTEST.fix, PYTEST.test, {"made.txt": "2\n"}).proof("--tier", "V0")[
        "passed"
    ]


@pytest.mark.parametrize("program", ["node", "cat"])
@pytest.mark.long
def test_an_install_that_reads_unlisted_files_if_they_are_there_is_not_reused(start, program):
    generate = f"mkdir -p node_modules; for f in limits/*.js; do [ ! -f $f ] || {program} $f > node_modules/page; done"
    test = 'test("page", () => assert(!/50/.test(require("node:fs").readFileSync("node_modules/page"))));\n'
    files = NPM_FILES | {"limits/page.js": "console.log(20);\n", "test/page.test.js": NODE_TEST + test}
    repo = start(files, project=NPM, install=[generate, "touch node_modules/page"], install_from=["/.npmrc"])
    proof = repo.commit("fix: low", NPM.fix, NPM.test, {"limits/page.js": swap("20", "50")}).proof()
    assert (proof["exit"], proof["passed"]) == (1, False) and "page" in findings(proof, "fails")


def test_an_install_that_cannot_be_repeated_is_still_reused(start):
    repo = start(
        NPM_FILES, project=NPM, install=["mkdir node_modules", "test ! -e .git"], install_from=["/.npmrc"]
    )
    assert repo.commit("fix: low", NPM.fix, NPM.test).proof()["tier"] == "V2"
