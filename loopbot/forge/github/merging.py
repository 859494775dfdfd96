"""Merging on GitHub, directly or through its queue, and the terms that its rules set."""

import re

from msgspec import Struct

from loopbot.core.errors import Refused
from loopbot.core.threads import Pull
from loopbot.forge.findings import failed
from loopbot.forge.github import rules
from loopbot.forge.github.client import Client
from loopbot.forge.github.payloads import PullRequest
from loopbot.forge.http import status_of
from loopbot.forge.merging import Terms, Undecided

_RULES_ARE_MET = ("clean", "has_hooks", "unstable")  # unstable: a check that no rule requires has not passed
_FAULTS = {
    "blocked": "a rule of its base is not met, such as a required check or approval",
    "behind": "it must be up to date with its base",
    "dirty": "it conflicts with its base",
}
_METHOD_IS_BARRED = re.compile("(merges|commits) are not allowed|must not contain merge commits")
_ALLOW_A_METHOD = (
    "Under Settings > General > Pull Requests, allow a method that the branch's rules allow too."
)
_RULES = "under Settings > Rules or Settings > Branches"

_PLACE = "query($id: ID!) { node(id: $id) { ... on PullRequest { isMergeQueueEnabled isInMergeQueue } } }"
_ENQUEUE = (
    "mutation($id: ID!, $head: GitObjectID!) "
    "{ enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId } }"
)
_QUEUE = (
    "query($owner: String!, $name: String!, $base: String!) "
    "{ repository(owner: $owner, name: $name) { mergeQueue(branch: $base) { id } } }"
)


class Place(Struct, rename="camel"):
    is_merge_queue_enabled: bool
    is_in_merge_queue: bool


class Queues(Struct, rename="camel"):
    merge_queue: dict[str, str] | None


def land(client: Client, pull: Pull, is_current: bool) -> bool:
    shown = client.get(f"pulls/{pull.number}", PullRequest)
    place = client.query(_PLACE, Place, id=shown.node_id)
    if place.is_merge_queue_enabled:
        if not place.is_in_merge_queue:
            client.mutate(_ENQUEUE, id=shown.node_id, head=pull.head)
        return False
    # GitHub would let an administrator's or a bypass actor's token through, unasked.
    if (state := shown.mergeable_state) == "unknown":
        raise Undecided("GitHub is still working out whether the pull request can be merged.")
    if state not in _RULES_ARE_MET:
        why = f": {_FAULTS[state]}" if state in _FAULTS else ""
        raise Refused(f"GitHub shows the pull request as {state}{why}.")
    for method in methods(client, pull.base):
        try:
            client.send("PUT", f"pulls/{pull.number}/merge", sha=pull.head, merge_method=method)
        except Refused as refusal:  # only this tells of a classic rule that asks for linear history
            if status_of(refusal) != 405 or not _METHOD_IS_BARRED.search(refusal.reason):
                raise
        else:
            return True
    raise Refused(f"GitHub allows no method of merging into {pull.base}.", _ALLOW_A_METHOD)


def methods(client: Client, base: str) -> list[str]:
    """The best first. A rule counts even if the token may bypass it."""
    repository, listed = client.repository(), rules.listed(client, base)
    is_linear = rules.classic(client, base)[0].required_linear_history.enabled or any(
        rule.type == "required_linear_history" for rule in listed
    )
    allowed = {
        "merge": repository.allow_merge_commit and not is_linear,
        "squash": repository.allow_squash_merge,
        "rebase": repository.allow_rebase_merge,
    }
    limits = [rule.parameters.allowed_merge_methods for rule in listed]
    return [name for name in allowed if allowed[name] and all(name in each for each in limits if each)]


def terms(client: Client, base: str) -> Terms:
    listed, (classic, unseen) = rules.listed(client, base), rules.classic(client, base)
    types = {rule.type for rule in listed}
    has_queue = "merge_queue" in types or _has_classic_queue(client, base)
    obstacle = None
    if "update" in types or classic.lock_branch.enabled:
        detail = f"a rule restricts updates of {base}, and loopbot bypasses no rule to merge"
        obstacle = failed(detail, f"Lift it {_RULES}, or remove `merge`.")
    elif not has_queue and not methods(client, base):
        obstacle = failed(f"no method of merging into {base} is allowed", _ALLOW_A_METHOD)
    # "Up to date" does nothing without a required check, or against a token that may bypass it.
    checks = classic.required_status_checks
    is_strict = bool(checks.strict and checks.contexts and classic.enforce_admins.enabled) or any(
        rule.parameters.strict_required_status_checks_policy
        and rule.parameters.required_status_checks
        and rules.bypass(client, rule.ruleset_id) == "never"
        for rule in listed
    )
    counts = [rule.parameters.required_approving_review_count for rule in listed]
    return Terms(
        obstacle=obstacle,
        approvals=max([classic.required_pull_request_reviews.required_approving_review_count, *counts]),
        where=_RULES,
        holds_base=has_queue or is_strict or (None if unseen else False),
        how_to_hold=f'Require a merge queue, or a check with "Require branches to be up to date", {_RULES}. '
        "Do not let loopbot bypass it.",
    )


def _has_classic_queue(client: Client, base: str) -> bool:
    """The REST API does not show one."""
    owner, _, name = client.repository().full_name.partition("/")
    return client.query(_QUEUE, Queues, owner=owner, name=name, base=base).merge_queue is not None
