"""One change on trial: what the checks work with, and the log of what they ran."""

from collections.abc import Mapping

from loopbot.core.config import Config
from loopbot.core.evidence import OF_THE_NEW_CODE, Ran, Tree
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
        self.change, self.config, self.terms = change, config, terms
        self.suite = Suite(change, config)
        self.commands: list[Ran] = []
        self._gates, self._progress = gates, progress
        self._logged: set[tuple[str, str]] = set()

    def run(self, tier: Tier, command: str, commit: str, on: Tree) -> Outcome:
        reused = self._gates.knows(commit, command)
        outcome = self._gates.run(commit, command, trusted=commit == self.change.base)
        if (entry := (self._gates.key(commit), command)) not in self._logged:
            self._logged.add(entry)
            self._log(tier, command, on, outcome, reused)
        return outcome

    def run_canary(self, command: str, commit: str, files: Mapping[str, bytes]) -> Outcome:
        """Run once, with some files replaced."""
        outcome = self._gates.run_altered(commit, files, command)
        self._log("V2", command, "canary", outcome, reused=False)
        return outcome

    def _log(self, tier: Tier, command: str, on: Tree, outcome: Outcome, reused: bool) -> None:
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
            output=redact(shorten(outcome.output, 4000)) if on in OF_THE_NEW_CODE else "",
        )
        self.commands.append(ran)
        if on in ("canary", "new tests on the base"):
            result = "no failure" if outcome.ok else "failed, as it should"
        else:
            result = "flaky" if outcome.flaky else "passed" if outcome.ok else "failed"
        took = "known" if reused else f"{outcome.seconds:.1f} s"
        self._progress.say(f"{tier} {command} ({on}): {result}, {took}")
