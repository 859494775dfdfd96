"""Which of a project's CI jobs `init` learns from."""

import re

from msgspec.structs import replace

from loopbot.onboard.survey import actions, circleci, compose, gitlab, started
from loopbot.onboard.survey.job import Job
from loopbot.onboard.survey.services import built_in_name, unknown_services
from loopbot.proof.languages.javascript.scripts import behind
from loopbot.proof.languages.project import Project
from loopbot.proof.languages.recipes import follow

_SPECIAL = re.compile(
    r"(?i)e2e|end.to.end|acceptance|playwright|cypress|browser|smoke|bench|fuzz|nightly|release|deploy|publish"
    r"|\bdocs?\b|downstream"
)
_OWN_SCRIPTS = "make lint typecheck\nsh scripts/lint.sh"


def read_jobs(project: Project, notes: list[str]) -> list[Job]:
    """The everyday jobs, best first. Where they have no linter or no tests, the project's own files fill in."""
    every = [job for service in (actions, gitlab, circleci) for job in service.read_jobs(project, notes)]
    everyday = [job for job in every if not _SPECIAL.search(job.name)]
    jobs = everyday if any(job.tests for job in everyday) else every
    jobs = [_with_what_it_starts(project, job, notes) for job in jobs]
    tested = [job for job in jobs if job.tests]
    others = [job for job in jobs if not job.tests]
    if not tested:  # perhaps by a script that was not understood
        tested = [job for job in others if job.containers] or [compose.as_a_job(project, notes)]
    # Of one suite against several databases, the runs that loopbot can repeat.
    repeatable = [job for job in tested if _has_a_built_in(job) or not job.containers]
    suites = {(command.folder, command.words[0]) for job in repeatable for command in job.tests}
    rest = [job for job in tested if any((each.folder, each.words[0]) not in suites for each in job.tests)]
    chosen = sorted(repeatable, key=lambda job: not _has_a_built_in(job))
    chosen += [job for job in rest if job not in repeatable]
    notes += [note for job in chosen for note in unknown_services(job)]
    without_surroundings = [replace(job, env={}, containers=[]) for job in others if job not in chosen]
    return [*chosen, *without_surroundings, _own_scripts(project)]


def _with_what_it_starts(project: Project, job: Job, notes: list[str]) -> Job:
    commands = list(job.commands)
    for call in job.commands:
        if behind(project.text, call):
            commands += follow(project.text, call.text, call.folder, calls=behind)
    singly = [container for command in commands for container in started.by_command(command)]
    return replace(job, containers=[*job.containers, *compose.started_by(project, commands, notes), *singly])


def _has_a_built_in(job: Job) -> bool:
    return any(map(built_in_name, job.containers))


def _own_scripts(project: Project) -> Job:
    folders = [".", *project.folders_with("pyproject.toml", "requirements.txt", "Cargo.toml")]
    commands = [each for folder in folders for each in follow(project.text, _OWN_SCRIPTS, folder, "scripts")]
    return Job(name="the project's scripts", commands=commands)
