"""Merging on GitLab, directly or by its train, and the terms that its rules set."""

from msgspec import Struct

from loopbot.core.errors import Forbidden, Refused, UsageError
from loopbot.core.threads import Pull
from loopbot.forge.findings import Finding, failed, warning
from loopbot.forge.gitlab.client import Client
from loopbot.forge.gitlab.doctor import RULES, BranchRule, granted
from loopbot.forge.http import status_of
from loopbot.forge.merging import Terms, Undecided

_UNDECIDED = ("unchecked", "checking", "preparing", "approvals_syncing")
_ON_THE_TRAIN = ("idle", "fresh", "stale", "merging")
_SETTINGS = "under Settings > Merge requests"


class ApprovalRule(Struct):
    rule_type: str
    approvals_required: int
    applies_to_all_protected_branches: bool = False
    protected_branches: list[BranchRule] = []

    def binds(self, branch: str, is_protected: bool) -> bool:
        if self.rule_type == "report_approver":  # only once a scan or a measure trips it
            return False
        if self.applies_to_all_protected_branches:
            return is_protected
        return not self.protected_branches or any(each.covers(branch) for each in self.protected_branches)


def land(client: Client, pull: Pull, is_current: bool) -> bool:
    project, path = client.project(), f"merge_requests/{pull.number}"
    if project.has_trains and client.find(f"merge_trains/{path}", str, key="status") in _ON_THE_TRAIN:
        return False
    # The refusal of a merge would not say why.
    status = client.get(path, str, key="detailed_merge_status")
    if status != "mergeable":
        kind = Undecided if status in _UNDECIDED else Refused
        raise kind(f"GitLab shows the merge request as {status}.")
    fields = {"sha": pull.head, "squash": project.squash_option == "always"}
    try:
        if project.has_trains:  # which a direct merge would skip, unasked
            client.write("POST", f"merge_trains/{path}", list[object], **fields)
            return False
        client.send("PUT", f"{path}/merge", should_remove_source_branch=False, **fields)
    except UsageError as error:
        if status_of(error) != 401:
            raise
        # The token has just been accepted, so this is GitLab's word for a role that may not merge.
        raise Forbidden(error.reason, _allow(client)) from error
    return True


def terms(client: Client, base: str) -> Terms:
    project = client.project()
    covering = [rule for rule in client.shown("protected_branches", BranchRule) or () if rule.covers(base)]
    approvals = client.shown("approval_rules", ApprovalRule) or ()
    counts = [rule.approvals_required for rule in approvals if rule.binds(base, bool(covering))]
    return Terms(
        obstacle=_obstacle(client, base, covering),
        approvals=max(counts, default=0),
        where=_SETTINGS,
        holds_base=project.has_trains or project.merge_method in ("ff", "rebase_merge"),
        how_to_hold=f"Choose fast-forward merges or semi-linear history {_SETTINGS}.",
    )


def _obstacle(client: Client, base: str, covering: list[BranchRule]) -> Finding | None:
    """Whoever may push may merge too."""
    grants = [grant for rule in covering for grant in rule.push_access_levels + rule.merge_access_levels]
    if not covering or granted(client, grants):
        return None
    if any(grant.group_id for grant in grants):
        return warning(f"only members of certain groups may merge into {base}", _allow(client))
    return failed(f"the rule `{covering[0].name}` keeps loopbot from merging into {base}", _allow(client))


def _allow(client: Client) -> str:
    return f"Allow {client.account().login} to merge under {RULES}."
