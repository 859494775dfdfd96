"""What `loopbot doctor` can learn from GitHub without writing."""

from msgspec import Struct

from loopbot.core.errors import Forbidden, NotFound, Refused
from loopbot.forge.findings import Finding, failed, ok, warning
from loopbot.forge.github.client import Client
from loopbot.forge.github.payloads import ACTIONS_LOGIN, Repository
from loopbot.forge.github.rules import binding
from loopbot.forge.http import Request, segment
from loopbot.forge.payloads import Label, same

ALLOW_PULLS = (
    "For the job's own token, turn on Settings > Actions > General > "
    '"Allow GitHub Actions to create and approve pull requests". '
    "Any token needs write access to pull requests."
)
RIGHTS = "write access to contents, issues, pull requests, commit statuses and actions"
# loopbot creates its branches and pushes straight to them.
BLOCKING_RULES = {
    *("creation", "update", "pull_request", "merge_queue", "workflows", "code_scanning"),
    *("required_status_checks", "required_deployments"),
}


class Policy(Struct):
    enabled: bool
    allowed_actions: str = "all"


def examine(client: Client, label: str, branches: list[str]) -> dict[str, Finding]:
    repository, login = client.repository(), client.login()
    return {
        "token": _token(client, repository, login),
        "issues": _issues(repository),
        "pull requests": _pull_requests(client, login),
        "CI on pull requests": _their_ci(login),
        "CI results": _ci_results(client, repository),
        "label": _label(client, label),
        **{f"branch {branch}": _branch(client, branch) for branch in branches},
    }


def examine_triggers(client: Client) -> dict[str, Finding | None]:
    policy = client.find("actions/permissions", Policy, none_if=Refused)  # for administrators only
    where = "under Settings > Actions > General"
    if policy and not policy.enabled:
        return {"Actions": failed("turned off", f"Turn it on {where}.")}
    if policy and policy.allowed_actions != "all":
        remedy = f"See {where} that your copy of loopbot, actions/* and astral-sh/setup-uv are allowed."
        return {"Actions": warning("only some actions may run", remedy)}
    return {}


def examine_copy(client: Client, name: str, ref: str) -> Finding:
    """Whether a job here can fetch the action."""
    share = f"In {name}, grant Access at the bottom of Settings > Actions > General."
    if "://" in name:
        return failed(f"GitHub takes no URL for an action, and {name} is one", "Write OWNER/REPO@COMMIT.")
    copy = client.find(f"/repos/{name}", Repository, none_if=Refused)
    if not copy:
        return warning(f"this token cannot see {name}", f"Check the name, unless it is private. {share}")
    try:
        client.get(f"/repos/{name}/contents/action.yml", bytes, ref=ref)
    except NotFound:
        return failed(f"{name} has no action.yml at {ref}", "Push that commit, or name one that is there.")
    if not copy.private:
        return ok(f"{name} is public")
    if not client.repository().private:
        return failed(f"{name} is private, and a public repository cannot use it", "Make the copy public.")
    level = client.find(f"/repos/{name}/actions/permissions/access", str, "access_level", none_if=Refused)
    owner = client.repository().full_name.partition("/")[0]
    if level != "enterprise" and not same(owner, name.partition("/")[0]):
        detail = f"{name} is private, and outside an enterprise only its owner's repositories can use it"
        return Finding(
            "failed" if level else "warning", detail, f"Move the copy to {owner}, or make it public."
        )
    if level is None:
        return warning(f"{name} is private, and only its administrators see whether it is shared", share)
    return failed(f"{name} is private and not shared", share) if level == "none" else ok(f"{name} is shared")


def _token(client: Client, repository: Repository, login: str) -> Finding:
    if repository.archived:
        return failed("the repository is archived", "Unarchive it under Settings > General.")
    needed = {"contents": "branches", "issues": "issues", "pull requests": "pulls"}
    if closed := [right for right, path in needed.items() if not _may_read(client, path)]:
        return failed(f"it may not read {' or '.join(closed)}", f"Give it {RIGHTS}.")
    if login.endswith("[bot]"):
        detail = f"taken to be {login}'s; GitHub does not show what an app's or a job's token may write"
        remedy = f"See that it has {RIGHTS}. For an app's token, set LOOPBOT_LOGIN to APP[bot]."
        return warning(detail, remedy)
    if not repository.permissions.push:
        return failed(f"{login} may not push", f"Give {login} the Write role.")
    _, headers = client.exchange(Request("GET", "/user"), bytes)
    scopes = headers.get("x-oauth-scopes")
    if scopes is None:
        detail = f"{login} may push; GitHub does not show what a fine-grained token may write"
        return warning(detail, f"See that it has {RIGHTS}.")
    enough = {"repo"} if repository.private else {"repo", "public_repo"}
    if enough.isdisjoint(scopes.split(", ")):
        return failed(f"its scopes are: {scopes or 'none'}", "Give it the `repo` scope.")
    return ok(f"{login} may push")


