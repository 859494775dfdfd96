"""GitLab runs a project's own jobs in the pipelines that wake loopbot. No rule is worked out here: only a guard counts."""

from collections.abc import Iterator

from loopbot.core.text import in_a_row, one_line
from loopbot.core.threads import Diagnosis
from loopbot.git.checkout import Checkout
from loopbot.onboard.ci import GITLAB_CI, GITLAB_JOB
from loopbot.onboard.documents import Table, items, read_document, table, text

_SOURCES = (
    "/^(schedule|trigger|api)$/"  # not `web`: whoever starts a pipeline by hand expects their jobs in it
)
_WOKEN, _NOT_WOKEN = f"$CI_PIPELINE_SOURCE =~ {_SOURCES}", f"$CI_PIPELINE_SOURCE !~ {_SOURCES}"
_ITS_SCHEDULE = '$CI_PIPELINE_SCHEDULE_DESCRIPTION == "loopbot" || $CI_PIPELINE_SOURCE =~ /^(trigger|api)$/'
_LET_IN = f"$CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && {_WOKEN}"
_NO_JOBS = ("include", "stages", "variables", "workflow", "default", "image", "services", "cache", "loopbot")
_KEEP_OUT = (
    f"Give each the first rule `{{if: '{_WOKEN}', when: never}}`, or move them to one include with the rule "
    f"`{{if: '{_NOT_WOKEN}'}}`. A job that has no `rules` can take `except: [schedules, triggers, api]`."
)


def examine_wakeups(checkout: Checkout) -> Iterator[Diagnosis]:
    pipeline = read_document(checkout.root / GITLAB_CI)
    if not (pipeline and (checkout.root / GITLAB_JOB).exists()):
        return
    jobs = {name: job for name, job in pipeline.items() if isinstance(job, dict) and name not in _NO_JOBS}
    includes = {_source(each): table(each) for each in items(pipeline.get("include"))}
    own = {name: each for name, each in (jobs | includes).items() if not name.endswith(GITLAB_JOB)}
    if bare := [
        name
        for name, each in own.items()
        if not (_is_guarded(each) or (name in jobs and name.startswith(".")))
    ]:
        names = in_a_row([f"`{one_line(name, 100)}`" for name in bare], 30)
        yield Diagnosis(
            "wake-ups", "warning", f"a pipeline that wakes loopbot may also run {names}", _KEEP_OUT
        )
    else:
        yield Diagnosis("wake-ups", "ok", "no other job runs when loopbot is woken")
    rules = items(table(pipeline.get("workflow")).get("rules"))
    if rules and rules[0] != {"if": _LET_IN}:
        remedy = f"Put `{{if: '{_LET_IN}'}}` first in `workflow: rules`."
        yield Diagnosis(
            "CI workflow", "warning", "`workflow: rules` may keep loopbot from being woken", remedy
        )


def _source(include: object) -> str:
    return text(include) or " ".join(filter(None, map(text, table(include).values())))


def _is_guarded(entry: Table) -> bool:
    rules = items(entry.get("rules"))
    is_shut_first = rules[:1] in ([{"if": each, "when": "never"}] for each in (_WOKEN, _ITS_SCHEDULE))
    is_excepted = {"schedules", "triggers", "api"} <= set(map(text, items(entry.get("except"))))
    return is_shut_first or rules == [{"if": _NOT_WOKEN}] or is_excepted
