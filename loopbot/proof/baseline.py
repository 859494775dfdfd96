"""Whether a commit is green, red, or cannot be judged in this set-up."""

from typing import Literal

from msgspec import Struct

from loopbot.core.errors import SetupFailed
from loopbot.core.settings.packages import Gate, all_gates
from loopbot.core.text import shorten
from loopbot.core.tokens import redact
from loopbot.proof.collect import Gates, require_packages
from loopbot.proof.identity import in_words
from loopbot.proof.judge.reruns import RUNS_TO_SEE_A_PASS, Reruns
from loopbot.proof.outcome import Tally
from loopbot.proof.reports.outcomes import is_missing_a_program


class Health(Struct, frozen=True):
    state: Literal["green", "red", "setup"]
    evidence: str = ""
    failing: list[str] = []  # the tests, or a gate that names none
    others_go_on: bool = False  # every failure is a named test, which a change's proof can leave out


def health(commit: str, gates: Gates) -> Health:
    """Red means that a test failed every time, or that a gate which names no test failed twice running."""
    try:
        require_packages(gates.store, commit, gates.config)
        red = []
        for gate in all_gates(gates.config, "v0", "v1"):
            found = _of_gate(commit, gate, gates)
            if found.state == "setup":
                return found
            red += [found] if found.state == "red" else []
    except SetupFailed as error:
        return Health("setup", redact(str(error)))
    if not red:
        return Health("green")
    evidence = shorten("\n\n".join(each.evidence for each in red), 8000)
    failing = [test for each in red for test in each.failing]
    return Health("red", evidence, failing, all(each.others_go_on for each in red))


def sort_failures(
    reruns: Reruns, gate: Gate, gates: Gates, most_runs: int = RUNS_TO_SEE_A_PASS
) -> tuple[list[str], dict[str, Tally]]:
    """The base's tests that fail every time, and the flaky ones with their counts. These are remembered."""
    failed = reruns.first.named("failed")
    steady = reruns.until_passed(failed, most_runs)
    flaky = {test: reruns.first.tally(test) for test in (*failed, *reruns.wavering) if test not in steady}
    for test, tally in flaky.items():
        gates.memory.note_flake(gate, test, tally)
    return steady, flaky


def _of_gate(commit: str, gate: Gate, gates: Gates) -> Health:
    reruns = Reruns(gates, commit, gate, commit)
    outcome, cause = reruns.first, reruns.first.cause
    if outcome.ok or outcome.ran_nothing:
        return Health("green")
    blocks_all = cause and (cause.is_general or not outcome.explained)
    steady = sort_failures(reruns, gate, gates)[0] if outcome.explained and not blocks_all else []
    output = reruns.output or gates.run_afresh(commit, gate, commit).output  # a stored result has none
    evidence = redact(f"{gate} {outcome.fault}.\n{shorten(output, 4000)}")
    if cause and blocks_all:
        return Health("setup", f"{cause.what} {cause.remedy}\n{evidence}")
    if (is_missing_a_program(outcome) and not outcome.named("failed")) or (
        outcome.problem and not outcome.exit
    ):
        return Health("setup", evidence)
    if not outcome.explained:
        return Health("red", evidence, [str(gate)])
    if cause or not steady:  # no repair could give a test the network
        return Health("green")
    return Health("red", evidence, [f"{gate}: {in_words(test)}" for test in steady], others_go_on=True)
