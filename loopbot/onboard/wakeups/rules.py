"""Whether GitLab lets a job, an include or a whole pipeline through, when no push started it."""

import re
from collections.abc import Iterator
from typing import Any

from loopbot.onboard.survey.documents import REFERENCE, items, table, text, variables
from loopbot.onboard.wakeups.conditions import Known, Verdict, all_of, any_of, holds, matches, opposite

SCHEDULE_NAME = "loopbot"
_NOT_SET = (
    "CI_COMMIT_TAG",
    "CI_EXTERNAL_PULL_REQUEST_IID",
    *(f"CI_MERGE_REQUEST_{name}" for name in ("ID", "IID", "EVENT_TYPE", "LABELS", "TITLE")),
    *(f"CI_MERGE_REQUEST_{side}_BRANCH_NAME" for side in ("SOURCE", "TARGET")),
)
# A job that waits for a failure runs only if loopbot's own, or another, has one.
_STARTS: dict[str, Verdict] = {"never": False, "manual": False, "on_failure": None}


def predefined(source: str, branch: str) -> Known:
    return {
        **dict.fromkeys(_NOT_SET),
        **dict.fromkeys(("CI_COMMIT_BRANCH", "CI_COMMIT_REF_NAME", "CI_DEFAULT_BRANCH"), branch),
        "CI": "true",
        "CI_OPEN_MERGE_REQUESTS": None,  # those from the default branch, which is rare
        "CI_PIPELINE_SOURCE": source,
        "CI_PIPELINE_TRIGGERED": "true" if source == "trigger" else None,
        "CI_PIPELINE_SCHEDULE_DESCRIPTION": SCHEDULE_NAME if source == "schedule" else None,
    }


def with_variables(known: Known, section: object) -> Known:
    """One that is made of others becomes unknown."""
    merged = {**known, **variables(section)}
    return {name: value for name, value in merged.items() if not re.search(r"\$[\w{[]", value or "")}


def after_workflow(known: Known, rules: object) -> Known:
    """The rule that lets a pipeline through may set variables."""
    first, *others = (with_variables(known, rule.get("variables")) for rule in _deciding(rules, known))
    return dict(pair for pair in first.items() if all(pair in each.items() for each in others))


def passes(rules: object, known: Known, when: str = "") -> Verdict:
    deciding = _deciding(rules, known)
    possible = {None if REFERENCE in rule else _starts(text(rule.get("when")) or when) for rule in deciding}
    return possible.pop() if len(possible) == 1 else None


def job_runs(job: dict[str, Any], known: Known) -> Verdict:
    known = with_variables(known, job.get("variables"))
    by_rules = passes(job.get("rules"), known, text(job.get("when")))
    only, except_ = (_policy(job.get(key), known) for key in ("only", "except"))
    return all_of([by_rules, *only, opposite(any_of(except_))])


def _deciding(rules: object, known: Known) -> Iterator[dict[str, Any]]:
    """Each rule that could be the first to apply. With rules and none that applies, the answer is never."""
    for rule in map(table, [{}] if rules is None else items(rules)):
        applies = _applies(rule, known)
        if applies is not False:
            yield rule
        if applies:
            return
    yield {"when": "never"}


def _starts(when: str) -> Verdict:
    return None if "$[[" in when else _STARTS.get(when, True)


def _applies(rule: dict[str, Any], known: Known) -> Verdict:
    # With no push to compare, `changes` always applies, unless it names what to compare with.
    is_open = REFERENCE in rule or "exists" in rule or "compare_to" in table(rule.get("changes"))
    return all_of([holds(text(rule["if"]), known) if "if" in rule else True, None if is_open else True])


def _policy(policy: object, known: Known) -> list[Verdict]:
    """One verdict for each key of an `only` or `except`."""
    keys = policy if isinstance(policy, dict) else {} if policy is None else {"refs": policy}
    judge = {"refs": _names_it, "variables": holds, "changes": lambda *_: True}
    return [
        any_of(judge[key](each, known) if key in judge and text(each) else None for each in items(entries))
        for key, entries in keys.items()
    ]


def _names_it(entry: str, known: Known) -> Verdict:
    ref, _, project = entry.partition("@")
    source, branch = known.get("CI_PIPELINE_SOURCE"), known.get("CI_COMMIT_BRANCH") or ""
    if "$[[" in ref:
        return None
    named = matches(branch, ref) if ref.startswith("/") else ref in ("branches", source, f"{source}s", branch)
    return all_of([named, None if project else True])
