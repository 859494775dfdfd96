"""The base's tests, alone, judge the new code."""

import posixpath
import re
from functools import lru_cache

from loopbot.proof import paths
from loopbot.proof.change import Change, File
from loopbot.proof.gates import Outcome
from loopbot.proof.suite import bare, defines, display
from loopbot.proof.trial import Trial

MOST_NAMED = 20


def judge_by_old_tests(trial: Trial, command: str, on_base: Outcome, on_change: Outcome) -> None:
    if on_base.tests is None:
        _by_exit_code(trial, command, on_base)
    else:
        _by_report(trial, command, on_base, on_change)


def _run(trial: Trial, command: str, except_for: list[File]) -> Outcome:
    tree = trial.suite.old_tests_on_change([file.path for file in except_for])
    return trial.run("V1", command, tree, "old tests on the change")


def _by_exit_code(trial: Trial, command: str, on_base: Outcome) -> None:
    outcome = _run(trial, command, [])
    if outcome.ok:
        return
    if edited := _blamed(trial.suite.edited, outcome) or trial.suite.edited:
        for file in edited:
            _changed(trial, file.path, [file], "fails as the base has it")
    elif on_base.ok:
        trial.find("old-tests", "", f"With only the base's tests, `{command}` {outcome.fault}.")


def _by_report(trial: Trial, command: str, on_base: Outcome, on_change: Outcome) -> None:
    # A test that failed on the base and is quiet now has been mended or silenced, so it judges too.
    silenced = [test for test in on_base.named("failed") if _is_a_test(test, on_base, on_change, trial)]
    expected = [*on_base.named("passed"), *silenced]
    set_aside: list[File] = []
    while True:
        outcome = _run(trial, command, set_aside)
        results = outcome.tests or {}
        lost = [test for test in expected if results.get(test) != "passed"]
        absent = [test for test in lost if test not in results]
        # One old file that no longer loads can stop a whole run. Set it aside and let the rest speak.
        stoppers = _blamed([f for f in trial.suite.edited if f not in set_aside], outcome) if absent else []
        if (
            absent
            and not stoppers
            and _blamed(set_aside, outcome)
            and (helpers := _helpers(trial, set_aside))
        ):
            set_aside += helpers  # what was set aside is now as the change has it, and may need them
            continue
        for test in [test for test in lost if test in results or not stoppers][: MOST_NAMED * 50]:
            _account_for(trial, test, outcome)
        if not stoppers or not trial.proof.passed:
            break
        for file in stoppers:
            if not any(defines(file, file.old, test) for test in lost if test in results):
                _changed(trial, file.path, [file], "no longer loads as the base has it")
        set_aside += stoppers
        expected = [test for test in absent if not any(defines(file, file.old, test) for file in stoppers)]
    running = {bare(test) for test in on_change.named("passed")}
    if gone := sorted({bare(t) for t in on_base.named("passed") if results.get(t) == "passed"} - running):
        names = ", ".join(gone[:MOST_NAMED])
        trial.find(
            "removed-tests", "", f"These still pass, but were removed, renamed or skipped: {names}.", "note"
        )


def _helpers(trial: Trial, set_aside: list[File]) -> list[File]:
    """Support files that the change added. New tests stay out, as they could prop up old ones."""
    return [file for file in trial.suite.support if file not in set_aside and not file.before]


@lru_cache(maxsize=256)
def importers(change: Change, path: str) -> set[str]:
    """The base's Python modules that import this one. A test may be inherited, or lean on a helper there."""
    if not path.endswith(".py") or not (name := _module(path)).isidentifier():
        return set()
    pattern = rf"^(from|import) (.*[ .,])?{name}([ .,]|$)"
    found = change.store.git("grep", "-IlzE", pattern, change.base, ok=(0, 1))
    return {_module(line.partition(":")[2]) for line in found.split("\0") if line.endswith(".py")}


def _module(path: str) -> str:
    return posixpath.basename(path).removesuffix(".py")


def _is_a_test(name: str, on_base: Outcome, on_change: Outcome, trial: Trial) -> bool:
    """As opposed to the entry that a runner writes for a file or package that failed as a whole."""
    edited = any(defines(file, file.old, name) for file in trial.suite.edited)
    is_parent = any(other.startswith(name + "::") for other in on_base.tests or ())
    return name in (on_change.tests or {}) or (edited and not is_parent) or "::" in name


def _blamed(files: list[File], outcome: Outcome) -> list[File]:
    if outcome.exit == 0 or outcome.timed_out:
        return []
    failed = outcome.named("failed")[:MOST_NAMED]
    return [
        file
        for file in files
        if posixpath.basename(file.path) in outcome.output
        or any(defines(file, file.old, test) for test in failed)
    ]


def _account_for(trial: Trial, test: str, outcome: Outcome) -> None:
    suite, results = trial.suite, outcome.tests or {}
    what = {"failed": "fails", "skipped": "is skipped"}.get(results.get(test, ""), "does not run")
    causes = [file for file in suite.edited if defines(file, file.old, test)]
    owners = set(re.split(r"[./]", test.partition("::")[0]))
    causes = causes or [file for file in suite.edited if owners & importers(trial.change, file.path)]
    causes = causes or [file for file in suite.support if file.before]
    if not causes and test not in results and outcome.ok:
        # Doctests live in the source, and so can the list that a test is parametrized over.
        parametrized = bare(test) != test.rpartition("::")[2] and any(
            bare(test) == bare(other) for other in results
        )
        causes = [file for file in suite.source if file.before and (parametrized or _is_doctest(file, test))]
    if causes:
        _changed(trial, display(test, causes), causes, f"{what} as the base has it")
    elif sum(finding.rule == "old-tests" for finding in trial.proof.findings) < MOST_NAMED:
        reason = f" (the runner {outcome.problem})" if outcome.problem else ""
        trial.find(
            "old-tests", "", f"{test} {what} on the new code{reason}, and the change left that test alone."
        )


def _is_doctest(file: File, test: str) -> bool:
    if file.path.endswith(".py"):
        return b">>>" in file.old and defines(file, file.old, test)
    return test.startswith(file.path + " - ")


def _changed(trial: Trial, test: str, causes: list[File], what: str) -> None:
    named = trial.proof.changed_expectations
    listed = trial.terms.changes_tests
    agreed = test in listed or all(paths.matches(file.path, listed) for file in causes)
    if len(named) >= MOST_NAMED:
        test = f"more tests in {causes[0].path}"
    if test not in named:
        named.append(test)
    ruling = "The contract allows that." if agreed else "A person must accept that."
    message = f"Changed expectation: {test} {what}. {ruling}"
    trial.find("changed-expectation", causes[0].path, message, "note" if agreed else "holds")
