"""What the evaluator hands back, and what stands of it once the harness has run its checks."""

from typing import Literal

from msgspec import Struct

from loopbot.core.tier import Kind


class Ruling(Struct, frozen=True):
    number: int
    passed: bool
    evidence: str
    check: str = ""
    superseded_by: str = ""
    same: str = ""
    untested: bool = False
    path: str = ""
    line: int = 0


class Concern(Struct, frozen=True):
    text: str
    blocking: bool
    check: str = ""
    path: str = ""
    line: int = 0


class Verdict(Struct, frozen=True, omit_defaults=True):
    """Rule on every numbered criterion, and report what else you found. Ends your run."""

    criteria: list[Ruling]
    findings: list[Concern] = []
    kind: Kind | None = None
    scores: dict[str, float] = {}
    contract_wrong: str = ""
    equivalent: list[int] = []  # the numbers of survivors


Ending = Literal[
    "passes", "fails", "does not finish", "floods its output", "needs the network", "is flaky", "was not run"
]


class Check(Struct, frozen=True):
    """One of the evaluator's commands, as the harness saw it end."""

    command: str
    on_base: Ending
    on_change: Ending
    output: str = ""  # on the change, unless it passed

    @property
    def is_decisive(self) -> bool:
        return self.on_change in ("passes", "fails")


Likeness = Literal[
    "is the same", "differs", "is unsteady", "runs no changed line", "does not work", "was not run"
]


class Same(Struct, frozen=True, omit_defaults=True):
    """A command whose output is to be the same on the base and on the change."""

    command: str
    result: Likeness
    detail: str = ""  # such as the first difference
    lines: int = 0  # of output
    only_loads: bool = False  # it needs a changed file, and which of its lines it runs is not known

    @property
    def is_decisive(self) -> bool:
        return self.result in ("is the same", "differs")


class Assessed(Struct, frozen=True, omit_defaults=True):
    """A criterion. One that is superseded or untested has not passed, and vetoes nothing."""

    criterion: str
    passed: bool
    evidence: str
    check: Check | None = None
    superseded_by: str = ""  # an operator's words
    operator: str = ""  # who said them
    is_feedback: bool = False
    replaced: str = ""  # an earlier check of it, which the evaluator rewrote when it failed
    same: Same | None = None
    path: str = ""  # at fault, if it has failed
    line: int = 0
    untested: bool = False

    @property
    def is_checked(self) -> bool:
        return self.passed and (self.is_the_same or bool(self.check and self.check.on_change == "passes"))

    @property
    def is_refuted(self) -> bool:
        """By a command, whatever the evaluator says."""
        has_failed = self.check and self.check.on_change == "fails"
        return bool(has_failed or (self.same and self.same.result == "differs"))

    @property
    def is_the_same(self) -> bool:
        return bool(self.same and self.same.result == "is the same")

    @property
    def vetoes(self) -> bool:
        return not (self.passed or self.superseded_by or self.untested)


class Raised(Struct, frozen=True, omit_defaults=True):
    """One of the evaluator's findings."""

    text: str
    blocking: bool = False
    check: Check | None = None
    was_proven: bool = False  # by an earlier verdict, and its check has not passed since
    path: str = ""
    line: int = 0

    @property
    def stands(self) -> bool:
        return self.is_proven or self.was_proven

    @property
    def is_proven(self) -> bool:
        return self.check is not None and (self.check.on_base, self.check.on_change) == ("passes", "fails")


class Assessment(Struct, frozen=True):
    criteria: list[Assessed] = []
    raised: list[Raised] = []
    digest: str = ""  # of the diff
