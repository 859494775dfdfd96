"""One change on trial: what the checks work with, and the log of what they ran."""

from collections.abc import Mapping

from loopbot.core.evidence import OF_THE_NEW_CODE, Finding, Ran, Tree
from loopbot.core.progress import Progress
from loopbot.core.settings.config import Config
from loopbot.core.settings.packages import Gate, Level, affected, gates_of
from loopbot.core.text import shorten
from loopbot.core.tier import Tier
from loopbot.core.tokens import redact
from loopbot.proof.change import Change
from loopbot.proof.collect import Gates, absent_packages
from loopbot.proof.identity import counterparts
from loopbot.proof.judge.excuses import Excuses, Remarks
from loopbot.proof.judge.reruns import Reruns
from loopbot.proof.outcome import Outcome
from loopbot.proof.placeholders import has_report
from loopbot.proof.suite import Suite
from loopbot.proof.terms import Terms


class Trial:
    def __init__(
        self, change: Change, config: Config, terms: Terms, gates: Gates, progress: Progress
    ) -> None:
        self.change, self.config, self.terms = change, config, terms
        self.suite = Suite(change, config)
        self.commands: list[Ran] = []
        self._remarks: Remarks = {}
        self.has_lanes = gates.lanes.count > 0
        self.sandbox = gates.workspace.sandbox
        touched = affected(
            config, [file.path for file in change.files if not config.is_bookkeeping(file.path)]
        )
        self.packages = touched.difference(absent_packages(change.store, change.head, config))
        self.removed_packages = sorted(
            touched - self.packages - {*absent_packages(change.store, change.base, config)}
        )
        self._gates, self._progress = gates, progress
        self._outcomes: dict[tuple[str, Gate], Outcome] = {}

    @property
    def excuses(self) -> list[Finding]:
        """What is to be said of the failures that did not count."""
        return list(self._remarks.values())

    def gates(self, *levels: Level) -> list[Gate]:
        """The top level's, and those of the packages that the change affects."""
        return gates_of(self.config, self.packages, *levels)

    def run(self, tier: Tier, gate: Gate, commit: str, on: Tree, seconds: float = 0) -> Outcome:
        """Once for each tree. On the new code, failures that are not its doing come back excused."""
        entry, base = (self._gates.memory.key(commit), gate), self.change.base
        if entry not in self._outcomes:
            reused = self._gates.knows(commit, gate, base)
            outcome = self._gates.run(commit, gate, base, seconds)
            if on in OF_THE_NEW_CODE and (outcome.flaky or (outcome.explained and not outcome.ok)):
                outcome = self._excused(tier, gate, commit, outcome)
            self._outcomes[entry] = outcome
            self._log(tier, gate, on, outcome, reused)
        return self._outcomes[entry]

    def run_early(self, lane: int, gate: Gate, commit: str, seconds: float = 0) -> None:
        """For a tree that mixes the two sides. The change's own and the base's run in the main workspace."""
        if self._is_mixed(commit):
            self._gates.run_early(lane, commit, gate, self.change.base, seconds)

    def built(self, commit: str) -> str:
        """A tree that mixes the two sides, on which the `v0` gates will now run before any test."""
        if self._is_mixed(commit):
            self._gates.builds.put_first_on(commit)
        return commit

    def partial_on(self, commit: str) -> list[Gate]:
        """The `v0` gates that may have built less on this tree than on the change."""
        return self._gates.partial_on(commit, self.change.base)

    def run_without(self, quick: list[Gate], gate: Gate, commit: str, seconds: float = 0) -> Outcome:
        """After any other gate that may be its build. For comparison only, so it is not logged."""
        suites = self.gates("v1")
        earlier = suites[: suites.index(gate)] if gate in suites else []
        first = [each for each in self._gates.builds.suspects if each not in quick]
        first += [each for each in earlier if not has_report(each.run)]
        return self._gates.run_anew(first, commit, gate, self.change.base, seconds)

    def _is_mixed(self, commit: str) -> bool:
        key = self._gates.memory.key
        return key(commit) not in (key(self.change.head), key(self.change.base))

    def run_canary(self, gate: Gate, commit: str, files: Mapping[str, bytes]) -> Outcome:
        """Run once, with some files replaced."""
        outcome = self._gates.run_altered(commit, gate, self.change.base, files)
        self._log("V2", gate, "canary", outcome, reused=False)
        return outcome

    def look_again(self, gate: Gate, failed: list[str]) -> None:
        """At the change's tests that failed beside a canary, since they may be flaky."""
        plain = self.run("V2", gate, self.change.head, "change")
        same = counterparts(failed, plain.named("passed"))
        if tests := [test for test in same.values() if not plain.tally(test).failed]:
            self._remarks |= self._excuses(gate, self.change.head, tests).look_again(tests)

    def reruns(self, gate: Gate, commit: str) -> Reruns:
        return Reruns(self._gates, commit, gate, self.change.base)

    def on_base(self, gate: Gate) -> Outcome:
        """For comparison only, so it is not logged."""
        return self._gates.run(self.change.base, gate, self.change.base)

    def require_working_base(self) -> None:
        """Raises if what was unavailable to the change is so to the base too."""
        self._gates.require_ready(self.change.base)
        for gate in self.gates("v0", "v1") if self.config.services else ():
            self.on_base(gate)

    def _excused(self, tier: Tier, gate: Gate, commit: str, outcome: Outcome) -> Outcome:
        is_a_gate = gate in self.gates("v0", "v1", "v2")
        if outcome.flaky and (tier == "V0" or not is_a_gate):
            message = f"{gate} failed and then passed on a rerun."
            self._remarks[message] = Finding("flaky", "", message, "note")
            return outcome
        # A repair, and a task's own command, are there to turn a failure green.
        may_fail_already = not self.terms.repair and gate.run not in self.terms.commands
        outcome, remarks = self._excuses(gate, commit, outcome.named("failed")).weigh(may_fail_already)
        # What `focused` finds failing already, the whole suite will list in full.
        self._remarks |= {
            key: each for key, each in remarks.items() if is_a_gate or each.rule != "failing-already"
        }
        return outcome

    def _excuses(self, gate: Gate, commit: str, tests: list[str]) -> Excuses:
        """A narrower command is weighed against the `v1` gate that has these tests."""
        reference = gate
        if gate not in self.gates("v0", "v1", "v2"):
            gates = [each for each in self.gates("v1") if each.package == gate.package] or self.gates("v1")
            having = (each for each in gates if counterparts(tests, self.on_base(each).tests or ()))
            reference = next(having, next(iter(gates), gate))
        return Excuses(self._gates, self.suite, gate, commit, reference)

    def _log(self, tier: Tier, gate: Gate, on: Tree, outcome: Outcome, reused: bool) -> None:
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
        self._progress.say(f"{tier} {ran.label} ({on}): {result}, {took}")
