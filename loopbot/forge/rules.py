"""Holds loopbot's settings against a forge's rules. It says nothing about a rule that the forge hides."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from loopbot.core.globs import names_check
from loopbot.core.settings.config import LEDGER_BRANCH, SIGNING_KEY
from loopbot.core.threads import Needs
from loopbot.forge.findings import Finding, failed, ok, warning
from loopbot.forge.payloads import same
from loopbot.ledger.shared_branch import SKIP_CI

# What a task's own commits will say is not known yet, so rules are tried on these.
_SUBJECTS = {
    "conventional": ("feat: add a filter to the list", "fix: keep the order of the list"),
    "plain": ("Add a filter to the list", "Keep the order of the list"),
}
_TRAILERS = "Loop-Item: issue-1\nLoop-Tier: V2\nLoop-Run: 1\n"
_LEDGER_MESSAGE = f"{SKIP_CI} snapshot\n\nNonce: 0123456789abcdef\n"


class Pattern(Struct, frozen=True):
    about: Literal["message", "address", "branch"]
    regex: str
    branches: Sequence[str]  # those of loopbot's, and the base, on which it holds
    negated: bool = False

    def allows(self, text: str) -> bool:
        """The forges use RE2. What Python would not read the same way is let through."""
        if "[[:" in self.regex:
            return True
        try:
            return bool(re.search(self.regex.replace(r"\z", r"\Z"), text)) != self.negated
        except re.error:
            return True

    def __str__(self) -> str:
        return f"must {'not ' if self.negated else ''}match `{self.regex.removeprefix('(?m)')}`"


class Rules(Struct, frozen=True, kw_only=True):
    signatures: bool = False
    sign_off: bool = False
    sign_off_on_the_web: bool = False
    own_address: bool = False  # a commit must have an address of the account that pushes it
    patterns: Sequence[Pattern] = ()
    dismisses_approvals: bool = False
    required_checks: Sequence[str] = ()
    unseen: str = ""  # what the token is not shown


class Signer(Struct, frozen=True):
    """The token's account."""

    addresses: Sequence[str]
    keys: Sequence[str] | None  # None if they are not shown
    how_to_add: str  # a key


def compare(needs: Needs, rules: Rules, signer: Signer, own_author: str) -> dict[str, Finding]:
    author = needs.config.commit.author or own_author
    address = _address(author)
    is_own = any(same(address, each) for each in (_address(own_author), *signer.addresses))
    findings = {
        "signatures": _signatures(needs, rules, signer, address, is_own),
        "sign-off rule": _sign_off(needs, rules),
        "commit author": _author(rules, address, is_own),
        "commit messages": _messages(needs, rules, author),
        "branch names": _branch_names(needs, rules),
        "approvals": _approvals(needs, rules),
        "required checks": _checks(needs, rules),
        "other rules": ok(rules.unseen) if rules.unseen else None,
    }
    return {name: finding for name, finding in findings.items() if finding}


def _address(identity: str) -> str:
    return identity.rpartition("<")[2].removesuffix(">")


def _signatures(needs: Needs, rules: Rules, signer: Signer, address: str, is_own: bool) -> Finding | None:
    if not needs.public_key:
        remedy = f"Put a private SSH key in {SIGNING_KEY}. {signer.how_to_add}"
        return failed("commits must be signed, and loopbot has no key", remedy) if rules.signatures else None
    if not is_own:  # which does no harm if the key is that other account's
        risk = "so commits may not be verified"
        detail = f"{address} is not known as an address of the token's account, {risk}"
        return warning(detail, "Remove `commit.author`, or add the key to the account that has that address.")
    if signer.keys is None:
        return ok("the forge does not show whether the account has the key")
    if needs.public_key.split()[:2] in (key.split()[:2] for key in signer.keys):
        return ok("the account has the key")
    detail = f"the account does not have the key in {SIGNING_KEY}, so commits will not be verified"
    return Finding("failed" if rules.signatures else "warning", detail, signer.how_to_add)


