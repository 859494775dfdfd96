"""Merging on Gitea, and the terms that its rules set."""

from urllib.parse import quote

from loopbot.core.errors import Refused, ServiceError
from loopbot.core.threads import Pull
from loopbot.forge.findings import failed
from loopbot.forge.gitea import rules
from loopbot.forge.gitea.client import Client
from loopbot.forge.gitea.payloads import PullRequest
from loopbot.forge.http import status_of
from loopbot.forge.merging import Terms, Undecided

_FAST_FORWARD = "fast-forward-only"
_SETTINGS = "in the repository's settings, under Pull Requests"
_ALLOW_A_STYLE = f"Allow a merge style {_SETTINGS}."


def land(client: Client, pull: Pull, is_current: bool) -> bool:
    """Without `force_merge`, the rules bind an administrator too."""
    if not (style := best_style(client, is_current)):
        raise Refused("Gitea allows no merge style that fits the pull request.", _ALLOW_A_STYLE)
    path = f"pulls/{pull.number}"
    try:
        client.send(
            "POST", f"{path}/merge", Do=style, head_commit_id=pull.head, delete_branch_after_merge=False
        )
    except ServiceError as error:
        if status_of(error) == 405 and "try again later" in error.reason:
            reason = "Gitea is still checking the pull request, or it conflicts with its base."
            raise Undecided(reason) from error
        if status_of(error) == 409:  # it has no words for a conflict that it finds only now
            raise Refused(f"It conflicts with {pull.base}, or a branch has moved. {error.reason}") from error
        # Gitea takes a fast-forward that it cannot make for a fault of its own.
        if status_of(error) == 500 and style == _FAST_FORWARD and _is_behind(client, path):
            raise Refused(f"{pull.base} has moved.") from error
        raise
    return True


def _is_behind(client: Client, path: str) -> bool:
    shown = client.get(path, PullRequest)
    return not shown.merged_at and shown.merge_base != shown.base.sha


def best_style(client: Client, is_current: bool) -> str:
    """A fast-forward comes first, since it alone fails if the base moves."""
    repository = client.repository()
    allowed = {
        _FAST_FORWARD: is_current and repository.allow_fast_forward_only_merge,
        "merge": repository.allow_merge_commits,
        "squash": repository.allow_squash_merge,
        "rebase": repository.allow_rebase,
        "rebase-merge": repository.allow_rebase_explicit,
    }
    return next((name for name in allowed if allowed[name]), "")


def terms(client: Client, base: str) -> Terms:
    branch = client.find(f"branches/{quote(base)}", rules.Branch) or rules.Branch()
    where = f"at {client.repository().html_url}/settings/branches"
    obstacle = None
    if not branch.user_can_merge:
        obstacle = failed(f"the bot may not merge into {base}", f"Add it to the merge allowlist {where}.")
    elif not best_style(client, is_current=True):
        obstacle = failed("no merge style is allowed", _ALLOW_A_STYLE)
    is_hidden = branch.protected and not branch.effective_branch_protection_name
    return Terms(
        obstacle=obstacle,
        approvals=branch.required_approvals,
        where=where,
        holds_base=client.repository().allow_fast_forward_only_merge
        or (None if is_hidden else rules.protection(client, branch).block_on_outdated_branch),
        how_to_hold=f'Allow "Fast-forward only" {_SETTINGS}, or block merging an outdated branch {where}.',
    )
