"""GitHub's API, through PyGithub's requester."""

import requests
from github import Auth, Github
from requests.utils import parse_header_links

from loopbot.core.errors import NotFound, Refused, UsageError
from loopbot.forge import http
from loopbot.forge.github.payloads import ACTIONS_LOGIN, Complaint, GraphQL, Repository
from loopbot.forge.http import Answer, Failure, Headers, Request
from loopbot.forge.protocol import Connection

GRAPHQL_STATUSES = {"FORBIDDEN": 403, "INSUFFICIENT_SCOPES": 403, "NOT_FOUND": 404, "RATE_LIMITED": 429}


class Client(http.Client):
    forge = "GitHub"
    first_page = {"per_page": "100"}
    complaint = Complaint

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._requester = Github(
            auth=Auth.Token(connection.token),
            base_url=connection.api_url.rstrip("/"),
            user_agent="loopbot",
            timeout=http.TIMEOUT_SECONDS,
            retry=0,  # PyGithub's own would repeat writes, and wait out a rate limit of any length
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester

    def transmit(self, request: Request) -> Answer:
        method, path, query = request.method, request.path, dict(request.query)
        try:
            status, headers, text = self._requester.requestJson(method, path, query, input=request.fields)
        except RuntimeError as error:  # moved to another host
            raise Failure(None, str(error)) from error
        if request.is_download and status == 302:
            return _stored_file(headers.get("location", ""))
        return Answer(status, headers, text.encode())

    def next_page(self, request: Request, headers: Headers, size: int, seen: int) -> Request | None:
        links = parse_header_links(headers.get("link", ""))
        return next((Request("GET", link["url"]) for link in links if link.get("rel") == "next"), None)

    def mutate(self, mutation: str, **variables: str) -> None:
        fields: dict[str, object] = {"query": mutation, "variables": variables}
        request = Request("POST", self._requester.graphql_url, fields=fields)
        result, headers = self.exchange(request, GraphQL)
        if result.errors:  # GraphQL answers 200 even when it refuses
            problem = result.errors[0]
            failure = Failure(GRAPHQL_STATUSES.get(problem.type, 422), problem.message, headers)
            raise self.error_for(failure, request) from failure

    @http.remembered
    def login(self) -> str:
        try:
            return self.connection.login or self.get("/user", str, key="login")
        except Refused as refusal:
            if http.status_of(refusal) != 403:
                raise
            return ACTIONS_LOGIN  # a job's token may not ask who it is

    @http.remembered
    def repository(self) -> Repository:
        try:
            return self.get(self.repo, Repository)
        except NotFound as error:
            raise UsageError(
                f"{self.connection.api_url} shows this token no repository {self.connection.repo}.",
                "Correct LOOPBOT_REPO or LOOPBOT_API_URL, or give the token access to the repository.",
            ) from error


def _stored_file(url: str) -> Answer:
    """Fetched without the token, which the file's host must never see."""
    try:
        return http.answer_of(requests.get(url, stream=True, timeout=http.TIMEOUT_SECONDS), is_download=True)
    except requests.RequestException as error:
        raise Failure(None, type(error).__name__) from error  # its text holds the signed address
