"""The GitLab adapter's one door to HTTP: python-gitlab, less its own retries and unbounded waits."""

from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import quote

import gitlab
import msgspec
import requests

from loopbot.core.errors import UsageError
from loopbot.forge.http import TIMEOUT_SECONDS, Failure, patiently
from loopbot.forge.protocol import Connection

PAGE_SIZE = 100

T = TypeVar("T")


class Client:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.project = f"/projects/{quote(connection.repo, safe='')}"
        site = connection.api_url.rstrip("/").removesuffix("/api/v4")
        self._client = gitlab.Gitlab(site, private_token=connection.token, timeout=TIMEOUT_SECONDS)
        self._client.session.hooks["response"].append(self._raise_failure)

    def get(self, path: str, shape: type[T], **query: str) -> T:
        return self._request("GET", path, lambda response: _decode(response, shape), query_data=query)

    def get_all(self, path: str, shape: type[list[T]], **query: str) -> list[T]:
        """Every page. Only the header tells the last: GitLab drops hidden notes after it has paged."""

        def read(response: requests.Response) -> tuple[list[T], str]:
            return _decode(response, shape), response.headers.get("X-Next-Page", "")

        items: list[T] = []
        page = "1"
        while page:
            paged = {**query, "per_page": PAGE_SIZE, "page": page}
            found, page = self._request("GET", path, read, query_data=paged)
            items += found
        return items

    def get_tail(self, path: str, size: int) -> bytes:
        """The last bytes of a download that may be too large to hold."""

        def read(response: requests.Response) -> bytes:
            tail = b""
            for chunk in response.iter_content(1 << 16):
                tail = (tail + chunk)[-size:]
            return tail

        return self._request("GET", path, read, streamed=True)

    def write(self, method: str, path: str, shape: type[T], **fields: str) -> T:
        return self._request(method, path, lambda response: _decode(response, shape), post_data=fields)

    def _request(self, method: str, path: str, read: Callable[[requests.Response], T], **options: Any) -> T:
        def send() -> T:
            try:
                with self._client.http_request(method, path, max_retries=0, **options) as response:
                    return read(response)
            except (requests.RequestException, gitlab.GitlabError, msgspec.DecodeError) as error:
                raise Failure(None, str(error)) from error

        return patiently(send, forge="GitLab", method=method, path=path, token=self._connection.token)

    def _raise_failure(self, response: requests.Response, **_: object) -> None:
        """Runs before python-gitlab sees an answer, since its errors drop the rate-limit headers."""
        if response.ok:
            return
        detail = _detail(response)
        if detail == "404 Project Not Found":
            raise UsageError(
                f"GitLab shows this token no project {self._connection.repo}. Check the path in "
                "LOOPBOT_REPO, groups included, and that the account of LOOPBOT_TOKEN is a member."
            )
        if detail == "insufficient_scope":
            raise UsageError("The token lacks the `api` scope: put one that has it in LOOPBOT_TOKEN.")
        raise Failure(response.status_code, detail, response.headers)


class _Problem(msgspec.Struct):
    message: str | list[Any] | dict[str, Any] = ""
    error: str = ""


def _detail(response: requests.Response) -> str:
    try:
        problem = _decode(response, _Problem)
    except msgspec.DecodeError:  # a proxy's page, or the rate limiter's plain text
        return response.reason
    return str(problem.message or problem.error)


def _decode(response: requests.Response, shape: type[T]) -> T:
    return msgspec.json.decode(response.content, type=shape)
