"""What `init` and `doctor` say of the pipelines that wake loopbot."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from loopbot.core.text import one_line
from loopbot.core.threads import Diagnosis
from loopbot.git.checkout import Checkout
from loopbot.onboard.ci import GITLAB_CI, GITLAB_JOB
from loopbot.onboard.survey.documents import table
from loopbot.onboard.wakeups import rules
from loopbot.onboard.wakeups.conditions import Verdict, all_of, any_of
from loopbot.onboard.wakeups.pipeline import Pipeline
from loopbot.proof.languages.project import Project, once

# Not `web`: a person who starts a pipeline by hand expects the project's jobs in it.
_SOURCES = {"schedule": "the schedule", "trigger": "a webhook", "api": "its own request for a next job"}
_WOKEN = "$CI_PIPELINE_SOURCE =~ /^(schedule|trigger|api)$/"
_NEVER = f"`{{if: '{_WOKEN}', when: never}}`"
_KEEP_OUT = (
    f"Give each job `except: [schedules, triggers, api]`, or if it has `rules`, the first rule {_NEVER}. "
    "docs/gitlab.md in loopbot shows how to do that in one place, and how to keep schedules of your own."
)
_KEEP_INCLUDE_OUT = f"If it has jobs, give the include the `rules` {_NEVER} and `{{when: always}}`."
_LET_IN = f"Put `{{if: '$CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && {_WOKEN}'}}` first in `workflow: rules`."


class _Wakeup(Struct, frozen=True):
    starts: Verdict
    jobs: dict[str, Verdict]  # if it does start
    unread: list[str]


def examine_wakeups(checkout: Checkout) -> Iterator[Diagnosis]:
    """Nothing, unless loopbot is set up to run in GitLab CI."""
    if not (checkout.root / GITLAB_CI).is_file():
        return
    project = Project(checkout)
    # These files are checked before they are committed.
    project.files |= {GITLAB_CI, *checkout.git.fields("ls-files", "-z", "--others", "--exclude-standard")}
    if not project.having(GITLAB_JOB) and "loopbot" not in project.text(GITLAB_CI):
        return
    branch = checkout.default_branch_or("main")
    try:
        wakeups = {source: _foresee(project, source, branch) for source in _SOURCES}
    except RecursionError:  # far beyond what GitLab allows
        wakeups = {"schedule": _Wakeup(True, {}, [GITLAB_CI])}
    all_is_well = Diagnosis("wake-ups", "ok", "no other job runs when loopbot is woken")
    yield from list(_warnings(wakeups)) or [all_is_well]


def _foresee(project: Project, source: str, branch: str) -> _Wakeup:
    known = rules.predefined(source, branch)
    pipeline = Pipeline(project, known)
    known = rules.with_variables(known, pipeline.section("variables"))
    workflow = pipeline.section("workflow", "rules").get("rules")
    starts = rules.passes(workflow, known)
    inherited = rules.after_workflow(known, workflow)
    jobs = {}
    for name in pipeline.job_names():
        job = pipeline.section(name, "rules", "only", "except", "when", "variables", "inherit")
        takes_all = table(job.get("inherit")).get("variables", "true") == "true"
        runs = rules.job_runs(job, inherited if takes_all else rules.predefined(source, branch))
        is_certain = "rules" in job or pipeline.is_whole(name)
        jobs[name] = all_of([runs, pipeline.included[name], is_certain or None])
    jobs.pop("loopbot", None)
    return _Wakeup(starts, jobs, pipeline.unread)


def _warnings(wakeups: dict[str, _Wakeup]) -> Iterator[Diagnosis]:
    # Jobs are named even behind a workflow that is shut, since they start as soon as that is mended.
    names = once(name for each in wakeups.values() for name in each.jobs)
    runs = {name: any_of(each.jobs.get(name, False) for each in wakeups.values()) for name in names}
    will, may = ([name for name in names if runs[name] is verdict] for verdict in (True, None))
    said = [f"also runs {_listed(will)}"] * bool(will) + [f"may also run {_listed(may)}"] * bool(may)
    if said:
        detail = f"a pipeline that wakes loopbot {', and '.join(said)}"
        yield Diagnosis("wake-ups", "warning", detail, _KEEP_OUT)
    if unread := once(name for each in wakeups.values() for name in each.unread):
        detail = f"jobs in {_listed(unread)} may run whenever loopbot is woken: that could not be read"
        yield Diagnosis("CI includes", "warning", detail, _KEEP_INCLUDE_OUT)
    if shut := [source for source, each in wakeups.items() if not each.starts]:
        keeps = "keep" if all(wakeups[source].starts is False for source in shut) else "may keep"
        causes = " or ".join(_SOURCES[source] for source in shut)
        detail = f"`workflow: rules` {keeps} loopbot from being woken by {causes}"
        yield Diagnosis("CI workflow", "warning", detail, _LET_IN)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{one_line(name, 100)}`" for name in names)
