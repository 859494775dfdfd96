"""The one door to Gitea over HTTP."""

import itertools
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, TypeVar, cast

import msgspec
import requests

from loopbot.core.errors import Refused, UsageError
from loopbot.forge import http
from loopbot.forge.gitea import payloads
from loopbot.forge.protocol import Connection

PAGE_SIZE = 50  # the most that a server allows by default

T = TypeVar("T")


class Client:
    """A path is below the API's root. `repo` is the path of the repository itself."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._session = requests.Session()
        self.repo = f"/repos/{connection.repo}"
        # The addresses that Gitea gives for itself are the public ones, which a job may not reach.
        self.web_url = f"{connection.api_url.removesuffix('/api/v1')}/{connection.repo}"

    @cached_property
    def repository(self) -> payloads.Repository:
        try:
            return self.get(self.repo, payloads.Repository)
        except Refused as error:
            remedy = "Check LOOPBOT_REPO and LOOPBOT_API_URL, and add the bot to the repository as a writer."
            raise UsageError(f"{error} {remedy}") from error

    def get(self, path: str, shape: type[T], **query: str | int) -> T:
        return self._api("GET", path, shape, params=query)[0]

    def listing(self, path: str, shape: type[T]) -> list[T]:
        """For the lists that Gitea gives whole. It writes some empty ones as null."""
        return self.get(path, _list_of(shape)) or []

    def pages(self, path: str, shape: type[T], **query: str | int) -> Iterator[list[T]]:
        """Fetches each page only when it is asked for."""
        seen = 0
        for number in itertools.count(1):
            params = {**query, "page": number, "limit": PAGE_SIZE}
            page, headers = self._api("GET", path, _list_of(shape), params=params)
            if not page:
                return
            yield page
            seen += len(page)
            if seen >= int(headers.get("X-Total-Count", seen + 1)):
                return

    def every(self, path: str, shape: type[T], **query: str | int) -> Iterator[T]:
        return itertools.chain.from_iterable(self.pages(path, shape, **query))

    def statuses(self, commit: str) -> list[payloads.Status]:
        """The latest of each context. This list alone comes wrapped, and its own total counts one page."""
        found: list[payloads.Status] = []
        for number in itertools.count(1):
            path, params = f"{self.repo}/commits/{commit}/status", {"page": number, "limit": PAGE_SIZE}
            page, headers = self._api("GET", path, payloads.Statuses, params=params)
            found += page.statuses or []
            if not page.statuses or len(found) >= int(headers.get("X-Total-Count", 0)):
                break
        return found

    def create(self, path: str, shape: type[T], **fields: str) -> T:
        return self._api("POST", path, shape, json=fields)[0]

    def write(self, method: str, path: str, **fields: str) -> None:
        self._api(method, path, bytes, json=fields)

    def download(self, path: str) -> bytes:
        """From below the repository's web address, signed in as git would be."""
        credentials = ("loopbot", self._connection.token)
        return self._request("GET", self.web_url, path, bytes, auth=credentials)[0]

    def _api(self, method: str, path: str, shape: type[T], **options: Any) -> tuple[T, Mapping[str, str]]:
        return self._request(method, self._connection.api_url, path, shape, auth=self._sign, **options)

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        # Given as `auth`, since requests would replace a plain header with a login from .netrc.
        request.headers["Authorization"] = f"token {self._connection.token}"
        return request

    def _request(
        self, method: str, root: str, path: str, shape: type[T], **options: Any
    ) -> tuple[T, Mapping[str, str]]:
        def send() -> tuple[T, Mapping[str, str]]:
            try:
                # Following a redirect would turn a write into a read that seems to have worked.
                answer = self._session.request(
                    method, root + path, timeout=http.TIMEOUT_SECONDS, allow_redirects=False, **options
                )
                if answer.status_code >= 300:
                    raise http.Failure(answer.status_code, _complaint(answer), answer.headers)
                body = answer.content if shape is bytes else msgspec.json.decode(answer.content, type=shape)
            except (requests.RequestException, msgspec.DecodeError, UnicodeDecodeError) as error:
                raise http.Failure(None, str(error)) from error
            return cast(T, body), answer.headers

        return http.patiently(send, forge="Gitea", method=method, path=path, token=self._connection.token)


def _list_of(shape: Any) -> Any:
    return list[shape] | None


def _complaint(answer: requests.Response) -> str:
    if answer.is_redirect:
        return f"moved to {answer.headers['Location']}"
    try:
        return msgspec.json.decode(answer.content, type=payloads.Complaint).message
    except (msgspec.DecodeError, UnicodeDecodeError):
        return answer.reason
