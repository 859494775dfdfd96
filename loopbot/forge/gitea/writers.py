"""Who may push to a Gitea repository. No one request says so, and what cannot be shown is denied."""

from functools import cached_property
from typing import TypeVar
from urllib.parse import quote

from loopbot.core.errors import Refused
from loopbot.forge.gitea import payloads
from loopbot.forge.gitea.client import Client
from loopbot.forge.http import status_of

_WRITING = ("write", "admin", "owner")
_NOT_AN_ORGANISATION = 405

T = TypeVar("T")


class Writers:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._known = {"": False}

    def include(self, user: str) -> bool:
        user = user.lower()
        if user not in self._known:
            self._known[user] = user in self._assignable and (self.all_visible or self._vouched_for(user))
        return self._known[user]

    @property
    def all_visible(self) -> bool:
        """Those who can be assigned are exactly the writers, unless a read-only team adds its members."""
        return all(_writes(team) for team in self._teams)

    def _vouched_for(self, user: str) -> bool:
        name, repository = quote(user, safe=""), self._client.repository
        role = self._ask(f"/users/{name}/orgs/{repository.owner.login}/permissions", payloads.Membership)
        if role and role.is_owner:
            return True
        if repository.permissions.admin:  # right about collaborators, but shows a team's writers as readers
            own = self._ask(f"{self._client.repo}/collaborators/{name}/permission", payloads.Permission)
            if own and own.permission in _WRITING:
                return True
        teams = filter(_writes, self._teams)
        return any(self._ask(f"/teams/{team.id}/members/{name}", payloads.User) for team in teams)

    def _ask(self, path: str, shape: type[T]) -> T | None:
        try:
            return self._client.get(path, shape)
        except Refused:
            return None

    @cached_property
    def _assignable(self) -> set[str]:
        return {
            user.login.lower()
            for user in self._client.listing(f"{self._client.repo}/assignees", payloads.User)
        }

    @cached_property
    def _teams(self) -> list[payloads.Team]:
        try:
            return self._client.listing(f"{self._client.repo}/teams", payloads.Team)
        except Refused as error:
            if status_of(error) == _NOT_AN_ORGANISATION:
                return []
            raise


def _writes(team: payloads.Team) -> bool:
    return (team.units_map or {}).get("repo.code") in _WRITING
