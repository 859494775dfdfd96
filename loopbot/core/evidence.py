"""What the ladder saw, and the tier that follows from it."""

from collections.abc import Callable, Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.pages import View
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


Side = Literal[
    "change",
    "base",
    "new tests on the base",
    "old tests on the change",
    "canary",
    "new versions on the base",
    "coverage",
]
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
    unconfirmed: bool = False  # the whole suite had no time to run on it
    equivalent: bool = False  # the evaluator says that it changes no behaviour


class Mutants(Struct, frozen=True):
    caught: int = 0
    not_built: int = 0  # or it failed without naming a test
    not_tried: int = 0
    survived: list[Survivor] = []


class Line(Struct, frozen=True):
    path: str
    line: int


class Ratio(Struct, frozen=True):
    """How many times as quick a command is on the change. None where it could not be timed."""

    command: str
    ratio: float | None = None
    low: float | None = None
    high: float | None = None


class Measured(Ratio, frozen=True, kw_only=True):
    faster: float  # what was asked for
    pairs: int = 0  # of runs
    outputs: int = 0  # how many different ones it gave, over the seeds
    shortfall: str = ""  # why it proves nothing; it follows the command


class Covered(Struct, frozen=True):
    """What became of the mutants of `covers`."""

    paths: list[str]
    gained: list[Survivor] = []  # they survive the old tests, and the new ones catch them
    caught_before: int = 0
    missed: list[Survivor] = []  # no assertion of the new tests fails on these
    not_tried: int = 0


class Update(Struct, frozen=True):
    """What the new versions of the dependencies do to the old code."""

    versions: list[str] = []  # as installed, as in "click 8.1.7 → 8.2.0"
    broke: list[str] = []  # at most 20 of the tests, or else the command, that the change mends
    count: int = 0
    is_loaded: bool | None = None  # by any test; None if that could not be told


class ViewResult(Struct, frozen=True):
    path: str
    changed: bool | None = None  # None if that could not be told
    new_errors: list[str] = []


class Compared(ViewResult, frozen=True, kw_only=True):
    """One view, on the base and on the change."""

    view: View
    ends_at: str = ""  # the path that it leads to, if that is another
    is_led_away: bool = False  # so that a page that it asks for is not seen
    is_unsteady: bool = False  # two runs of one tree differ
    is_cut: bool = False  # not all of it was compared
    on_base: str = ""  # why it stopped short there
    on_change: str = ""
    picture: str = ""  # the id of a blob with both sides, unless they are the same
    url: str = ""  # of that, once it is published

    @property
    def way(self) -> str:
        return f"{self.path} → {self.ends_at}" if self.ends_at else self.path

    @property
    def label(self) -> str:
        return f"{self.way} at {self.view.width} px"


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
    not_run: list[Line] = []  # changed lines that no test runs
    measures: list[Measured] = []
    covered: Covered | None = None
    update: Update | None = None
    views: list[Compared] = []
    page_checks: list[str] = []  # commands that drive the browser, and go from red to green
    failing: list[str] = []  # tests, on the new code; at most 200
    changed_expectations: list[str] = []
    human_checks: list[str] = []
    confirmed_by: str = ""
    files: list[str] = []
    lines: int | None = None  # added and removed in those, less lock files; not known to earlier releases
    steering: list[str] = []  # those among them that `verify` would need --allow for
    sandbox: str = ""
    hosts: list[str] = []  # that code other than the base's has reached

    @property
    def passed(self) -> bool:
        return not any(finding.effect == "fails" for finding in self.findings)

    @property
    def rests_on_a_page_check(self) -> bool:
        return bool(self.page_checks) and not self.red_green

    @property
    def saw_the_difference(self) -> bool:
        """That the task asked for. It is what V2 means."""
        is_faster = self.measures and not any(each.shortfall for each in self.measures)
        catches_more, mends = self.covered and self.covered.gained, self.update and self.update.broke
        return bool(self.red_green or is_faster or catches_more or mends or self.page_checks)

    @property
    def survivors(self) -> list[Survivor]:
        return self.mutants.survived if self.mutants else []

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

    def with_equivalent(self, is_so: Callable[[int, Survivor], bool]) -> "Proof":
        """`is_so` is given each survivor after its number."""
        survived = [
            replace(each, equivalent=is_so(number, each)) for number, each in enumerate(self.survivors, 1)
        ]
        return replace(self, mutants=self.mutants and replace(self.mutants, survived=survived))

    def failure(self) -> str:
        """Why it failed, with the output of the command at fault."""
        faults = [finding for finding in self.findings if finding.effect == "fails"]
        lines = [fault.in_words for fault in abridged(faults)]
        failed = [ran for ran in self.commands if not ran.ok and ran.on in OF_THE_NEW_CODE]
        return "\n".join(lines + [f"\n$ {ran.label}\n{ran.output}" for ran in failed[-1:]])
