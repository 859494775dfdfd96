"""The GitHub adapter's one door to HTTP: PyGithub's requester, under the shared patience."""

import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
import requests
from github import Auth, Github
from requests.utils import parse_header_links

from loopbot.forge.github import payloads
from loopbot.forge.http import TIMEOUT_SECONDS, Failure, patiently
from loopbot.forge.protocol import Connection

PAGE_SIZE = 100
GRAPHQL_STATUSES = {"FORBIDDEN": 403, "INSUFFICIENT_SCOPES": 403, "NOT_FOUND": 404, "RATE_LIMITED": 429}

T = TypeVar("T")
Headers = Mapping[str, str]


def segment(name: str) -> str:
    """A name as one segment of a path, whatever it holds."""
    return quote(name, safe="")


class Client:
    def __init__(self, connection: Connection) -> None:
        self.repo = f"/repos/{connection.repo}"
        self._token = connection.token
        self._requester = Github(
            auth=Auth.Token(connection.token),
            base_url=connection.api_url.rstrip("/"),
            user_agent="loopbot",
            timeout=TIMEOUT_SECONDS,
            retry=0,  # PyGithub's own would repeat writes, and wait out a rate limit of any length
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester
        self._one_at_a_time = threading.Lock()  # the requester keeps each request on its connection

    def get(self, path: str, shape: type[T]) -> T:
        return self._call("GET", path, lambda text, _: _decoded(text, shape))

    def get_all(self, path: str, shape: type[T], **query: str) -> list[T]:
        return [entry for page in self.pages(path, list[shape], **query) for entry in page]  # type: ignore[valid-type]

    def pages(self, path: str, shape: type[T], **query: str) -> list[T]:
        def read(text: str, headers: Headers) -> tuple[T, str | None]:
            links = parse_header_links(headers.get("link", ""))
            following = next((link["url"] for link in links if link.get("rel") == "next"), None)
            return _decoded(text, shape), following

        page, following = self._call("GET", path, read, query={**query, "per_page": str(PAGE_SIZE)})
        pages = [page]
        while following:
            page, following = self._call("GET", following, read)
            pages.append(page)
        return pages

    def header(self, path: str, name: str) -> str | None:
        return self._call("GET", path, lambda _, headers: headers.get(name))

    def write(self, method: str, path: str, shape: type[T], **body: object) -> T:
        return self._call(method, path, lambda text, _: _decoded(text, shape), body=body)

    def send(self, method: str, path: str, **body: object) -> None:
        """A write whose answer is of no use."""
        self._call(method, path, lambda *_: None, body=body)

    def mutate(self, mutation: str, **variables: str) -> None:
        def read(text: str, headers: Headers) -> None:
            # GraphQL answers 200 even when it refuses.
            if errors := _decoded(text, payloads.GraphQL).errors:
                raise Failure(GRAPHQL_STATUSES.get(errors[0].type, 422), errors[0].message, headers)

        self._call(
            "POST", self._requester.graphql_url, read, body={"query": mutation, "variables": variables}
        )

    def download_tail(self, path: str, size: int) -> bytes:
        """The last bytes of the file that `path` redirects to. The file's host never sees the token."""

        def read(_: str, headers: Headers) -> bytes:
            tail = b""
            try:
                with requests.get(headers.get("location", ""), stream=True, timeout=TIMEOUT_SECONDS) as file:
                    if not file.ok:
                        raise Failure(file.status_code, file.reason)
                    for chunk in file.iter_content(size):
                        tail = (tail + chunk)[-size:]
            except requests.RequestException as error:
                raise Failure(None, type(error).__name__) from error  # its text holds the signed address
            return tail

        return self._call("GET", path, read, redirects=True)

    def _call(
        self,
        method: str,
        path: str,
        read: Callable[[str, Headers], T],
        query: dict[str, str] | None = None,
        body: dict[str, Any] | None = None,
        redirects: bool = False,
    ) -> T:
        def attempt() -> T:
            try:
                with self._one_at_a_time:
                    status, headers, text = self._requester.requestJson(method, path, query, input=body)
            except (requests.RequestException, RuntimeError) as error:  # the latter: moved to another host
                raise Failure(None, str(error)) from error
            if status >= 300 and not (redirects and status == 302):
                raise Failure(status, _complaint(text), headers)
            return read(text, headers)

        return patiently(attempt, forge="GitHub", method=method, path=path, token=self._token)


def _decoded(text: str, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=shape)
    except msgspec.DecodeError as error:
        raise Failure(None, str(error)) from error


def _complaint(text: str) -> str:
    try:
        return str(msgspec.json.decode(text, type=payloads.Complaint))
    except msgspec.DecodeError:
        return ""  # a proxy's page of HTML
