"""The base's tests, alone, judge the new code."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from loopbot.core.evidence import Finding, abridged
from loopbot.core.settings.packages import Gate
from loopbot.core.text import in_a_row
from loopbot.proof import paths
from loopbot.proof.change import File
from loopbot.proof.identity import counterparts, name_of, without_parameters
from loopbot.proof.judge.trial import Trial
from loopbot.proof.languages import language_of
from loopbot.proof.languages.language import Status, bare
from loopbot.proof.outcome import Outcome, Outcomes
from loopbot.proof.suite import Suite, defines

MOST_NAMED = 20


class _Changed(Struct, frozen=True):
    """An old test that no longer holds, and the edited files that would explain it."""

    test: str
    what: str
    causes: list[File]


_Found = Finding | _Changed


def judge_by_old_tests(
    trial: Trial, on_base: Outcomes, on_change: Outcomes
) -> tuple[list[Finding], list[str]]:
    """The findings, and the tests whose expectations the change has changed."""
    found: list[_Found] = []
    for gate, after in on_change.items():
        before = on_base[gate]
        if before.tests is None:
            found += _by_exit_code(trial, gate, before)
        else:
            found += _by_report(trial, gate, before, after)
    findings = [each for each in found if isinstance(each, Finding)]
    names: dict[str, None] = {}
    listed = trial.terms.changes_tests
    for changed in [each for each in found if isinstance(each, _Changed)]:
        path = changed.causes[0].path
        name = without_parameters(changed.test) if len(names) < MOST_NAMED else f"the rest of {path}"
        names[name] = None
        message = f"has a changed expectation: {changed.test} {changed.what} as the base has it."
        if changed.test in listed or all(paths.matches(file.path, listed) for file in changed.causes):
            allowed = f"{message} The contract allows that."
            findings.append(Finding("changed-expectation", path, allowed, "note"))
        else:
            findings.append(Finding("changed-expectation", path, message, "holds"))
    return abridged(findings), list(names)


def _run(trial: Trial, gate: Gate, except_for: list[File]) -> Outcome:
    tree = trial.suite.old_tests([file.path for file in except_for])
    return trial.observe("V1", trial.run_of(gate, tree), "old tests on the change")


def _by_exit_code(trial: Trial, gate: Gate, on_base: Outcome) -> Iterator[_Found]:
    outcome, suite = _run(trial, gate, []), trial.suite.seen_from(gate.package)
    if outcome.ok:
        return
    if edited := _blamed(suite.edited, outcome) or suite.edited:
        yield from (_Changed(file.path, "fails", [file]) for file in edited)
    elif on_base.ok:
        yield Finding("old-tests", "", f"With only the base's tests, {gate} {outcome.fault}.")


def _excused(outcome: Outcome, excuse: str, on_base: Outcome) -> set[str]:
    """Under the base's names."""
    same = counterparts(outcome.tests or (), on_base.tests or ())
    return {same[test] for test, given in outcome.excused.items() if given == excuse and test in same}


def _by_report(trial: Trial, gate: Gate, on_base: Outcome, on_change: Outcome) -> Iterator[_Found]:
    suite = trial.suite.seen_from(gate.package)
    expected = _expected(on_base, on_change, suite)
    set_aside: list[File] = []
    while True:
        outcome = _run(trial, gate, set_aside)
        results = _results(trial, gate, outcome, expected)
        absent = [test for test in expected if test not in results]
        # One old file that no longer loads can stop a whole run. Set it aside and let the rest speak.
        in_play = [file for file in suite.edited if file not in set_aside]
        stoppers = _blamed(in_play, outcome) if absent else []
        if absent and not stoppers and (helpers := _new_helpers(suite, set_aside, outcome)):
            set_aside += helpers
            continue
        certain = [test for test in expected if test in results] if stoppers else expected
        lost = [test for test in certain if results.get(test) != "passed"]
        found = [_explain(trial, gate, test, results.get(test, ""), outcome) for test in lost]
        yield from found
        if not stoppers or any(isinstance(each, Finding) for each in found):
            break
        yield from (_Changed(f.path, "no longer loads", [f]) for f in stoppers if not _has_any(f, lost))
        set_aside += stoppers
        expected = [test for test in absent if not any(_has_any(file, [test]) for file in stoppers)]
    if not (outcome.ok or outcome.ran_nothing or found or set_aside):
        yield from _in_a_step_with_no_report(suite)
    still_pass = [test for test in on_base.named("passed") if results.get(test) == "passed"]
    yield from _removed(gate, still_pass, on_base, on_change)


def _expected(on_base: Outcome, on_change: Outcome, suite: Suite) -> list[str]:
    """A test that failed on the base and is quiet now has been mended or silenced, so it judges too."""
    still_failing = _excused(on_change, "failing already", on_base)
    quiet = [test for test in on_base.named("failed") if test not in still_failing]
    silenced = [test for test in quiet if _is_a_test(name_of(test), on_base, on_change, suite.edited)]
    return [*on_base.named("passed"), *silenced]


