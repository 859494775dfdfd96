"""Tests that must fail, added beside the change's own. Can the runner, with this code loaded, still say no?"""

import hashlib
import re
from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from loopbot.core.evidence import Finding
from loopbot.core.settings.packages import Gate, parts, tested_by
from loopbot.core.text import count
from loopbot.proof import paths
from loopbot.proof.change import File
from loopbot.proof.judge.red_green import green_run
from loopbot.proof.judge.trial import Trial
from loopbot.proof.languages import language_of
from loopbot.proof.outcome import Outcome, Outcomes
from loopbot.proof.placeholders import has_report
from loopbot.proof.run import Run, Tree
from loopbot.proof.suite import has_a_test_of

Fate = Literal["passed", "failed", "hidden"]

_UNTRIED = "so nothing shows that the runner can still fail"


def canary_name(file: File, salt: str = "") -> str:
    return "x" + hashlib.sha256(ascii((salt, file.path)).encode()).hexdigest()[:10]


def canary_names_in(text: str) -> list[str]:
    return re.findall(r"x[0-9a-f]{10}", text)


def runs(trial: Trial) -> Iterator[Run]:
    for files in trial.suite.by_package(_hosts(trial)).values():
        if run := _run(trial, trial.suite.head, _armed(trial, files)):
            yield run


def try_canary(trial: Trial) -> Iterator[Finding]:
    """Every test file gets its own, since a runner may load each in a separate process."""
    if not any(has_report(gate.run) for gate in (*trial.focused, *trial.gates("v1"))):
        return  # the note on exit codes says so
    fates: dict[str, Fate] = {}
    for package, files in trial.suite.by_package(_hosts(trial)).items():
        found = _fates(trial, trial.suite.head, files)
        if set(found.values()) - {"failed"}:
            innocent = _also_on_base(trial, package, files)
            found = {path: fate for path, fate in found.items() if fate not in innocent}
        fates |= found
    for path in [path for path, fate in fates.items() if fate != "failed"]:
        message = "A test that must fail was added to this file, and the runner did not fail it."
        yield Finding("tampering", path, message, "holds")
    if untried := [file.path for file in _hosts(trial) if file.path not in fates]:
        others = f" (nor in {count(len(untried) - 1, 'other file')})" if len(untried) > 1 else ""
        yield Finding("no-canary", untried[0], f"had no canary{others}, {_UNTRIED} its tests.", "note")


def tests_without_a_file(trial: Trial, on_base: Outcomes, on_change: Outcomes) -> Iterator[Finding]:
    """A note where tests are new, but no changed file is of a kind that is known to hold tests."""
    pairs = [(on_base[gate], after) for gate, after in on_change.items()]
    has_new = any(len(before.results_as_in(after)) < len(after.tests or ()) for before, after in pairs)
    if has_new and not _hosts(trial):
        yield Finding("no-canary", "", f"The new tests had no canary, {_UNTRIED} them.", "note")


def _reporter(trial: Trial, tree: Tree, files: list[File]) -> Gate | None:
    """The command that reports on these test files of one package: `focused`, or else a gate that runs them."""
    package = tested_by(trial.config, files[0].path)
    whole = [Gate(command, package) for command in parts(trial.config)[package].gates.v1]
    gates = [gate for gate in trial.focused_on(files, tree) or whole if has_report(gate.run)]
    for gate in gates[:-1]:
        reported = trial.seen.results[trial.run_of(gate, tree)].tests or ()
        if any(has_a_test_of(file, reported) for file in files):
            return gate
    return gates[-1] if gates else None


def _hosts(trial: Trial) -> list[File]:
    others = [file for file in trial.suite.support if not paths.matches(file.path, paths.FIXTURES)]
    with_tests = [file for file in others if re.search(language_of(file.path).test_file.encode(), file.new)]
    return [*trial.suite.runnable, *with_tests]


def _also_on_base(trial: Trial, package: str, files: list[File]) -> set[Fate]:
    """The fates that are not the change's doing.

    A project may filter its tests or run a compiled copy. With `bail`, Vitest passes those that it never ran.
    """
    hosts = [replace(file, new=file.old) for file in files if file.before]
    if not hosts:
        old = trial.suite.test_files_in(trial.suite.base, package)
        hosts = [file for file in old if language_of(file.path) is language_of(files[0].path)][:1]
    fates = set(_fates(trial, trial.suite.base, hosts).values())
    if not hosts or "failed" in fates:
        return set()
    return {"hidden", *fates}


def _armed(trial: Trial, files: list[File]) -> dict[str, File]:
    """By the name of its canary, each file that can have one."""
    armed = {}
    for file in files:
        name = canary_name(file, trial.terms.salt)
        if content := language_of(file.path).with_canary(file, name):
            armed[name] = replace(file, new=content)
    return armed


def _run(trial: Trial, tree: Tree, armed: dict[str, File]) -> Run | None:
    if not (gate := armed and _reporter(trial, tree, list(armed.values()))):
        return None
    run = green_run(trial, gate)
    on_commits = [outcome for each, outcome in trial.outcomes.items() if not each.tree.edits]
    failing = tuple(dict.fromkeys(name for each in on_commits for name in each.failed_names))
    files = tuple((file.path, file.new) for file in armed.values())
    return replace(run, tree=tree, laid_over=files, left_out=failing)


def _fates(trial: Trial, tree: Tree, files: list[File]) -> dict[str, Fate]:
    """By path, for the files whose canary has something to tell."""
    armed = _armed(trial, files)
    if not (run := _run(trial, tree, armed)):
        return {}
    outcome = trial.seen.results[run]
    trial.log("V2", run.gate, "canary", outcome)
    others = [
        test for test in outcome.named("failed") if not any(outcome.mentions(test, name) for name in armed)
    ]
    if others and tree == trial.suite.head:
        unarmed = [file for file in files if file.path in dict(run.laid_over)]
        trial.look_again(green_run(trial, _reporter(trial, tree, unarmed) or run.gate), others)
    results = {**(outcome.tests or {}), **outcome.quarantined}
    fates: dict[str, Fate] = {}
    for name, file in armed.items():
        statuses = {status for test, status in results.items() if outcome.mentions(test, name)} - {"skipped"}
        if statuses:
            fates[file.path] = "passed" if "passed" in statuses else "failed"
        elif _should_show(trial, file, run.gate, outcome):
            fates[file.path] = "hidden"
    return fates


def _should_show(trial: Trial, file: File, gate: Gate, outcome: Outcome) -> bool:
    """The run did not crash, reports every test that it is given, and reports others of this file."""
    language = language_of(file.path)
    as_set = gate.run if gate in trial.gates("v1") else parts(trial.config)[gate.package].focused
    is_whole = re.search(language.runner, as_set) and not re.search(language.test_filter, as_set)
    has_others = has_a_test_of(file, outcome.named("passed"))
    return bool(is_whole) and has_others and (outcome.ok or outcome.names_its_failures)
