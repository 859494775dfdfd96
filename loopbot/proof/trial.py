"""One proof in the making: what has been run and found so far."""

from typing import Literal

from loopbot.core.config import Config
from loopbot.core.evidence import Finding, Proof, Ran, Tree
from loopbot.core.progress import Progress
from loopbot.core.text import shorten
from loopbot.core.tier import Tier
from loopbot.core.tokens import redact
from loopbot.proof.change import Change
from loopbot.proof.gates import Gates, Outcome
from loopbot.proof.suite import Suite
from loopbot.proof.terms import Terms


class Trial:
    def __init__(
        self, change: Change, config: Config, terms: Terms, gates: Gates, progress: Progress
    ) -> None:
        self.change, self.config, self.terms, self.gates = change, config, terms, gates
        self.suite = Suite(change, config)
        self.proof = Proof(
            required="V0", base=change.base, head=change.head, sandbox=gates.workspace.sandbox.description
        )
        self._progress = progress
        self._seen: set[tuple[str, str]] = set()

    def run(self, tier: Tier, command: str, commit: str, on: Tree) -> Outcome:
        reused = self.gates.knows(commit, command)
        outcome = self.gates.run(commit, command, trusted=commit == self.change.base)
        if (seen := (self.gates.key(commit), command)) not in self._seen:
            self._seen.add(seen)
            self.record(tier, command, on, outcome, reused)
        return outcome

    def record(self, tier: Tier, command: str, on: Tree, outcome: Outcome, reused: bool = False) -> None:
        ran = Ran(
            tier=tier,
            run=command,
            exit=outcome.exit,
            seconds=outcome.seconds,
            on=on,
            ok=outcome.ok,
            tests=None if outcome.tests is None else len(outcome.named("passed")),
            skipped=len(outcome.named("skipped")),
            flaky=outcome.flaky,
            reused=reused,
            output=redact(shorten(outcome.output, 4000))
            if on in ("change", "old tests on the change")
            else "",
        )
        self.proof.commands.append(ran)
        result = "flaky" if outcome.flaky else "passed" if outcome.ok else "failed"
        if on in ("canary", "new tests on the base"):
            result = "no failure" if outcome.ok else "failed, as it should"
        self._progress.say(
            f"{tier} {command} ({on}): {result}, {'known' if reused else f'{outcome.seconds:.1f} s'}"
        )
        if outcome.flaky:
            self.find("flaky", "", f"`{command}` failed and then passed on a rerun ({on}).", "note")

    def find(
        self, rule: str, path: str, message: str, effect: Literal["fails", "holds", "note"] = "fails"
    ) -> None:
        finding = Finding(rule, path, redact(message), effect)
        if finding not in self.proof.findings:
            self.proof.findings.append(finding)
