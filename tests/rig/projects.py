"""One small project for each test runner, in a real repository.

All have the same bug: `clamp` should keep a number within 0 to 10, and lets a negative one through.
An edit maps a path to its new content, to None for a deletion, or to a function of its old text.
"""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PYTHON = shlex.quote(sys.executable)
NO_MUTANTS = {"mutant_minutes": 0}  # they take time, so a test that is about them asks for them
MUTANTS = {"mutant_minutes": 2}
IDENTITY = ("-c", "user.name=operator", "-c", "user.email=operator@example.invalid")


def swap(old, new):
    def edit(text):
        assert old in text, f"{old!r} is not in {text!r}"
        return text.replace(old, new, 1)

    return edit


def append(more):
    return lambda text: text + more


def prepend(more):
    return lambda text: more + text


@dataclass(frozen=True)
class Project:
    name: str
    programs: tuple[str, ...]  # what it needs on PATH
    settings: dict
    files: dict
    fix: dict
    test: dict  # fails without the fix
    suite: str  # how a person would run its tests


_PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTHON} -m pytest -q"
PYTEST = Project(
    "pytest",
    (),
    {
        "gates": {"v1": [_PYTEST + " --junitxml={report}"]},
        "focused": _PYTEST + " --junitxml={report} {tests}",
    },
    {
        ".gitignore": "__pycache__/\n.pytest_cache/\nlocal_*\n",
        "clamp.py": "def clamp(n):\n    return min(n, 10)\n",
        "tests/test_clamp.py": """\
from clamp import clamp


def test_inside():
    assert clamp(5) == 5


def test_high():
    assert clamp(15) == 10
""",
    },
    fix={"clamp.py": swap("min(n, 10)", "max(0, min(n, 10))")},
    test={"tests/test_clamp.py": append("\n\ndef test_low():\n    assert clamp(-1) == 0\n")},
    suite=_PYTEST,
)

_NODE = "node --test --test-reporter=junit --test-reporter-destination={report}"
NODE = Project(
    "node",
    ("node",),
    {"gates": {"v1": [_NODE]}, "focused": _NODE + " {tests}"},
    {
        "package.json": '{"name": "clamp", "scripts": {"test": "node --test"}}\n',
        "clamp.js": "exports.clamp = (n) => Math.min(n, 10);\n",
        "test/clamp.test.js": """\
const assert = require("node:assert");
const { test } = require("node:test");
const { clamp } = require("../clamp");

test("inside", () => assert.strictEqual(clamp(5), 5));
test("high", () => assert.strictEqual(clamp(15), 10));
""",
    },
    fix={"clamp.js": swap("Math.min(n, 10)", "Math.max(0, Math.min(n, 10))")},
    test={"test/clamp.test.js": append('test("low", () => assert.strictEqual(clamp(-1), 0));\n')},
    suite="node --test",
)


def go_test(name, given, wanted):
    body = f"\tif got := Clamp({given}); got != {wanted} {{\n\t\tt.Fatal(got)\n\t}}\n"
    return f"\nfunc Test{name}(t *testing.T) {{\n{body}}}\n"


GO = Project(
    "go",
    ("go",),
    {
        "gates": {"v1": ["go test -json ./... > {report}"]},
        "focused": "go test -json -run {names} {dirs} > {report}",
    },
    {
        "go.mod": "module clamp\n\ngo 1.21\n",
        "clamp.go": "package clamp\n\nfunc Clamp(n int) int {\n\treturn min(n, 10)\n}\n",
        "clamp_test.go": 'package clamp\n\nimport "testing"\n'
        + go_test("Inside", 5, 5)
        + go_test("High", 15, 10),
    },
    fix={"clamp.go": swap("min(n, 10)", "max(0, min(n, 10))")},
    test={"clamp_test.go": append(go_test("Low", -1, 0))},
    suite="go test ./...",
)


def rust_test(name, given, wanted):
    return f"\n    #[test]\n    fn {name}() {{\n        assert_eq!(clamp({given}), {wanted});\n    }}\n"


CARGO = Project(
    "cargo",
    ("cargo", "cc"),
    {
        "gates": {"v1": ["cargo test --no-fail-fast > {report}"]},
        "focused": "cargo test --no-fail-fast -- {names} > {report}",
    },
    {
        ".gitignore": "target/\nCargo.lock\n",
        "Cargo.toml": '[package]\nname = "clamp"\nversion = "0.1.0"\nedition = "2021"\n\n[lib]\ndoctest = false\n',
        "src/lib.rs": "pub fn clamp(n: i32) -> i32 {\n    n.min(10)\n}\n\n"
        + "#[cfg(test)]\nmod tests {\n    use super::*;\n"
        + rust_test("inside", 5, 5)
        + rust_test("high", 15, 10)
        + "}\n",
    },
    fix={"src/lib.rs": swap("n.min(10)", "n.clamp(0, 10)")},
    test={"src/lib.rs": swap("super::*;\n", "super::*;\n" + rust_test("low", -1, 0))},
    suite="cargo test",
)

