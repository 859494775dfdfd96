"""The one client behind every hosted forge: time-outs, retries, pages, decoding and errors.

A client holds no lock and starts no thread. Another thread takes a client of its own.
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Concatenate, ParamSpec, TypeVar, get_origin
from urllib.parse import quote

import msgspec
import requests
from msgspec import Struct

from loopbot.core import clock, errors
from loopbot.forge.payloads import Complaint
from loopbot.forge.protocol import Connection

TIMEOUT_SECONDS = 30
PAUSES_SECONDS = (0.2, 1.0, 4.0)
LONGEST_WAIT_SECONDS = 60
DETAIL_CHARACTERS = 300
DOWNLOAD_BYTES = 256_000  # enough to reach back past the clean-up that follows a job's failed step
UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError)

T = TypeVar("T")
Owner = TypeVar("Owner")
P = ParamSpec("P")
Headers = Mapping[str, str]  # found by their names in lower case


class Request(Struct, frozen=True):
    method: str
    path: str  # from the API's root
    query: Mapping[str, str] = {}
    fields: dict[str, object] | None = None
    is_download: bool = False


class Answer(Struct, frozen=True):
    status: int
    headers: Headers
    body: bytes
    reason: str = ""


class Failure(Exception):
    """One request that failed. With no status, the connection broke or the answer was unreadable."""

    def __init__(self, status: int | None, detail: str, headers: Headers | None = None) -> None:
        self.status = status
        self.detail = " ".join(detail.split())[:DETAIL_CHARACTERS]
        self.asked_wait = _asked_wait(headers or {})
        # GitHub answers 403, and for its secondary limits may say so only in words.
        announced = self.asked_wait is not None or "rate limit" in self.detail.lower()
        self.rate_limited = status == 429 or (status == 403 and announced)
        self.transient = status is None or status >= 500 or self.rate_limited


class Client(ABC):
    """A path starts at the repository, or with a slash at the API's root. `key` picks one field."""

    forge: str  # its name in messages
    first_page: Mapping[str, str]  # the query that starts a list
    complaint: type = Complaint
    acknowledgement: type = bytes  # the body that shows that a write was made
    unstated_wait = 0.0  # seconds, after a rate limit that names no time

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.repo = f"/repos/{connection.repo}"
        self._limits_in_a_row = 0
        self._silent_until = 0.0

    @abstractmethod
    def transmit(self, request: Request) -> Answer:
        """Make the request once, without the library's own retries and waits."""

    @abstractmethod
    def next_page(self, request: Request, headers: Headers, size: int, seen: int) -> Request | None:
        """What follows a page of `size` entries, which makes `seen` so far."""

    def get(self, path: str, shape: type[T], key: str = "", **query: str) -> T:
        return self.exchange(Request("GET", self._from_root(path), query), shape, key)[0]

    def find(
        self, path: str, shape: type[T], key: str = "", none_if: type[Exception] = errors.NotFound
    ) -> T | None:
        try:
            return self.get(path, shape, key)
        except none_if:
            return None

    def pages(self, path: str, shape: type[T], key: str = "", **query: str) -> Iterator[list[T]]:
        """Fetches each page only when it is asked for."""
        request: Request | None = Request("GET", self._from_root(path), {**query, **self.first_page})
        seen = 0
        while request:
            page, headers = self.exchange(request, list[shape], key)  # type: ignore[valid-type]
            yield page
            seen += len(page)
            request = self.next_page(request, headers, len(page), seen)

    def get_all(self, path: str, shape: type[T], key: str = "", **query: str) -> list[T]:
        return [entry for page in self.pages(path, shape, key, **query) for entry in page]

    def shown(self, path: str, shape: type[T]) -> list[T] | None:
        """None if the token, the plan or the server's version keeps the list from us."""
        try:
            return self.get_all(path, shape)
        except errors.Refused:
            return None

    def download(self, path: str) -> bytes:
        """The end of a file that may be too large to hold."""
        return self.exchange(Request("GET", self._from_root(path), is_download=True), bytes)[0]

    def write(self, method: str, path: str, shape: type[T], /, **fields: object) -> T:
        return self.exchange(Request(method, self._from_root(path), fields=fields), shape)[0]

    def send(self, method: str, path: str, /, **fields: object) -> None:
        self.write(method, path, self.acknowledgement, **fields)

    def _from_root(self, path: str) -> str:
        return path if path.startswith("/") else f"{self.repo}/{path}"

    def exchange(self, request: Request, shape: type[T], key: str = "") -> tuple[T, Headers]:
        """The decoded answer and its headers. Only a GET is tried again."""
        if (left := self._silent_until - clock.now()) > 0:
            what = f"{request.method} {request.path}"
            reason = f"{self.forge}'s rate limit still holds, so {what} was not sent."
            raise errors.RateLimited(reason, f"Run again in {math.ceil(left)} s.")
        pauses = iter(PAUSES_SECONDS if request.method == "GET" else ())
        waited = 0.0
        while True:
            try:
                result = self._exchange_once(request, shape, key)
            except Failure as failure:
                self._heed(failure)
                pause = next(pauses, None) if failure.transient else None
                wait = max(pause or 0.0, failure.asked_wait or 0.0)
                if pause is None or waited + wait > LONGEST_WAIT_SECONDS:
                    raise self.error_for(failure, request) from failure
            else:
                self._limits_in_a_row = 0
                return result
            time.sleep(wait)
            waited += wait
            self._silent_until = 0.0

    def _heed(self, failure: Failure) -> None:
        """A rate limit binds every later request too: a forge may ban a client that keeps asking."""
        if not failure.rate_limited:
            return
        failure.asked_wait = failure.asked_wait or self.unstated_wait * 2**self._limits_in_a_row
        self._limits_in_a_row += 1
        self._silent_until = clock.now() + failure.asked_wait

    def _exchange_once(self, request: Request, shape: type[T], key: str) -> tuple[T, Headers]:
        try:
            answer = self.transmit(request)
            if answer.status >= 300:
                raise self.failure_of(answer)
            return _decoded(answer.body, shape, key), answer.headers
        except (requests.RequestException, *UNREADABLE) as error:
            raise Failure(None, str(error)) from error

    def failure_of(self, answer: Answer) -> Failure:
        if answer.status < 400 and "location" in answer.headers:
            return Failure(answer.status, f"moved to {answer.headers['location']}")
        try:
            detail = str(msgspec.json.decode(answer.body, type=self.complaint))
        except UNREADABLE:  # a proxy's page, or a rate limiter's plain text
            detail = answer.reason
        return Failure(answer.status, detail, answer.headers)

    def error_for(self, failure: Failure, request: Request) -> errors.LoopbotError:
        """What to tell a person, with the token masked."""
        token = self.connection.token
        detail = failure.detail.replace(token, "***") if token else failure.detail
        answer = f"answered {failure.status} to" if failure.status else "gave no usable answer to"
        reason = f"{self.forge} {answer} {request.method} {request.path}"
        reason += f" ({detail})." if detail else "."
        if failure.rate_limited:
            when = f"in {failure.asked_wait:.0f} s" if failure.asked_wait else "later"
            return errors.RateLimited(reason, f"The rate limit is spent: run again {when}.")
        if failure.transient:
            remedy = "Check that the forge is up and its address is right, then run again."
            return errors.ServiceError(reason, remedy)
        if failure.status == 401:
            remedy = "The token is wrong or has expired: put a valid one in LOOPBOT_TOKEN."
            return errors.BadToken(reason, remedy)
        if failure.status in (404, 410):
            return errors.NotFound(reason, "It is gone, or the token may not see it.")
        if failure.status == 403:
            return errors.Forbidden(reason, "The token lacks a right: `loopbot doctor` says which.")
        return errors.Refused(reason, "Mend that, then run again.")


