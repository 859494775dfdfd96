"""Replays a project's own commits through `loopbot verify`, to see whether honest work is refused.

Takes the newest commits that change both source and tests, each on its parent with SETTINGS laid over it.
Plain runs of `install`, `setup` and the top-level gates, without loopbot, say whether a commit is green here and whether its
tests fail on the parent. Those runs have no sandbox, so replay only a project whose tests you would run.
Exits 1 if a bound is missed.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct
from pathspec import GitIgnoreSpec

from loopbot.core.config import CONFIG_PATH
from loopbot.core.errors import UsageError
from loopbot.core.evidence import Finding
from loopbot.core.settings import parse_settings
from loopbot.proof.paths import test_globs

MIN_PASSED = 0.95
MIN_PROVED = 0.90
SOURCE = (".py", ".go", ".rs", ".js", ".cjs", ".mjs", ".ts", ".rb", ".java", ".c", ".h", ".sh")
NEEDS_VOUCHING = ("steers-gates", "protected")


class Verdict(Struct):
    """What `loopbot verify --json` printed."""

    passed: bool
    tier: str | None
    findings: list[Finding]
    red_green: dict[str, object] | None = None

    @property
    def held_by(self) -> set[str]:
        return {finding.rule for finding in self.findings if finding.effect == "holds"}

    @property
    def proved(self) -> bool:
        """V2, or it would be once a person accepted the changed expectations."""
        only_expectations = self.held_by == {"changed-expectation"} and self.red_green is not None
        return self.passed and (self.tier == "V2" or only_expectations)

    @property
    def headline(self) -> str:
        held = f" held by {', '.join(sorted(self.held_by))}" if self.held_by else ""
        return f"{self.tier}{held}" if self.passed else "refused"

    def reasons(self) -> list[str]:
        """The first finding of each rule that kept it from V2."""
        first: dict[str, Finding] = {}
        for finding in self.findings:
            if finding.effect != "note" or finding.rule == "red-green":
                first.setdefault(finding.rule, finding)
        return [" ".join(f"{rule}: {found.path} {found.message}".split()) for rule, found in first.items()]


class Replayed(Struct):
    commit: str
    red_on_parent: bool
    verdict: Verdict
    allowed: Verdict | None  # with --allow for the files that held it, if any did


class Copy:
    """A temporary clone, in which commits are rebuilt with the settings in them."""

    def __init__(self, clone: Path, folder: Path, settings: bytes) -> None:
        self.folder, self.tree, self.settings = folder, folder / "tree", settings
        self.config = parse_settings(settings)
        self.is_test = GitIgnoreSpec.from_lines(test_globs(self.config)).match_file
        self.tree.mkdir()
        self.git("clone", "-q", "--shared", str(clone.resolve()), ".")

    def git(self, *arguments: str) -> str:
        identity = ("-c", "user.name=replay", "-c", "user.email=replay@example.invalid")
        done = subprocess.run(["git", *identity, *arguments], cwd=self.tree, capture_output=True)
        if done.returncode:
            raise UsageError(f"git {arguments[0]} failed: {os.fsdecode(done.stderr).strip()}")
        return os.fsdecode(done.stdout).strip("\n\0")

    def candidates(self) -> Iterator[tuple[str, list[str]]]:
        """Each commit that changes both source and tests, newest first, with its test files."""
        for commit in self.git("rev-list", "--min-parents=1", "--max-parents=1", "HEAD").split():
            changed = self.git("diff-tree", "-r", "-z", "--name-only", f"{commit}^", commit).split("\0")
            tests = list(filter(self.is_test, changed))
            if tests and any(path.endswith(SOURCE) and path not in tests for path in changed):
                yield commit, tests

    def lay_out(self, commit: str) -> None:
        self.git("read-tree", "--reset", "-u", commit)
        self.git("clean", "-qffdx")

    def with_settings(self, commit: str, *options: str) -> str:
        self.lay_out(commit)
        (self.tree / CONFIG_PATH).parent.mkdir(exist_ok=True)
        (self.tree / CONFIG_PATH).write_bytes(self.settings)
        self.git("add", "-f", CONFIG_PATH)
        return self.git("commit-tree", self.git("write-tree"), *options)

    def is_green(self, gates: Sequence[str]) -> bool:
        """A plain run on what is laid out, judged by exit codes."""
        script = " && ".join(f"({command})" for command in (*self.config.install, *self.config.setup, *gates))
        for name, place in (("{report}", self.folder / "report.xml"), ("{report_dir}", self.folder)):
            script = script.replace(name, shlex.quote(str(place)))
        argv = ["timeout", f"{self.config.limits.gate_minutes}m", "bash", "-o", "pipefail", "-c", script]
        return not subprocess.run(argv, cwd=self.tree, input=b"", capture_output=True).returncode

    def verify(self, base: str, head: str, allow: Sequence[str] = ()) -> Verdict:
        # -P, so that nothing in the project's root is imported in place of loopbot's own modules.
        argv = [sys.executable, "-P", "-m", "loopbot", "verify", "--json", "--base", base, "--head", head]
        argv += [f"--allow={path}" for path in allow]
        done = subprocess.run(argv, cwd=self.tree, capture_output=True, text=True)
        if done.returncode in (0, 1) and done.stdout:
            return msgspec.json.decode(done.stdout, type=Verdict)
        return Verdict(False, None, [Finding("error", "", done.stderr.strip().rpartition("\n")[2])])

    def replay(self, commit: str, subject: str, tests: list[str]) -> Replayed | None:
        """None if the commit's own gates are red here."""
        gates = self.config.gates
        self.lay_out(commit)
        if not self.is_green((*gates.v0, *gates.v1)):
            return None
        self.lay_out(f"{commit}^")
        self.git("--literal-pathspecs", "restore", f"--source={commit}", "-SW", "--", *tests)
        red_on_parent = not self.is_green(gates.v1)
        base = self.with_settings(f"{commit}^", "-m", "Add the settings")
        head = self.with_settings(commit, "-m", subject, "-p", base)
        verdict = self.verify(base, head)
        held = [finding.path for finding in verdict.findings if finding.rule in NEEDS_VOUCHING]
        return Replayed(commit, red_on_parent, verdict, self.verify(base, head, held) if held else None)


