"""One change on trial: what the checks work with, and the log of what they saw."""

from functools import cached_property, partial

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.evidence import OF_THE_NEW_CODE, Finding, Ran, Side
from loopbot.core.progress import Progress
from loopbot.core.settings.packages import Gate, Level, gates_before, gates_of, parts
from loopbot.core.text import shorten
from loopbot.core.tier import Tier
from loopbot.core.tokens import redact
from loopbot.proof.change import Change, File
from loopbot.proof.identity import counterparts, name_of
from loopbot.proof.judge.excuses import Excuses, Remarks
from loopbot.proof.judge.focus import focus
from loopbot.proof.judge.observations import Observations
from loopbot.proof.judge.reruns import Reruns
from loopbot.proof.outcome import Outcome
from loopbot.proof.run import Run, Tree
from loopbot.proof.suite import Suite
from loopbot.proof.terms import Terms


class Packages(Struct, frozen=True):
    to_run: list[str] = []
    skipped: list[str] = []
    removed: list[str] = []


class Trial:
    def __init__(
        self, change: Change, terms: Terms, packages: Packages, seen: Observations, progress: Progress
    ) -> None:
        self.change, self.terms, self.packages, self.seen = change, terms, packages, seen
        self.config, self.suite, self.progress = seen.config, Suite(change, seen.config), progress
        self.top: Tier = terms.tier or "V3"
        self.commands: list[Ran] = []
        self.outcomes: dict[Run, Outcome] = {}
        self._remarks: Remarks = {}

    @property
    def excuses(self) -> list[Finding]:
        """What is to be said of the failures that did not count."""
        return list(self._remarks.values())

    def gates(self, *levels: Level) -> list[Gate]:
        """The top level's, and those of the packages that are not skipped."""
        return gates_of(self.config, self.packages.to_run, *levels)

    def run_of(self, gate: Gate, tree: Tree) -> Run:
        return Run(tree, gate, self.change.base, gates_before(self.config, gate))

    @cached_property
    def focused(self) -> list[Gate]:
        """For each package whose `focused` can run the change's tests, that command."""
        return self.focused_on(self.suite.runnable, self.suite.head)

    def focused_on(self, files: list[File], tree: Tree) -> list[Gate]:
        def run(gate: Gate) -> Outcome:
            return self.seen.results[replace(self.run_of(gate, tree), hides_the_change=True)]

        groups, own = self.suite.by_package(files), parts(self.config)
        found = (focus(Gate(own[package].focused, package), groups[package], run) for package in groups)
        return [gate for gate in found if gate]

    def on_change(self, tier: Tier, gate: Gate) -> Outcome:
        return self.observe(tier, self.run_of(gate, self.suite.head), "change")

    def on_base(self, gate: Gate) -> Outcome:
        """For comparison only, so it is not logged."""
        return self.seen.of(self.run_of(gate, self.suite.base))

    def observe(self, tier: Tier, run: Run, side: Side) -> Outcome:
        """Once for each run. On the new code, failures that are not its doing come back excused."""
        if run not in self.outcomes:
            is_new_code, reused = side in OF_THE_NEW_CODE, self.seen.settled.get(run) is not None
            is_no_news = partial(self.fails_on_the_base, run.gate) if is_new_code else None
            outcome = self.seen.of(run, is_no_news)
            if is_new_code and (outcome.flaky or outcome.doubted or outcome.names_its_failures):
                outcome = self._excused(tier, run, outcome)
            self.outcomes[run] = outcome
            if not (run.hides_the_change and side == "change" and self._is_a_gate(run.gate)):  # it has a row
                self.log(tier, run.gate, side, outcome, reused)
        return self.outcomes[run]

    def look_again(self, run: Run, failed: list[str]) -> None:
        """At tests that passed in this run and failed beside a canary, since they may be flaky."""
        plain = self.observe("V2", run, "change")
        same = counterparts(failed, plain.named("passed"))
        if tests := [test for test in same.values() if not plain.tally(test).failed]:
            self._remarks |= self._excuses(run, tests).look_again(tests)

    def failing_on_the_new_code(self) -> list[str]:
        runs = [
            run for run in self.outcomes if run.tree.commit == self.change.head and not run.is_meant_to_fail
        ]
        return sorted({name_of(test) for run in runs for test in self.outcomes[run].named("failed")})

    def reruns(self, run: Run) -> Reruns:
        return Reruns(self.seen, run, self.suite)

    def _is_a_gate(self, gate: Gate) -> bool:
        return gate in self.gates("v0", "v1", "v2")

    def fails_on_the_base(self, gate: Gate, outcome: Outcome) -> bool:
        """Each of its failures does, and in the same way."""
        if not outcome.names_its_failures:
            return False
        before = self.on_base(self._reference(gate, list(outcome.symptoms))).symptoms
        same = counterparts(outcome.symptoms, before)
        return all(before.get(same.get(test, "")) == how for test, how in outcome.symptoms.items())

    def _excused(self, tier: Tier, run: Run, outcome: Outcome) -> Outcome:
        gate, is_a_gate = run.gate, self._is_a_gate(run.gate)
        if outcome.ok and not outcome.tests and (tier == "V0" or not is_a_gate):
            message = f"{gate} failed and then passed on a rerun."
            self._remarks[message] = Finding("flaky", "", message, "note")
            return outcome
        # A repair, and a task's own command, are there to turn a failure green.
        may_fail_already = not self.terms.repair and gate.run not in self.terms.commands
        outcome, remarks = self._excuses(run, [*outcome.symptoms, *outcome.doubted]).weigh(may_fail_already)
        # Of an old failure that `focused` meets, the whole suite will speak.
        unsaid = () if is_a_gate else ("failing-already", "unexcused")
        self._remarks |= {key: each for key, each in remarks.items() if each.rule not in unsaid}
        return outcome

    def _excuses(self, run: Run, tests: list[str]) -> Excuses:
        on_base = self.run_of(self._reference(run.gate, tests), self.suite.base)
        return Excuses(self.reruns(run), self.reruns(on_base), self.suite)

    def _reference(self, gate: Gate, tests: list[str]) -> Gate:
        """A narrower command is weighed against the `v1` gate that has these tests, or else their files on the base."""
        if self._is_a_gate(gate):
            return gate
        gates = [each for each in self.gates("v1") if each.package == gate.package] or self.gates("v1")
        old_files = [
            file for file in self.suite.by_package(self.suite.runnable).get(gate.package, ()) if file.before
        ]
        gates += self.focused_on(old_files, self.suite.head)
        best, most = next(iter(gates), gate), 0
        for each in gates:
            found = len(counterparts(tests, self.on_base(each).tests or ())) if most < len(tests) else 0
            if found > most:
                best, most = each, found
        return best

    def log(self, tier: Tier, gate: Gate, on: Side, outcome: Outcome, reused: bool = False) -> None:
        excuses = list(outcome.excused.values())
        ran = Ran(
            tier=tier,
            run=gate.run,
            package=gate.package,
            exit=outcome.exit,
            seconds=outcome.seconds,
            on=on,
            ok=outcome.ok,
            tests=None if outcome.tests is None else len(outcome.named("passed")),
            skipped=len(outcome.named("skipped")),
            failing_already=excuses.count("failing already"),
            quarantined=len(outcome.quarantined),
            flaky=outcome.flaky or "flaky" in excuses,
            reused=reused,
            output=redact(shorten(outcome.output, 4000)) if on in OF_THE_NEW_CODE else "",
        )
        self.commands.append(ran)
        if on in ("canary", "new tests on the base"):
            expected = "failed, as it should" if on != "canary" or outcome.named("failed") else "did not run"
            result = "no failure" if outcome.ok else expected
        else:
            result = "flaky" if ran.flaky else "passed" if outcome.ok else "failed"
        took = "known" if reused else f"{outcome.seconds:.1f} s"
        self.progress.say(f"{tier} {ran.label} ({on}): {result}, {took}")
