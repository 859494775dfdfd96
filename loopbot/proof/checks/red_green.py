"""The same test must fail on the base and pass on the change."""

import re
from collections.abc import Iterator

from loopbot.core.errors import SetupFailed
from loopbot.core.evidence import Finding, RedGreen
from loopbot.core.text import shorten
from loopbot.core.tokens import redact
from loopbot.proof.checks.old_tests import importers
from loopbot.proof.gates import CANNOT_RUN, Outcome, Outcomes, has_report, is_missing_a_program
from loopbot.proof.languages import LANGUAGES
from loopbot.proof.suite import defines, display
from loopbot.proof.trial import Trial

_DID_NOT_LOAD = "|".join(pattern for language in LANGUAGES for pattern in language.did_not_load)


def red_then_green(trial: Trial, on_base: Outcomes, is_required: bool) -> RedGreen | Finding:
    """What went from red to green, or why nothing did."""
    reasons = []
    old_tests = {test for outcome in on_base.values() for test in outcome.tests or ()}
    try:
        for command, red, green in _candidates(trial, on_base):
            found = _compare(trial, command, red, green, old_tests)
            if isinstance(found, RedGreen):
                return found
            reasons.append(found)
    except SetupFailed:
        reason = "`setup` fails with the change's tests on the base: neither red nor green."
        return Finding("red-green", "", reason, "holds")
    reason = reasons[0] if reasons else "The change adds or edits no test."
    return Finding("red-green", "", reason, "holds" if is_required else "note")


def _candidates(trial: Trial, on_base: Outcomes) -> Iterator[tuple[str, Outcome, Outcome]]:
    """Each command that might show it, cheapest first, with its results before and after."""
    suite, head = trial.suite, trial.change.head
    if suite.whole or suite.inline:
        laid_over = suite.new_tests_on_base()
        if suite.focused:
            green = trial.run("V2", suite.focused, head, "change")
            yield suite.focused, trial.run("V2", suite.focused, laid_over, "new tests on the base"), green
        reaches_other_tests = suite.support or any(importers(trial.change, f.path) for f in suite.edited)
        for command in trial.config.gates.v1 if reaches_other_tests or not suite.focused else ():
            green = trial.run("V1", command, head, "change")
            yield command, trial.run("V2", command, laid_over, "new tests on the base"), green
    for command, red in on_base.items():
        if not red.ok and not red.ran_nothing:
            yield command, red, trial.run("V1", command, head, "change")


def _compare(trial: Trial, command: str, red: Outcome, green: Outcome, old_tests: set[str]) -> RedGreen | str:
    if not green.ok or green.ran_nothing:
        return f"`{command}` {'ran no test' if green.ran_nothing else green.fault} on the change: neither red nor green."
    if red.flaky or green.flaky:
        return f"`{command}` is flaky, so its red and its green show nothing."
    if red.timed_out or red.exit in CANNOT_RUN:
        return f"On the base `{command}` {red.problem}: neither red nor green."
    if not red.named("failed") and is_missing_a_program(red):
        return f"On the base `{command}` lacks a program or a plugin: neither red nor green."
    output = redact(shorten(red.output, 4000))
    if not has_report(command) and red.exit:
        return RedGreen([command], "exited non-zero", output)
    if not has_report(command):
        return "The change's tests pass on the base too."

    def shown(tests: list[str]) -> list[str]:
        return [display(test, trial.suite.runnable) for test in tests[:20]]

    passing, before = green.named("passed"), red.tests or {}
    if failed := [test for test in passing if before.get(test) == "failed"]:
        return RedGreen(shown(failed), "failed", output)
    if (unloaded := _unloaded(trial, red, passing, old_tests)) and _did_not_load(red, green):
        return RedGreen(shown(unloaded), "did not import or compile", output)
    if skipped := [test for test in passing if before.get(test) == "skipped"]:
        return RedGreen(shown(skipped), "was skipped", output)
    if red.ok:
        return "The change's tests pass on the base too, or do not run there."
    return f"On the base `{command}` {red.fault}, but no new or edited test went from red to green."


def _did_not_load(red: Outcome, green: Outcome) -> bool:
    whole_files = set(red.named("failed")) - set(green.tests or ())
    return red.exit != 0 and bool(whole_files or re.search(_DID_NOT_LOAD, red.output))


def _unloaded(trial: Trial, red: Outcome, passing: list[str], old_tests: set[str]) -> list[str]:
    """Tests that could not run on the base. One new import must not turn every old test red."""
    absent = [test for test in passing if test not in (red.tests or {})]
    if new := [test for test in absent if test not in old_tests]:
        return new
    is_import = re.compile(r"\s*(import|from|use|#|//)\b|.*\brequire\(|\s*\w+,?\s*$|\S|\s*$")
    files = trial.suite.runnable
    rewritten = [file for file in files if any(not is_import.match(line) for _, line in file.added_lines())]
    return [test for test in absent[:1000] if any(defines(file, file.new, test) for file in rewritten)]
