"""The one policy for time-outs, retries and errors behind every adapter's door to HTTP.

A door turns off its library's own retries, makes one request in `send`, raises `Failure` for
whatever went wrong, and leaves the rest to `patiently`.
"""

import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from loopbot.core.errors import LoopbotError, NotFound, Refused, ServiceError, UsageError

TIMEOUT_SECONDS = 30
PAUSES_SECONDS = (0.2, 1.0, 4.0)
LONGEST_WAIT_SECONDS = 60
DETAIL_CHARACTERS = 300

T = TypeVar("T")


class Failure(Exception):
    """One request that failed. With no status, the connection broke or the answer was unreadable."""

    def __init__(self, status: int | None, detail: str, headers: Mapping[str, str] | None = None) -> None:
        self.status = status
        self.detail = " ".join(detail.split())[:DETAIL_CHARACTERS]
        self.headers = {name.lower(): value for name, value in (headers or {}).items()}

    @property
    def rate_limited(self) -> bool:
        # GitHub answers 403, and for its secondary limits may say so only in words.
        announced = "retry-after" in self.headers or "rate limit" in self.detail.lower()
        return self.status == 429 or (self.status == 403 and (announced or self._reset is not None))

    @property
    def transient(self) -> bool:
        return self.status is None or self.status >= 500 or self.rate_limited

    @property
    def asked_wait(self) -> float:
        """Seconds until the forge wants to hear from us again."""
        if (seconds := self.headers.get("retry-after", "")).isdecimal():
            return float(seconds)
        return max(0.0, self._reset - time.time()) if self._reset else 0.0

    @property
    def _reset(self) -> float | None:
        """When a spent allowance is renewed. Forges send this header with unspent ones too."""
        for prefix in ("x-ratelimit", "ratelimit"):
            reset = self.headers.get(f"{prefix}-reset", "")
            if self.headers.get(f"{prefix}-remaining") == "0" and reset.isdecimal():
                return float(reset)
        return None


def patiently(send: Callable[[], T], *, forge: str, method: str, path: str, token: str) -> T:
    """Returns what `send` returns. Only a GET is tried again; `token` is masked in any error."""
    pauses = iter(PAUSES_SECONDS if method == "GET" else ())
    waited = 0.0
    while True:
        try:
            return send()
        except Failure as failure:
            pause = next(pauses, None) if failure.transient else None
            wait = max(pause or 0.0, failure.asked_wait)
            if pause is None or waited + wait > LONGEST_WAIT_SECONDS:
                raise _explained(failure, forge, f"{method} {path}", token) from failure
        time.sleep(wait)
        waited += wait


def status_of(error: LoopbotError) -> int | None:
    """The HTTP status behind an error from `patiently`."""
    return error.__cause__.status if isinstance(error.__cause__, Failure) else None


def _explained(failure: Failure, forge: str, request: str, token: str) -> LoopbotError:
    detail = failure.detail.replace(token, "***") if token else failure.detail
    answer = f"answered {failure.status} to" if failure.status else "gave no usable answer to"
    what = f"{forge} {answer} {request}" + (f" ({detail})." if detail else ".")
    if failure.rate_limited:
        when = f"in {failure.asked_wait:.0f} s" if failure.asked_wait else "later"
        return ServiceError(f"{what} The rate limit is spent: run again {when}.")
    if failure.transient:
        return ServiceError(f"{what} Check that the forge is up and its address is right, then run again.")
    if failure.status == 401:
        return UsageError(f"{what} The token is wrong or has expired: put a valid one in LOOPBOT_TOKEN.")
    if failure.status in (404, 410):
        return NotFound(f"{what} It is gone, or the token may not see it.")
    if failure.status == 403:
        return Refused(f"{what} The token lacks a right: `loopbot doctor` says which.")
    return Refused(what)
