"""The same command, after the same preparation, must fail on the base and pass on the change."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.errors import SetupFailed
from loopbot.core.evidence import Finding, Red, RedGreen
from loopbot.core.settings.packages import Gate
from loopbot.core.text import shorten
from loopbot.core.tokens import redact
from loopbot.proof.identity import counterparts, function_of, name_of
from loopbot.proof.judge.trial import Trial
from loopbot.proof.outcome import CANNOT_RUN, WHOLE_GATE, Outcome, Outcomes
from loopbot.proof.placeholders import has_report
from loopbot.proof.run import Run, Tree
from loopbot.proof.suite import defines, rewrites

HANG_FACTOR = 3  # times what the same command took to pass
HANG_GRACE_SECONDS = 5
RUNS_OF_AN_EXPECTED_RED = 2
MOST_LOOKED_UP = 20
_PASS_ON_THE_BASE = "The change's tests pass on the base too, or do not run there."


class _Pair(Struct, frozen=True):
    """One command's results without the change and with it."""

    run: Run  # the red one
    red: Outcome
    green: Outcome
    old_names: set[str]  # of the base's tests in this package


class _Miss(Struct, frozen=True):
    """Why a command showed nothing. Of several, the weightiest is told."""

    reason: str
    weight: int = 1
    is_outside_the_suite: bool = False


_NO_TEST = _Miss("The change adds or edits no test.")


def green_run(trial: Trial, gate: Gate) -> Run:
    return replace(trial.run_of(gate, trial.suite.head), hides_the_change=True)


def red_run(trial: Trial, gate: Gate, tree: Tree, green: Outcome) -> Run:
    seconds = min(HANG_GRACE_SECONDS + HANG_FACTOR * green.seconds, trial.config.limits.gate_minutes * 60)
    run = replace(green_run(trial, gate), tree=tree, plain=bool(green.doubted), left_out=green.failed_names)
    return replace(run, is_meant_to_fail=True, seconds=seconds)


def red_then_green(trial: Trial, on_base: Outcomes, is_required: bool) -> RedGreen | Finding:
    """What went from red to green, or why nothing did."""
    misses: dict[Gate, _Miss] = {}
    try:
        for gate, tree in _candidates(trial, on_base, misses):
            found = _try(trial, on_base, gate, tree)
            if isinstance(found, RedGreen):
                return _with_other_packages(trial, on_base, found, gate)
            misses[gate] = found
    except SetupFailed:
        reason = "`setup` fails with the change's tests on the base: neither red nor green."
        return Finding("red-green", "", reason, "holds")
    miss = max(misses.values(), key=lambda each: each.weight, default=_NO_TEST)
    if miss.is_outside_the_suite:
        return Finding("not-in-suite", "", miss.reason, "holds")
    return Finding("red-green", "", miss.reason, "holds" if is_required else "note")


def _candidates(trial: Trial, on_base: Outcomes, misses: dict[Gate, _Miss]) -> Iterator[tuple[Gate, Tree]]:
    """Each command that might show it, cheapest first."""
    suite = trial.suite
    if suite.whole or suite.inline:
        yield from ((gate, suite.new_tests) for gate in trial.focused)
        has_settled = {gate.package for gate, miss in misses.items() if miss.reason == _PASS_ON_THE_BASE}
        whole = [gate for gate in trial.gates("v1") if _may_show_more(trial, gate, has_settled)]
        yield from ((gate, suite.new_tests) for gate in whole)
    for gate, before in on_base.items():
        green = trial.on_change("V1", gate)
        is_mended = "failed" in map(before.results_as_in(green, loosely=True).get, green.named("passed"))
        if before.failing and (is_mended or not before.names_its_failures):
            yield gate, suite.base


def _may_show_more(trial: Trial, gate: Gate, has_settled: set[str]) -> bool:
    """Whether the change's tests can act on this whole gate in a way that `focused` has not shown."""
    suite = trial.suite.seen_from(gate.package)
    has_unfocused = not has_settled.issuperset(suite.by_package(suite.runnable))
    return has_unfocused or bool(suite.support) or any(suite.importers(file.path) for file in suite.edited)


