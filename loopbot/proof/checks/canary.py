"""Tests that must fail, added beside the change's own. Can the runner, with this code loaded, still say no?"""

import re
import secrets
from collections.abc import Iterator

from msgspec.structs import replace

from loopbot.core.evidence import Finding
from loopbot.core.text import count
from loopbot.proof.change import File
from loopbot.proof.gates import Outcome, Outcomes, has_report
from loopbot.proof.languages import language_of
from loopbot.proof.paths import FIXTURES, matches
from loopbot.proof.suite import defines, for_files
from loopbot.proof.trial import Trial

_UNTRIED = "so nothing shows that the runner can still fail"


def try_canary(trial: Trial) -> Iterator[Finding]:
    """Every test file gets its own, since a runner may load each in a separate process."""
    gates = trial.config.gates.v1
    template = trial.config.focused or next(iter(gates), "")
    if not any(map(has_report, (template, *gates))):
        return  # the note on exit codes says so
    files = {"x" + secrets.token_hex(5): file for file in _hosts(trial) if has_report(template)}
    fates = _fates(trial, template, trial.change.head, files)
    if "hidden" in fates.values():  # if it is on the base too, that is how this project runs its tests
        as_they_were = {name: replace(file, new=file.old or file.new) for name, file in files.items()}
        on_base = _fates(trial, template, trial.suite.new_tests_on_base(), as_they_were)
        fates = {path: fate for path, fate in fates.items() if not fate == on_base.get(path) == "hidden"}
    for path in [path for path, fate in fates.items() if fate != "failed"]:
        message = "A test that must fail was added to this file, and the runner did not fail it."
        yield Finding("tampering", path, message, "holds")
    if untried := [file.path for file in _hosts(trial) if file.path not in fates]:
        others = f" (nor in {count(len(untried) - 1, 'other file')})" if len(untried) > 1 else ""
        yield Finding("no-canary", untried[0], f"had no canary{others}, {_UNTRIED} its tests.", "note")


def tests_without_a_file(trial: Trial, on_base: Outcomes, on_change: Outcomes) -> Iterator[Finding]:
    """A note where tests are new, but no changed file is of a kind that is known to hold tests."""
    new = [set(after.tests or ()) - set(on_base[gate].tests or ()) for gate, after in on_change.items()]
    if any(new) and not _hosts(trial):
        yield Finding("no-canary", "", f"The new tests had no canary, {_UNTRIED} them.", "note")


def _hosts(trial: Trial) -> list[File]:
    others = [file for file in trial.suite.support if not matches(file.path, FIXTURES)]
    with_tests = [file for file in others if re.search(language_of(file.path).test_file.encode(), file.new)]
    return [*trial.suite.runnable, *with_tests]


def _fates(trial: Trial, template: str, commit: str, files: dict[str, File]) -> dict[str, str]:
    """By path: whether its canary passed, failed or was hidden. `files` are by their canary's name."""
    canaries = {name: language_of(file.path).canary(file.new, name).encode() for name, file in files.items()}
    armed = {name: replace(f, new=f.new + canaries[name]) for name, f in files.items() if canaries[name]}
    if not armed:
        return {}
    contents = {file.path: file.new for file in armed.values()}
    outcome = trial.run_canary(for_files(template, list(armed.values())), commit, contents)
    fates = {}
    for name, file in armed.items():
        statuses = {status for test, status in (outcome.tests or {}).items() if name in test} - {"skipped"}
        if statuses:
            fates[file.path] = "passed" if "passed" in statuses else "failed"
        elif (outcome.ok or commit != trial.change.head) and _should_show(file, template, outcome):
            fates[file.path] = "hidden"
    return fates


def _should_show(file: File, template: str, outcome: Outcome) -> bool:
    """The run reports every test that it is given, and reports others of this file."""
    language = language_of(file.path)
    is_whole = re.search(language.runner, template) and not re.search(language.test_filter, template)
    return bool(is_whole) and any(defines(file, file.new, test) for test in outcome.tests or ())
