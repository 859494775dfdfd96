"""One reply from the model: streamed, paid for, and retried within the run's time."""

import json
import random
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from loopbot.agent.meter import Meter
from loopbot.core.errors import Refused, ServiceError, UsageError
from loopbot.core.progress import Progress
from loopbot.core.text import one_line

if TYPE_CHECKING:
    from anthropic import Anthropic, APIStatusError

PAUSES_SECONDS: Sequence[float] = (0.5, 1, 2, 4, 8, 15, 30, 60, 60)
SILENCE_SECONDS = 180.0
_PASSING = ("overloaded_error", "api_error", "rate_limit_error", "timeout_error")

Block = dict[str, Any]
CACHED = {"type": "ephemeral"}


class Reply(Struct, frozen=True):
    content: list[Block]
    stop_reason: str
    prompt_tokens: int = 0
    stop_details: str = ""


class _TryAgain(Exception):
    def __init__(self, why: str, after: float = 0) -> None:
        self.why, self.after = one_line(why, 300), after


class Driver:
    def __init__(
        self, connect: Callable[[], "Anthropic"], meter: Meter, deadline: float, progress: Progress
    ) -> None:
        self._connect, self._meter, self._deadline, self._progress = connect, meter, deadline, progress
        self._client: Anthropic | None = None

    def reply(self, model: str, max_tokens: int, body: Block) -> Reply:
        pauses = iter(PAUSES_SECONDS)
        while True:
            self._meter.require_room()
            try:
                return self._stream(model, max_tokens, body)
            except _TryAgain as failure:
                pause = next(pauses, None)
                wait = max(failure.after, (pause or 0) * random.uniform(0.75, 1.25))
                if pause is None or time.monotonic() + wait >= self._deadline:
                    reason = f"The model is unavailable ({failure.why})."
                    raise ServiceError(reason, "The next run carries on.") from None
                self._progress.say(f"The model failed ({failure.why}); trying again in {wait:.0f} s.")
                time.sleep(wait)
            finally:
                self._progress.spent(self._meter.usd)

    def _stream(self, model: str, max_tokens: int, body: Block) -> Reply:
        import anthropic

        self._client = self._client or self._connect()
        body = _with_cache_mark(body, on_block=not isinstance(self._client, anthropic.Anthropic))
        message = None
        try:
            # As `extra_body`, the history goes out as it is; the SDK would otherwise walk all of it each turn.
            with self._client.messages.stream(
                model=model, max_tokens=max_tokens, messages=[], extra_body=body, timeout=SILENCE_SECONDS
            ) as stream:
                for _ in stream:
                    message = stream.current_message_snapshot
        except anthropic.APIStatusError as error:
            return _after_error(error)
        except (anthropic.APIConnectionError, AssertionError, ValueError, IndexError) as error:
            raise _TryAgain(f"the stream broke: {error}") from None
        except ImportError as error:
            raise UsageError(f"{error}.", "Install loopbot with its `bedrock` or `vertex` extra.") from None
        except Exception as error:  # each cloud's credential library has errors of its own
            raise ServiceError(f"The model could not be called: {one_line(str(error), 300)}") from None
        finally:
            prompt_tokens = self._meter.charge(model, message.usage) if message else 0
        if message is None or message.stop_reason is None:
            raise _TryAgain("the stream ended early")
        content = [each.model_dump(exclude_none=True, exclude={"parsed_output"}) for each in message.content]
        details = message.stop_details.to_json(indent=None) if message.stop_details else ""
        return Reply(_encodable(content), message.stop_reason, prompt_tokens, details)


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


def _after_error(error: "APIStatusError") -> Reply:
    status, said = error.status_code, one_line(error.message, 400)
    if status == 413 or (status == 400 and "prompt is too long" in said):
        return Reply([], "model_context_window_exceeded")
    is_out_of_credit = "spend_limit" in f"{getattr(error, 'error_code', '')} {error.body}"
    if (status in (408, 409, 429) or status >= 500 or error.type in _PASSING) and not is_out_of_credit:
        after = error.response.headers.get("retry-after", "")
        raise _TryAgain(error.type or f"HTTP {status}", float(after) if after.isdigit() else 0) from None
    remedy = "Check the key, its credit and the model's name." if status != 400 else ""
    raise Refused(f"The model's API refused: {said}", remedy) from None
