"""Whether a commit is green, red, or cannot be judged in this set-up."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.errors import BrokenSetUp, ServiceError, SetupFailed
from loopbot.core.settings.packages import Gate, all_gates
from loopbot.core.text import shorten
from loopbot.core.tokens import redact
from loopbot.proof.change import Change
from loopbot.proof.collect import Collector, require_packages
from loopbot.proof.identity import in_words
from loopbot.proof.judge.reruns import RUNS_TO_SEE_A_PASS, Reruns
from loopbot.proof.outcome import CANNOT_RUN, Outcome, Outcomes, Tally, share_failing
from loopbot.proof.packages import try_each_alone
from loopbot.proof.run import Run, usual_run
from loopbot.proof.suite import Suite

LOOK_BACK = 10  # commits
_TOO_MANY = "and recent commits fare no better. If they are known to fail, list them under `quarantine`."
_NO_SIGN_OF_WORKING = "This gate has not been seen to work here, on this commit or a recent one."


class Health(Struct, frozen=True):
    state: Literal["green", "red", "setup"]
    evidence: str = ""
    failing: list[str] = []  # the tests, or a gate that names none, which a repair could mend
    others_go_on: bool = False  # every failure is a named test, which a change's proof can leave out


def health(commit: str, collector: Collector) -> Health:
    """Red means that a test failed every time, or that a gate which names no test failed twice running."""
    red = []
    try:
        require_packages(collector.store, commit, collector.config)
        gates = all_gates(collector.config, "v0", "v1")
        with collector.pool.open():
            collector.begin(usual_run(collector.config, commit, gate, commit) for gate in gates)
            for gate in gates:
                if (found := _of_gate(commit, gate, collector)).state != "green":
                    collector.stage.large_files.require_all()
                if found.state == "setup":
                    return found
                red += [found] if found.state == "red" else []
        suites = {gate: collector.outcome(commit, gate, commit) for gate in all_gates(collector.config, "v1")}
        share = share_failing(suites.values())
        if share and red and not _failed_less_lately(commit, suites, collector):
            return Health("setup", f"{share} fail, {_TOO_MANY}\n{red[-1].evidence}")
        try_each_alone(commit, collector)
    except (SetupFailed, BrokenSetUp) as error:
        return Health("setup", redact(str(error)))
    if not red:
        return Health("green")
    evidence = shorten("\n\n".join(each.evidence for each in red), 8000)
    failing = [test for each in red for test in each.failing]
    return Health("red", evidence, failing, not share and all(each.others_go_on for each in red))


def reruns_on(commit: str, gate: Gate, base: str, collector: Collector) -> Reruns:
    suite = Suite(Change(collector.store, commit, commit), collector.config)
    return Reruns(collector.seen, usual_run(collector.config, commit, gate, base), suite)


def sort_failures(reruns: Reruns, most_runs: int = RUNS_TO_SEE_A_PASS) -> tuple[list[str], dict[str, Tally]]:
    """The base's tests that fail every time, and the flaky ones with their counts. These are remembered."""
    failed = reruns.first.named("failed")
    steady = reruns.until_passed(failed, most_runs)
    flaky = {test: reruns.first.tally(test) for test in (*failed, *reruns.wavering) if test not in steady}
    for test in flaky:
        reruns.remember_as_flaky(test)
    return steady, flaky


def refusals_behind(reruns: Reruns, collector: Collector) -> str:
    """On the hosts that a failing gate asks for in vain, and does not ask for when it passes."""
    refusals = collector.refusals(reruns.run)
    if refusals and (passing := _one_that_passes(reruns, collector)):
        anyway = collector.refusals(passing)
        refusals = [each for each in refusals if each not in anyway]
    for sentence in refusals:
        collector.progress.say(sentence)
    return " ".join(refusals)


def _one_that_passes(reruns: Reruns, collector: Collector) -> Run | None:
    if reruns.first.explained:
        return replace(reruns.run, left_out=reruns.first.failed_names)
    recent = _recent_runs(reruns.run.tree.commit, reruns.run.gate, collector)
    return next((run for run, outcome in recent if outcome.ok), None)


def _of_gate(commit: str, gate: Gate, collector: Collector) -> Health:
    if not collector.outcome(commit, gate, commit).failing:
        return Health("green")
    reruns = reruns_on(commit, gate, commit, collector)
    outcome = reruns.first
    steady = sort_failures(reruns)[0] if outcome.names_its_failures else []
    if outcome.names_its_failures and not steady:
        return Health("green")
    output = reruns.output or collector.seen.again(reruns.run, outcome).output  # a stored result has none
    refusals = refusals_behind(reruns, collector)
    evidence = redact(
        f"{refusals or outcome.advice}\n{gate} {outcome.fault}.\n{shorten(output, 4000)}".lstrip()
    )
    has_run = bool(outcome.named("passed"))
    if outcome.exit in CANNOT_RUN or not (has_run or _has_passed_lately(commit, gate, collector)):
        return Health("setup", f"{_NO_SIGN_OF_WORKING}\n{evidence}")
    if refusals:  # no change to the code is known to mend that
        return Health("red" if outcome.explained else "setup", evidence, others_go_on=outcome.explained)
    failing = [f"{gate}: {in_words(test)}" for test in steady] or [str(gate)]
    return Health("red", evidence, failing, others_go_on=outcome.explained)


def _has_passed_lately(commit: str, gate: Gate, collector: Collector) -> bool:
    """Here, and under today's settings. Then the code broke it, and not the set-up."""
    outcomes = (outcome for _, outcome in _recent_runs(commit, gate, collector))
    return any(each.named("passed") or (each.ok and each.tests is None) for each in outcomes)


def _failed_less_lately(commit: str, suites: Outcomes, collector: Collector) -> bool:
    worst = max(suites, key=lambda gate: len(suites[gate].named("failed")))
    outcomes = (outcome for _, outcome in _recent_runs(commit, worst, collector))
    return any(each.named("passed") and not share_failing([each]) for each in outcomes)


def _recent_runs(commit: str, gate: Gate, collector: Collector) -> Iterator[tuple[Run, Outcome]]:
    if origin := collector.stage.upstream.origin:
        with suppress(ServiceError):
            origin.deepen(commit, LOOK_BACK)
    _, *earlier = collector.store.git("rev-list", "--first-parent", f"-{LOOK_BACK}", commit).split()
    for each in dict.fromkeys([*earlier[:1], *earlier[2:3], *earlier[-1:]]):
        with suppress(SetupFailed):
            run = usual_run(collector.config, each, gate, each)
            yield run, collector.pool[run]
