"""How a project's CI and scripts call pytest and the linters."""

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.settings.config import Strings
from loopbot.proof.languages.project import Project, once
from loopbot.proof.languages.shell import Command, unquoted

_LAUNCHER = re.compile(
    r"(?:(?:uv|poetry|pdm|pipenv|pipx|coverage) run|uvx)"
    r"(?: (?:--(?:group|extra|with|python|package|only-group|source|rcfile)|-p) \S+| -(?!m )\S+)* (?:-m )?"
    r"|python[\d.]*(?: -[WX] ?\S+| -[a-zA-Z](?<!m))* -[A-Z]?m |\S*/bin/"
)
_CHECK = re.compile(
    r"ruff check|ruff format.* --(?:check|diff)|(?:black|isort)\b.* --check|flake8|mypy|pylint"
)
_OTHER_RUNNER = re.compile(
    r"unittest\b|nose|.*manage\.py test\b|django(?:-admin)? test\b|.*(?:run_?tests\.py|setup\.py test)"
)
_REWRITES = re.compile(r"--fix\b|--add-noqa|--install-types|--exit-zero")
_CHOOSE_TESTS = ("-m", "-k", "--ignore", "--ignore-glob", "--deselect", "--doctest-glob", "--doctest-modules")
_SHAPE_THE_RUN = ("-p", "-c", "-o", "-W", "--ds", "--import-mode", "--asyncio-mode", "--rootdir")
_OTHERS_WITH_A_VALUE = ("--cov", "--cov-config", "--cov-report", "--junitxml", "--junit-xml", "--basetemp")


class PytestArguments(Struct, frozen=True):
    options: Strings = ()
    selection: Strings = ()  # which tests: `focused` has its own


def without_launcher(command: Command) -> Command:
    """`uv run python -m pytest` is `pytest`."""
    text = command.text
    while found := _LAUNCHER.match(text):
        text = text[found.end() :]
    kept = len(command.words)
    while kept > 1 and len(" ".join(command.words[1 - kept :])) >= len(text):
        kept -= 1
    words = command.words[-kept:]
    return replace(command, words=(words[0].rpartition("/bin/")[2], *words[1:]))


def pytest_runs(project: Project) -> list[Command]:
    commands = map(without_launcher, project.commands)
    return [command for command in commands if command.words[0] in ("pytest", "py.test")]


def test_runs(project: Project) -> list[Command]:
    """With pytest or, failing that, with a runner whose tests pytest runs too."""
    commands = map(without_launcher, project.commands)
    return pytest_runs(project) or [command for command in commands if _OTHER_RUNNER.match(command.text)]


def checks(project: Project) -> list[Command]:
    """Each linter's calls in the first job that has it."""
    binding = [each for each in project.commands if not each.may_fail]
    commands = [each for each in map(without_launcher, binding) if each.is_plain]
    found = [each for each in commands if _CHECK.match(each.text) and not _REWRITES.search(each.text)]
    first_job = {command.words[0]: command.job for command in reversed(found)}
    return [command for command in found if command.job == first_job[command.words[0]]]


def pytest_arguments(project: Project) -> PytestArguments:
    """One run that covers all of CI's: every path, and only the options that they share."""
    runs = [list(_arguments(command.words[1:])) for command in pytest_runs(project)]
    if not runs:
        return PytestArguments()
    shared = [each for each in runs[0] if all(each in run for run in runs) and "$" not in each]
    paths = [[each for each in run if each[0] != "-" and project.holds(unquoted(each))] for run in runs]
    every_path = once(path.rstrip("/") for run in paths for path in run) if all(paths) else ()
    outermost = [path for path in every_path if not any(path.startswith(f"{each}/") for each in every_path)]
    options = [argument for argument in shared if _option(argument) in _SHAPE_THE_RUN]
    selection = [argument for argument in shared if _option(argument) in _CHOOSE_TESTS]
    return PytestArguments(tuple(options), (*selection, *outermost))


def _option(argument: str) -> str:
    return re.split("[ =]", argument)[0]


def _arguments(words: Strings) -> Iterator[str]:
    """An option and its value are one."""
    rest = list(words)
    while rest:
        word = rest.pop(0)
        takes_a_value = word in (*_CHOOSE_TESTS, *_SHAPE_THE_RUN, *_OTHERS_WITH_A_VALUE)
        if takes_a_value and word != "--doctest-modules" and rest and not rest[0].startswith("-"):
            word += " " + rest.pop(0)
        yield word
