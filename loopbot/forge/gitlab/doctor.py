"""What `loopbot doctor` asks of GitLab. Nothing here writes."""

import re
from dataclasses import dataclass
from datetime import date, timedelta
from urllib.parse import quote

from msgspec import Struct

from loopbot.core import clock
from loopbot.core.errors import NotFound, Refused
from loopbot.core.threads import Diagnosis
from loopbot.forge.gitlab.client import Client
from loopbot.forge.gitlab.payloads import DEVELOPER, Label, Project, User

EXPIRY_NOTICE = timedelta(days=14)

_FEATURES = "Settings > General > Visibility, project features, permissions"
_RULES = "Settings > Repository > Protected branches"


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


@dataclass(frozen=True)
class Doctor:
    client: Client
    project: Project
    account: User
    level: int

    def examine(self, label: str, branches: list[str]) -> list[Diagnosis]:
        basics = [self._token(), self._role(), self._merge_requests(), self._ci(), self._label(label)]
        return basics + self._branch_rules(branches)

    def _token(self) -> Diagnosis:
        renew = "Put a new token with the `api` and `write_repository` scopes in LOOPBOT_TOKEN."
        try:
            token = self.client.get("/personal_access_tokens/self", Token)
        except Refused:
            return Diagnosis("token", "warning", "GitLab does not show this token's scopes", renew)
        if "api" not in token.scopes:
            return Diagnosis("token", "failed", f"its scopes are only {', '.join(token.scopes)}", renew)
        if token.expires_at and token.expires_at - EXPIRY_NOTICE <= date.fromisoformat(
            clock.day(clock.now())
        ):
            return Diagnosis("token", "warning", f"it expires on {token.expires_at}", renew)
        return Diagnosis("token", "ok", f"it acts as {self.account.username}, with the `api` scope")

    def _role(self) -> Diagnosis:
        name = self.account.username
        if self.project.archived:
            return Diagnosis(
                "role", "failed", "the project is archived", "Unarchive it under Settings > General."
            )
        if self.level < DEVELOPER:
            remedy = f"Give {name} the Developer role under Manage > Members."
            return Diagnosis("role", "failed", f"{name} may not push", remedy)
        return Diagnosis("role", "ok", f"{name} may push")

    def _merge_requests(self) -> Diagnosis:
        if self.project.merge_requests_access_level == "disabled":
            return Diagnosis(
                "merge requests", "failed", "they are turned off", f"Turn them on under {_FEATURES}."
            )
        return Diagnosis("merge requests", "ok", "they are turned on")

    def _ci(self) -> Diagnosis:
        if self.project.builds_access_level == "disabled":
            return Diagnosis("CI", "warning", "CI/CD is turned off", f"Turn it on under {_FEATURES}.")
        if self.project.merge_pipelines_enabled:
            detail = "merged results pipelines run on a commit of their own, where loopbot does not look"
            return Diagnosis(
                "CI", "warning", detail, "When one fails, say so in a comment on the merge request."
            )
        return Diagnosis("CI", "ok", "pushes with this token start pipelines")

    def _label(self, label: str) -> Diagnosis:
        if self.project.issues_access_level == "disabled":
            return Diagnosis("label", "failed", "issues are turned off", f"Turn them on under {_FEATURES}.")
        try:
            self.client.get(f"{self.client.project}/labels/{quote(label, safe='')}", Label)
        except NotFound:
            return Diagnosis(
                "label", "warning", f"there is no label `{label}`", "Create it under Manage > Labels."
            )
        return Diagnosis("label", "ok", f"`{label}` exists")

    def _branch_rules(self, branches: list[str]) -> list[Diagnosis]:
        try:
            rules = self.client.get_all(f"{self.client.project}/protected_branches", list[BranchRule])
        except Refused:
            remedy = f"Check under {_RULES} that {self.account.username} may push to {', '.join(branches)}."
            return [Diagnosis("branch rules", "warning", "this token may not read them", remedy)]
        return [*(self._branch(branch, rules) for branch in branches), self._dispatch(rules)]

    def _branch(self, branch: str, rules: list[BranchRule]) -> Diagnosis:
        name = f"branch {branch}"
        covering = [rule for rule in rules if rule.covers(branch)]
        grants = [grant for rule in covering for grant in rule.push_access_levels]
        if not covering or self._granted(grants):  # of several rules, the most permissive holds
            return Diagnosis(name, "ok", "no rule keeps loopbot from pushing")
        remedy = f"Allow {self.account.username} to push, or narrow the rule, under {_RULES}."
        if any(grant.group_id for grant in grants):
            return Diagnosis(name, "warning", "only members of certain groups may push", remedy)
        return Diagnosis(name, "failed", f"the rule `{covering[0].name}` keeps loopbot from pushing", remedy)

    def _dispatch(self, rules: list[BranchRule]) -> Diagnosis:
        """A pipeline on a protected branch takes the right to merge or to push there."""
        covering = [rule for rule in rules if rule.covers(self.project.default_branch or "")]
        grants = [grant for rule in covering for grant in rule.push_access_levels + rule.merge_access_levels]
        if not covering or self._granted(grants):
            return Diagnosis("next job", "ok", "loopbot may start pipelines on the default branch")
        detail = (
            "loopbot may not start pipelines on the default branch, so further work waits for the schedule"
        )
        return Diagnosis(
            "next job", "warning", detail, f"Allow {self.account.username} to merge under {_RULES}."
        )

    def _granted(self, grants: list[Grant]) -> bool:
        roles = [
            each.access_level for each in grants if not (each.user_id or each.group_id or each.deploy_key_id)
        ]
        by_role = any(role and role <= self.level for role in roles)  # 0 is "No one"
        return by_role or any(grant.user_id == self.account.id for grant in grants)