def _with_other_packages(trial: Trial, on_base: Outcomes, found: RedGreen, shown_by: Gate) -> RedGreen:
    """One package's tests are proof enough. Those of the others make the count true."""
    focused = trial.focused
    for gate in focused[focused.index(shown_by) + 1 :] if shown_by in focused else []:
        with suppress(SetupFailed):
            if isinstance(more := _try(trial, on_base, gate, trial.suite.new_tests), RedGreen):
                found = replace(found, count=found.count + more.count)
    return found


def _try(trial: Trial, on_base: Outcomes, gate: Gate, tree: Tree) -> RedGreen | _Miss:
    """A whole gate has passed already, where git showed the change. It runs again without that if it was red."""
    is_whole = gate in on_base
    green = trial.on_change("V1", gate) if is_whole else trial.observe("V2", green_run(trial, gate), "change")
    if not green.ok or green.ran_nothing:
        return _not_green(gate, green)
    old = [outcome for other, outcome in on_base.items() if other.package in (gate.package, "")]
    run = red_run(trial, gate, tree, green)
    if trial.seen.results[run].timed_out:  # the old tests beside the new one may be slower on the base
        run = replace(run, seconds=run.seconds + 1.5 * sum(outcome.seconds for outcome in old), turn=1)
    red = trial.observe("V2", run, "new tests on the base")
    if is_whole and not red.ok:
        green = trial.observe("V2", green_run(trial, gate), "change")
    pair = _Pair(run, red, green, {name_of(test) for outcome in old for test in outcome.tests or ()})
    return _compare(trial, pair, on_base)


def _not_green(gate: Gate, green: Outcome) -> _Miss:
    what = "ran no test" if green.ran_nothing else green.fault
    return _Miss(f"{gate} {what} on the change: neither red nor green.", weight=0)


def _compare(trial: Trial, pair: _Pair, on_base: Outcomes) -> RedGreen | _Miss:
    gate, red, green = pair.run.gate, pair.red, pair.green
    if not green.ok or green.ran_nothing:
        return _not_green(gate, green)
    if red.flaky or green.flaky:
        return _Miss(f"{gate} is flaky, so its red and its green show nothing.")
    if red.exit in CANNOT_RUN:
        return _Miss(f"On the base {gate} {red.problem}: neither red nor green.")
    has_no_names = red.tests is None and not red.timed_out if has_report(gate.run) else red.exit != 0
    if has_no_names and gate not in on_base:  # only a gate that is known to run on the base can tell
        reason = f"On the base {gate} {red.fault}, and no `v1` gate fails there with the change's tests."
        return _Miss(reason, 2, is_outside_the_suite=not has_report(gate.run))
    if has_no_names and red.exit and on_base[gate].tests is None:
        how: Red = "did not finish" if red.timed_out else "exited non-zero"
        return RedGreen([gate.run], how, redact(shorten(red.output, 4000)), count=1, is_a_gate=True)
    if ways := [(how, tests) for how, tests in _ways_of_being_red(trial, pair) if tests]:
        return _if_in_the_suite(trial, pair, ways)
    if red.ok or red.names_its_failures:
        return _Miss(_PASS_ON_THE_BASE)
    return _Miss(f"On the base {gate} {red.fault}, but no new or edited test went from red to green.")


def _if_in_the_suite(trial: Trial, pair: _Pair, ways: list[tuple[Red, list[str]]]) -> RedGreen | _Miss:
    """After the merge, only the gates run."""
    gate, red, green = pair.run.gate, pair.red, pair.green
    went_red = list(dict.fromkeys(test for _, tests in ways for test in tests))
    kept = went_red if gate in trial.gates("v1") else _run_by_a_gate(trial, gate, went_red)
    for how, tests in ways:
        if shown := [test for test in tests if test in kept]:
            names = [trial.suite.label(test, gate.package, green.tests or ()) for test in shown[:20]]
            same = counterparts(green.tests or (), red.tests or (), loosely=True)
            first = red.failures.get(same.get(shown[0], "")) or next(iter(red.failures.values()), "")
            output = redact(shorten(red.output, 4000))
            return RedGreen(names, how, output, count=len(kept), first_failure=redact(shorten(first, 2000)))
    name = trial.suite.label(went_red[0], gate.package, green.tests or ())
    reason = f"{name} goes from red to green, but no `v1` gate runs it, so nothing would after the merge."
    return _Miss(f"{reason} Put it where the gates find it.", 3, is_outside_the_suite=True)


