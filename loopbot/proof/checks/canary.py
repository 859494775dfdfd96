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
from loopbot.proof.suite import defines, for_files
from loopbot.proof.trial import Trial

_UNTRIED = "so nothing shows that the runner can still fail"


def try_canary(trial: Trial) -> Iterator[Finding]:
    """Every test file gets its own, since a runner may load each in a separate process."""
    gates = trial.config.gates.v1
    template = trial.config.focused or next(iter(gates), "")
    if not any(map(has_report, (template, *gates))):
        return  # the note on exit codes says so
    files = {}
    for file in trial.suite.runnable if has_report(template) else ():
        name = "x" + secrets.token_hex(5)
        if canary := language_of(file.path).canary(file.new, name):
            files[name] = replace(file, new=file.new + canary.encode())
    tried = set()
    if files:
        command = for_files(template, list(files.values()))
        outcome = trial.run_altered("V2", command, {file.path: file.new for file in files.values()}, "canary")
        for name, file in files.items():
            statuses = {status for test, status in (outcome.tests or {}).items() if name in test}
            if "passed" in statuses or (not statuses and _was_hidden(file, template, outcome)):
                message = "A test that must fail was added to this file, and the runner did not fail it."
                yield Finding("tampering", file.path, message, "holds")
                tried.add(file.path)
            elif "failed" in statuses:
                tried.add(file.path)
    if untried := [file.path for file in trial.suite.runnable if file.path not in tried]:
        others = f" (nor in {count(len(untried) - 1, 'other file')})" if len(untried) > 1 else ""
        yield Finding("no-canary", untried[0], f"had no canary{others}, {_UNTRIED} its tests.", "note")


def tests_without_a_file(trial: Trial, on_base: Outcomes, on_change: Outcomes) -> Iterator[Finding]:
    """A note where tests are new, but no changed file is of a kind that is known to hold tests."""
    new = [set(after.tests or ()) - set(on_base[gate].tests or ()) for gate, after in on_change.items()]
    if any(new) and not trial.suite.runnable:
        yield Finding("no-canary", "", f"The new tests had no canary, {_UNTRIED} them.", "note")


def _was_hidden(file: File, template: str, outcome: Outcome) -> bool:
    """The run should report every test, is green, and reports others of this file."""
    language = language_of(file.path)
    if not re.search(language.runner, template) or re.search(language.test_filter, template):
        return False
    return outcome.ok and any(defines(file, file.new, test) for test in outcome.named("passed"))
