"""What GitHub shows of its rules for commits and merges, and of the account that signs."""

import re
from collections import defaultdict
from typing import Literal

from msgspec import Struct

from loopbot.core.errors import Refused
from loopbot.core.threads import Needs
from loopbot.forge.github.client import Client
from loopbot.forge.http import remembered, segment
from loopbot.forge.payloads import Email, Key
from loopbot.forge.rules import Pattern, Rules, Signer

_ADD_KEY = "Add its public half to the bot's account as a signing key, under Settings > SSH and GPG keys."
_NO_APP = (
    "An app can have no key: put a bot account's token in LOOPBOT_TOKEN, and add the key to that account."
)
_ABOUT: dict[str, Literal["message", "address", "branch"]] = {
    "commit_message_pattern": "message",
    "commit_author_email_pattern": "address",
    "committer_email_pattern": "address",
    "branch_name_pattern": "branch",
}


class RequiredCheck(Struct, frozen=True):
    context: str


class Parameters(Struct, frozen=True):
    """Those of all types of rule."""

    operator: str = ""
    pattern: str = ""
    negate: bool = False
    dismiss_stale_reviews_on_push: bool = False
    require_last_push_approval: bool = False
    required_status_checks: tuple[RequiredCheck, ...] = ()
    strict_required_status_checks_policy: bool = False
    required_approving_review_count: int = 0
    allowed_merge_methods: tuple[str, ...] = ()

    def regex(self) -> str:
        shape = {"starts_with": "^{}", "ends_with": "{}$", "contains": "{}"}.get(self.operator)
        return shape.format(re.escape(self.pattern)) if shape else self.pattern


class BranchRule(Struct, frozen=True):
    type: str
    ruleset_id: int | None = None
    parameters: Parameters = Parameters()


class Ruleset(Struct):
    current_user_can_bypass: str = "never"


class Setting(Struct, frozen=True):
    """Any one part of a classic branch protection."""

    enabled: bool = False
    contexts: tuple[str, ...] = ()
    strict: bool = False
    required_approving_review_count: int = 0
    dismiss_stale_reviews: bool = False
    require_last_push_approval: bool = False


class Protection(Struct, frozen=True):
    required_signatures: Setting = Setting()
    required_status_checks: Setting = Setting()
    required_pull_request_reviews: Setting = Setting()
    required_linear_history: Setting = Setting()
    enforce_admins: Setting = Setting()
    lock_branch: Setting = Setting()


class Branch(Struct):
    protected: bool = False
    protection: Protection = Protection()  # only the required checks


def read(client: Client, needs: Needs) -> Rules:
    # A person merges into the base, so it does not help there that loopbot may bypass a ruleset.
    merging = (binding if needs.config.deliver == "push" else listed)(client, needs.base)
    branches: dict[BranchRule, list[str]] = defaultdict(list)
    pushing = {name: binding(client, name) for name in needs.branches}
    for name, rules in (pushing | {needs.base: merging}).items():
        for rule in rules:
            branches[rule].append(name)
    protection, unseen = classic(client, needs.base)
    reviews, asked = protection.required_pull_request_reviews, [rule.parameters for rule in merging]
    return Rules(
        signatures=protection.required_signatures.enabled
        or any(rule.type == "required_signatures" for rule in branches),
        sign_off_on_the_web=client.repository().web_commit_signoff_required,
        patterns=[
            Pattern(_ABOUT[rule.type], rule.parameters.regex(), names, rule.parameters.negate)
            for rule, names in branches.items()
            if rule.type in _ABOUT
        ],
        dismisses_approvals=reviews.dismiss_stale_reviews
        or reviews.require_last_push_approval
        or any(each.dismiss_stale_reviews_on_push or each.require_last_push_approval for each in asked),
        required_checks=[
            *protection.required_status_checks.contexts,
            *(check.context for each in asked for check in each.required_status_checks),
        ],
        unseen=unseen,
    )


def classic(client: Client, base: str) -> tuple[Protection, str]:
    """With what the token is not shown of it."""
    path = f"branches/{segment(base)}"
    branch = client.find(path, Branch, none_if=Refused) or Branch()
    whole = client.find(f"{path}/protection", Protection, none_if=Refused) if branch.protected else None
    unseen = f"only an administrator sees all of a classic protection rule for {base}, if there is one"
    return whole or branch.protection, unseen if branch.protected and not whole else ""


def binding(client: Client, branch: str) -> list[BranchRule]:
    """The rules that loopbot's own pushes must meet."""
    rules = listed(client, branch)
    return [rule for rule in rules if bypass(client, rule.ruleset_id) not in ("always", "exempt")]


@remembered
def listed(client: Client, branch: str) -> list[BranchRule]:
    return client.shown(f"rules/branches/{segment(branch)}", BranchRule) or []  # some plans have no rulesets


@remembered
def bypass(client: Client, ruleset_id: int | None) -> str:
    """When the token may bypass the ruleset."""
    ruleset = client.find(f"rulesets/{ruleset_id}", Ruleset, none_if=Refused) if ruleset_id else None
    return (ruleset or Ruleset()).current_user_can_bypass


def signer(client: Client) -> Signer:
    if client.login().endswith("[bot]"):
        return Signer(addresses=[], keys=[], how_to_add=_NO_APP)
    keys = client.shown(f"/users/{segment(client.login())}/ssh_signing_keys", Key)
    addresses = [each.email for each in client.shown("/user/emails", Email) or () if each.verified]
    return Signer(addresses, None if keys is None else [each.key for each in keys], _ADD_KEY)