def _results(trial: Trial, gate: Gate, outcome: Outcome, expected: list[str]) -> dict[str, Status]:
    """Under the base's names. A test whose name differs between two runs of the base is followed by its function."""
    on_base = trial.on_base(gate)
    results = outcome.results_as_in(on_base)
    results |= dict.fromkeys(_excused(outcome, "flaky", on_base), "passed")
    by_function = outcome.results_as_in(on_base, loosely=True)
    if renamed := [test for test in expected if test not in results and test in by_function]:
        if on_base.named_at_random is None:
            second = trial.seen.again(trial.run_of(gate, trial.suite.base), on_base)
            unsteady = counterparts(on_base.tests or (), second.tests or (), loosely=True).items()
            on_base.named_at_random = [test for test, other in unsteady if name_of(test) != name_of(other)]
        results |= {test: by_function[test] for test in renamed if test in on_base.named_at_random}
    return results


def _new_helpers(suite: Suite, set_aside: list[File], outcome: Outcome) -> list[File]:
    """What was set aside is as the change has it, and may need them. New tests stay out."""
    helpers = [file for file in suite.support if file not in set_aside and not file.before]
    return helpers if _blamed(set_aside, outcome) else []


def _has_any(file: File, tests: list[str]) -> bool:
    return any(defines(file, file.old, test) for test in tests)


def _in_a_step_with_no_report(suite: Suite) -> Iterator[_Changed]:
    """The gate fails with the old tests, and names none. If lines were only added, they have all just passed."""
    for file in suite.edited:
        if file.loses_a_line:
            yield _Changed(file.path, "may fail, since the gate does,", [file])


def _removed(gate: Gate, still_pass: list[str], on_base: Outcome, on_change: Outcome) -> Iterator[Finding]:
    now = {_bare(test) for test in (*on_change.named("passed"), *on_change.excused)}
    here = on_change.results_as_in(on_base, loosely=True)
    namesakes = Counter(map(name_of, on_base.tests or ()))
    unpassed = [test for test in still_pass if here.get(test) != "passed"]
    dropped = [t for t in unpassed if _bare(t) not in now or (namesakes[name_of(t)] > 1 and t not in here)]
    prefix = f"{gate.package}: " if gate.package else ""
    if gone := sorted({prefix + _bare(test) for test in dropped}):
        message = f"These still pass, but were removed, renamed or skipped: {in_a_row(gone, MOST_NAMED)}."
        yield Finding("removed-tests", "", message, "note")


def _bare(test: str) -> str:
    return bare(name_of(test))


def _is_a_test(name: str, on_base: Outcome, on_change: Outcome, edited: list[File]) -> bool:
    """As opposed to the entry that a runner writes for a file or package that failed as a whole."""
    is_edited = any(defines(file, file.old, name) for file in edited)
    is_parent = any(other.startswith(name + "::") for other in on_base.tests or ())
    return name in map(name_of, on_change.tests or ()) or (is_edited and not is_parent) or "::" in name


def _blamed(files: list[File], outcome: Outcome) -> list[File]:
    if outcome.exit == 0 or outcome.timed_out:
        return []
    failed = outcome.named("failed")
    named = [file for file in files if posixpath.basename(file.path) in outcome.output]
    return [file for file in files if file in named or any(defines(file, file.old, test) for test in failed)]


def _explain(trial: Trial, gate: Gate, test: str, status: str, outcome: Outcome) -> _Found:
    """A lost test is a changed expectation if an edit to the tests can have caused it, and else a failure."""
    suite, name = trial.suite.seen_from(gate.package), name_of(test)
    what = {"failed": "fails", "skipped": "is skipped"}.get(status, "does not run")
    causes = [file for file in suite.edited if defines(file, file.old, test)]
    owners = set(re.split(r"[./]", name.partition("::")[0]))
    causes = causes or [file for file in suite.edited if owners & suite.importers(file.path)]
    # A new file cannot explain a failure, but it can be what mends a test that failed on the base.
    was_failing = test in trial.on_base(gate).named("failed")
    causes = causes or [file for file in suite.support if file.before or was_failing]
    if not causes and not status and outcome.ok:
        # Doctests live in the source, and so can the list that a test is parametrized over.
        has_parameters = bare(name) != name.rpartition("::")[2]
        has_siblings = has_parameters and any(bare(name) == _bare(other) for other in outcome.tests or ())
        edited = [file for file in suite.source if file.before]
        causes = [file for file in edited if has_siblings or language_of(file.path).has_doctest(file, name)]
    label = suite.label(test, gate.package, trial.on_base(gate).tests or (), causes)
    if causes:
        return _Changed(label, what, causes)
    reason = f" (the runner {outcome.problem})" if outcome.problem else ""
    message = f"{label} {what} on the new code{reason}, and the change left that test alone."
    return Finding("old-tests", "", message)
