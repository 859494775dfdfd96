"""The same test must fail on the base and pass on the change."""

import re
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.errors import SetupFailed
from loopbot.core.evidence import Finding, Red, RedGreen
from loopbot.core.settings.packages import Gate
from loopbot.core.text import shorten
from loopbot.core.tokens import redact
from loopbot.proof.builds import still_passing
from loopbot.proof.collect import NOTHING
from loopbot.proof.identity import counterparts, name_of
from loopbot.proof.judge.old_tests import importers
from loopbot.proof.judge.trial import Trial
from loopbot.proof.languages import DID_NOT_LOAD
from loopbot.proof.outcome import CANNOT_RUN, Outcome, Outcomes
from loopbot.proof.placeholders import has_report
from loopbot.proof.reports.outcomes import is_missing_a_program
from loopbot.proof.suite import defines, rewrites

HANG_FACTOR = 3  # times what the same command took to pass
HANG_GRACE_SECONDS = 5
RUNS_OF_AN_EXPECTED_RED = 2
MOST_LOOKED_UP = 20


class _Pair(Struct, frozen=True):
    """One command's results without the change and with it."""

    gate: Gate
    red_commit: str
    red: Outcome
    green: Outcome
    old_names: set[str]  # of the base's tests in this package


def red_then_green(trial: Trial, on_base: Outcomes, is_required: bool) -> RedGreen | Finding:
    """What went from red to green, or why nothing did."""
    reasons: list[tuple[bool, str]] = []
    try:
        for pair in _candidates(trial, on_base):
            found = _compare(trial, pair)
            if isinstance(found, RedGreen):
                return _with_other_packages(trial, on_base, found, pair.gate)
            reasons.append((pair.green.ok, found))
    except SetupFailed:
        reason = "`setup` fails with the change's tests on the base: neither red nor green."
        return Finding("red-green", "", reason, "holds")
    # A command that did not pass on the change has the least to say.
    _, reason = max(reasons, key=lambda each: each[0], default=(True, "The change adds or edits no test."))
    return Finding("red-green", "", reason, "holds" if is_required else "note")


def build_early(trial: Trial) -> None:
    """The tree for the red can be made ready before the green is known."""
    if trial.has_lanes and trial.suite.focused and trial.gates("v0"):
        trial.run_early(1, NOTHING, trial.built(trial.suite.new_tests_on_base))


def start_early(trial: Trial) -> None:
    """The first command that may show a red, as often as it takes to believe one."""
    if not (trial.has_lanes and (focused := trial.suite.focused)):
        return
    gate = focused[0]
    green = trial.run("V2", gate, trial.change.head, "change")
    if not green.ok:
        return
    for _ in range(RUNS_OF_AN_EXPECTED_RED if has_report(gate.run) else 1):
        trial.run_early(
            1, gate, trial.built(trial.suite.new_tests_on_base), _hang_limit(trial, gate, green, {})
        )


def _with_other_packages(trial: Trial, on_base: Outcomes, found: RedGreen, shown_by: Gate) -> RedGreen:
    """One package's tests are proof enough. Those of the others make the count true."""
    focused = trial.suite.focused
    later = focused[focused.index(shown_by) + 1 :] if shown_by in focused and not found.is_a_gate else []
    for gate in later:
        with suppress(SetupFailed):
            more = _compare(trial, _laid_over(trial, on_base, gate))
            if isinstance(more, RedGreen) and not more.is_a_gate:
                found = replace(found, count=found.count + more.count)
    return found


def _old_names(on_base: Outcomes, gate: Gate) -> set[str]:
    outcomes = [outcome for other, outcome in on_base.items() if other.package in (gate.package, "")]
    return {name_of(test) for outcome in outcomes for test in outcome.tests or ()}


def _laid_over(trial: Trial, on_base: Outcomes, gate: Gate) -> _Pair:
    commit = trial.built(trial.suite.new_tests_on_base)
    green = trial.run("V1" if gate in on_base else "V2", gate, trial.change.head, "change")
    red = trial.run("V2", gate, commit, "new tests on the base", _hang_limit(trial, gate, green, on_base))
    return _Pair(gate, commit, red, green, _old_names(on_base, gate))


def _candidates(trial: Trial, on_base: Outcomes) -> Iterator[_Pair]:
    """Each command that might show it, cheapest first."""
    suite, head, base = trial.suite, trial.change.head, trial.change.base
    if suite.whole or suite.inline:
        for gate in (*suite.focused, *(gate for gate in trial.gates("v1") if _may_show_more(trial, gate))):
            yield _laid_over(trial, on_base, gate)
    for gate, red in on_base.items():
        green = trial.run("V1", gate, head, "change")
        is_the_same = red.explained and not any(
            red.results_as_in(green).get(t) == "failed" for t in green.named("passed")
        )
        if not (red.ok or red.ran_nothing or is_the_same):
            yield _Pair(gate, base, red, green, _old_names(on_base, gate))


def _may_show_more(trial: Trial, gate: Gate) -> bool:
    """Whether the change's tests can act on this whole gate in a way that `focused` has not shown."""
    suite = trial.suite.seen_from(gate.package)
    # It may not pass by itself, as under a coverage threshold.
    focused = {
        each.package for each in suite.focused if trial.run("V2", each, trial.change.head, "change").ok
    }
    has_unfocused = not focused.issuperset(suite.by_package(suite.runnable))
    return has_unfocused or bool(suite.support) or any(importers(trial.change, f.path) for f in suite.edited)


