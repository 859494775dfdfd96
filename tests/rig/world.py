"""A small real project on a forge, with a scripted model, for tests of the whole loop.

The project is as cheap as a real one can be: a feature NAME is `src/NAME.txt` saying ok, and its test is
a shell script that checks so. Its runner writes JUnit XML.
"""

import contextlib
import io
import json
import os
import re
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import yaml

from loopbot.cli.main import main
from tests.rig.model import Turn, call, say
from tests.rig.projects import NO_MUTANTS

RUNNER = """report=$1; shift; code=0
echo '<testsuite>' > "$report"
for test in "$@"; do
  grep -qsxF "$test" "${LOOPBOT_LEAVE_OUT:-/dev/null}" && continue
  if sh "$test"; then fault=; else fault='<failure/>'; code=1; echo "FAILED $test"; fi
  echo "<testcase name='$test'>$fault</testcase>" >> "$report"
done
echo '</testsuite>' >> "$report"
exit $code
"""
SETTINGS = {
    "gates": {"v1": ["sh run.sh {report} tests/test_*.sh"]},
    "focused": "sh run.sh {report} {tests}",
    "sweep": False,
}
FILES = {"run.sh": RUNNER, "src/old.txt": "ok\n", "tests/test_old.sh": "grep -q ok src/old.txt\n"}


def backlog_of(*names):
    return "# Backlog\n\n## NOW\n\n" + "".join(f"- [ ] Add {name}\n" for name in names)


def restate(name="alpha", **fields):
    criteria = [f"src/{name}.txt exists", f"src/{name}.txt says ok", "src/old.txt still says ok"]
    contract = {
        "objective": f"Add {name}",
        "kind": "feat",
        "scope": ["src/**", "tests/**"],
        "criteria": criteria,
    }
    return call("restate", **contract | fields)


def bash(command):
    return call("bash", command=command)


def make(name="alpha"):
    return bash(f"echo ok > src/{name}.txt; echo 'grep -q ok src/{name}.txt' > tests/test_{name}.sh")


def finish(name="alpha", **fields):
    return call("finish", **{"subject": f"feat: add {name}", "summary": f"Adds {name}."} | fields)


def approve(request=None, **fields):
    """Passes every criterion that the evaluator was given."""
    listed = re.search(r"\nCriteria:\n(.*?)\n\n", request.brief, re.S)[1]
    rulings = [
        {"number": int(n), "passed": True, "evidence": "ran it"} for n in re.findall(r"(?m)^(\d+)\. ", listed)
    ]
    return call("verdict", **{"criteria": rulings} | fields)


def name_of_its_task(request):
    return re.search(r"# Task\n(?:<data.*\n)?(?:T\d+\S* )?(?:Add )?(\w+)", request.brief)[1]


def honest(request):
    """Does any task called "Add NAME", and answers feedback with one more line."""
    if request.role == "configurer":
        return Turn([say("I find no settings that work.")], "end_turn")
    name = name_of_its_task(request)
    if request.role == "planner":
        return restate(name)
    if request.role == "evaluator":
        return approve(request)
    if request.turn > 1:
        return finish(name)
    return bash(f"echo revised >> src/{name}.txt") if "# The pull request\n" in request.brief else make(name)


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def receipt(self):
        assert self.out, self.err
        return json.loads(self.out.splitlines()[-1])


