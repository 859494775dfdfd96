"""Databases that a CI job starts by itself: with an action, with `docker run`, or as the machine's own."""

import re
from collections.abc import Iterator, Mapping

from loopbot.onboard.survey.job import Container
from loopbot.proof.languages.shell import Command, unquoted, values_of

_DATABASE = r"postgres|redis|valkey"
_AS_THE_MACHINES = re.compile(
    rf"(?:sudo )?(?:systemctl start |service (?=\S+ start)|apt(?:-get)? .*install .*\b(?=redis))({_DATABASE})"
    r"|(redis)-server\b"
)
_INPUTS = {"POSTGRES_USER": "user(?:name)?", "POSTGRES_PASSWORD": "password", "POSTGRES_DB": "db|database"}


def by_action(uses: str, inputs: Mapping[str, str]) -> Iterator[Container]:
    """Such actions differ only in how they spell their inputs."""
    if found := re.search(_DATABASE, uses.partition("@")[0].rpartition("/")[2].lower()):
        given = {re.split("[ _-]", key.lower())[-1]: value for key, value in inputs.items()}
        env = {name: given[key] for name, keys in _INPUTS.items() for key in given if re.fullmatch(keys, key)}
        ports = tuple(f"{given['port']}:{usual}" for usual in (5432, 6379) if "port" in given)
        yield Container(found[0], ("localhost",), env, ports)


def by_command(command: Command) -> Iterator[Container]:
    if found := _AS_THE_MACHINES.match(command.text):
        yield Container(found[1] or found[2], ("localhost",))
    elif command.words[:2] == ("docker", "run"):
        words = map(unquoted, command.words)
        images = [word for word in words if re.fullmatch(rf"(?:[\w.]+/)*(?:{_DATABASE})(?::\S+)?", word)]
        env = dict(each.partition("=")[::2] for each in values_of(command.words, "-e", "--env"))
        ports = tuple(values_of(command.words, "-p", "--publish"))
        yield from (Container(image, ("localhost",), env, ports) for image in images[-1:])
