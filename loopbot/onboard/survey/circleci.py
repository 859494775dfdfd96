"""The jobs in CircleCI's settings. A job's first image runs its steps, and the others are its services."""

import re
from collections.abc import Iterator
from typing import Any

from loopbot.onboard.survey.documents import items, read_document, table, text, variables
from loopbot.onboard.survey.job import Container, Job, runs_tests
from loopbot.proof.languages.project import Project
from loopbot.proof.languages.recipes import follow

_SETTINGS = ".circleci/config.yml"
_PARAMETER = re.compile(r"<<\s*([\w.-]+)\s*>>")


def read_jobs(project: Project, notes: list[str]) -> Iterator[Job]:
    settings = read_document(project, _SETTINGS, notes)
    for key, own in table(settings.get("jobs")).items():
        executor = table(own).get("executor")
        job = table(table(settings.get("executors")).get(text(table(executor).get("name", executor))))
        job = job | table(own)
        name, images = f"{_SETTINGS}: {key}", list(map(table, items(job.get("docker"))))
        env = _environment(images[0] if images else {}) | _environment(job)
        commands = []
        for run in _runs(job, table(settings.get("commands"))):
            script = _as_variables(text(run.get("command")))
            found = list(follow(project.text, script, text(run.get("working_directory")) or ".", name))
            commands += found
            env |= _environment(run) if any(map(runs_tests, found)) else {}
        yield Job(name=name, commands=commands, env=env, containers=list(map(_container, images[1:])))


def _runs(job: dict[str, Any], reusable: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Its `run` steps, with those of the reusable commands that it calls."""
    for step in items(job.get("steps")):
        kind = text(step) or next(iter(table(step)), "")
        for each in items(table(reusable[kind]).get("steps")) if kind in reusable else [step]:
            if run := table(each).get("run"):
                yield table(run) or {"command": run}


def _container(image: dict[str, Any]) -> Container:
    hosts = (text(image.get("name")) or "localhost",)
    return Container(_as_variables(text(image.get("image"))), hosts, _environment(image))


def _environment(owner: dict[str, Any]) -> dict[str, str]:
    return {name: _as_variables(value) for name, value in variables(owner.get("environment")).items()}


def _as_variables(value: str) -> str:
    """A parameter is as unknown here as a variable of the shell."""
    return _PARAMETER.sub(r"${\1}", value)