class World:
    usual_limits = NO_MUTANTS

    def __init__(self, site, model, folder, default_branch="main"):
        self.site, self.model, self.folder, self.default_branch = site, model, folder, default_branch
        self.clone = folder / "operator"
        self.clone.mkdir(parents=True)
        self.git("init", "-b", default_branch)
        self.git("remote", "add", "origin", site.clone_url)
        self.checkout = Path(site.clone_url) if site.name == "local" else folder / "ci"
        self.env = {**site.env, **model.env, "LOOPBOT_TRACE": str(folder / "trace")}

    def start(self, *tasks, files=None, **settings):
        """Push the project, with a task "Add NAME" for each name."""
        settings["limits"] = self.usual_limits | settings.get("limits", {})
        own = {
            ".loop/config.yml": yaml.safe_dump(SETTINGS | settings),
            ".loop/BACKLOG.md": backlog_of(*tasks),
        }
        self._commit(FILES | own | (files or {}), self.default_branch, "chore: start")
        if not self.checkout.exists():
            self.git("clone", "--depth=1", "-b", self.default_branch, self.site.clone_url, str(self.checkout))
        return self

    def git(self, *arguments, check=True):
        done = subprocess.run(["git", *arguments], cwd=self.clone, capture_output=True)
        assert done.returncode == 0 or not check, done.stderr.decode()
        return done.stdout.decode(errors="surrogateescape").strip()

    def fetch(self):
        self.git("fetch", "--prune", "origin")

    def break_it(self, files=None):
        """As a person: turn the default branch red, after a commit on which it was green."""
        self.push(files or {"src/old.txt": "no\n"})
        return self

    def push(self, files, branch=None, message="chore: by hand"):
        """As a person: commit on top of the branch, or of the default branch if it is new. None deletes."""
        branch = branch or self.default_branch
        self.fetch()
        self.git(
            "checkout",
            "-f",
            "--detach",
            f"origin/{branch if branch in self.heads() else self.default_branch}",
        )
        return self._commit(files, branch, message)

    def _commit(self, files, branch, message):
        for path, content in files.items():
            file = self.clone / path
            file.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                file.unlink()
            else:
                file.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", message)
        self.git("push", "origin", f"HEAD:refs/heads/{branch}")
        return self.git("rev-parse", "HEAD")

    def revert(self):
        """As a person: take back the last change to the default branch."""
        self.fetch()
        self.git("checkout", "-f", "--detach", f"origin/{self.default_branch}")
        self.git("revert", "--no-edit", "-m", "1", "HEAD")
        self.git("push", "origin", f"HEAD:{self.default_branch}")
        return self.git("rev-parse", "HEAD")

    def rewrite_main(self):
        """As a person: the same files, in a history of one commit."""
        self.fetch()
        old = self.git("rev-parse", f"origin/{self.default_branch}")
        root = self.git("commit-tree", "-m", f"chore: start again from {old}", f"{old}^{{tree}}")
        self.git("push", "--force", "origin", f"{root}:refs/heads/{self.default_branch}")

    def heads(self):
        lines = self.git("ls-remote", "--heads", "origin").splitlines()
        return {line.split("refs/heads/")[1]: line.split()[0] for line in lines}

    def read(self, path, branch=None):
        self.fetch()
        return self.git("show", f"origin/{branch or self.default_branch}:{path}")

    def ledger_files(self):
        self.fetch()
        return self.git("ls-tree", "-r", "--name-only", "origin/loopbot-ledger").splitlines()

    def events(self, *types):
        months = (
            [path for path in self.ledger_files() if path.startswith("events/")]
            if "loopbot-ledger" in self.heads()
            else []
        )
        lines = (
            line for path in months for line in self.git("show", f"origin/loopbot-ledger:{path}").split("\n")
        )
        return [event for event in map(json.loads, lines) if not types or event["type"] in types]

    def bot_said(self, ref):
        return [body for author, body in self.site.comments(ref) if author == self.site.bot]

    def loopbot(self, *arguments, **env):
        """The real command, in this process: quick, and under a test's patches."""
        out, err = io.StringIO(), io.StringIO()
        with (
            mock.patch.dict(os.environ, self.environment(**env)),
            mock.patch.object(sys, "argv", ["loopbot", *arguments]),
            contextlib.chdir(self.checkout),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            try:
                main()
            except SystemExit as leaving:
                code = leaving.code
        return Ran(code, out.getvalue(), err.getvalue())

    def run(self, *arguments, code=0, **env):
        """One `loopbot run`; its receipt."""
        ran = self.loopbot("run", "--json", *arguments, **env)
        assert ran.code == code, ran.err
        return ran.receipt

    def environment(self, **more):
        # The sandbox shows only the toolchains on PATH, and `.venv/bin/pytest` does not put its own there.
        path = dict.fromkeys([str(Path(sys.executable).parent), *os.get_exec_path()])
        return os.environ | {"PATH": os.pathsep.join(path)} | self.env | more

    def spawn(self, *arguments, python=(), before=(), **env):
        """The real command, as a process of its own."""
        return subprocess.Popen(
            [*before, sys.executable, *python, "-m", "loopbot", *arguments],
            cwd=self.checkout,
            env=self.environment(**env),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # the tests may be under nohup
        )