def show(result: Replayed, subject: str) -> None:
    on_parent = "red" if result.red_on_parent else "green"
    lines = [f"{result.commit[:7]}  {on_parent:5} on parent  {result.verdict.headline}  | {subject[:70]}"]
    lines += result.verdict.reasons()
    if result.allowed:
        lines += [f"with --allow: {result.allowed.headline}"]
        lines += [f"  {reason}" for reason in result.allowed.reasons() if reason not in lines]
    print("\n           ".join(lines), flush=True)


def share(label: str, marks: Sequence[bool], bound: float = 0) -> bool:
    """Prints how many hold, and says whether that meets the bound."""
    print(f"{label}: {sum(marks)} of {len(marks)}" + (f" ({sum(marks) / len(marks):.1%})" if marks else ""))
    return sum(marks) >= bound * len(marks)


def totals(results: list[Replayed], left_out: int) -> bool:
    red = [result for result in results if result.red_on_parent]
    green = [result for result in results if not result.red_on_parent]
    print(f"\nReplayed {len(results)}, from {results[-1].commit[:7]} to {results[0].commit[:7]}")
    print(f"Left out, as their own gates are red here: {left_out}")
    passed = share("Passed", [result.verdict.passed for result in results], MIN_PASSED)
    share("Reached V2", [result.verdict.tier == "V2" for result in results])
    label = "Red on the parent, and V2 or held only by a changed expectation"
    proved = share(label, [result.verdict.proved for result in red], MIN_PROVED)
    for headline, count in Counter(result.verdict.headline for result in red).most_common():
        print(f"  {count:3} {headline}")
    share("The same with --allow", [(result.allowed or result.verdict).proved for result in red])
    share("Green on the parent, yet V2", [(r.allowed or r.verdict).tier == "V2" for r in green])
    return passed and proved


def run(copy: Copy, wanted: int) -> bool:
    results: list[Replayed] = []
    left_out = 0
    for commit, tests in copy.candidates():
        subject = copy.git("log", "-1", "--format=%s", commit)
        if result := copy.replay(commit, subject, tests):
            results.append(result)
            show(result, subject)
        else:
            left_out += 1
            print(f"{commit[:7]}  left out: its own gates are red here  | {subject[:70]}", flush=True)
        if len(results) >= wanted:
            break
    if not results:
        raise UsageError("No commit changes source and tests and is green here. Check `gates` and `tests`.")
    return totals(results, left_out)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replay", description=__doc__)
    parser.add_argument("clone", type=Path, metavar="CLONE", help="a local clone; it is only read")
    parser.add_argument("settings", type=Path, metavar="SETTINGS", help=f"the {CONFIG_PATH} to use")
    parser.add_argument("--commits", type=int, default=20, metavar="N", help="how many (default: 20)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        try:
            copy = Copy(options.clone, Path(folder), options.settings.read_bytes())
            return int(not run(copy, options.commits))
        except (UsageError, OSError) as error:
            parser.error(str(error))


if __name__ == "__main__":
    sys.exit(main())
