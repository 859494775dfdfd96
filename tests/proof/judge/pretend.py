"""A project whose runs are worked out in this process, so that the judge is tested with no git and no sandbox.

Its source is one file, whose text is "old" on the base. A test is a file whose text is a Python expression over
`code`, the `run` and `count`, which is how often that test has run on that code. It passes if that is true, or
else fails with that text as its message. None skips it.
"""

from collections import Counter
from dataclasses import dataclass, field

from loopbot.core.progress import Progress
from loopbot.core.settings.config import Config, Gates
from loopbot.git.store import FILE, Blob
from loopbot.proof.change import File
from loopbot.proof.judge import tier
from loopbot.proof.judge.climb import climb
from loopbot.proof.judge.observations import Observations
from loopbot.proof.judge.trial import Packages, Trial
from loopbot.proof.outcome import Outcome
from loopbot.proof.terms import Terms

SOURCE = "code.sh"
SUITE, FOCUSED = "suite {report}", "some {report} {tests}"
FIX, COMMENT = {SOURCE: "fixed"}, {SOURCE: "old, with a comment"}
OLD_TEST = {"tests/test_old.sh": "'broken' not in code"}
NEW_TEST = {"tests/test_new.sh": "'fixed' in code"}


def by_turns(old, new):
    """A test that passes and fails as the letters say, on the old code and on the new."""
    return f"(turns := {new!r} if 'fixed' in code else {old!r})[count % len(turns)] == 'p'"


def _file(path, before, after):
    blobs = [None if text is None else Blob(FILE, text) for text in (before, after)]
    return File(path, *blobs, (before or "").encode(), (after or "").encode(), len(after or ""))


def _text(content):
    return content.id if isinstance(content, Blob) else content and content.decode()


@dataclass
class Project:
    """To the judge it is both the change and the results."""

    old: dict
    new: dict
    obeys: bool = True  # when told to leave tests out
    stops_at_a_failure: bool = False
    later_step: str = "True"  # follows the tests if they pass, and has no report
    is_crowded: bool = False  # every first run has company
    unknown_to_the_suite: tuple = ()
    seconds: float = 1
    runs: list = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)
    made: dict = field(default_factory=dict)
    base, head = "base", "head"

    @property
    def files(self):
        paths = [path for path in self.old | self.new if self.old.get(path) != self.new.get(path)]
        return [_file(path, self.old.get(path), self.new.get(path)) for path in paths]

    def on_the_base(self, is_wanted):
        return [_file(path, None, text) for path, text in self.old.items() if is_wanted(path)]

    def __getitem__(self, run):
        if run not in self.made:
            self.runs.append(run)
            self.made[run] = self._outcome(run)
            self.made[run].is_provisional = self.is_crowded and not run.turn
        return self.made[run]

    def _outcome(self, run):
        files = dict(self.old if run.tree.commit == self.base else self.new)
        files |= {path: _text(each) for path, each in run.tree.edits}
        program, *words = run.gate.run.split()
        known = {"code": files[SOURCE], "run": run}
        if program not in ("suite", "some"):
            return Outcome(int(not eval(run.gate.run, known)), 1)
        paths = sorted(path for path, text in files.items() if text and path.startswith("tests/"))
        paths = [
            p for p in paths if (p in words if program == "some" else p not in self.unknown_to_the_suite)
        ]
        outcome = Outcome(0, self.seconds, tests={})
        for path in [path for path in paths if not (self.obeys and path in run.left_out)]:
            self._run_test(path, files[path], known, outcome)
            if outcome.exit and self.stops_at_a_failure:
                break
        outcome.names_its_failures = bool(outcome.symptoms)
        outcome.exit = outcome.exit or int(program == "suite" and not eval(self.later_step, known))
        return outcome

    def _run_test(self, path, text, known, outcome):
        side = (path, "fixed" in known["code"])
        is_loaded = "no code" in known["code"] and "code" in text
        result = not is_loaded and eval(text, known | {"count": self.counts[side]})
        self.counts[side] += not is_loaded
        name = path
        if isinstance(result, tuple):  # a parameter, and the result
            name, result = f"{path}[{result[0]}]", result[1]
        outcome.tests[name] = "skipped" if result is None else "passed" if result is True else "failed"
        if outcome.tests[name] == "failed":
            outcome.symptoms[name], outcome.exit = str(result), 1


def judge(*edits, base=None, terms=None, settings=None, **ways):
    """The proof of a fix with these edits, and the project, which has the runs that it took."""
    old = {SOURCE: "old"} | OLD_TEST | (base or {})
    new = {path: text for edit in (old, *edits) for path, text in edit.items()}
    project = Project(old, {path: text for path, text in new.items() if text}, **ways)
    config = Config(**{"gates": Gates(v1=(SUITE,)), "focused": FOCUSED} | (settings or {}))
    seen = Observations(config, project, {}, {})
    trial = Trial(project, terms or Terms(kind="fix"), Packages(), seen, Progress())
    proof = tier.before_any_run(trial, [])
    climb(trial, proof)
    return tier.conclude(trial, proof), project


def verdict(*edits, **options):
    """The tier, and the rules that failed the change or held it."""
    proof = judge(*edits, **options)[0]
    return proof.tier, sorted({finding.rule for finding in proof.findings if finding.effect != "note"})


def said(proof, rule):
    return " ".join(finding.message for finding in proof.findings if finding.rule == rule)
