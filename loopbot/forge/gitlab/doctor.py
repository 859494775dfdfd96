"""What `loopbot doctor` can learn from GitLab without writing."""

import re
from contextlib import suppress
from datetime import date, timedelta

from msgspec import Struct

from loopbot.core import clock
from loopbot.core.errors import Forbidden, NotFound, Refused, UsageError
from loopbot.forge.findings import Finding, failed, ok, warning
from loopbot.forge.gitlab.client import Client
from loopbot.forge.gitlab.payloads import DEVELOPER, Project
from loopbot.forge.http import segment
from loopbot.forge.payloads import Label

EXPIRY_NOTICE = timedelta(days=14)
FEATURES = "Settings > General > Visibility, project features, permissions"
RULES = "Settings > Repository > Protected branches"


class Token(Struct):
    scopes: list[str]
    expires_at: date | None = None


class Grant(Struct):
    """A role, unless it names a user, a group or a deploy key."""

    access_level: int | None = None
    user_id: int | None = None
    group_id: int | None = None
    deploy_key_id: int | None = None


class BranchRule(Struct):
    name: str
    push_access_levels: list[Grant]
    merge_access_levels: list[Grant]

    def covers(self, branch: str) -> bool:
        return bool(re.fullmatch(".*".join(map(re.escape, self.name.split("*"))), branch))


class Schedule(Struct):
    ref: str
    active: bool


class Entry(Struct):
    """A project or a group on a job token allowlist."""

    web_url: str


def examine(client: Client, label: str, branches: list[str]) -> dict[str, Finding]:
    project, bot = client.project(), client.account().login
    level = client.level(bot)
    return {
        "token": _token(client, bot),
        "role": _role(project, bot, level),
        "merge requests": _merge_requests(project),
        "CI": _ci(project),
        "label": _label(client, label),
        **_branch_rules(client, bot, branches),
    }


def examine_triggers(client: Client) -> dict[str, Finding | None]:
    default = client.project().default_branch or ""
    findings: dict[str, Finding | None] = {}
    with suppress(Refused):
        schedules = client.get_all("pipeline_schedules", Schedule)
        if not any(each.active and each.ref.removeprefix("refs/heads/") == default for each in schedules):
            remedy = "Add one under Build > Pipeline schedules, with the description loopbot."
            findings["schedule"] = warning(f"none is active on {default}, so loopbot is never woken", remedy)
    with suppress(Refused):
        if not any(rule.covers(default) for rule in client.get_all("protected_branches", BranchRule)):
            detail = f"{default} is not protected, so the job gets no protected variable"
            findings["variables"] = warning(detail, f"Protect it under {RULES}.")
    return findings


def examine_copy(client: Client, url: str, ref: str) -> Finding | None:
    """Whether a job here can clone it. The job's token has the rights of whoever started the pipeline."""
    project, bot = client.project(), client.account().login
    server = project.web_url.removesuffix(project.path_with_namespace)
    if not url.startswith(server):
        return None
    name = url.removeprefix(server)
    path = f"/projects/{segment(name)}"
    allow = f"In {name}, add {project.path_with_namespace} under Settings > CI/CD > Job token permissions."
    try:
        visibility = client.get(path, str, key="visibility")
        client.get(f"{path}/repository/files/pyproject.toml", bytes, ref=ref)
    except (UsageError, Forbidden):
        remedy = f"Check the name, and give {bot} and the schedule's owner the Reporter role there. {allow}"
        return warning(
            f"{bot} cannot read {name}, so the pipelines that it starts cannot install loopbot", remedy
        )
    except NotFound:
        return failed(
            f"{name} has no pyproject.toml at {ref}", "Push that commit, or name one that is there."
        )
    if visibility != "private":
        return ok(f"{name} is {visibility}")
    try:
        is_allowed = _is_on_the_allowlist(client, path)
    except Refused:
        return warning(f"{name} is private, and only its maintainers see which jobs may clone it", allow)
    return (
        ok(f"jobs here may clone {name}") if is_allowed else failed(f"jobs here may not clone {name}", allow)
    )


