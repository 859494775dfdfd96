"""A commit's own tests as the judge: do they go from red to green here, and do they pass on another change?"""

from msgspec.structs import replace

from loopbot.backtest.case import Case, Misfit
from loopbot.core.errors import BrokenSetUp, SetupFailed
from loopbot.core.settings.packages import Gate, Level, affected, gates_of
from loopbot.core.text import one_line
from loopbot.proof.baseline import reruns_on
from loopbot.proof.change import Change
from loopbot.proof.identity import counterparts
from loopbot.proof.judge.reruns import Reruns
from loopbot.proof.outcome import WHOLE_GATE, Outcome, Outcomes
from loopbot.proof.placeholders import has_report
from loopbot.proof.run import Tree, usual_run
from loopbot.proof.suite import Suite, defines

RUNS_TO_SEE_A_PASS = 3
HANG_FACTOR = 5  # times what the gate took on the commit and on its parent
HANG_GRACE_SECONDS = 30


def answer_key(case: Case) -> Outcomes:
    """How the `v1` gates end on the real commit. Raises Misfit unless its own tests are green there."""
    change = case.change
    if not _gates(case, "v1"):
        raise Misfit("No `v1` gate covers it.")
    for gate in _gates(case, "v0"):
        outcome = _outcome(case, change.head, gate)
        if _is_broken(outcome) and _is_broken(_outcome(case, change.base, gate)):
            raise _misfit(case, gate, outcome)
    try:
        on_parent = {gate: _outcome(case, change.base, gate) for gate in _gates(case, "v1")}
    except BrokenSetUp as error:
        raise Misfit(f"The settings do not fit it: {error.reason}", error.remedy) from None
    key = {gate: _outcome(case, change.head, gate) for gate in on_parent}
    for gate, outcome in key.items():
        if _is_broken(outcome) and _is_broken(on_parent[gate]):
            raise _misfit(case, gate, outcome)
        if _is_broken(outcome) or _own_failures(case, gate, on_parent[gate]):
            reason = f"Its own tests are not green here: {gate} {outcome.fault}.{case.passed_over}"
            raise Misfit(reason, outcome.advice or last_words(outcome.output))
    if all(outcome.ran_nothing for outcome in key.values()):
        raise Misfit("The `v1` gates run no test on it.")
    return key


def grade(case: Case, key: Outcomes, commit: str) -> list[str]:
    """The real tests that another change fails, also in packages that only it affects."""
    change, config = case.change, case.collector.config
    touched = affected(config, [each.path for each in change.store.changes(change.base, commit)])
    others = [gate for gate in gates_of(config, touched, "v1") if gate not in key]
    more = {gate: _outcome(case, change.head, gate) for gate in others}
    return _failing_on(case, {**key, **{g: each for g, each in more.items() if not _is_broken(each)}}, commit)


def is_red_on_the_parent(case: Case, key: Outcomes) -> bool:
    return bool(_failing_on(case, key, case.change.base))


def _failing_on(case: Case, key: Outcomes, commit: str) -> list[str]:
    """The tests that pass on the real commit and not on this code. They replace any tests that it has."""
    change, collector = case.change, case.collector
    tree = Suite(Change(change.store, commit, change.head), collector.config).new_tests
    suite = Suite(change, collector.config)
    ran = {gate: each for gate, each in key.items() if not each.ran_nothing}
    try:
        lost = {gate: _lost(case, gate, green, tree, suite) for gate, green in ran.items()}
    except SetupFailed as error:
        return [error.reason]
    pairs = [(gate, test) for gate, tests in lost.items() for test in tests]
    return [str(gate) if test == WHOLE_GATE else suite.label(test, gate.package) for gate, test in pairs]


def _lost(case: Case, gate: Gate, green: Outcome, tree: Tree, suite: Suite) -> list[str]:
    config, base = case.collector.config, case.change.base
    patience = HANG_GRACE_SECONDS + HANG_FACTOR * (green.seconds + _outcome(case, base, gate).seconds)
    run = replace(usual_run(config, base, gate, base), seconds=min(patience, config.limits.gate_minutes * 60))
    run = replace(run, tree=tree, hides_the_change=True, is_meant_to_fail=True)
    reruns = Reruns(case.collector.seen, run, suite)
    outcome = reruns.first
    if not has_report(gate.run) or outcome.tests is None:
        return [] if outcome.ok else [WHOLE_GATE]
    theirs = counterparts(green.named("passed"), outcome.tests, loosely=True)
    failed = [test for test in theirs.values() if outcome.tests[test] == "failed"]
    if outcome.names_its_failures:  # a flake is neither a red nor a miss
        failed = reruns.until_passed(failed, RUNS_TO_SEE_A_PASS)
    unpassed = {*failed, *outcome.named("skipped")}
    lost = [test for test, same in theirs.items() if same in unpassed]
    # A test that is missing from a whole run, and is in none of the commit's test files, lives in its source.
    is_cut_short = WHOLE_GATE in outcome.failing
    absent = [test for test in green.named("passed") if test not in theirs]
    return lost + (absent if is_cut_short else _own(case, gate, absent))


def _own_failures(case: Case, gate: Gate, on_parent: Outcome) -> list[str]:
    reruns = reruns_on(case.change.head, gate, case.change.base, case.collector)
    before = on_parent.results_as_in(reruns.first)
    new = [test for test in reruns.first.named("failed") if before.get(test) != "failed"]
    return reruns.until_passed(_own(case, gate, new), RUNS_TO_SEE_A_PASS)


def _own(case: Case, gate: Gate, tests: list[str]) -> list[str]:
    files = Suite(case.change, case.collector.config).seen_from(gate.package).runnable if tests else []
    return [test for test in tests if any(defines(file, file.new, test) for file in files)]


def _gates(case: Case, level: Level) -> list[Gate]:
    config = case.collector.config
    return gates_of(config, affected(config, [file.path for file in case.change.files]), level)


def _outcome(case: Case, commit: str, gate: Gate) -> Outcome:
    return case.collector.outcome(commit, gate, case.change.base)


def _is_broken(outcome: Outcome) -> bool:
    """It failed, and not just because of tests that it names beside others that pass."""
    return bool(outcome.failing) and not (outcome.names_its_failures and outcome.named("passed"))


def _misfit(case: Case, gate: Gate, outcome: Outcome) -> Misfit:
    reason = f"The settings do not fit it: {gate} {outcome.fault}, as on its parent.{case.passed_over}"
    return Misfit(reason, outcome.advice or last_words(outcome.output))


def last_words(output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip()]
    return f"Its output ends: {one_line(' '.join(lines[-3:]), 300)}" if lines else ""
