"""The services that a project's tests need, and the variables by which they find them."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from loopbot.onboard.survey.job import Container, Job
from loopbot.onboard.survey.values import is_for_gates, plain_values
from loopbot.proof.languages.shell import unquoted

_LOOPBACK = "127.0.0.1"
_IMAGES = {
    "postgres": r"postgres(?!t|.*exporter)|postgis|pgvector|timescale",
    "redis": r"(?:redis|valkey)(?:$|-stack)",
}
_PORTS = {"postgres": ("5432", "PGPORT"), "redis": ("6379", "REDIS_PORT")}
_ACCOUNT = ("POSTGRES_USER", "POSTGRES_PASSWORD", "POSTGRES_DB")
_BY_HAND = {
    "POSTGRES_DB": r"\bcreatedb\b.* (\w+)$|\bcreate database (\w+)",
    "POSTGRES_USER": r"\bcreateuser\b.* (\w+)$|\bcreate (?:user|role) (\w+)",
}
_ADD_EXTENSIONS = "Install them beside the service's own programs."


class Surroundings(Struct):
    services: list[str] = []
    env: dict[str, str] = {}
    notes: list[str] = []


def built_in_name(container: Container) -> str:
    program = re.sub(r"\$\{\{.*?\}\}", "", container.image).rpartition("/")[2].partition(":")[0]
    if not program:  # as in a matrix of images
        return next((name for name in _IMAGES if name in container.hosts), "")
    return next((name for name, pattern in _IMAGES.items() if re.match(pattern, program)), "")


def find_surroundings(jobs: Sequence[Job]) -> Surroundings:
    """Where jobs disagree, the first one counts."""
    found = Surroundings()
    seen: set[str] = set()
    for job in jobs:
        does = {*(f"{each.folder} {each.text}" for each in job.tests), *map(built_in_name, job.containers)}
        if job.tests and does <= seen:
            continue  # the same tests once more, with other variables
        seen |= does
        inline = [word.partition("=") for command in job.tests for word in command.variables]
        given = job.env | {name: unquoted(value) for name, _, value in inline}
        env = plain_values(given)
        if left_out := [name for name in given if name not in env and is_for_gates(name)]:
            found.notes.append(f"`env` leaves out {', '.join(left_out)}: not plain values in {job.name}.")
        for container in job.containers:
            if name := built_in_name(container):
                env = _reaching(name, container, env)
                found.services += [] if name in found.services else [name]
                if re.search("postgis|pgvector|timescale|redis-stack", container.image):
                    found.notes.append(f"{container.image} has extensions. {_ADD_EXTENSIONS}")
        if "postgres" in found.services:
            env = _made_by_hand(job) | env
        found.env |= {name: value for name, value in env.items() if name not in found.env}
    return found


def unknown_services(job: Job) -> Iterator[str]:
    for container in job.containers:
        if not built_in_name(container) and not container.image.startswith("docker:"):
            yield (
                f"{container.hosts[0]} ({container.image}), in {job.name}, is not built in. If the tests need it, "
                "add it under `services`, with `run` to start it or the `port` on which the job has it."
            )


def _made_by_hand(job: Job) -> dict[str, str]:
    """The built-in service makes the role and the database that `env` names."""
    script = "\n".join(command.text for command in job.commands)
    found = {name: re.search(pattern, script, re.I | re.M) for name, pattern in _BY_HAND.items()}
    return {name: each[1] or each[2] for name, each in found.items() if each}


def _reaching(name: str, container: Container, env: dict[str, str]) -> dict[str, str]:
    moved = {key: _on_loopback(key, value, container) for key, value in env.items()}
    usual, variable = _PORTS[name]
    published = re.findall(rf"(\d+):{usual}\b", " ".join(container.ports))
    # A job that reaches it by name is inside its network, where the port is the usual one.
    if published and published[0] != usual and moved == env:
        moved.setdefault(variable, published[0])
    account = {key: value for key, value in plain_values(container.env).items() if key in _ACCOUNT}
    return (account if name == "postgres" else {}) | moved


def _on_loopback(key: str, value: str, container: Container) -> str:
    for host in map(re.escape, container.hosts):
        if re.search("(?i)HOST|SERVER|ADDR", key):
            value = re.sub(rf"^{host}(?=:\d+$|$)", _LOOPBACK, value)
        # In postgres://postgres:1@postgres/postgres, only the third is the host.
        value = re.sub(rf"(://|@|\bhost=){host}(?=(?::\d+)?(?:[/? ]|$))", rf"\g<1>{_LOOPBACK}", value)
    return value
