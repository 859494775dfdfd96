"""GitHub's API, through PyGithub's requester."""

import re
from urllib.parse import urlsplit

import msgspec
import requests
from github import Auth, Github
from github.Requester import HTTPRequestsConnectionClass, HTTPSRequestsConnectionClass
from requests.utils import parse_header_links

from loopbot.core.errors import LoopbotError, NotFound, Refused, UsageError
from loopbot.forge import http
from loopbot.forge.github.payloads import ACTIONS_LOGIN, Account, Complaint, GraphQL, Repository
from loopbot.forge.http import Answer, Failure, Headers, Request
from loopbot.forge.protocol import Connection

GRAPHQL_STATUSES = {"FORBIDDEN": 403, "INSUFFICIENT_SCOPES": 403, "NOT_FOUND": 404, "RATE_LIMITED": 429}
TOO_QUICKLY = "was submitted too quickly"  # the limit on new content, which comes as a 403 or a 422
ISSUE_PATH = re.compile(r"/issues/\d+(?:/comments|/events)?$")


class IssueRedirect(Exception):
    """Raised from within PyGithub, which would follow a 301 into another repository, with a write too."""

    def __init__(self, status: int, location: str, tail: str) -> None:
        self.status, self.location = status, location
        self.tail = tail  # of the path that was asked for, from /issues on


class Transferred(Failure):
    """The issue now lives in another repository, or under another number."""


class Client(http.Client):
    forge = "GitHub"
    first_page = {"per_page": "100"}
    complaint = Complaint
    unstated_wait = 60.0

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._requester = Github(
            auth=Auth.Token(connection.token),
            base_url=connection.api_url.rstrip("/"),
            user_agent="loopbot",
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester
        address = urlsplit(connection.api_url)
        kind = HTTPSRequestsConnectionClass if address.scheme == "https" else HTTPRequestsConnectionClass
        # No retries: PyGithub's own would repeat writes, and wait out a rate limit of any length.
        self._line = kind(self._requester.hostname, address.port, timeout=http.TIMEOUT_SECONDS, retry=0)
        self._line.session.hooks["response"].append(_stop_at_issue_redirect)
        self.closed_lists: set[str] = set()  # those that the token was refused, by their key in the answer

    def transmit(self, request: Request) -> Answer:
        for _ in range(2):  # a renamed repository takes one redirect
            try:
                return self._ask(request)
            except IssueRedirect as redirect:
                status, location = redirect.status, redirect.location
                if not self._is_same_issue(redirect):
                    raise Transferred(status, f"the issue was transferred to {location}") from None
            if status != 301:
                break
            request = msgspec.structs.replace(request, path=location, query={})
        return Answer(status, {"location": location}, b"")

    def _ask(self, request: Request) -> Answer:
        try:
            status, headers, text = self._requester.requestJson(
                request.method, request.path, dict(request.query), input=request.fields, cnx=self._line
            )
        except RuntimeError as error:  # moved to another host
            raise Failure(None, str(error)) from error
        if request.is_download and status == 302:
            return _stored_file(headers.get("location", ""))
        answer = Answer(status, headers, text.encode())
        if status == 200 and request.path == self._requester.graphql_url:
            _raise_graphql_refusal(answer)
        return answer

    def _is_same_issue(self, redirect: IssueRedirect) -> bool:
        """A renamed repository redirects too, but to its own id or new name, and keeps its numbers."""
        repository = self.repository()
        homes = (f"/repositories/{repository.id}", f"/repos/{repository.full_name}")
        return urlsplit(redirect.location).path.endswith(tuple(home + redirect.tail for home in homes))

    def failure_of(self, answer: Answer) -> Failure:
        failure = super().failure_of(answer)
        if TOO_QUICKLY in failure.detail:
            failure.rate_limited = failure.transient = True
        return failure

    def error_for(self, failure: Failure, request: Request) -> LoopbotError:
        error = super().error_for(failure, request)
        if isinstance(failure, Transferred):
            return NotFound(error.reason, "loopbot follows no issue out of its repository.")
        if failure.status == 403 and not failure.detail and not failure.rate_limited:
            # GitHub always says why. A filter in front of it may object to this one request's text.
            return Refused(error.reason, "Check any proxy or firewall in front of GitHub.")
        return error

    def next_page(self, request: Request, headers: Headers, size: int, seen: int) -> Request | None:
        links = parse_header_links(headers.get("link", ""))
        return next((Request("GET", link["url"]) for link in links if link.get("rel") == "next"), None)

    def mutate(self, mutation: str, **variables: str) -> None:
        self.exchange(self._graphql(mutation, variables), bytes)

    def query(self, query: str, shape: type[http.T], /, **variables: str) -> http.T:
        """The one field that it asks for."""
        request = self._graphql(query, variables)
        found: dict[str, http.T] = self.exchange(request, dict[str, shape], "data")[0]  # type: ignore[valid-type]
        return next(iter(found.values()))

    def _graphql(self, text: str, variables: dict[str, str]) -> Request:
        return Request("POST", self._requester.graphql_url, fields={"query": text, "variables": variables})

    def login(self) -> str:
        return self.connection.login or (self.account() or Account(login=ACTIONS_LOGIN)).login

    @http.remembered
    def account(self) -> Account | None:
        try:
            return self.get("/user", Account)
        except Refused as refusal:
            if http.status_of(refusal) != 403:
                raise
            return None  # a job's or an app's token may not ask who it is

    @http.remembered
    def repository(self) -> Repository:
        try:
            return self.get(self.repo, Repository)
        except NotFound as error:
            reason = f"{self.connection.api_url} shows this token no repository {self.connection.repo}."
            remedy = "Correct LOOPBOT_REPO or LOOPBOT_API_URL, or give the token access to the repository."
            raise UsageError(reason, remedy) from error


def _stop_at_issue_redirect(response: requests.Response, **_: object) -> None:
    if response.is_redirect and (tail := ISSUE_PATH.search(urlsplit(response.url).path)):
        response.close()
        raise IssueRedirect(response.status_code, response.headers["location"], tail[0])


def _raise_graphql_refusal(answer: Answer) -> None:
    """GraphQL answers 200 even when it refuses, and names a secondary rate limit only in words."""
    if problems := msgspec.json.decode(answer.body, type=GraphQL).errors:
        message = problems[0].message
        is_limit = "rate limit" in message.lower() or TOO_QUICKLY in message
        status = 429 if is_limit else GRAPHQL_STATUSES.get(problems[0].type, 422)
        raise Failure(status, message, answer.headers)


def _stored_file(url: str) -> Answer:
    """Fetched without the token, which the file's host must never see."""
    try:
        return http.answer_of(requests.get(url, stream=True, timeout=http.TIMEOUT_SECONDS), is_download=True)
    except requests.RequestException as error:
        raise Failure(None, type(error).__name__) from error  # its text holds the signed address
