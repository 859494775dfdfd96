"""What Gitea shows of its rules for commits and merges, and of the account that signs."""

from urllib.parse import quote

from msgspec import Struct

from loopbot.core.errors import Refused
from loopbot.core.threads import Needs
from loopbot.forge.gitea.client import Client
from loopbot.forge.http import segment
from loopbot.forge.payloads import Email, Key
from loopbot.forge.rules import Rules, Signer

_ADD_KEY = "Add its public half to the bot's account under Settings > SSH / GPG Keys, and press Verify."


class Branch(Struct):
    protected: bool = False
    user_can_merge: bool = True
    required_approvals: int = 0
    enable_status_check: bool = False
    status_check_contexts: list[str] | None = None
    effective_branch_protection_name: str = ""  # shown only to an administrator


class Protection(Struct):
    require_signed_commits: bool = False
    dismiss_stale_approvals: bool = False
    ignore_stale_approvals: bool = False
    block_on_outdated_branch: bool = False


def read(client: Client, needs: Needs) -> Rules:
    paths = (f"branches/{quote(name)}" for name in (needs.base, *needs.branches))
    base, *own = (client.find(path, Branch, none_if=Refused) or Branch() for path in paths)
    merging, *pushing = (protection(client, branch) for branch in (base, *own))
    unseen = f"Only an administrator sees whether {needs.base} requires signatures or dismisses approvals."
    return Rules(
        signatures=any(each.require_signed_commits for each in (merging, *pushing)),
        dismisses_approvals=merging.dismiss_stale_approvals or merging.ignore_stale_approvals,
        required_checks=(base.status_check_contexts or ()) if base.enable_status_check else (),
        unseen=unseen if base.protected and not base.effective_branch_protection_name else "",
    )


def protection(client: Client, branch: Branch) -> Protection:
    name = branch.effective_branch_protection_name
    found = client.find(f"branch_protections/{segment(name)}", Protection, none_if=Refused) if name else None
    return found or Protection()


def signer(client: Client) -> Signer:
    emails = client.find("/user/emails", list[Email], none_if=Refused)
    addresses = [each.email for each in emails or () if each.verified]
    keys = client.shown("/user/keys", Key)
    return Signer(addresses, None if keys is None else [each.key for each in keys], _ADD_KEY)