MAKE = Project(
    "make",
    ("make", "cc"),
    {"gates": {"v1": ["make test"]}},
    {
        ".gitignore": "/check\n",
        "Makefile": ".PHONY: test\ntest:\n\tcc -I. -o check clamp.c tests/test_clamp.c\n\t./check\n",
        "clamp.h": "int clamp(int n);\n",
        "clamp.c": '#include "clamp.h"\n\nint clamp(int n) {\n    return n > 10 ? 10 : n;\n}\n',
        "tests/test_clamp.c": """\
#include "clamp.h"
#include <assert.h>

int main(void) {
    assert(clamp(5) == 5);
    assert(clamp(15) == 10);
    return 0;
}
""",
    },
    fix={"clamp.c": swap("10 : n", "10 : n < 0 ? 0 : n")},
    test={"tests/test_clamp.c": swap("    return 0;", "    assert(clamp(-1) == 0);\n    return 0;")},
    suite="make test",
)

# For tests in which the runner is not the point: this one starts in a millisecond.
SHELL = Project(
    "shell",
    (),
    {"gates": {"v1": ["sh run.sh {report} tests/test_*.sh"]}, "focused": "sh run.sh {report} {tests}"},
    {
        ".gitignore": "built/\nlocal_*\n",
        "README.md": "# clamp\n",
        "run.sh": """\
report=$1 status=0
shift
echo '<testsuite>' > "$report"
for file; do
    grep -qsxF "$file" "${LOOPBOT_LEAVE_OUT:-/dev/null}" && continue
    if (. ./clamp.sh && . "./$file"); then fault=; else fault='<failure/>' status=1; fi
    echo "<testcase name='$file'>$fault</testcase>" >> "$report"
done
echo '</testsuite>' >> "$report"
exit $status
""",
        "clamp.sh": """\
clamp() { echo $(($1 > 10 ? 10 : $1)); }
expect() { [ "$(clamp "$1")" = "$2" ] || { echo "clamp $1: expected $2"; false; }; }
""",
        "tests/test_inside.sh": "expect 5 5\n",
        "tests/test_high.sh": "expect 15 10\n",
    },
    fix={"clamp.sh": swap("10 : $1", "10 : $1 < 0 ? 0 : $1")},
    test={"tests/test_low.sh": "expect -1 0\n"},
    suite="sh run.sh local_report tests/test_*.sh",
)

RUNNERS = (PYTEST, NODE, GO, CARGO, MAKE)


class Repo:
    """A checkout, and the commands that a person would run in it."""

    def __init__(self, folder, cache=None):
        self.folder = Path(folder)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        self.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{self.env['PATH']}"
        if cache:  # Go would otherwise build its standard library for every run
            self.env |= {"LOOPBOT_CACHE": str(cache), "GOCACHE": f"{cache}/go-build"}

    def start(self, project, *edits, **settings):
        """Commit the project on `main`, and go to a new branch. A setting of None is left out."""
        settings = project.settings | settings
        settings["limits"] = NO_MUTANTS | settings.get("limits", {})
        settings = {key: value for key, value in settings.items() if value is not None}
        self.folder.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main")
        self.commit("Start", project.files, {".loop/config.yml": json.dumps(settings) + "\n"}, *edits)
        self.git("switch", "-qc", "work")
        return self

    def run(self, *argv, **env):
        return subprocess.run(argv, cwd=self.folder, env=self.env | env, capture_output=True, text=True)

    def git(self, *arguments):
        done = self.run("git", *IDENTITY, *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, *edits):
        for name, content in (item for edit in edits for item in edit.items()):
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            elif isinstance(content, Path):
                path.symlink_to(content)
            elif isinstance(content, bytes):
                path.write_bytes(content)
            else:
                path.write_text(content(path.read_text()) if callable(content) else content)

    def commit(self, subject, *edits):
        self.write(*edits)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        return self

    def loopbot(self, *arguments, **env):
        return self.run(sys.executable, "-m", "loopbot", *arguments, PYTHONPATH=str(ROOT), **env)

    def verify(self, *options, **env):
        return self.loopbot("verify", "--base", "main", *options, **env)

    def proof(self, *options, **env):
        """What `loopbot verify --json` prints, and its exit code under "exit"."""
        done = self.verify("--json", *options, **env)
        assert done.returncode in (0, 1) and done.stdout, done.stderr
        return json.loads(done.stdout) | {"exit": done.returncode}


def times(done, step):
    """How often a command's log says that it ran this step, as in "install: npm ci"."""
    return done.stderr.count(f"] {step}")


def rules(proof, effect):
    return sorted({finding["rule"] for finding in proof["findings"] if finding["effect"] == effect})


def said(proof, rule):
    return " ".join(finding["message"] for finding in proof["findings"] if finding["rule"] == rule)
