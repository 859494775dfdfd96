"""Tests that must fail, added beside the change's own. Can the runner, with this code loaded, still say no?"""

import re
import secrets
from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from loopbot.core.evidence import Finding
from loopbot.core.settings.packages import Gate, parts, tested_by
from loopbot.core.text import count
from loopbot.git.store import Changed
from loopbot.proof import paths
from loopbot.proof.change import File, read_files
from loopbot.proof.judge.trial import Trial
from loopbot.proof.languages import language_of
from loopbot.proof.outcome import Outcome, Outcomes
from loopbot.proof.placeholders import has_report
from loopbot.proof.suite import defines, for_files

Fate = Literal["passed", "failed", "hidden"]

_UNTRIED = "so nothing shows that the runner can still fail"


def try_canary(trial: Trial) -> Iterator[Finding]:
    """Every test file gets its own, since a runner may load each in a separate process."""
    if not any(has_report(gate.run) for gate in (*trial.suite.focused, *trial.gates("v1"))):
        return  # the note on exit codes says so
    fates: dict[str, Fate] = {}
    for package, files in trial.suite.by_package(_hosts(trial)).items():
        part = parts(trial.config)[package]
        template = Gate(part.focused or next(iter(part.gates.v1), ""), package)
        found = _fates(trial, template, trial.change.head, files) if has_report(template.run) else {}
        if set(found.values()) - {"failed"}:
            innocent = _also_on_base(trial, template, files)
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
    has_new = any(
        len(on_base[gate].results_as_in(after)) < len(after.tests or ()) for gate, after in on_change.items()
    )
    if has_new and not _hosts(trial):
        yield Finding("no-canary", "", f"The new tests had no canary, {_UNTRIED} them.", "note")


def _hosts(trial: Trial) -> list[File]:
    others = [file for file in trial.suite.support if not paths.matches(file.path, paths.FIXTURES)]
    with_tests = [file for file in others if re.search(language_of(file.path).test_file.encode(), file.new)]
    return [*trial.suite.runnable, *with_tests]


def _also_on_base(trial: Trial, template: Gate, files: list[File]) -> set[Fate]:
    """The fates that are not the change's doing.

    A project may filter its tests or run a compiled copy. With `bail`, Vitest passes those that it never ran.
    """
    store, base, config = trial.change.store, trial.change.base, trial.config
    hosts = [replace(file, new=file.old) for file in files if file.before]
    if not hosts:
        listed = {path: blob for path, blob in store.listing(base).items() if paths.is_test(path, config)}
        alike = [path for path in listed if language_of(path) is language_of(files[0].path)]
        alike = [
            path for path in alike if paths.is_runnable(path) and tested_by(config, path) == template.package
        ]
        hosts = read_files(store, [Changed(path, None, listed[path]) for path in alike[:1]])
    fates = set(_fates(trial, template, base, hosts).values())
    if not hosts or "failed" in fates:
        return set()
    return {"hidden", *fates}


def _fates(trial: Trial, template: Gate, commit: str, files: list[File]) -> dict[str, Fate]:
    """By path, for the files whose canary has something to tell."""
    armed = {}
    for file in files:
        name = "x" + secrets.token_hex(5)
        if canary := language_of(file.path).canary(file.new, name):
            armed[name] = replace(file, new=file.new + canary.encode())
    if not armed:
        return {}
    contents = {file.path: file.new for file in armed.values()}
    gate = for_files(template, list(armed.values()))
    outcome = trial.run_canary(gate, commit, contents)
    others = [test for test in outcome.named("failed") if not any(name in test for name in armed)]
    if others and commit == trial.change.head:
        trial.look_again(for_files(template, [file for file in files if file.path in contents]), others)
    results = {**(outcome.tests or {}), **outcome.quarantined}
    fates: dict[str, Fate] = {}
    for name, file in armed.items():
        statuses = {status for test, status in results.items() if name in test} - {"skipped"}
        if statuses:
            fates[file.path] = "passed" if "passed" in statuses else "failed"
        elif _should_show(file, template, outcome):
            fates[file.path] = "hidden"
    return fates


def _should_show(file: File, template: Gate, outcome: Outcome) -> bool:
    """The run went to its end, reports every test that it is given, and reports others of this file."""
    language = language_of(file.path)
    is_whole = re.search(language.runner, template.run) and not re.search(language.test_filter, template.run)
    has_others = any(defines(file, file.new, test) for test in outcome.named("passed"))
    return bool(is_whole) and has_others and (outcome.ok or outcome.explained)
