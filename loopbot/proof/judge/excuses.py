"""Which of a gate's failures are not the change's doing: those that the base has already, and flakes."""

from msgspec.structs import replace

from loopbot.core.evidence import Finding
from loopbot.core.text import in_a_row
from loopbot.proof.identity import counterparts
from loopbot.proof.judge.reruns import RUNS_TO_CONFIRM_A_FAILURE, RUNS_TO_SEE_A_PASS, Reruns
from loopbot.proof.outcome import WHOLE_GATE, Excuse, Outcome, Tally
from loopbot.proof.suite import Suite

MOST_NAMED = 20
MOST_FLAKY_AT_ONCE = 10  # when more fail twice running, luck is not what they lack
RUNS_TO_CLEAR_A_DOUBT = 6  # of a test that failed beside other runs, and then passed alone
PLAUSIBLE = 0.05

Remarks = dict[str, Finding]  # by subject, so that a test which several gates run is named once


class Excuses:
    """For one run of a gate on the new code, against a run on the base that has the same tests."""

    def __init__(self, here: Reruns, there: Reruns, suite: Suite) -> None:
        self._here, self._there, self._suite = here, there, suite
        self._gate, on_base = here.run.gate, there.first.tests or {}
        same = counterparts(here.first.tests or (), on_base)
        self._old = {ours: theirs for ours, theirs in same.items() if on_base[theirs] != "skipped"}
        self._old[WHOLE_GATE] = WHOLE_GATE

    def weigh(self, may_fail_already: bool) -> tuple[Outcome, Remarks]:
        """The outcome with what is excused marked so, and what is to be said of that."""
        outcome = self._here.first
        if outcome.flaky:
            return outcome, self._about_flakes([WHOLE_GATE])
        failed = outcome.named("failed")
        on_both = self._steady_on_base(failed)
        already = on_both if may_fail_already and self._there.first.names_its_failures else []
        flaky = self._flaky([test for test in failed if test not in on_both])
        excused: dict[str, Excuse] = dict.fromkeys(already, "failing already")
        excused |= dict.fromkeys(flaky, "flaky")
        if len(excused) == len(failed):  # or it fails anyway
            self._here.until_failed(outcome.doubted, RUNS_TO_CLEAR_A_DOUBT)
        remarks = self._about_failing(already) | self._about_flakes([*flaky, *self._here.wavering])
        return self._unless_it_hides_more(replace(outcome, excused=excused), remarks)

    def _unless_it_hides_more(self, outcome: Outcome, remarks: Remarks) -> tuple[Outcome, Remarks]:
        """An excuse counts only if the gate exits 0 with those tests left out."""
        if outcome.ok or outcome.named("failed"):
            return outcome, remarks
        there, names = self._there.first, in_a_row(list(outcome.symptoms), 5, self._name)
        if outcome.fails_without_them and (there.ok or there.explained):
            problem = f"still fails with {names} left out, as it does not on the base"
            return replace(outcome, problem=problem), remarks
        why = "it fails even without" if outcome.fails_without_them else "it could not be told to leave out"
        message = f"{self._gate} may hide a new fault behind an old one, since {why} {names}."
        remarks[message] = Finding("unexcused", "", message, "holds")
        return replace(outcome, explained=True), remarks

    def look_again(self, tests: list[str]) -> Remarks:
        """At tests that passed in this run, and failed in one whose result cannot count."""
        self._here.until_failed(tests, RUNS_TO_SEE_A_PASS)
        return self._about_flakes(self._here.wavering)

    def _steady_on_base(self, failed: list[str]) -> list[str]:
        """One failure there is not enough: a change may have broken a flaky test for good."""
        suspects = [test for test in failed if test in self._old and self._on_base(test).failed]
        theirs = [self._old[test] for test in suspects]
        steady = set(self._there.until_passed(theirs, RUNS_TO_CONFIRM_A_FAILURE))
        return [test for test in suspects if self._old[test] in steady]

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
        theirs = self._old[test]
        if not self._there.until_failed([theirs]):
            if self._on_base(test).has_passed:
                self._there.remember_as_flaky(theirs)
            return True
        # A rare flake may not show again. One that was common, and no longer shows, has been mended.
        known = flake.tally if (flake := self._there.remembered(theirs)) else None
        return bool(known and (1 - known.failed / known.runs) ** self._on_base(test).runs > PLAUSIBLE)

    def _about_flakes(self, tests: list[str]) -> Remarks:
        self._there.until_failed([self._old[test] for test in tests if test in self._old])
        return dict(map(self._about_flake, tests))

    def _about_flake(self, test: str) -> tuple[str, Finding]:
        name = self._name(test) if test != WHOLE_GATE else str(self._gate)
        counts = f"it failed {self._here.first.tally(test)} here"
        counts += f", and {self._on_base(test)} on the base" if test in self._old else ""
        if not self._flakes_on_base(test):
            message = f"{name} is flaky here and was not on the base: {counts}."
            return f"new flake {name}", Finding("flaky", "", message, "holds")
        known = "is flaky on the base too" if self._on_base(test).failed else "is a known flake"
        message = f"{name} {known}, so it does not count: {counts}."
        return f"old flake {name}", Finding("flaky", "", message, "note")

    def _about_failing(self, tests: list[str]) -> Remarks:
        if not tests:
            return {}
        listed = f"Failing already on the base, so not counted: {in_a_row(tests, MOST_NAMED, self._name)}."
        findings = [Finding("failing-already", "", listed, "note")]
        here, there = self._here.first.symptoms, self._there.first.symptoms
        changed = [t for t in tests if here.get(t) != there.get(self._old[t]) and not self._on_base(t).varies]
        for name in map(self._name, changed):
            message = f"{name} fails on the base too, but in another way, so it may hide a new fault."
            findings.append(Finding("fails-differently", "", message, "holds"))
        return {finding.message: finding for finding in findings}

    def _name(self, test: str) -> str:
        return self._suite.label(test, self._gate.package, self._here.first.tests or ())
