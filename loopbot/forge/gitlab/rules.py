"""What GitLab shows of its rules for commits and merges, and of the account that signs."""

from msgspec import Struct

from loopbot.core.errors import Forbidden, NotFound, Refused
from loopbot.core.threads import Needs
from loopbot.forge.gitlab.client import Client
from loopbot.forge.rules import Pattern, Rules, Signer

_ADD_KEY = "Add its public half to the bot's account under Edit profile > SSH Keys, for signing."


class PushRule(Struct):
    """It holds on every branch. What the plan does not include is null or left out."""

    reject_unsigned_commits: bool | None = None
    reject_non_dco_commits: bool | None = None
    commit_committer_check: bool | None = None
    commit_message_regex: str | None = None
    commit_message_negative_regex: str | None = None
    author_email_regex: str | None = None
    branch_name_regex: str | None = None


class Approvals(Struct):
    reset_approvals_on_push: bool | None = None


class Email(Struct):
    email: str
    confirmed_at: str | None = None


class Key(Struct):
    key: str
    usage_type: str = "auth_and_signing"


def read(client: Client, needs: Needs) -> Rules:
    rule, unseen = _push_rule(client)
    everywhere = [*needs.branches, needs.base]
    patterns = [
        Pattern("message", _by_line(rule.commit_message_regex), everywhere),
        Pattern("message", _by_line(rule.commit_message_negative_regex), everywhere, negated=True),
        Pattern("address", rule.author_email_regex or "", everywhere),
        Pattern("branch", rule.branch_name_regex or "", everywhere),
    ]
    approvals = client.find("approvals", Approvals, none_if=Refused) or Approvals()
    return Rules(
        signatures=bool(rule.reject_unsigned_commits),
        sign_off=bool(rule.reject_non_dco_commits),
        own_address=bool(rule.commit_committer_check),
        patterns=[pattern for pattern in patterns if pattern.regex],
        dismisses_approvals=bool(approvals.reset_approvals_on_push),
        unseen=unseen,
    )


def _push_rule(client: Client) -> tuple[PushRule, str]:
    try:
        return client.get("push_rule", PushRule | None) or PushRule(), ""  # type: ignore[arg-type]
    except Forbidden:
        return PushRule(), "only a Maintainer sees the push rules, if there are any"
    except NotFound:  # the plan has none
        return PushRule(), ""


def _by_line(regex: str | None) -> str:
    return f"(?m){regex}" if regex else ""


def signer(client: Client) -> Signer:
    account, keys = client.account(), client.shown("/user/keys", Key)
    others = [each.email for each in client.shown("/user/emails", Email) or () if each.confirmed_at]
    for_signing = None if keys is None else [each.key for each in keys if "signing" in each.usage_type]
    return Signer(addresses=[account.email or "", *others], keys=for_signing, how_to_add=_ADD_KEY)
