"""Gitea's API, through requests."""

import re

import requests

from loopbot.core.errors import LoopbotError, Refused, UsageError
from loopbot.forge import http
from loopbot.forge.gitea.payloads import Account, NumberedLabel, Repository, Team
from loopbot.forge.http import Answer, Failure, Headers, Request
from loopbot.forge.protocol import Connection


class Client(http.Client):
    forge = "Gitea"
    first_page = {"page": "1", "limit": "50"}  # the most that a server allows by default

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._session = requests.Session()
        # The addresses that Gitea gives for itself are the public ones, which a job may not reach.
        self.web_url = f"{connection.api_url.removesuffix('/api/v1')}/{connection.repo}"

    def transmit(self, request: Request) -> Answer:
        response = self._session.request(
            request.method,
            (self.web_url if request.is_download else self.connection.api_url) + request.path,
            params=request.query,
            json=request.fields,
            auth=("loopbot", self.connection.token) if request.is_download else self._sign,
            timeout=http.TIMEOUT_SECONDS,
            stream=True,
            allow_redirects=False,  # or a write could turn into a read that seems to have worked
        )
        return http.answer_of(response, request.is_download)

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        # Given as `auth`, since requests would replace a plain header with a login from .netrc.
        request.headers["Authorization"] = f"token {self.connection.token}"
        return request

    def next_page(self, request: Request, headers: Headers, size: int, seen: int) -> Request | None:
        total = headers.get("x-total-count")
        if size == 0 or (total and seen >= int(total)):
            return None
        return Request("GET", request.path, {**request.query, "page": str(int(request.query["page"]) + 1)})

    def error_for(self, failure: Failure, request: Request) -> LoopbotError:
        below_issue = re.fullmatch(r"(.*/issues/\d+)/\w+", request.path)
        if below_issue and failure.status == 500:  # Gitea's answer below an issue that does not exist
            self.get(below_issue[1], bytes)  # the issue itself answers 404, which raises NotFound
        return super().error_for(failure, request)

    def download(self, path: str) -> bytes:
        """From below the repository's web address, signed in as git would be."""
        return self.exchange(Request("GET", path, is_download=True), bytes)[0]

    @http.remembered
    def repository(self) -> Repository:
        try:
            return self.get(self.repo, Repository)
        except Refused as error:
            remedy = "Check LOOPBOT_REPO and LOOPBOT_API_URL, and add the bot to the repository as a writer."
            raise UsageError(error.reason, f"{error.remedy} {remedy}") from error

    @http.remembered
    def account(self) -> Account:
        return self.get("/user", Account)

    @http.remembered
    def labels(self) -> dict[str, int]:
        """The id of each, by its name."""
        shared = self.shown(f"/orgs/{self.repository().owner.login}/labels", NumberedLabel) or []
        return {label.name: label.id for label in shared + self.get_all("labels", NumberedLabel)}

    @http.remembered
    def teams(self) -> list[Team]:
        try:
            return self.get("teams", list[Team])
        except Refused as error:
            if http.status_of(error) == 405:  # the owner is no organisation
                return []
            raise
