"""One reply from the model: streamed, paid for, and retried within the run's time."""

import json
import random
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from loopbot.agent import bedrock, usage
from loopbot.agent.meter import Meter
from loopbot.agent.refusals import Asked, ContextFull, TryAgain, meaning_of, meaning_of_a_sign_in
from loopbot.core.errors import ServiceError, UsageError
from loopbot.core.progress import Progress
from loopbot.core.text import one_line

if TYPE_CHECKING:
    from anthropic import Anthropic
    from httpx2 import Request

PAUSES_SECONDS: Sequence[float] = (0.5, 1, 2, 4, 8, 15, 30, 60, 60)
SILENCE_SECONDS = 180.0
SLOWEST_TOKENS_PER_SECOND = 40.0
_NEEDED = {"text": {"text"}, "tool_use": {"id", "name", "input"}}

Block = dict[str, Any]
CACHED = {"type": "ephemeral"}


class Reply(Struct, frozen=True):
    content: list[Block]
    stop_reason: str
    prompt_tokens: int = 0
    stop_details: str = ""

    @property
    def to_send_back(self) -> list[Block]:
        """The API sends empty text but refuses it back. Ahead of a thinking block, which must keep its
        place, a space stands in for it."""
        kept: list[Block] = []
        holds_a_place = False
        for block in reversed(self.content):
            holds_a_place = holds_a_place or block["type"] in ("thinking", "redacted_thinking")
            if block["type"] != "text" or block["text"].strip():
                kept.append(block)
            elif holds_a_place:
                kept.append({**block, "text": block["text"] or " "})
        return kept[::-1]


def patience(max_tokens: int) -> float:
    """How long a stream may be silent. The API holds a tool's argument back until it is whole, and that may
    be all of the reply. A dead connection shows sooner, by the SDK's TCP keep-alive."""
    return SILENCE_SECONDS + max_tokens / SLOWEST_TOKENS_PER_SECOND


