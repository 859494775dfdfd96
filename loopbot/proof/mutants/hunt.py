"""Running the tests on one mutant, in a clean tree like any gate's, within the time that is left."""

import re
import time
from collections.abc import Sequence
from enum import Enum, auto
from itertools import takewhile

from loopbot.core.errors import SetupFailed
from loopbot.core.settings.packages import Gate
from loopbot.proof.collect import Gates
from loopbot.proof.identity import counterparts
from loopbot.proof.judge.trial import Trial
from loopbot.proof.languages import DID_NOT_LOAD, LANGUAGES
from loopbot.proof.outcome import Outcome

HANG_FACTOR = 5  # times what the same command took to pass
LEAST_HANG_SECONDS = 10


class Fate(Enum):
    CAUGHT = auto()
    SURVIVED = auto()
    NOT_BUILT = auto()  # or it failed without naming a test
    NOT_TRIED = auto()


class Hunt:
    """With one list of commands, all of which passed on the change."""

    def __init__(self, trial: Trial, gates: Gates, commands: Sequence[Gate], deadline: float) -> None:
        self._gates, self._change, self._deadline = gates, trial.change, deadline
        self._passes = {gate: trial.run("V1", gate, trial.change.head, "change") for gate in commands}
        self._on_change = [ran for ran in trial.commands if ran.on == "change"]
        self._suite = trial.gates("v1")
        # They passed after the `v0` gates, and may need what those built.
        self._works_alone: bool | None = None if trial.gates("v0") else True

    @property
    def seconds(self) -> float:
        return sum(outcome.seconds for outcome in self._passes.values())

    @property
    def is_usable(self) -> bool:
        return bool(self._passes) and self._works_alone is not False

    def fate_of(self, commit: str) -> Fate:
        """Afterwards `is_usable` may be false, and then the fate means nothing."""
        fate = self._run(commit)
        if self._works_alone is None and fate is not Fate.NOT_TRIED:
            unbroken = fate if fate is Fate.SURVIVED else self._run(self._change.head)
            if unbroken is Fate.NOT_TRIED:
                return unbroken
            self._works_alone = unbroken is Fate.SURVIVED
        return fate

    def _run(self, commit: str) -> Fate:
        if time.monotonic() >= self._deadline:
            return Fate.NOT_TRIED
        try:
            self._gates.workspace.prepare(commit, deadline=self._deadline)
            fates = (self._under(gate, commit) for gate in self._passes)
            return next((fate for fate in fates if fate is not Fate.SURVIVED), Fate.SURVIVED)
        except SetupFailed:
            return Fate.NOT_BUILT if time.monotonic() < self._deadline else Fate.NOT_TRIED

    def _under(self, gate: Gate, commit: str) -> Fate:
        passed, left = self._passes[gate], self._deadline - time.monotonic()
        if left <= 0:
            return Fate.NOT_TRIED
        # Those may have compiled what this gate must now compile for itself.
        earlier = takewhile(lambda ran: Gate(ran.run, ran.package) != gate, self._on_change)
        hang = max(HANG_FACTOR * passed.seconds, LEAST_HANG_SECONDS) + 2 * sum(ran.seconds for ran in earlier)
        steady = [test for test in passed.named("passed") if not self._is_flaky(test, passed)]
        is_all_green = "failed" not in (*(passed.tests or {}).values(), *passed.quarantined.values())
        is_steady = is_all_green and len(steady) == len(passed.named("passed")) and not passed.excused
        command = _to_first_failure(gate) if is_steady else gate
        outcome = self._gates.run_afresh(commit, command, self._change.base, min(hang, left))
        if outcome.timed_out:
            return Fate.CAUGHT if hang <= left else Fate.NOT_TRIED
        if _is_caught(steady, passed, outcome):
            return Fate.CAUGHT
        return Fate.SURVIVED if _ran_whole(steady, passed, outcome) else Fate.NOT_BUILT

    def _is_flaky(self, test: str, passed: Outcome) -> bool:
        is_known = any(self._gates.memory.known_flake(gate, test) for gate in self._suite)
        return is_known or passed.tally(test).failed > 0


def _to_first_failure(gate: Gate) -> Gate:
    command = gate.run
    for language in LANGUAGES:
        for whole, brief in language.first_failure.items():
            command = re.sub(whole, brief, command)
    return Gate(command, gate.package)


def _is_caught(steady: list[str], passed: Outcome, outcome: Outcome) -> bool:
    """By a test that passed on the change, and not because it could not import something."""
    same = counterparts(passed.tests or (), outcome.tests or ())
    failed = {same.get(test) for test in steady}.intersection(outcome.named("failed"))
    return any(not re.search(DID_NOT_LOAD, outcome.failures.get(test or "", "")[-1500:]) for test in failed)


def _ran_whole(steady: list[str], passed: Outcome, outcome: Outcome) -> bool:
    if outcome.ok or (passed.ran_nothing and outcome.ran_nothing):
        return True
    results = outcome.results_as_in(passed)
    return outcome.explained and all(results.get(test) == "passed" for test in steady)
