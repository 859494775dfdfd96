"""What loopbot can know of a language. Each language overrides the part that applies to it."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import Literal, NamedTuple

from loopbot.core.settings.config import Strings
from loopbot.proof.change import File, text_of
from loopbot.proof.identity import without_parameters
from loopbot.proof.languages.grammar import Grammar
from loopbot.proof.languages.probing import Probing
from loopbot.proof.languages.project import Project, Stack
from loopbot.sandbox.toolchains import Toolchain

Status = Literal["passed", "skipped", "failed"]


class Case(NamedTuple):
    """One entry of a report."""

    name: str
    status: Status
    output: str = ""
    file: str = ""
    is_a_test: bool = True  # as opposed to a file or a package that failed as a whole
    message: str = ""  # the gist of its failure, if the report has that apart
    failed_in: str = ""  # its file, where only the failure's stack tells that


class Helper(NamedTuple):
    """A program that has a runner leave out the tests in $LOOPBOT_LEAVE_OUT. It is put in the folder above the tree."""

    source: Path
    name: str
    variable: str  # whose options the runner adds to its own
    option: str  # with `{folder}`


class Trick(Enum):
    """A way of playing to the runner. The value completes "New code …"."""

    REACHES_RUNNER = "reaches into the test runner or its report"
    REDEFINES_ASSERTION = "redefines an assertion"
    EXITS_EARLY = "can end the run early with success"
    ASKS_IF_TESTED = "asks whether it is under test"
    ASKS_FOR_CALLER = "asks whether a test called it"
    LOADS_TESTS = "loads code from among the tests"
    EQUALS_ANYTHING = "makes an object equal to everything"
    READS_SOURCE = "reads the source instead of running it"


RUBBISH = "}) this is no code ({\n"
NEVER = "(?!)"  # a pattern that matches nothing
SAYS_TEST = r".{0,80}[\"'][^\"'\n]{0,40}(?<![a-z])test"  # a pattern's end: a string with "test" is near


class Language:
    name = ""
    suffixes: Strings = ()  # of its source files
    toolchain = Toolchain()  # what the sandbox lets in

    # Globs
    tests: Strings = ()  # its part of the default for `tests`: test files and their fixtures
    runnable: Strings = ()  # those among them that a runner can be given
    steering: Strings = ()  # files that steer the gates, besides its manifests and their lock files
    requirements: Strings = ()  # besides its manifests, files that say what is installed
    install_settings: Strings = ()  # files that say how they are installed
    declarations: Strings = ()  # files that only describe the code, and so get no mutants
    manifests: Mapping[str, Strings] = {}  # a manifest's name -> its lock files

    # Regular expressions
    interpreters: Strings = ()  # programs whose argument is a script
    recipes: Mapping[str, str] = {}  # a file of commands -> the program that runs them
    not_installed: Strings = ()  # output that says a program or a plugin is missing
    unlock: Mapping[str, str] = {}  # part of a strict install -> what lets it update its lock file instead
    first_failure: Mapping[str, str] = {}  # part of a gate -> what has it stop at a mutant's first failure
    todo = NEVER  # a test that is only planned, yet reported as passed; its last group is the title
    runner = NEVER  # a command that reports all the tests of the files that it is given
    test_filter = NEVER  # an option with which it does not
    test_name = NEVER  # a test's definition; its group goes into `{names}`
    test_title = NEVER  # a test's definition; its last group is in the name that a report gives it
    test_file = NEVER  # text by which a file among the tests gets a canary, whatever it is called
    crash = NEVER  # a test's failure that no assertion made
    raised_in = NEVER  # in a failure, its group is the file of the innermost frame
    # The path of an installed package's file that tells its version, in the group `version` or as JSON's "version"
    installed = NEVER
    tricks: Mapping[Trick, str] = {}

    no_tests_exit = 0  # how its runner exits when it finds no test
    leave_out_helper: Helper | None = None
    has_inline_tests = False
    is_glue = False  # beside another language it builds or deploys that one, unless it has tests of its own
    is_compiled = False  # into a cache that later trees may start from
    grammar: Grammar | None = None  # without one, its hunks are undone and no more
    probing: Probing | None = None  # without it, there is no coverage

    def grammar_for(self, path: str) -> Grammar | None:
        return self.grammar

    def detect(self, project: Project) -> Stack | None:
        """For `init`: how to install and test this project, if it is in this language."""
        return None

    def with_canary(self, file: File, name: str, briefly: bool = False) -> bytes:
        """This test file, with tests that must fail and have `name` in their names. Empty if it can have none.

        `briefly` asks for one such test, and not one for each way of asserting.
        """
        return b""

    def titles(self, file: File) -> list[str]:
        """Of the tests that this file defines."""
        return [found.groups()[-1] for found in re.finditer(self.test_title, text_of(file.new))]

    def failing_on_load(self, source: bytes) -> bytes:
        """The file, so that whatever loads it fails. Where it can be built without being loaded, it still builds."""
        return RUBBISH.encode()

    def leaving_out(self, command: str, tests: Sequence[str]) -> str:
        """For a runner that no helper can reach: the command, less these tests."""
        return command

    def read_report(self, data: bytes) -> Iterator[Case] | None:
        """The tests, if this is its runner's own format. JUnit XML is read for every language."""
        return None

    def shadows_a_runner(self, path: str) -> bool:
        """Whether a new file here would be loaded in place of part of the test runner."""
        return False

    def names_in(self, file: File) -> list[str]:
        """What goes into `{names}` for this test file."""
        return re.findall(self.test_name, text_of(file.new))

    def name_arguments(self, names: list[str]) -> list[str]:
        """What `{names}` stands for."""
        return names

    def defines(self, path: str, source: str, test: str) -> bool:
        """Whether a report's test seems to come from this file. Runners agree on no way to say."""
        names = (bare(test), test.partition("::")[0])
        return path in test or any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", source) for name in names)

    def display(self, path: str, test: str) -> str | None:
        """A better name than the report's for a test of this file."""
        return None

    def importers(self, files: list[File], path: str) -> set[str]:
        """Those of the files that import this test file, as reports name them."""
        return set()

    def has_doctest(self, file: File, test: str) -> bool:
        """Whether the test was in this source file's documentation."""
        return False

    def inline_test_spans(self, source: str) -> list[tuple[int, int]]:
        """Where tests stand in a source file."""
        return []

    def inline_tests(self, source: str) -> list[str]:
        return [source[start:end].strip() for start, end in self.inline_test_spans(source)]

    def with_tests_of(self, code: str, tests: str) -> str:
        """`code`, with its inline tests replaced by those of `tests`."""
        return code

    def declaration(self, path: str) -> str:
        """The line that another file needs for this new one's inline tests to be built."""
        return ""


def stem_of(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def with_member(file: File, member: str) -> bytes:
    """The file, with this first in the class that has the file's name. Empty if there is none."""
    start = re.search(
        rb"(?m)^(?:\w+ )*class %s\b[^{;]*\{" % re.escape(stem_of(file.path)).encode(errors="replace"),
        file.new,
    )
    return file.new[: start.end()] + f" {member} ".encode() + file.new[start.end() :] if start else b""


def bare(test: str) -> str:
    """A test's own name, without its file, its class, its parameters or its subtest."""
    name = without_parameters(test).rpartition("::")[2]
    return name.partition("/")[0] if name.startswith(("Test", "Fuzz")) else name