def _may_read(client: Client, path: str) -> bool:
    try:
        client.get(path, bytes, per_page="1")
    except Refused as refusal:  # any other is about what was asked for, such as a branch with no commit yet
        return not isinstance(refusal, Forbidden)
    return True


def _issues(repository: Repository) -> Finding:
    if repository.has_issues:
        return ok("turned on")
    detail = "turned off, so loopbot has nowhere to ask a question"
    return failed(detail, "Turn on Settings > General > Features > Issues.")


def _pull_requests(client: Client, login: str) -> Finding:
    is_job = login == ACTIONS_LOGIN
    try:
        # One switch covers creating and approving.
        allowed = client.get("actions/permissions/workflow", bool, key="can_approve_pull_request_reviews")
    except Refused:  # only an administrator may read the setting
        if is_job:
            return warning("this token cannot see whether Actions may open them", ALLOW_PULLS)
        return ok(f"the setting that restricts Actions does not bind {login}")
    if allowed:
        return ok("GitHub Actions may open them")
    return Finding("failed" if is_job else "warning", "GitHub Actions may not open them", ALLOW_PULLS)


def _their_ci(login: str) -> Finding:
    if login != ACTIONS_LOGIN:
        return ok(f"pushes by {login} start workflows")
    detail = "with the job's own token it waits for a writer's approval, or on Enterprise Server never starts"
    remedy = "Put a GitHub App's or a bot account's token in LOOPBOT_TOKEN. Asking a team for a review needs one too."
    return warning(detail, remedy)


def _ci_results(client: Client, repository: Repository) -> Finding:
    commit = f"commits/{segment(repository.default_branch)}"
    paths = (f"{commit}/check-runs", "actions/runs", f"{commit}/status")
    checks, actions, statuses = (_may_read(client, path) for path in paths)
    gaps = []  # what is not seen, and how to see it
    if not actions:
        hidden = "the logs of Actions jobs" if checks else "Actions jobs"
        gaps.append((hidden, "Give the token access to actions."))
    if not statuses:
        gaps.append(("commit statuses", "Give the token access to commit statuses."))
    if not checks:
        remedy = (
            "If other apps check your code, give a job's or an App's token read access to checks, "
            "or use a classic token: a fine-grained one cannot have it."
        )
        gaps.append(("other apps' check runs", remedy))
    if not gaps:
        return ok("check runs, commit statuses and logs can be read")
    unseen, remedies = zip(*gaps, strict=True)
    return warning(f"loopbot will not see {' or '.join(unseen)}", " ".join(remedies))


def _label(client: Client, label: str) -> Finding:
    try:
        if client.find(f"labels/{segment(label)}", Label):
            return ok(f"`{label}` exists")
    except Forbidden:
        return warning("the token may not read labels", "Give it access to issues.")
    remedy = f"Create it at {client.repository().html_url}/labels."
    return warning(f"there is no label `{label}` to queue issues with", remedy)


def _branch(client: Client, branch: str) -> Finding:
    if rules := sorted({rule.type for rule in binding(client, branch)} & BLOCKING_RULES):
        remedy = f"Under Settings > Rules > Rulesets, exclude {branch} or let loopbot bypass the ruleset."
        return failed(f"these rules block loopbot's pushes: {', '.join(rules)}", remedy)
    try:
        protected = client.find(f"branches/{segment(branch)}", bool, key="protected")
    except Forbidden:
        return warning("the token may not see whether it is protected", "Give it access to contents.")
    if protected is None:
        return ok("not created yet, and no ruleset blocks it")
    if protected:
        remedy = f"Under Settings > Branches, see that loopbot may push straight to {branch}."
        return warning("protected, which may block loopbot's pushes", remedy)
    return ok("no rule blocks it")