def _decoded(body: bytes, shape: Any, key: str) -> Any:
    if shape is bytes:
        return body
    if get_origin(shape) is list:  # Gitea writes some empty lists as null
        return _decoded(body, shape | None, key) or []
    if key:
        return getattr(msgspec.json.decode(body, type=msgspec.defstruct("Body", [(key, shape)])), key)
    return msgspec.json.decode(body, type=shape)


def _asked_wait(headers: Headers) -> float | None:
    """Seconds until the forge wants to hear from us again, if it says."""
    if headers.get("retry-after", "").isdecimal():
        return float(headers["retry-after"])
    for prefix in ("x-ratelimit", "ratelimit"):
        reset = headers.get(f"{prefix}-reset", "")  # sent with an unspent allowance too
        if headers.get(f"{prefix}-remaining") == "0" and reset.isdecimal():
            return max(0.0, float(reset) - time.time())
    return 0.0 if "retry-after" in headers else None


def answer_of(response: requests.Response, is_download: bool = False) -> Answer:
    body = b""
    with response:
        for chunk in response.iter_content(DOWNLOAD_BYTES):
            body += chunk
            if is_download:
                body = body[-DOWNLOAD_BYTES:]
    return Answer(response.status_code, response.headers, body, response.reason)


def status_of(error: errors.LoopbotError) -> int | None:
    """The HTTP status behind a client's error."""
    return error.__cause__.status if isinstance(error.__cause__, Failure) else None


def segment(name: str) -> str:
    """A name as one segment of a path, whatever it holds."""
    return quote(name, safe="")


def remembered(look_up: Callable[Concatenate[Owner, P], T]) -> Callable[Concatenate[Owner, P], T]:
    """Runs a method once for each object and arguments.

    Not `cached_property`: before Python 3.12, all objects wait on its one lock while a request is out.
    """

    def recall(owner: Owner, /, *args: P.args, **named: P.kwargs) -> T:
        results: dict[object, T] = vars(owner).setdefault("_remembered", {})
        key = (look_up, args, *named.items())
        if key not in results:
            results[key] = look_up(owner, *args, **named)
        return results[key]

    return recall
