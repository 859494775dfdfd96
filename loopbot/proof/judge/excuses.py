"""Which of a gate's failures are not the change's doing: those that the base has already, and flakes."""

from msgspec.structs import replace

from loopbot.core.evidence import Finding
from loopbot.core.settings.packages import Gate
from loopbot.core.text import count
from loopbot.proof.collect import Gates
from loopbot.proof.identity import counterparts
from loopbot.proof.judge.reruns import RUNS_TO_CONFIRM_A_FAILURE, RUNS_TO_SEE_A_PASS, Reruns
from loopbot.proof.outcome import WHOLE_GATE, Excuse, Outcome, Tally
from loopbot.proof.suite import Suite

MOST_NAMED = 20
MOST_FLAKY_AT_ONCE = 10  # when more fail twice running, luck is not what they lack
PLAUSIBLE = 0.05

Remarks = dict[str, Finding]  # by subject, so that a test which several gates run is named once


class Excuses:
    """For one run of a gate on the new code, against a run on the base that has the same tests."""

    def __init__(self, gates: Gates, suite: Suite, gate: Gate, commit: str, reference: Gate) -> None:
        self._gates, self._suite, self._gate, self._reference = gates, suite, gate, reference
        base = suite.change.base
        self._here, self._there = Reruns(gates, commit, gate, base), Reruns(gates, base, reference, base)
        on_base = self._there.first.tests or {}
        same = counterparts(self._here.first.tests or (), on_base)
        self._old = {ours: theirs for ours, theirs in same.items() if on_base[theirs] != "skipped"}

    def weigh(self, may_fail_already: bool) -> tuple[Outcome, Remarks]:
        """The outcome with what is excused marked so, and what is to be said of that."""
        outcome = self._here.first
        if outcome.flaky:
            self._old[WHOLE_GATE] = WHOLE_GATE
            return outcome, self._about_flakes([WHOLE_GATE])
        failed = outcome.named("failed")
        on_both = self._steady_on_base(failed)
        already = on_both if may_fail_already and self._is_comparable(failed) else []
        flaky = self._flaky([test for test in failed if test not in on_both])
        excused: dict[str, Excuse] = dict.fromkeys(already, "failing already")
        excused |= dict.fromkeys(flaky, "flaky")
        remarks = self._about_failing(already) | self._about_flakes([*flaky, *self._here.wavering])
        return replace(outcome, excused=excused), remarks

    def look_again(self, tests: list[str]) -> Remarks:
        """At tests that passed in this run, and failed in one whose result cannot count."""
        self._here.until_failed(tests, RUNS_TO_SEE_A_PASS)
        return self._about_flakes(self._here.wavering)

    def _steady_on_base(self, failed: list[str]) -> list[str]:
        """One failure there is not enough: a change may have broken a flaky test for good."""
        suspects = [test for test in failed if test in self._old and self._on_base(test).failed]
        steady = set(
            self._there.until_passed([self._old[test] for test in suspects], RUNS_TO_CONFIRM_A_FAILURE)
        )
        return [test for test in suspects if self._old[test] in steady]

    def _is_comparable(self, failed: list[str]) -> bool:
        """The base's run was whole too, and the same failures have not led to another exit code."""
        here, there = self._here.first, self._there.first
        are_the_same = {self._old.get(test) for test in failed} == set(there.named("failed"))
        has_more_to_it = are_the_same and self._gate == self._reference and here.exit != there.exit
        return there.explained and not has_more_to_it and not (there.cause and there.cause.is_general)

    def _flaky(self, failed: list[str]) -> list[str]:
        """Those that pass on a rerun. A new test gets one."""
        still = self._here.until_passed(failed, most=2)
        if len(still) <= MOST_FLAKY_AT_ONCE and all(test in self._old for test in still):
            still = self._here.until_passed(still)
        passed = [test for test in failed if test not in still]
        if not self._here.was_narrowed:
            return passed
        # Passing alone shows little: the change may make another test spoil this one, every time.
        unproven = [test for test in passed if not self._flakes_on_base(test)]
        self._here.first.tallies.update({test: Tally(1, 1) for test in unproven})
        spoilt = self._here.until_passed(unproven, RUNS_TO_SEE_A_PASS, whole=True)
        return [test for test in passed if test not in spoilt]

    def _on_base(self, test: str) -> Tally:
        return self._there.first.tally(self._old[test])

    def _flakes_on_base(self, test: str) -> bool:
        if test not in self._old:
            return False
        memory, theirs = self._gates.memory, self._old[test]
        if not self._there.until_failed([theirs]):
            if self._on_base(test).has_passed:
                memory.note_flake(self._reference, theirs, self._on_base(test))
            return True
        # A rare flake may not show again. One that was common, and no longer shows, has been mended.
        known = memory.known_flake(self._reference, theirs)
        return bool(known and (1 - known.failed / known.runs) ** self._on_base(test).runs > PLAUSIBLE)

    def _about_flakes(self, tests: list[str]) -> Remarks:
        self._there.until_failed([self._old[test] for test in tests if test in self._old])
        found = sorted(map(self._about_flake, tests), key=lambda remark: remark[1].effect)  # holds first
        return dict(found[:MOST_NAMED])

    def _about_flake(self, test: str) -> tuple[str, Finding]:
        name = self._name(test) if test != WHOLE_GATE else str(self._gate)
        counts = f"it failed {self._here.first.tally(test)} here"
        counts += f", and {self._on_base(test)} on the base" if test in self._old else ""
        if not self._flakes_on_base(test):
            message = f"{name} is flaky here and was not on the base: {counts}."
            if self._gates.lanes.are_in_use:
                message += " If it fails on a busy machine, set `limits.jobs: 1`."
            return f"new flake {name}", Finding("flaky", "", message, "holds")
        known = "is flaky on the base too" if self._on_base(test).failed else "is a known flake"
        return f"old flake {name}", Finding(
            "flaky", "", f"{name} {known}, so it does not count: {counts}.", "note"
        )

    def _about_failing(self, tests: list[str]) -> Remarks:
        if not tests:
            return {}
        more = f", and {count(len(tests) - MOST_NAMED, 'other')}" if len(tests) > MOST_NAMED else ""
        names = ", ".join(self._name(test) for test in tests[:MOST_NAMED])
        listed = f"Failing already on the base, so not counted: {names}{more}."
        findings = [Finding("failing-already", "", listed, "note")]
        here, there = self._here.first.symptoms, self._there.first.symptoms
        changed = [t for t in tests if here.get(t) != there.get(self._old[t]) and not self._on_base(t).varies]
        for name in map(self._name, changed[:MOST_NAMED]):
            message = f"{name} fails on the base too, but in another way, so it may hide a new fault."
            findings.append(Finding("fails-differently", "", message, "holds"))
        return {finding.message: finding for finding in findings}

    def _name(self, test: str) -> str:
        return self._suite.label(test, self._gate.package, self._here.first.tests or ())