def _run_by_a_gate(trial: Trial, focused: Gate, tests: list[str]) -> list[str]:
    """A test in a new file must add to what a gate runs, or an old namesake could stand for it."""
    edited = trial.suite.seen_from(focused.package).edited
    are_new_files = len(edited) < len(trial.suite.whole)
    for gate in [each for each in trial.gates("v1", "v2") if each.package in (focused.package, "")]:
        now = Counter(map(function_of, trial.on_change("V2", gate).named("passed")))
        if found := [test for test in tests if function_of(test) in now]:
            before = trial.on_base(gate).named("passed") if are_new_files else []
            more = now - Counter(map(function_of, before))
            return [t for t in found if function_of(t) in more or any(defines(f, f.old, t) for f in edited)]
    return []


def _ways_of_being_red(trial: Trial, pair: _Pair) -> Iterator[tuple[Red, list[str]]]:
    """Each with the tests that pass on the change and were red in that way."""
    red, passing = pair.red, pair.green.named("passed")
    before = red.results_as_in(pair.green, loosely=True)
    yield "failed", _steadily_red(trial, pair, [test for test in passing if before.get(test) == "failed"])
    absent = [test for test in passing if test not in before]
    if red.timed_out:
        is_the_old_suite = pair.run.tree == trial.suite.base and not pair.green.named("skipped")
        yield "did not finish", passing if is_the_old_suite else _new_or_rewritten(trial, pair, absent)
    elif red.exit and WHOLE_GATE in red.failing and not red.out_of_memory:
        yield "did not import or compile", _new_or_rewritten(trial, pair, absent)
    yield "was skipped", [test for test in passing if before.get(test) == "skipped"]


def _steadily_red(trial: Trial, pair: _Pair, tests: list[str]) -> list[str]:
    """A flake that happened to fail is no red. An untouched test is given more chances to pass."""
    reruns = trial.reruns(pair.run)
    same = counterparts(pair.green.tests or (), pair.red.tests or (), loosely=True)
    is_mixed = pair.run.tree != trial.suite.base
    files = trial.suite.seen_from(pair.run.gate.package).runnable if is_mixed else []
    is_named_steadily = {test: name_of(test) == name_of(same[test]) for test in tests}
    expected = [test for test in tests if is_named_steadily[test] and name_of(test) not in pair.old_names]
    expected = expected or [t for t in tests[:MOST_LOOKED_UP] if any(rewrites(file, t) for file in files)]
    if expected:  # one of these is proof enough, so the others need no more runs than they
        steady = {*reruns.until_passed([same[test] for test in tests], RUNS_OF_AN_EXPECTED_RED)}
        if shown := [test for test in expected if same[test] in steady]:
            return list(dict.fromkeys([*shown, *(test for test in tests if same[test] in steady)]))
    steady = {*reruns.until_passed([same[test] for test in tests])}
    return [test for test in tests if same[test] in steady]


def _new_or_rewritten(trial: Trial, pair: _Pair, absent: list[str]) -> list[str]:
    """Of the tests that could not run on the base. One new import must not turn every old test red."""
    if new := [test for test in absent if name_of(test) not in pair.old_names]:
        return new
    is_import = re.compile(r"\s*(import|from|use|#|//)\b|.*\brequire\(|\s*\w+,?\s*$|\S|\s*$")
    files = trial.suite.seen_from(pair.run.gate.package).runnable
    rewritten = [file for file in files if any(not is_import.match(line) for _, line in file.added_lines())]
    return [test for test in absent if any(defines(file, file.new, test) for file in rewritten)]
