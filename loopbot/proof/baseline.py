"""Whether a commit is green, red, or cannot be judged in this set-up."""

from contextlib import suppress
from typing import Literal

from msgspec import Struct

from loopbot.core.errors import BrokenSetUp, ServiceError, SetupFailed
from loopbot.core.settings.packages import Gate, all_gates
from loopbot.core.text import shorten
from loopbot.core.tokens import redact
from loopbot.proof.change import Change
from loopbot.proof.collect import Collector, require_packages
from loopbot.proof.identity import in_words
from loopbot.proof.judge.reruns import RUNS_TO_SEE_A_PASS, Reruns
from loopbot.proof.outcome import CANNOT_RUN, Tally
from loopbot.proof.packages import try_each_alone
from loopbot.proof.run import usual_run
from loopbot.proof.suite import Suite

LOOK_BACK = 10  # commits
_NO_SIGN_OF_WORKING = "This gate has not been seen to work here, on this commit or a recent one."


class Health(Struct, frozen=True):
    state: Literal["green", "red", "setup"]
    evidence: str = ""
    failing: list[str] = []  # the tests, or a gate that names none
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
                if (found := _of_gate(commit, gate, collector)).state == "setup":
                    return found
                red += [found] if found.state == "red" else []
        try_each_alone(commit, collector)
    except (SetupFailed, BrokenSetUp) as error:
        return Health("setup", redact(str(error)))
    if not red:
        return Health("green")
    evidence = shorten("\n\n".join(each.evidence for each in red), 8000)
    failing = [test for each in red for test in each.failing]
    return Health("red", evidence, failing, all(each.others_go_on for each in red))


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


def _of_gate(commit: str, gate: Gate, collector: Collector) -> Health:
    if not collector.outcome(commit, gate, commit).failing:
        return Health("green")
    reruns = reruns_on(commit, gate, commit, collector)
    outcome = reruns.first
    steady = sort_failures(reruns)[0] if outcome.names_its_failures else []
    if outcome.names_its_failures and not steady:
        return Health("green")
    output = reruns.output or collector.seen.again(reruns.run, outcome).output  # a stored result has none
    evidence = redact(f"{outcome.advice}\n{gate} {outcome.fault}.\n{shorten(output, 4000)}".lstrip())
    has_run = bool(outcome.named("passed"))
    if outcome.exit in CANNOT_RUN or not (has_run or _has_passed_lately(commit, gate, collector)):
        return Health("setup", f"{_NO_SIGN_OF_WORKING}\n{evidence}")
    failing = [f"{gate}: {in_words(test)}" for test in steady] or [str(gate)]
    return Health("red", evidence, failing, others_go_on=outcome.explained)


def _has_passed_lately(commit: str, gate: Gate, collector: Collector) -> bool:
    """Here, and under today's settings. Then the code broke it, and not the set-up."""
    if origin := collector.stage.upstream.origin:
        with suppress(ServiceError):
            origin.deepen(commit, LOOK_BACK)
    _, *earlier = collector.store.git("rev-list", "--first-parent", f"-{LOOK_BACK}", commit).split()
    for each in dict.fromkeys([*earlier[:1], *earlier[2:3], *earlier[-1:]]):
        with suppress(SetupFailed):
            outcome = collector.pool[usual_run(collector.config, each, gate, each)]
            if outcome.named("passed") or (outcome.ok and outcome.tests is None):
                return True
    return False
