"""The jobs in GitHub's and Gitea's workflows."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from loopbot.onboard.survey import started
from loopbot.onboard.survey.documents import items, read_document, table, text, variables
from loopbot.onboard.survey.job import Container, Job, runs_tests
from loopbot.onboard.survey.values import expanded
from loopbot.proof.languages.project import Project
from loopbot.proof.languages.recipes import follow
from loopbot.proof.languages.shell import tolerated

_WORKFLOW = re.compile(r"\.git(?:hub|ea)/workflows/(?!loopbot)[^/]+\.ya?ml")
_ON_A_CHANGE = {"push", "pull_request", "merge_group", "workflow_call"}
_SECRET = re.compile(r"\$\{\{\s*secrets\.(\w+)\s*\}\}")
_FROM_MATRIX = re.compile(r"\$\{\{\s*matrix\.([\w-]+)\s*\}\}")
_MAPPED_PORT = re.compile(r"\$\{\{\s*job\.services\.[\w-]+\.ports\['?(\d+)'?\]\s*\}\}")


def read_jobs(project: Project, notes: list[str]) -> Iterator[Job]:
    for path in sorted(filter(_WORKFLOW.fullmatch, project.files)):
        workflow = read_document(project, path, notes)
        events = {*table(workflow.get("on")), *map(text, items(workflow.get("on")))}
        if events and not events & _ON_A_CHANGE:
            continue
        for name, job in table(workflow.get("jobs")).items():
            if not re.search("(?i)windows|macos", text(table(job).get("runs-on"))):
                leg = table(_filled(job, _one_leg(table(job))))
                yield _job(project, f"{path}: {name}", workflow, leg, notes)


def _one_leg(job: dict[str, Any]) -> dict[str, str]:
    """The first values of a matrix. Its toolchains are left open, since the first is often the oldest."""
    matrix = table(table(job.get("strategy")).get("matrix"))
    added = variables(next(iter(items(matrix.get("include"))), None))
    first = {key: text(items(values)[0]) for key, values in matrix.items() if items(values)}
    values = {key: value for key, value in first.items() if value} or added
    return {key: value for key, value in values.items() if not re.match(r"(?:py|node|go\b|rust)", key)}


def _filled(value: object, leg: dict[str, str]) -> object:
    if isinstance(value, dict):
        return {key: _filled(each, leg) for key, each in value.items()}
    if isinstance(value, list):
        return [_filled(each, leg) for each in value]
    if isinstance(value, str):
        return _FROM_MATRIX.sub(lambda found: leg.get(found[1], found[0]), value)
    return value


def _job(project: Project, name: str, workflow: dict[str, Any], job: dict[str, Any], notes: list[str]) -> Job:
    env = variables(workflow.get("env")) | variables(job.get("env"))
    env |= variables(table(job.get("container")).get("env"))
    usual_folder = _usual_folder(job) or _usual_folder(workflow) or "."
    commands, anywhere = [], dict(env)
    versions: dict[str, str] = {}
    for_tests: dict[str, str] = {}
    containers = [_container(host, each) for host, each in table(job.get("services")).items()]
    for step in _steps(project, job, notes):
        containers += started.by_action(text(step.get("uses")), variables(step.get("with")))
        folder = text(step.get("working-directory")) or usual_folder
        found = list(follow(project.text, text(step.get("run")), folder, name))
        is_advice = "true" in (text(each.get("continue-on-error")).strip("${} ") for each in (job, step))
        commands += tolerated(found) if is_advice else found
        anywhere |= variables(step.get("env"))
        versions |= _versions(step)
        if any(map(runs_tests, found)):
            own = {key: expanded(value, env) for key, value in variables(step.get("env")).items()}
            for_tests = own | for_tests
    env = {key: _MAPPED_PORT.sub(r"\1", value) for key, value in (env | for_tests).items()}
    secrets = {key: secret[1] for key, value in anywhere.items() if (secret := _SECRET.fullmatch(value))}
    return Job(name, commands, env=env, containers=containers, secrets=secrets, versions=versions)


def _steps(project: Project, job: dict[str, Any], notes: list[str]) -> Iterator[dict[str, Any]]:
    """With those of the repository's own composite actions."""
    for step in map(table, items(job.get("steps"))):
        yield step
        if (folder := text(step.get("uses"))).startswith("./"):
            paths = (posixpath.normpath(f"{folder}/action.{end}") for end in ("yml", "yaml"))
            for path in project.having(*paths):
                action = read_document(project, path, notes)
                yield from map(table, items(table(action.get("runs")).get("steps")))


def _usual_folder(owner: dict[str, Any]) -> str:
    return text(table(table(owner.get("defaults")).get("run")).get("working-directory"))


def _versions(step: dict[str, Any]) -> dict[str, str]:
    given = variables(step.get("with"))
    found = {tool: given.get(f"{tool}-version", "") for tool in ("node", "python")}
    found["pnpm"] = given.get("version", "") if text(step.get("uses")).startswith("pnpm/") else ""
    return {tool: version for tool, version in found.items() if re.fullmatch(r"\d[\d.x]*", version)}


def _container(host: str, service: object) -> Container:
    fields = table(service)
    ports = tuple(map(text, items(fields.get("ports"))))
    return Container(text(fields.get("image", service)), (host,), variables(fields.get("env")), ports)
