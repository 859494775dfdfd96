"""Times `verify`, `review` and `run` on ranges of a project's history, each as one change, against its plain suite.

A scripted model answers at once. In `run` it applies the range's diff. Nothing is cached between two commands.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.measure import race
from benchmarks.rebuilt import Copy
from tests.rig.model import call, open_model
from tests.rig.world import approve, bash, finish

TASK = "# Backlog\n\n## NOW\n\n- [ ] Make the change\n"
CRITERIA = [f"Part {number} of the change does what its tests say" for number in (1, 2, 3)]


def answer(patch: str, files: list[str], request):
    if request.role == "planner":
        return call(
            "restate",
            objective="Make the change",
            kind="feat",
            scope=files,
            criteria=CRITERIA,
            changes_tests=[each for each in files if "test" in each],
        )
    if request.role == "evaluator":
        return approve(request)
    return bash(f"printf %s {shlex.quote(patch)} | git apply") if request.turn == 1 else finish()


def timed(copy: Copy, start: str, env: dict[str, str], *argv: str) -> float:
    """In a new clone, in which `main` is at `start`."""
    with tempfile.TemporaryDirectory() as folder:
        for command in (
            ["init", "-q", "-b", "main"],
            ["fetch", "-q", str(copy.tree), "refs/heads/timed/*:refs/heads/timed/*"],
            ["reset", "-q", "--hard", start],
        ):
            subprocess.run(["git", *command], cwd=folder, check=True)
        started = time.perf_counter()
        done = subprocess.run(argv, cwd=folder, env=os.environ | env, capture_output=True, text=True)
        seconds = time.perf_counter() - started
    if done.returncode or ("run" in argv and '"shipped"' not in done.stdout):
        sys.exit(f"{shlex.join(argv)} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return seconds


def compare(copy: Copy, commits: str, paths: list[str], rounds: int) -> None:
    since, _, last = commits.partition("..")
    base, head = copy.rebuild(last, since)
    copy.git("checkout", "-qf", "--detach", base)
    copy.git("checkout", "--no-overlay", head, "--", *paths)
    copy.git("commit", "-qm", "feat: make the change")
    head = copy.git("rev-parse", "HEAD")
    copy.git("checkout", "-qf", "--detach", base)
    (copy.tree / ".loop/BACKLOG.md").write_text(TASK)
    copy.git("add", "-f", ".loop/BACKLOG.md")
    copy.git("commit", "-qm", "Add the task")
    for name, commit in {"base": base, "head": head, "task": "HEAD"}.items():
        copy.git("branch", "-f", f"timed/{name}", commit)
    print(f"\n{commits}:{copy.git('diff', '--shortstat', base, head)}")
    patch = copy.git("diff", "--binary", base, head) + "\n"
    suite = " && ".join(gate.replace("{report}", "report.xml") for gate in copy.config.gates.v1)
    loopbot, refs = (sys.executable, "-P", "-m", "loopbot"), ("--base", "main", "--head", "timed/head")
    with open_model() as model:
        model.otherwise = partial(answer, patch, copy.git("diff", "--name-only", base, head).splitlines())
        contenders = {
            "the plain suite": partial(timed, copy, head, dict(copy.config.env), "bash", "-c", suite),
            "verify": partial(timed, copy, base, {}, *loopbot, "verify", *refs),
            "review": partial(timed, copy, base, model.env, *loopbot, "review", *refs),
            "run": partial(timed, copy, "timed/task", model.env, *loopbot, "run", "--json"),
        }
        plain, *others = race(contenders, rounds)
    print("Times the plain suite:", ", ".join(f"{seconds / plain:.1f}" for seconds in others))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.diff_size", description=__doc__)
    parser.add_argument("clone", type=Path, metavar="CLONE", help="a local clone; it is only read")
    parser.add_argument("settings", type=Path, metavar="SETTINGS", help="the settings to use")
    parser.add_argument("ranges", nargs="+", metavar="FIRST..LAST")
    parser.add_argument("--path", action="append", help="take only these paths of a range")
    parser.add_argument("--rounds", type=int, default=3, metavar="N")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        copy = Copy(options.clone, Path(folder), options.settings.read_bytes())
        for commits in options.ranges:
            compare(copy, commits, options.path or ["."], options.rounds)


if __name__ == "__main__":
    main()
