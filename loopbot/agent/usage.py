"""The tokens that one reply used, read from its bytes even where they do not parse, or else estimated."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from msgspec import Struct

# Both err on the dear side. docs/settings.md states them.
BYTES_PER_TOKEN = 3
TOKENS_PER_SECOND = 200

# "stopped": the work is known to have ended when the stream did. "lost": it may have run to its end.
Ending = Literal["whole", "stopped", "lost"]
Counts = tuple[bool, dict[str, int]]  # whether they open a stream, and the numbers by name

_USAGE = re.compile(r'"usage"\s*:\s*(?=\{)')  # inside the model's own text the quotes are escaped
_BEDROCK_CHUNK = re.compile(rb'"bytes"\s*:\s*"((?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?)"')
_OPENAI_NAMES = {"prompt_tokens": "input_tokens", "completion_tokens": "output_tokens"}
_WITHIN_OPENAIS_INPUT = {
    "cached_tokens": "cache_read_input_tokens",
    "cache_write_tokens": "cache_creation_input_tokens",
}


class Usage(Struct, frozen=True):
    fresh: int
    written: int
    for_an_hour: int  # of those written
    read: int
    output: int
    estimated_prompt: int = 0
    estimated_output: int = 0  # beyond `output`

    @property
    def prompt(self) -> int:
        return self.fresh + self.written + self.read + self.estimated_prompt


def of_reply(received: bytes, ending: Ending, sent_bytes: int, max_tokens: int, seconds: float) -> Usage:
    return of_counts(_counts(_text(received)), ending, len(received), sent_bytes, max_tokens, seconds)


def of_counts(
    given: Iterable[Counts],
    ending: Ending,
    received_bytes: int,
    sent_bytes: int,
    max_tokens: int,
    seconds: float,
) -> Usage:
    counts: dict[str, int] = {}
    has_total = False
    for is_opening, found in given:
        counts |= found  # they are running totals
        has_total = has_total or ("output_tokens" in found and not is_opening)
    kinds = ("input", "cache_creation_input", "cache_read_input", "output")
    fresh, written, read, output = (counts.get(f"{kind}_tokens", 0) for kind in kinds)
    # Some gateways open with zeros, and give the prompt's size only at the end.
    has_prompt = fresh + written + read > 0 or (has_total and "input_tokens" in counts)
    if has_total:
        most = output
    elif ending == "lost":
        most = max_tokens
    else:  # thinking is paid for but not sent, so only the time shows it
        most = min(max_tokens, max(received_bytes // BYTES_PER_TOKEN, int(seconds * TOKENS_PER_SECOND)))
    for_an_hour = min(counts.get("ephemeral_1h_input_tokens", 0), written)
    estimated_prompt = 0 if has_prompt else sent_bytes // BYTES_PER_TOKEN
    return Usage(fresh, written, for_an_hour, read, output, estimated_prompt, max(most - output, 0))


def in_our_names(given: dict[str, Any]) -> dict[str, int]:
    details = [given.get(name) for name in ("cache_creation", "input_tokens_details")]
    numbers = [pair for part in (given, *details) if isinstance(part, dict) for pair in part.items()]
    counts = {_OPENAI_NAMES.get(name, name): n for name, n in numbers if type(n) is int and n >= 0}
    for theirs, ours in _WITHIN_OPENAIS_INPUT.items():
        if counts.get(theirs) and ours not in counts:
            counts[ours] = counts[theirs]
            counts["input_tokens"] = max(counts.get("input_tokens", 0) - counts[theirs], 0)
    return counts


def has_begun(received: bytes) -> bool:
    return bool(re.search(r"message_start|content_block", _text(received)))


def _text(received: bytes) -> str:
    """Bedrock wraps each event in base64."""
    if b":event-type" in received and (chunks := _BEDROCK_CHUNK.findall(received)):
        received = b"\n\n".join(map(base64.b64decode, chunks))
    return received.decode(errors="replace").replace("\r\n", "\n")


def _counts(text: str) -> Iterator[Counts]:
    """Each usage that can be read."""
    for found in _USAGE.finditer(text):
        try:
            given: dict[str, Any] = json.JSONDecoder().raw_decode(text, found.end())[0]
        except (ValueError, RecursionError):
            continue
        event = text[text.rfind("\n\n", 0, found.start()) + 1 : found.start()]
        yield '"message_start"' in event or "event: message_start\n" in event, in_our_names(given)