def _is_on_the_allowlist(client: Client, copy: str) -> bool:
    scope = f"{copy}/job_token_scope"
    if not client.get(scope, bool, key="inbound_enabled"):
        return True
    entries = (
        each
        for kind in ("allowlist", "groups_allowlist")
        for each in client.get_all(f"{scope}/{kind}", Entry)
    )
    own = f"{client.project().web_url}/"
    return any(own.startswith(f"{each.web_url.replace('/groups/', '/', 1)}/") for each in entries)


def _token(client: Client, bot: str) -> Finding:
    renew = "Put a new token with the `api` and `write_repository` scopes in LOOPBOT_TOKEN."
    token = client.find("/personal_access_tokens/self", Token, none_if=Refused)
    if not token:
        return warning("GitLab does not show this token's scopes", renew)
    if "api" not in token.scopes:
        return failed(f"its scopes are only {', '.join(token.scopes)}", renew)
    if token.expires_at and token.expires_at - EXPIRY_NOTICE <= date.fromisoformat(clock.day(clock.now())):
        return warning(f"it expires on {token.expires_at}", renew)
    return ok(f"it acts as {bot}, with the `api` scope")


def _role(project: Project, bot: str, level: int) -> Finding:
    if project.archived:
        return failed("the project is archived", "Unarchive it under Settings > General.")
    if level < DEVELOPER:
        return failed(f"{bot} may not push", f"Give {bot} the Developer role under Manage > Members.")
    return ok(f"{bot} may push")


def _merge_requests(project: Project) -> Finding:
    if project.merge_requests_access_level == "disabled":
        return failed("they are turned off", f"Turn them on under {FEATURES}.")
    return ok("they are turned on")


def _ci(project: Project) -> Finding:
    if project.builds_access_level == "disabled":
        return warning("CI/CD is turned off", f"Turn it on under {FEATURES}.")
    return ok("pushes with this token start pipelines")


def _label(client: Client, label: str) -> Finding:
    if client.project().issues_access_level == "disabled":
        return failed("issues are turned off", f"Turn them on under {FEATURES}.")
    if client.find(f"labels/{segment(label)}", Label):
        return ok(f"`{label}` exists")
    return warning(f"there is no label `{label}`", "Create it under Manage > Labels.")


def _branch_rules(client: Client, bot: str, branches: list[str]) -> dict[str, Finding]:
    try:
        rules = client.get_all("protected_branches", BranchRule)
    except Refused:
        remedy = f"Check under {RULES} that {bot} may push to {', '.join(branches)}."
        return {"branch rules": warning("this token may not read them", remedy)}
    findings = {f"branch {branch}": _branch(client, bot, branch, rules) for branch in branches}
    return findings | {"next job": _dispatch(client, bot, rules)}


def _branch(client: Client, bot: str, branch: str, rules: list[BranchRule]) -> Finding:
    covering = [rule for rule in rules if rule.covers(branch)]
    grants = [grant for rule in covering for grant in rule.push_access_levels]
    if not covering or granted(client, grants):  # of several rules, the most permissive holds
        return ok("no rule keeps loopbot from pushing")
    remedy = f"Allow {bot} to push, or narrow the rule, under {RULES}."
    if any(grant.group_id for grant in grants):
        return warning("only members of certain groups may push", remedy)
    return failed(f"the rule `{covering[0].name}` keeps loopbot from pushing", remedy)


def _dispatch(client: Client, bot: str, rules: list[BranchRule]) -> Finding:
    """A pipeline on a protected branch takes the right to merge or to push there."""
    covering = [rule for rule in rules if rule.covers(client.project().default_branch or "")]
    grants = [grant for rule in covering for grant in rule.push_access_levels + rule.merge_access_levels]
    if not covering or granted(client, grants):
        return ok("loopbot may start pipelines on the default branch")
    detail = "loopbot may not start pipelines on the default branch, so further work waits for the schedule"
    return warning(detail, f"Allow {bot} to merge under {RULES}.")


def granted(client: Client, grants: list[Grant]) -> bool:
    bot = client.account()
    roles = [each for each in grants if not (each.user_id or each.group_id or each.deploy_key_id)]
    by_role = any(0 < (role.access_level or 0) <= client.level(bot.login) for role in roles)  # 0 is "No one"
    return by_role or any(grant.user_id == bot.id for grant in grants)
