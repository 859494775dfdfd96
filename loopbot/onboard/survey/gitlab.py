"""The jobs in .gitlab-ci.yml, and in the local files that it includes."""

import re
from collections.abc import Iterator
from typing import Any

from loopbot.onboard.ci import GITLAB_CI
from loopbot.onboard.survey.documents import items, read_document, table, text, variables
from loopbot.onboard.survey.job import Container, Job
from loopbot.proof.languages.project import Project
from loopbot.proof.languages.recipes import follow
from loopbot.proof.languages.shell import tolerated


def read_jobs(project: Project, notes: list[str]) -> Iterator[Job]:
    pipeline = read_document(project, GITLAB_CI, notes)
    for included in items(pipeline.get("include")):
        path = text(table(included).get("local", included)).lstrip("/")
        if "loopbot" not in path:
            pipeline = read_document(project, path, notes) | pipeline
    defaults = {key: pipeline.get(key) for key in ("services", "before_script")}
    defaults |= table(pipeline.get("default"))
    for key in pipeline:
        job = defaults | _extended(pipeline, key, set())
        if key.startswith(".") or "script" not in job:
            continue
        name = f"{GITLAB_CI}: {key}"
        script = "\n".join(map(text, items([job.get("before_script"), job["script"]])))
        env = variables(pipeline.get("variables")) | variables(job.get("variables"))
        containers = [_container(each, env) for each in items(job.get("services"))]
        commands = list(follow(project.text, script, ".", name))
        commands = tolerated(commands) if text(job.get("allow_failure")) == "true" else commands
        yield Job(name=name, commands=commands, env=env, containers=containers)


def _extended(pipeline: dict[str, Any], key: str, seen: set[str]) -> dict[str, Any]:
    if key in seen:
        return {}
    seen.add(key)
    job = table(pipeline.get(key))
    parents = [_extended(pipeline, text(parent), seen) for parent in items(job.get("extends"))]
    merged: dict[str, Any] = {}
    for each in (*parents, job):
        merged |= each | {"variables": variables(merged.get("variables")) | variables(each.get("variables"))}
    return merged


def _container(service: object, env: dict[str, str]) -> Container:
    """GitLab gives a service the job's variables, and names it after its image."""
    fields = table(service)
    image = text(fields.get("name", service))
    path = image.partition(":")[0]
    aliases = re.findall(r"[^ ,]+", text(fields.get("alias")))
    hosts = (*aliases, path.replace("/", "-"), path.replace("/", "__"))
    return Container(image, hosts, env | variables(fields.get("variables")))
