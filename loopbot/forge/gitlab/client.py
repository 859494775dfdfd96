"""GitLab's API, through python-gitlab."""

import gitlab
import requests

from loopbot.core.errors import BadToken, UsageError
from loopbot.forge import http
from loopbot.forge.gitlab.payloads import Account, Member, Project, User
from loopbot.forge.http import Answer, Failure, Headers, Request
from loopbot.forge.protocol import Connection


class LacksScope(BadToken):
    """The token may read the API, at most."""


class Client(http.Client):
    forge = "GitLab"
    first_page = {"per_page": "100", "page": "1"}
    acknowledgement = dict  # redirects are followed, and may end at a page that asks to sign in

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.repo = f"/projects/{http.segment(connection.repo)}"
        site = connection.api_url.rstrip("/").removesuffix("/api/v4")
        self._gitlab = gitlab.Gitlab(site, private_token=connection.token, timeout=http.TIMEOUT_SECONDS)
        self._gitlab.session.hooks["response"].append(self._raise_failure)

    def transmit(self, request: Request) -> Answer:
        method, path, query, fields = request.method, request.path, dict(request.query), request.fields
        try:
            response = self._gitlab.http_request(method, path, query, fields, streamed=True, max_retries=0)
        except gitlab.GitlabError as error:
            raise Failure(None, str(error)) from error
        return http.answer_of(response, request.is_download)

    def _raise_failure(self, response: requests.Response, **_: object) -> None:
        """Runs before python-gitlab sees an answer, since its errors drop the rate-limit headers."""
        if response.ok:
            return
        failure = self.failure_of(http.answer_of(response))
        if failure.detail == "404 Project Not Found":
            raise UsageError(
                f"GitLab shows this token no project {self.connection.repo}.",
                "Check the path in LOOPBOT_REPO, groups included, and that the account of LOOPBOT_TOKEN is a member.",
            )
        if failure.detail == "insufficient_scope":
            raise LacksScope("The token lacks the `api` scope.", "Put one that has it in LOOPBOT_TOKEN.")
        raise failure

    def next_page(self, request: Request, headers: Headers, size: int, seen: int) -> Request | None:
        """Only the header tells the last: GitLab drops hidden notes after it has paged."""
        page = headers.get("x-next-page")
        return Request("GET", request.path, {**request.query, "page": page}) if page else None

    @http.remembered
    def project(self) -> Project:
        return self.get(self.repo, Project)

    @http.remembered
    def account(self) -> Account:
        return self.get("/user", Account)

    @http.remembered
    def user(self, name: str) -> User | None:
        return next(iter(self.get("/users", list[User], username=name)), None)

    @http.remembered
    def level(self, name: str) -> int:
        """The role in effect, whether it is direct, inherited from a group or shared with one."""
        user = self.user(name)
        member = self.find(f"members/all/{user.id}", Member) if user else None
        return member.level if member else 0
