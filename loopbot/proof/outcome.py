"""How one run of a gate ended."""

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.settings.packages import Gate
from loopbot.core.text import count, in_a_row
from loopbot.proof.identity import counterparts, in_words, name_of
from loopbot.proof.languages import LANGUAGES
from loopbot.proof.languages.language import Status

CANNOT_RUN = (126, 127)
WHOLE_GATE = ""  # stands for a test where the gate names none
ALWAYS_FEW = 2  # failing tests, even where that is over a tenth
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
        return f"{self.failed} of {count(self.runs, 'run')}"


class Flake(Struct, frozen=True):
    """A test that has both passed and failed on the base."""

    tally: Tally
    at: float


def flake_key(gate: Gate, test: str) -> str:
    return f"{gate}: {name_of(test)}"


class Outcome(Struct, omit_defaults=True):
    exit: int
    seconds: float
    output: str = ""
    tests: dict[str, Status] | None = None  # None without a readable report
    problem: str = ""  # why the result is neither red nor green
    timed_out: bool = False
    out_of_memory: bool = False
    peak_bytes: int = 0
    refusals: list[str] = []  # sentences on the hosts that it asked for in vain
    advice: str = ""  # from a known error text, for people; it decides nothing
    failures: dict[str, str] = {}  # what the first few failed tests said
    symptoms: dict[str, str] = {}  # for every failed test, in quarantine or not, a hash of how it failed
    names_its_failures: bool = False  # there are some, and each is a test, not a file that did not load
    quarantined: dict[str, Status] = {}  # these are not in `tests`
    rewritten: list[str] = []  # tracked files that its preparation, or it, changed
    reached: dict[int, list[str]] | None = None  # for each probe that ran, words on where from
    is_provisional: bool = False  # a failure may be due to other runs beside it, or to an overlay

    # What later runs have shown
    turns: int = 0  # how many there were
    explained: bool = False  # it exits 0 with the tests that failed left out
    fails_without_them: bool = False
    flaky: bool = False  # the command failed without naming a test, and then passed
    doubted: list[str] = []  # tests that failed in a provisional run, and passed in this one
    named_at_random: list[str] | None = None  # None until that has been tried
    tallies: dict[str, Tally] = {}  # of the tests that were run again
    excused: dict[str, Excuse] = {}

    def copy(self) -> "Outcome":
        return replace(self, tallies=dict(self.tallies))

    def add(self, later: "Outcome") -> None:
        """What a run with some tests left out has shown. A test that fails in either has failed."""
        tests, ours = dict(self.tests or {}), counterparts(later.tests or (), self.tests or (), loosely=True)
        for test, status in (later.tests or {}).items():
            own = ours.get(test, test)
            if status == "failed" or tests.get(own, "skipped") == "skipped":
                tests[own] = status
        self.tests, self.quarantined = tests, later.quarantined | self.quarantined
        self.symptoms = self.symptoms | {ours.get(test, test): each for test, each in later.symptoms.items()}
        self.failures = self.failures | {ours.get(test, test): each for test, each in later.failures.items()}
        self.output = later.output or self.output

    def named(self, status: Status) -> list[str]:
        tests = self.tests or {}
        return [test for test, ended in tests.items() if ended == status and test not in self.excused]

    def mentions(self, test: str, word: str) -> bool:
        """In its name or its failure: where a whole program counts as one test, only that names the part that failed."""
        return word in test or word in self.failures.get(test, "")

    def results_as_in(self, other: "Outcome", loosely: bool = False) -> dict[str, Status]:
        """This run's results, under the names that the other run has for the same tests."""
        tests = self.tests or {}
        same = counterparts(tests, other.tests or (), loosely)
        return {theirs: tests[ours] for ours, theirs in same.items()}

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
    def failed_names(self) -> tuple[str, ...]:
        """What to leave out of a later run, which might otherwise stop at one of them."""
        return tuple(dict.fromkeys(map(name_of, self.symptoms)))

    @property
    def failing(self) -> set[str]:
        """The tests that failed, and the whole gate if it failed for no test's sake."""
        is_nameless = not (self.ok or self.ran_nothing or self.names_its_failures)
        return {*self.named("failed"), *([WHOLE_GATE] if is_nameless else [])}

    @property
    def ran_nothing(self) -> bool:
        all_skipped = self.tests is not None and not (self.named("passed") or self.named("failed"))
        return all_skipped and (self.exit in _NO_TESTS_EXITS or self.explained)

    @property
    def fault(self) -> str:
        failed = self.named("failed")
        names = in_a_row(failed, 5, lambda test: in_words(test, self.tests or ()))
        return self.problem or f"exited {self.exit}" + (f": {names} failed" if failed else "")


Outcomes = Mapping[Gate, Outcome]


def share_failing(outcomes: Iterable[Outcome]) -> str:
    """As in "77 of 304 tests", if so many fail that the set-up is the likelier cause. Otherwise empty."""
    ran = [status for each in outcomes for status in (each.tests or {}).values() if status != "skipped"]
    failed = ran.count("failed")
    return f"{failed:,} of {count(len(ran), 'test')}" if failed > max(len(ran) / 10, ALWAYS_FEW) else ""
