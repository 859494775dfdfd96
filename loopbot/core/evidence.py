"""What the ladder saw, and the tier that follows from it."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from loopbot.core.text import count, one_line
from loopbot.core.tier import TIERS, Tier

MOST_OF_A_KIND = 20


class Finding(Struct, frozen=True):
    rule: str
    path: str
    message: str
    effect: Literal["fails", "holds", "note"] = "fails"  # "holds" keeps the tier down

    @property
    def in_words(self) -> str:
        return ": ".join(filter(None, (self.rule, self.path, self.message)))


def abridged(findings: Iterable[Finding]) -> list[Finding]:
    """Failures, then holds, then notes. The last of a long run of one rule counts the rest, so the tier is the same."""
    kinds: dict[tuple[str, str], list[Finding]] = {}
    for finding in sorted(dict.fromkeys(findings), key=lambda finding: finding.effect):
        kinds.setdefault((finding.rule, finding.effect), []).append(finding)
    for kind in kinds.values():
        if len(rest := kind[MOST_OF_A_KIND - 1 :]) > 1:
            message = f"And {count(len(rest), 'other')} of this kind, not shown."
            kind[MOST_OF_A_KIND - 1 :] = [Finding(rest[0].rule, "", message, rest[0].effect)]
    return [finding for kind in kinds.values() for finding in kind]


Side = Literal["change", "base", "new tests on the base", "old tests on the change", "canary"]
OF_THE_NEW_CODE: tuple[Side, ...] = ("change", "old tests on the change")  # where a failure is a fault


class Ran(Struct, frozen=True, kw_only=True):
    """One command that the ladder ran."""

    tier: Tier
    run: str
    package: str = ""  # the folder that it ran in
    exit: int
    seconds: float
    on: Side = "change"
    ok: bool = True
    tests: int | None = None  # how many passed; None without a report
    skipped: int = 0
    failing_already: int = 0
    quarantined: int = 0
    flaky: bool = False
    reused: bool = False  # it had already passed for this tree and these settings
    output: str = ""  # kept only if it failed

    @property
    def label(self) -> str:
        return f"{self.package}: {self.run}" if self.package else self.run


Red = Literal["failed", "did not import or compile", "did not finish", "was skipped", "exited non-zero"]


class RedGreen(Struct, frozen=True):
    tests: list[str]
    red: Red
    output: str
    count: int = 0  # of all that went from red to green; `tests` names at most 20
    is_a_gate: bool = False  # it has no report, so `tests` holds its command
    first_failure: str = ""


class Survivor(Struct, frozen=True, omit_defaults=True):
    """A small breakage of a changed line that no test noticed."""

    path: str
    line: int
    change: str
    unconfirmed: bool = False  # only the change's own tests had the time to run


class Mutants(Struct, frozen=True):
    caught: int = 0
    not_built: int = 0  # or it failed without naming a test
    not_tried: int = 0
    survived: list[Survivor] = []


class Proof(Struct, kw_only=True):
    required: Tier
    required_anyway: Tier = "V0"  # with no changed expectation, or once a person has accepted it
    base: str
    head: str
    digest: str = ""  # of the change's own diff, which is what a person's confirmation covers
    tier: Tier | None = None
    findings: list[Finding] = []
    commands: list[Ran] = []
    red_green: RedGreen | None = None
    mutants: Mutants | None = None  # None if none were to be tried
    changed_expectations: list[str] = []
    human_checks: list[str] = []
    confirmed_by: str = ""
    files: list[str] = []
    steering: list[str] = []  # those among them that `verify` would need --allow for
    sandbox: str = ""
    hosts: list[str] = []  # that code other than the base's has reached

    @property
    def passed(self) -> bool:
        return not any(finding.effect == "fails" for finding in self.findings)

    @property
    def pending(self) -> list[Tier]:
        return [tier for tier in TIERS if self.passed and (self.tier or "") < tier <= self.required]

    @property
    def complete(self) -> bool:
        return self.passed and not self.pending

    @property
    def headline(self) -> str:
        if not self.passed:
            return "Not verified"
        return f"{self.tier}-verified" + (f", {' and '.join(self.pending)} pending" if self.pending else "")

    @property
    def fault(self) -> str:
        return one_line(self.failure().partition("\n")[0], 300)

    def failure(self) -> str:
        """Why it failed, with the output of the command at fault."""
        faults = [finding for finding in self.findings if finding.effect == "fails"]
        lines = [fault.in_words for fault in abridged(faults)]
        failed = [ran for ran in self.commands if not ran.ok and ran.on in OF_THE_NEW_CODE]
        return "\n".join(lines + [f"\n$ {ran.label}\n{ran.output}" for ran in failed[-1:]])
