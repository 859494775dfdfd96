"""What one reply to an outside builder has used, read as it streams past."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from loopbot.agent import usage
from loopbot.agent.outside.screening import Body, most_tokens

MOST_TOKENS = 128_000  # of a reply, if the request does not say


class Bill:
    def __init__(self, body: Body, sent_bytes: int) -> None:
        self.model: str = body["model"]
        self._most_tokens = most_tokens(body) or MOST_TOKENS
        self._sent, self._received, self._began = sent_bytes, 0, time.monotonic()
        self._counts: list[usage.Counts] = []

    def reading(self, chunks: Iterable[bytes], is_a_stream: bool) -> Iterator[bytes]:
        """The same chunks. Of a stream, only the line at hand is kept."""
        rest = b""
        for chunk in chunks:
            self._received += len(chunk)
            rest += chunk
            if is_a_stream:
                *lines, rest = rest.split(b"\n")
                for line in lines:
                    self._read(line.removeprefix(b"data:"))
            yield chunk
        self._read(rest)

    def used(self) -> usage.Usage:
        seconds = time.monotonic() - self._began
        return usage.of_counts(
            self._counts, "stopped", self._received, self._sent, self._most_tokens, seconds
        )

    def _read(self, event: bytes) -> None:
        """Only where the service puts it, since the agent can have other parts of a reply say anything."""
        with suppress(ValueError, AttributeError, RecursionError):
            found = json.loads(event) if b'"usage"' in event else {}
            if given := (found.get("message") or found.get("response") or found).get("usage"):
                self._counts.append((found.get("type") == "message_start", usage.in_our_names(given)))