def _hang_limit(trial: Trial, gate: Gate, green: Outcome, on_base: Outcomes) -> float:
    """The old tests beside the new one may be slower on the base, so there is time for all of those too."""
    old = sum(outcome.seconds for other, outcome in on_base.items() if other.package in (gate.package, ""))
    builds = sum(ran.seconds for ran in trial.commands if ran.tier == "V0")  # which may have warmed a cache
    limit = HANG_GRACE_SECONDS + HANG_FACTOR * green.seconds + 1.5 * old + builds
    return min(limit, trial.config.limits.gate_minutes * 60)


def _compare(trial: Trial, pair: _Pair) -> RedGreen | str:
    """A gate that goes by the changed files treats the two sides differently, so it may be all the difference."""
    found = _by_results(trial, pair)
    if isinstance(found, str) or not (partial := trial.partial_on(pair.red_commit)):
        return found
    green = still_passing(pair.green, trial.run_without(partial, pair.gate, trial.change.head))
    seconds = pair.red.seconds if pair.red.timed_out else 0
    red = trial.run_without(partial, pair.gate, pair.red_commit, seconds)
    found = _by_results(trial, replace(pair, red=red, green=green))
    if isinstance(found, RedGreen):
        return found
    return (
        f"No test goes from red to green without {', '.join(map(str, partial))}, which has fewer changed files"
        " to build from on the base. Build all that the tests need under `setup`."
    )


def _by_results(trial: Trial, pair: _Pair) -> RedGreen | str:
    gate, red, green = pair.gate, pair.red, pair.green
    if not green.ok or green.ran_nothing:
        return f"{gate} {'ran no test' if green.ran_nothing else green.fault} on the change: neither red nor green."
    if red.flaky or green.flaky:
        return f"{gate} is flaky, so its red and its green show nothing."
    if red.exit in CANNOT_RUN:
        return f"On the base {gate} {red.problem}: neither red nor green."
    if not red.named("failed") and is_missing_a_program(red):
        return f"On the base {gate} lacks a program or a plugin: neither red nor green."
    output = redact(shorten(red.output, 4000))
    if not has_report(gate.run) and red.exit:
        how: Red = "did not finish" if red.timed_out else "exited non-zero"
        return RedGreen([gate.run], how, output, count=1, is_a_gate=True)
    if not has_report(gate.run):
        return "The change's tests pass on the base too."
    if ways := [(how, tests) for how, tests in _ways_of_being_red(trial, pair) if tests]:
        how, tests = ways[0]
        names = [trial.suite.label(test, gate.package, green.tests or ()) for test in tests[:20]]
        same = counterparts(green.tests or (), red.tests or ())
        first = red.failures.get(same.get(tests[0], "")) or next(iter(red.failures.values()), "")
        total = len({test for _, each in ways for test in each})
        return RedGreen(names, how, output, count=total, first_failure=redact(shorten(first, 2000)))
    if red.ok or red.explained:
        return "The change's tests pass on the base too, or do not run there."
    return f"On the base {gate} {red.fault}, but no new or edited test went from red to green."


def _ways_of_being_red(trial: Trial, pair: _Pair) -> Iterator[tuple[Red, list[str]]]:
    """Each with the tests that pass on the change and were red in that way."""
    red, passing = pair.red, pair.green.named("passed")
    before = red.results_as_in(pair.green)
    yield "failed", _steadily_red(trial, pair, [test for test in passing if before.get(test) == "failed"])
    absent = [test for test in passing if test not in before]
    if red.timed_out:
        is_the_old_suite = pair.red_commit == trial.change.base and not pair.green.named("skipped")
        yield "did not finish", passing if is_the_old_suite else _new_or_rewritten(trial, pair, absent)
    elif did_not_load(red, pair.green):
        yield "did not import or compile", _new_or_rewritten(trial, pair, absent)
    yield "was skipped", [test for test in passing if before.get(test) == "skipped"]


def _steadily_red(trial: Trial, pair: _Pair, tests: list[str]) -> list[str]:
    """A flake that happened to fail is no red. An untouched test is given more chances to pass."""
    reruns, same = (
        trial.reruns(pair.gate, pair.red_commit),
        counterparts(pair.green.tests or (), pair.red.tests or ()),
    )
    files = trial.suite.seen_from(pair.gate.package).runnable if pair.red_commit != trial.change.base else []
    expected = [test for test in tests if name_of(test) not in pair.old_names] or [
        test for test in tests[:MOST_LOOKED_UP] if any(rewrites(file, test) for file in files)
    ]
    if expected:  # one of these is proof enough, so the others need no more runs than they
        failing = [same[test] for test in tests]
        steady = {*(reruns.until_passed(failing, RUNS_OF_AN_EXPECTED_RED) if pair.red.explained else failing)}
        if shown := [test for test in expected if same[test] in steady]:
            return list(dict.fromkeys([*shown, *(test for test in tests if same[test] in steady)]))
    steady = {*reruns.until_passed([same[test] for test in tests])}
    return [test for test in tests if same[test] in steady]


def did_not_load(red: Outcome, green: Outcome) -> bool:
    whole_files = set(red.named("failed")) - counterparts(red.tests or (), green.tests or ()).keys()
    return red.exit != 0 and bool(whole_files or re.search(DID_NOT_LOAD, red.output))


def _new_or_rewritten(trial: Trial, pair: _Pair, absent: list[str]) -> list[str]:
    """Of the tests that could not run on the base. One new import must not turn every old test red."""
    if new := [test for test in absent if name_of(test) not in pair.old_names]:
        return new
    is_import = re.compile(r"\s*(import|from|use|#|//)\b|.*\brequire\(|\s*\w+,?\s*$|\S|\s*$")
    files = trial.suite.seen_from(pair.gate.package).runnable
    rewritten = [file for file in files if any(not is_import.match(line) for _, line in file.added_lines())]
    return [test for test in absent[:1000] if any(defines(file, file.new, test) for file in rewritten)]
