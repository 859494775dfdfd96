"""A CI job, whichever forge runs it."""

import re

from msgspec import Struct

from loopbot.core.settings.config import Strings
from loopbot.proof.languages.shell import Command

_RUNS_TESTS = re.compile(
    r"(?!.*\b(?:install|add)\b|echo\b)"
    r"(?:.*\b(?:pytest|vitest|jest|mocha|tox|nox|unittest|gotestsum|nextest)(?: |$)|node\b.* --test\b"
    r"|.*\b(?:npm|pnpm|yarn|bun|turbo|nx|lerna|make|just|go|cargo|hatch|django(?:-admin)?|(?:manage|setup)\.py)\b"
    r".* (?:test|cover|coverage)s?\b|.*\brun_?tests\.py)"
)


class Container(Struct, frozen=True):
    image: str
    hosts: Strings  # the names by which the job reaches it
    env: dict[str, str] = {}
    ports: Strings = ()  # as in "5433:5432"


class Job(Struct, frozen=True):
    name: str  # with its file's
    commands: list[Command]
    env: dict[str, str] = {}  # as its tests get it, expressions included
    containers: list[Container] = []
    secrets: dict[str, str] = {}  # a variable -> the secret that fills it
    versions: dict[str, str] = {}  # of toolchains

    @property
    def tests(self) -> list[Command]:
        return [command for command in self.commands if runs_tests(command)]


def runs_tests(command: Command) -> bool:
    return bool(_RUNS_TESTS.match(command.text))
