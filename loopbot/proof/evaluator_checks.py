"""The evaluator's commands, on the base and on the change. Each is run once, however often it is asked for."""

import math
import time
from collections.abc import Iterable
from itertools import islice

from msgspec.structs import replace

from loopbot.core.evidence import Proof
from loopbot.core.secrets import scrub
from loopbot.core.text import shorten
from loopbot.core.verdict import Assessed, Check, Same
from loopbot.proof.afresh import Afresh, Seen, may_drive_the_browser
from loopbot.proof.change import Change
from loopbot.proof.collect import Collector
from loopbot.proof.judge.loading import edited_code_in, failing_on_load
from loopbot.proof.judge.tier import PageChecks
from loopbot.proof.run import Tree
from loopbot.proof.sameness import Sameness
from loopbot.proof.suite import Suite

LEAST_SECONDS = 60  # for one run, unless `limits.gate_minutes` is less
GATE_FACTOR = 2  # or this many times what the change's gates took
_NO_TIME = "There was no time left for it."


class EvaluatorChecks:
    def __init__(self, collector: Collector, proof: Proof, secrets: Iterable[str]) -> None:
        self._proof, self._secrets = proof, tuple(secrets)
        gates = sum(ran.seconds for ran in proof.commands if ran.on == "change")
        most = collector.config.limits.gate_minutes * 60
        least = LEAST_SECONDS * (3 if collector.config.app else 1)  # a check may have to start that
        self._afresh = Afresh(collector, self._secrets, min(max(least, GATE_FACTOR * gates), most))
        self._config = collector.config
        self.change = Change(collector.store, proof.base, proof.head)
        self._sameness = Sameness(self.change, collector, self._afresh)
        self._known: dict[tuple[str, str, int], Seen] = {}
        self._compared_outputs: dict[str, Same] = {}

    def on_both(self, command: str, deadline: float) -> tuple[Seen, Seen]:
        return self._run(command, self._proof.base, deadline), self._run(command, self._proof.head, deadline)

    def check(self, commands: Iterable[str], deadline: float) -> dict[str, Check]:
        """All run on the change first, which is what a criterion needs. None starts after the deadline."""
        distinct = list(dict.fromkeys(commands))
        on_change = {command: self._run(command, self._proof.head, deadline) for command in distinct}
        failures_first = sorted(distinct, key=lambda command: on_change[command].ending == "passes")
        return {command: self._compared(command, on_change[command], deadline) for command in failures_first}

    def same(self, command: str, deadline: float) -> Same:
        if command not in self._compared_outputs and time.monotonic() < deadline:
            found = self._sameness.of(command)
            self._compared_outputs[command] = replace(found, detail=scrub(found.detail, self._secrets))
        return self._compared_outputs.get(command, Same(command, "was not run", _NO_TIME))

    def in_the_browser(self, criteria: Iterable[Assessed], deadline: float) -> PageChecks:
        """Those of their checks that the browser itself fails on the base, and that pass on the change, twice each."""
        commands = (each.check.command for each in criteria if each.check and each.passed)
        driving = [each for each in dict.fromkeys(commands) if may_drive_the_browser(each, self._config)]
        red = [each for each in driving if self._goes_from_red_to_green(each, deadline, turn=1)]
        steady = (each for each in red if self._goes_from_red_to_green(each, deadline, turn=2))
        shown = list(islice(steady, 1))  # one is proof enough
        is_asked = any(each.rule == "not-loaded" for each in self._proof.findings)
        return PageChecks(shown, is_asked and any(map(self._needs_the_edited_code, shown)))

    def _goes_from_red_to_green(self, command: str, deadline: float, turn: int) -> bool:
        before = self._run(command, self._proof.base, deadline, turn)
        if before.ending != "fails" or before.looks[-1:] not in (("unmet",), ("diverted",), ("broken",)):
            return False
        here = self._run(command, self._proof.head, deadline, turn)
        return here.ending == "passes" and here.looks[len(before.looks) - 1 :][:1] == ("shown",)

    def _needs_the_edited_code(self, command: str) -> bool:
        files = edited_code_in(Suite(self.change, self._config), self._config)
        broken = replace(failing_on_load(Tree(self._proof.head), files), may_not_build=True)
        return self._afresh.run(command, broken).ending in ("fails", "was not run")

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
            seen = self._afresh.run(command, Tree(commit))
            self._known[key] = replace(seen, output=scrub(seen.output, self._secrets))
        return self._known.get(key, Seen("was not run", _NO_TIME))