class Driver:
    def __init__(
        self, connect: Callable[[], "Anthropic"], meter: Meter, deadline: float, progress: Progress
    ) -> None:
        self.client = cache(connect)
        self._meter, self.deadline, self._progress = meter, deadline, progress
        self._have_replied: set[str] = set()

    def reply(self, model: str, max_tokens: int, body: Block) -> Reply:
        pauses = iter(PAUSES_SECONDS)
        while True:
            self._meter.require_room()
            try:
                return self._stream(model, max_tokens, body)
            except ContextFull as full:
                return Reply([], "model_context_window_exceeded", stop_details=str(full))
            except TryAgain as failure:
                pause = next(pauses, None)
                wait = max(failure.after, (pause or 0) * random.uniform(0.75, 1.25))
                if pause is None or time.monotonic() + wait >= self.deadline:
                    reason = f"The model is unavailable ({failure.why})."
                    raise ServiceError(reason, "The next run carries on.") from None
                self._progress.say(f"The model failed ({failure.why}); trying again in {wait:.0f} s.")
                time.sleep(wait)
            finally:
                self._progress.spent(self._meter.usd)

    def _stream(self, model: str, max_tokens: int, body: Block) -> Reply:
        import anthropic
        from anthropic.lib.credentials import WorkloadIdentityError

        client = self.client()
        body = _with_cache_mark(body, on_block=not isinstance(client, anthropic.Anthropic))
        is_too_old = isinstance(client, anthropic.AnthropicBedrock) and bedrock.is_too_old(model)
        asked = Asked(max_tokens, len(body["messages"]) == 1, model in self._have_replied, is_too_old)
        try:
            reply = self._exchange(client, model, max_tokens, body)
        except anthropic.APIStatusError as error:
            raise meaning_of(error, asked) from None
        except anthropic.APIConnectionError as error:
            raise TryAgain(f"the stream broke: {error}") from None
        except TryAgain:
            raise
        except WorkloadIdentityError as error:
            raise meaning_of_a_sign_in(error) from None
        except ImportError as error:
            raise UsageError(f"{error}.", "Install loopbot with its `bedrock` or `vertex` extra.") from None
        except Exception as error:  # each cloud's credential library has errors of its own
            raise ServiceError(f"The model could not be called: {one_line(str(error), 300)}") from None
        self._have_replied.add(model)
        return reply

    def _exchange(self, client: "Anthropic", model: str, max_tokens: int, body: Block) -> Reply:
        """Reads all of the reply before parsing any, so that its usage is at hand whatever the parser says."""
        import anthropic
        import httpx2

        name = bedrock.model_id(model) if isinstance(client, anthropic.AnthropicBedrock) else model
        began, received = time.monotonic(), bytearray()
        left = max(self.deadline - began, SILENCE_SECONDS)
        ending: usage.Ending | None = "stopped"  # None if it is free

        def pay(request: "Request", ending: usage.Ending) -> int:
            seconds = time.monotonic() - began
            used = usage.of_reply(bytes(received), ending, len(request.content), max_tokens, seconds)
            self._meter.charge(model, used)
            if used.estimated_prompt or used.estimated_output:
                self._progress.say("The reply's usage is not all known, so its cost is an estimate.")
            return used.prompt

        try:
            # As `extra_body`, the history goes out as it is; the SDK would otherwise walk all of it each turn.
            stream = client.messages.create(
                model=name,
                max_tokens=max_tokens,
                messages=[],
                stream=True,
                extra_body=body,
                timeout=httpx2.Timeout(SILENCE_SECONDS, read=min(patience(max_tokens), left)),
            )
        except anthropic.APIConnectionError as error:
            once_sent = httpx2.ReadTimeout | httpx2.ReadError | httpx2.RemoteProtocolError
            if isinstance(error.__cause__, once_sent):
                pay(error.request, "stopped")  # it was sent, and a gateway may have been holding the reply
            raise
        request, broke = stream.response.request, None
        try:
            try:
                with stream:
                    for chunk in stream.response.iter_bytes():
                        received += chunk
            except anthropic.APIConnectionError as error:
                broke = error  # what came before it may still be a whole reply, or say what went wrong
            reply, ending = _parse(client, request, bytes(received)), "whole"
        except anthropic.APIStatusError:
            ending = "stopped" if usage.has_begun(bytes(received)) else None
            raise
        except Exception as error:  # the SDK checks little, so bad input can raise anything
            ending = "lost"
            raise TryAgain(f"the stream broke: {broke or error}") from None
        finally:
            prompt_tokens = pay(request, ending) if ending else 0
        return replace(reply, prompt_tokens=prompt_tokens)


def _parse(client: "Anthropic", request: "Request", received: bytes) -> Reply:
    import anthropic
    import httpx2

    response = httpx2.Response(200, content=received, request=request)
    shape: Any = anthropic.types.RawMessageStreamEvent
    events = anthropic.Stream(cast_to=shape, response=response, client=client)
    stream: anthropic.MessageStream[None] = anthropic.MessageStream(events, anthropic.NOT_GIVEN)
    if "message_start" not in {event.type for event in stream}:
        raise ValueError("it holds no streamed message")
    message = stream.current_message_snapshot
    if message.stop_reason is None:
        raise ValueError("it ended early")
    content = [each.model_dump(exclude_none=True, exclude={"parsed_output"}) for each in message.content]
    if any(_NEEDED.get(block["type"], set()) - block.keys() for block in content):
        raise ValueError("a block lacks a field")
    details = message.stop_details.to_json(indent=None) if message.stop_details else ""
    return Reply(_encodable(content), message.stop_reason, stop_details=details)


def _encodable(content: list[Block]) -> list[Block]:
    """A lone surrogate can arrive as a JSON escape, and could never be sent back."""
    mended: list[Block] = json.loads(json.dumps(content, ensure_ascii=False).encode(errors="replace"))
    return mended


def _with_cache_mark(body: Block, on_block: bool) -> Block:
    """Bedrock and Vertex may lack the top-level mark that follows the conversation, so mark its end."""
    *earlier, last = body["messages"]
    if not on_block:
        return {**body, "cache_control": CACHED}
    if last["role"] != "user":
        return body
    *blocks, end = last["content"]
    return {**body, "messages": [*earlier, {**last, "content": [*blocks, {**end, "cache_control": CACHED}]}]}