def _sign_off(needs: Needs, rules: Rules) -> Finding | None:
    remedy = "Set `commit.signoff: true`."
    if needs.config.commit.signoff:
        return None
    if rules.sign_off:
        return failed("commits must be signed off", remedy)
    if rules.sign_off_on_the_web:
        detail = "commits made on the web must be signed off, so the project may expect it of all"
        return warning(detail, remedy)
    return None


def _author(rules: Rules, address: str, is_own: bool) -> Finding | None:
    for pattern in rules.patterns:
        if pattern.about == "address" and address and not pattern.allows(address):
            remedy = "Set `commit.author` to a name and an address that the rule allows."
            return failed(f"loopbot commits as {address}, and the address {pattern}", remedy)
    if rules.own_address and not is_own:
        detail = f"a commit must have an address of the account that pushes it, and {address} is none"
        return failed(detail, "Remove `commit.author`, or add that address to the account.")
    return None


def _messages(needs: Needs, rules: Rules, author: str) -> Finding | None:
    commit, sign_off = needs.config.commit, f"Signed-off-by: {author}\n"

    def fits(pattern: Pattern, style: str, signs_off: bool) -> bool:
        ending = _TRAILERS + (sign_off if signs_off else "")
        return all(pattern.allows(f"{subject}\n\n{ending}") for subject in _SUBJECTS[style])

    findings = []
    other_style = "plain" if commit.subject == "conventional" else "conventional"
    for pattern in (each for each in rules.patterns if each.about == "message"):
        detail = f"a commit message {pattern}"
        if LEDGER_BRANCH in pattern.branches and not pattern.allows(_LEDGER_MESSAGE + sign_off):
            remedy = f"Exclude {LEDGER_BRANCH} from the rule, or let it allow what starts with `{SKIP_CI}`."
            findings.append(failed(f"{detail}, also on {LEDGER_BRANCH}", remedy))
        if fits(pattern, commit.subject, commit.signoff):
            continue
        if fits(pattern, commit.subject, not commit.signoff):
            findings.append(failed(detail, f"Set `commit.signoff: {str(not commit.signoff).lower()}`."))
        elif fits(pattern, other_style, commit.signoff):
            findings.append(failed(detail, f"Set `commit.subject: {other_style}`."))
        elif commit.subject == "conventional":  # a plain subject is the task's own, and may well fit
            remedy = "Set `commit.subject: plain`, and word each task's title as the rule asks."
            findings.append(warning(detail, remedy))
    if not findings:
        return None
    states, details, remedies = (dict.fromkeys(column) for column in zip(*findings, strict=True))
    return Finding("failed" if "failed" in states else "warning", "; ".join(details), " ".join(remedies))


def _branch_names(needs: Needs, rules: Rules) -> Finding | None:
    for pattern in (each for each in rules.patterns if each.about == "branch"):
        bound = [name for name in needs.branches if name in pattern.branches]
        if barred := [name for name in bound if not pattern.allows(name)]:
            return failed(f"a branch's name {pattern}", f"Let the rule allow {' and '.join(barred)}.")
    return None


def _approvals(needs: Needs, rules: Rules) -> Finding | None:
    config = needs.config
    if not rules.dismisses_approvals or config.bookkeeping != "commit" or config.deliver != "pr":
        return None
    detail = "a push dismisses approvals, and each merge makes loopbot push to its other pull requests"
    return warning(detail, "Set `bookkeeping: separate`.")


def _checks(needs: Needs, rules: Rules) -> Finding | None:
    for entry in needs.config.ignore_checks:
        for check in rules.required_checks:
            # On Gitea, a required one may be a glob too.
            if names_check(entry, check) or names_check(check, entry):
                why = f"without which nothing is merged into {needs.base}"
                detail = f"`{entry}` hides the check `{check}`, {why}"
                return warning(detail, "Take it out of `ignore_checks`, for loopbot to mend its failures.")
    return None
