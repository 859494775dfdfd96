"""What `loopbot doctor` can learn from GitHub without writing."""

from msgspec import Struct

from loopbot.core.errors import NotFound, Refused
from loopbot.core.threads import Diagnosis
from loopbot.forge.github.client import Client, segment
from loopbot.forge.github.payloads import ACTIONS_LOGIN, Label, Repository

ALLOW_PULLS = (
    "For the job's own token, turn on Settings > Actions > General > "
    '"Allow GitHub Actions to create and approve pull requests". '
    "Any token needs write access to pull requests."
)
RIGHTS = "write access to contents, issues, pull requests, statuses and actions, and read access to checks"
# loopbot creates its branches and pushes unsigned commits straight to them.
BLOCKING_RULES = {
    *("creation", "update", "pull_request", "merge_queue", "workflows", "code_scanning"),
    *("required_signatures", "required_status_checks", "required_deployments"),
}


class ActionsSettings(Struct):
    can_approve_pull_request_reviews: bool  # one switch covers creating and approving


class Rule(Struct):
    type: str
    ruleset_id: int | None = None


class Ruleset(Struct):
    current_user_can_bypass: str = "never"


class Branch(Struct):
    protected: bool


def diagnose(
    client: Client, repository: Repository, login: str, label: str, branches: list[str]
) -> list[Diagnosis]:
    return [
        _token(client, repository, login),
        _issues(repository),
        _pull_requests(client, login),
        _their_ci(login),
        _label(client, repository, label),
        *(_branch(client, branch) for branch in branches),
    ]


def _token(client: Client, repository: Repository, login: str) -> Diagnosis:
    name = "token"
    if repository.archived:
        return Diagnosis(
            name, "failed", "the repository is archived", "Unarchive it under Settings > General."
        )
    if login.endswith("[bot]"):
        detail = f"taken to be {login}'s; GitHub does not show what an app's or a job's token may write"
        remedy = f"See that it has {RIGHTS}. For an app's token, set LOOPBOT_LOGIN to APP[bot]."
        return Diagnosis(name, "warning", detail, remedy)
    if not repository.permissions.push:
        return Diagnosis(name, "failed", f"{login} may not push", f"Give {login} the Write role.")
    scopes = client.header("/user", "x-oauth-scopes")
    if scopes is None:
        detail = f"{login} may push; GitHub does not show what a fine-grained token may write"
        return Diagnosis(name, "warning", detail, f"See that it has {RIGHTS}.")
    enough = {"repo"} if repository.private else {"repo", "public_repo"}
    if enough.isdisjoint(scopes.split(", ")):
        return Diagnosis(name, "failed", f"its scopes are: {scopes or 'none'}", "Give it the `repo` scope.")
    return Diagnosis(name, "ok", f"{login} may push")


def _issues(repository: Repository) -> Diagnosis:
    if repository.has_issues:
        return Diagnosis("issues", "ok", "turned on")
    detail = "turned off, so loopbot has nowhere to ask a question"
    return Diagnosis("issues", "failed", detail, "Turn on Settings > General > Features > Issues.")


def _pull_requests(client: Client, login: str) -> Diagnosis:
    name, is_job = "pull requests", login == ACTIONS_LOGIN
    try:
        settings = client.get(f"{client.repo}/actions/permissions/workflow", ActionsSettings)
    except Refused:  # only an administrator may read the setting
        if is_job:
            return Diagnosis(
                name, "warning", "this token cannot see whether Actions may open them", ALLOW_PULLS
            )
        return Diagnosis(name, "ok", f"the setting that restricts Actions does not bind {login}")
    if settings.can_approve_pull_request_reviews:
        return Diagnosis(name, "ok", "GitHub Actions may open them")
    return Diagnosis(name, "failed" if is_job else "warning", "GitHub Actions may not open them", ALLOW_PULLS)


def _their_ci(login: str) -> Diagnosis:
    name = "CI on pull requests"
    if login != ACTIONS_LOGIN:
        return Diagnosis(name, "ok", f"pushes by {login} start workflows")
    return Diagnosis(
        name,
        "warning",
        "with the job's own token it waits for a writer's approval, or on Enterprise Server never starts",
        "Put a GitHub App's or a bot account's token in LOOPBOT_TOKEN.",
    )


def _label(client: Client, repository: Repository, label: str) -> Diagnosis:
    try:
        client.get(f"{client.repo}/labels/{segment(label)}", Label)
    except NotFound:
        remedy = f"Create it at {repository.html_url}/labels."
        return Diagnosis("label", "warning", f"there is no label `{label}` to queue issues with", remedy)
    return Diagnosis("label", "ok", f"`{label}` exists")


def _branch(client: Client, branch: str) -> Diagnosis:
    name = f"branch {branch}"
    if rules := _blocking_rules(client, branch):
        remedy = f"Under Settings > Rules > Rulesets, exclude {branch} or let loopbot bypass the ruleset."
        return Diagnosis(name, "failed", f"these rules block loopbot's pushes: {', '.join(rules)}", remedy)
    try:
        protected = client.get(f"{client.repo}/branches/{segment(branch)}", Branch).protected
    except NotFound:
        return Diagnosis(name, "ok", "not created yet, and no ruleset blocks it")
    if protected:
        remedy = f"Under Settings > Branches, see that loopbot may push straight to {branch}."
        return Diagnosis(name, "warning", "protected, which may block loopbot's pushes", remedy)
    return Diagnosis(name, "ok", "no rule blocks it")


def _blocking_rules(client: Client, branch: str) -> list[str]:
    try:
        rules = client.get_all(f"{client.repo}/rules/branches/{segment(branch)}", Rule)
    except Refused:  # the plan or the server's version has no rulesets
        return []
    blocking = [rule for rule in rules if rule.type in BLOCKING_RULES]
    bypassed = {each for each in {rule.ruleset_id for rule in blocking} if each and _may_bypass(client, each)}
    return sorted({rule.type for rule in blocking if rule.ruleset_id not in bypassed})


def _may_bypass(client: Client, ruleset_id: int) -> bool:
    ruleset = client.get(f"{client.repo}/rulesets/{ruleset_id}", Ruleset)
    return ruleset.current_user_can_bypass in ("always", "exempt")
