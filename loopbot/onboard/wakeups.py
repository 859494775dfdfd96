"""GitLab runs a project's own jobs in the pipelines that wake loopbot. No rule is worked out here: only a guard counts."""

from collections.abc import Iterator

from loopbot.core.text import in_a_row, one_line
from loopbot.core.threads import Diagnosis
from loopbot.git.checkout import Checkout
from loopbot.onboard.ci import GITLAB_CI, GITLAB_JOB
from loopbot.onboard.documents import Table, items, read_document, table, text
from loopbot.onboard.starting import is_woken_by_checks

_NO_JOBS = ("include", "stages", "variables", "workflow", "default", "image", "services", "cache", "loopbot")


class _Guards:
    """What keeps a job out of the pipelines from the schedule and from these sources."""

    def __init__(self, *sources: str) -> None:
        others = "|".join(sources)
        self._woken, self._not_woken = (
            f"$CI_PIPELINE_SOURCE {sign} /^(schedule|{others})$/" for sign in ("=~", "!~")
        )
        self._its_schedule = (
            f'$CI_PIPELINE_SCHEDULE_DESCRIPTION == "loopbot" || $CI_PIPELINE_SOURCE =~ /^({others})$/'
        )
        self._excepted = [each if each == "api" else f"{each}s" for each in ("schedule", *sources)]
        self.let_in = f"$CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && {self._woken}"
        self.remedy = (
            f"Give each the first rule `{{if: '{self._woken}', when: never}}`, or move them to one include with the rule "
            f"`{{if: '{self._not_woken}'}}`. A job that has no `rules` can take `except: [{', '.join(self._excepted)}]`."
        )

    def are_on(self, entry: Table) -> bool:
        rules = items(entry.get("rules"))
        is_shut_first = rules[:1] in (
            [{"if": each, "when": "never"}] for each in (self._woken, self._its_schedule)
        )
        is_excepted = set(self._excepted) <= set(map(text, items(entry.get("except"))))
        return is_shut_first or rules == [{"if": self._not_woken}] or is_excepted


# Not `web`: whoever starts a pipeline by hand expects their jobs in it.
_USUAL, _WITH_WAKE = _Guards("trigger", "api"), _Guards("trigger", "api", "pipeline")


def examine_wakeups(checkout: Checkout) -> Iterator[Diagnosis]:
    pipeline = read_document(checkout.root / GITLAB_CI)
    if not (pipeline and (checkout.root / GITLAB_JOB).exists()):
        return
    jobs = {name: job for name, job in pipeline.items() if isinstance(job, dict) and name not in _NO_JOBS}
    includes = {_source(each): table(each) for each in items(pipeline.get("include"))}
    own = {name: each for name, each in (jobs | includes).items() if not name.endswith(GITLAB_JOB)}
    enough = [_WITH_WAKE] if is_woken_by_checks(checkout) else [_USUAL, _WITH_WAKE]
    if bare := [
        name
        for name, each in own.items()
        if not (any(guards.are_on(each) for guards in enough) or (name in jobs and name.startswith(".")))
    ]:
        names = in_a_row([f"`{one_line(name, 100)}`" for name in bare], 30)
        yield Diagnosis(
            "wake-ups", "warning", f"a pipeline that wakes loopbot may also run {names}", enough[0].remedy
        )
    else:
        yield Diagnosis("wake-ups", "ok", "no other job runs when loopbot is woken")
    rules = items(table(pipeline.get("workflow")).get("rules"))
    if rules and rules[0] not in [{"if": guards.let_in} for guards in enough]:
        remedy = f"Put `{{if: '{enough[0].let_in}'}}` first in `workflow: rules`."
        yield Diagnosis(
            "CI workflow", "warning", "`workflow: rules` may keep loopbot from being woken", remedy
        )


def _source(include: object) -> str:
    return text(include) or " ".join(filter(None, map(text, table(include).values())))
