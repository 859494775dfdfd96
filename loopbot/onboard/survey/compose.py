"""The containers in a project's Compose file."""

import posixpath
import re

from loopbot.onboard.survey.documents import items, read_document, table, text, variables
from loopbot.onboard.survey.job import Container, Job
from loopbot.onboard.survey.values import expanded
from loopbot.proof.languages.project import Project
from loopbot.proof.languages.shell import Command, unquoted, values_of

_USUAL = [f"{name}.{end}" for name in ("compose", "docker-compose") for end in ("yaml", "yml")]
_FOR_A_DATABASE = re.compile("PG|POSTGRES|DB_|DATABASE|REDIS")
_STARTS = re.compile(r"docker[ -]compose\b.* (?:up|run)\b")


def started_by(project: Project, commands: list[Command], notes: list[str]) -> list[Container]:
    starts = [command for command in commands if _STARTS.match(command.text)]
    return [container for command in starts for container in _started(project, command, notes)]


def as_a_job(project: Project, notes: list[str]) -> Job:
    """For a project whose CI runs no tests. The variables are those by which its own containers reach the rest."""
    services = _services(project, project.having(*_USUAL)[:1], notes)
    containers = [container for container in services if container.image]
    hosts = {host for container in containers for host in container.hosts}
    own = {name: value for each in services if not each.image for name, value in each.env.items()}
    with_a_host = [name for name, value in own.items() if hosts & set(re.split(r"[@/:=\s]", value))]
    env = {name: value for name, value in own.items() if _FOR_A_DATABASE.match(name) or name in with_a_host}
    return Job(name="the Compose file", commands=[], env=env, containers=containers)


def _started(project: Project, command: Command, notes: list[str]) -> list[Container]:
    names = values_of(command.words, "-f", "--file")
    paths = project.having(*(posixpath.normpath(f"{command.folder}/{name}") for name in names or _USUAL))
    containers = [container for container in _services(project, paths, notes) if container.image]
    return [container for container in containers if container.hosts[0] in command.words] or containers


def _services(project: Project, paths: list[str], notes: list[str]) -> list[Container]:
    """One that is built from the project's own source has no image."""
    dotenv = {name: unquoted(value) for name, value in re.findall(r"(?m)^(\w+)=(.*)", project.text(".env"))}
    found = []
    for path in paths:
        for name, service in table(read_document(project, path, notes).get("services")).items():
            fields = table(service)
            given = variables(fields.get("environment"))
            env = {key: expanded(value, dotenv) for key, value in given.items()}
            ports = tuple(expanded(_port(port), dotenv) for port in items(fields.get("ports")))
            image = "" if "build" in fields else expanded(text(fields.get("image")), dotenv)
            found.append(Container(image, (name,), env, ports))
    return found


def _port(port: object) -> str:
    return text(port) or f"{table(port).get('published', '')}:{table(port).get('target', '')}"
