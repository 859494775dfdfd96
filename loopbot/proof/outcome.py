"""How one run of a gate ended."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from loopbot.core.settings.packages import Gate
from loopbot.proof.advice import Cause
from loopbot.proof.identity import counterparts, in_words
from loopbot.proof.languages import LANGUAGES
from loopbot.proof.languages.language import Status

CANNOT_RUN = (126, 127)
WHOLE_GATE = ""  # stands for a test where the gate names none
_NO_TESTS_EXITS = {language.no_tests_exit for language in LANGUAGES}

Excuse = Literal["failing already", "flaky"]


class Tally(Struct, frozen=True):
    """One test's results on one tree."""

    failed: int = 0
    runs: int = 0
    varies: bool = False  # its failures do not all read alike

    @property
    def has_passed(self) -> bool:
        return self.failed < self.runs

    def __str__(self) -> str:
        return f"{self.failed} of {self.runs} run{'' if self.runs == 1 else 's'}"


class Outcome(Struct, omit_defaults=True):
    exit: int
    seconds: float
    output: str = ""
    tests: dict[str, Status] | None = None  # None without a readable report
    problem: str = ""  # why the result is neither red nor green
    timed_out: bool = False
    flaky: bool = False  # the command failed without naming a test, and then passed
    explained: bool = False  # it ran to its end, and failed only because of the tests that it names
    stopped_by: str = ""  # what shows that it did not
    builds: bool = False  # it is a `v0` gate, and left files that a later gate may use
    cause: Cause | None = None
    failures: dict[str, str] = {}  # what the first few failed tests said
    symptoms: dict[str, str] = {}
    quarantined: dict[str, Status] = {}  # these are not in `tests`
    excused: dict[str, Excuse] = {}
    tallies: dict[str, Tally] = {}  # of the tests that were run again

    def named(self, status: Status) -> list[str]:
        tests = self.tests or {}
        return [test for test, ended in tests.items() if ended == status and test not in self.excused]

    def results_as_in(self, other: "Outcome") -> dict[str, Status]:
        """This run's results, under the names that the other run has for the same tests."""
        tests = self.tests or {}
        return {theirs: tests[ours] for ours, theirs in counterparts(tests, other.tests or ()).items()}

    def tally(self, test: str) -> Tally:
        if test == WHOLE_GATE:
            first = Tally(1, 2) if self.flaky else Tally(int(not self.ok), 1)
        else:
            first = Tally(int((self.tests or {}).get(test) == "failed"), 1)
        return self.tallies.get(test, first)

    @property
    def ok(self) -> bool:
        return (self.exit == 0 or self.explained) and not self.problem and not self.named("failed")

    @property
    def ran_nothing(self) -> bool:
        all_skipped = self.tests is not None and not (self.named("passed") or self.named("failed"))
        return all_skipped and (self.exit in _NO_TESTS_EXITS or self.explained)

    @property
    def fault(self) -> str:
        failed = self.named("failed")
        more = " and more" if len(failed) > 5 else ""
        names = ", ".join(in_words(test, self.tests or ()) for test in failed[:5])
        return self.problem or f"exited {self.exit}" + (f": {names}{more} failed" if failed else "")


Outcomes = Mapping[Gate, Outcome]
