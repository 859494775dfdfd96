"""The evaluator's checks, run offline on clean trees of the base and of the change."""

import math
import time
from collections.abc import Iterable
from contextlib import closing

from msgspec import Struct

from loopbot.core.errors import SetupFailed
from loopbot.core.evidence import Proof
from loopbot.core.secrets import scrub
from loopbot.core.text import shorten
from loopbot.core.verdict import Check, Ending
from loopbot.sandbox.access import Access
from loopbot.sandbox.install.installer import Installer, Recipe
from loopbot.sandbox.work_tree import WorkTree

LEAST_SECONDS = 60  # for one run, unless `limits.gate_minutes` is less
GATE_FACTOR = 2  # or this many times what the change's gates took
MOST_BYTES = 1_000_000
MOST_CHARACTERS = 8000  # of a command
_ACCESS = Access(services=True, offline=True, most_bytes=MOST_BYTES)


class Seen(Struct, frozen=True):
    ending: Ending
    output: str = ""


class EvaluatorChecks:
    """Nothing that one run writes reaches another."""

    def __init__(self, installer: Installer, proof: Proof, secrets: Iterable[str]) -> None:
        self._installer, self._proof, self._secrets = installer, proof, tuple(secrets)
        gates = sum(ran.seconds for ran in proof.commands if ran.on == "change")
        most = installer.stage.config.limits.gate_minutes * 60
        self._seconds = min(max(LEAST_SECONDS, GATE_FACTOR * gates), most)
        self._known: dict[tuple[str, str, int], Seen] = {}

    def on_both(self, command: str) -> tuple[Seen, Seen]:
        return self._run(command, self._proof.base), self._run(command, self._proof.head)

    def check(self, commands: Iterable[str], seconds: float) -> dict[str, Check]:
        """All run on the change first, which is what a criterion needs. None starts after `seconds`."""
        deadline, distinct = time.monotonic() + seconds, list(dict.fromkeys(commands))
        on_change = {command: self._run(command, self._proof.head, deadline) for command in distinct}
        failures_first = sorted(distinct, key=lambda command: on_change[command].ending == "passes")
        return {command: self._compared(command, on_change[command], deadline) for command in failures_first}

    def _compared(self, command: str, here: Seen, deadline: float) -> Check:
        base, head = self._proof.base, self._proof.head
        output = "" if here.ending == "passes" else shorten(here.output, 1500)
        if here.ending not in ("passes", "fails"):
            return Check(command, "was not run", here.ending, output)
        before = self._run(command, base, deadline)
        if (before.ending, here.ending) == ("passes", "fails"):  # a regression must show twice
            again = [self._run(command, commit, deadline, turn=2).ending for commit in (base, head)]
            if again[0] == "fails" or again[1] == "passes":
                return Check(command, "is flaky", "is flaky", output)
        return Check(command, before.ending, here.ending, output)

    def _run(self, command: str, commit: str, deadline: float = math.inf, turn: int = 1) -> Seen:
        key = (command, commit, turn)
        if key not in self._known and time.monotonic() < deadline:
            self._known[key] = self._run_afresh(command, commit)
        return self._known.get(key, Seen("was not run", "There was no time left for it."))

    def _run_afresh(self, command: str, commit: str) -> Seen:
        if len(command) > MOST_CHARACTERS or "\0" in command:
            return Seen("was not run", f"A check is text, of at most {MOST_CHARACTERS:,} characters.")
        installer, stage = self._installer, self._installer.stage
        stage.progress.doing(f"check: {scrub(command, self._secrets)}")
        try:
            layers = installer.prepared(Recipe(commit)).layers
            refs = installer.checkouts.refs(commit, hides_the_change=True)
            with closing(WorkTree(stage, (refs, *layers))) as tree:
                result = tree.run(command, _ACCESS, self._seconds)
        except SetupFailed as error:
            return Seen("was not run", scrub(str(error), self._secrets))
        output = scrub(result.output, self._secrets).replace(f"{tree.room.tree}/", "")
        if result.timed_out or result.flooded:
            return Seen("does not finish" if result.timed_out else "floods its output", output)
        return Seen("fails" if result.exit else "passes", output)
