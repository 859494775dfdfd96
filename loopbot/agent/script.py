"""A model that says what it is told to, through the real SDK. The demo uses it; it needs no network."""

import json
import secrets
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from loopbot.agent.driver import Block

if TYPE_CHECKING:
    from anthropic import Anthropic


def call(name: str, **arguments: object) -> Block:
    return {"type": "tool_use", "id": f"toolu_{secrets.token_hex(8)}", "name": name, "input": arguments}


def stream(model: str, content: list[Block], stop_reason: str, usage: dict[str, int]) -> Iterator[bytes]:
    """A reply as the Messages API streams it."""

    def event(kind: str, **fields: object) -> bytes:
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()

    message = {"id": f"msg_{secrets.token_hex(8)}", "type": "message", "role": "assistant", "model": model}
    yield event("message_start", message={**message, "content": [], "usage": {**usage, "output_tokens": 0}})
    for index, block in enumerate(content):
        start, delta = block, None
        if block["type"] == "tool_use":
            start = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        elif block["type"] == "text":
            start, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        yield event("content_block_start", index=index, content_block=start)
        if delta:
            yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    output = {"output_tokens": usage["output_tokens"]}
    yield event("message_delta", delta={"stop_reason": stop_reason}, usage=output)
    yield event("message_stop")


def scripted_client(calls: Iterable[Block]) -> "Anthropic":
    import anthropic
    import httpx2

    remaining = iter(calls)

    def answer(request: httpx2.Request) -> httpx2.Response:
        content = [block] if (block := next(remaining, None)) else []
        usage = {"input_tokens": 0, "output_tokens": 0}  # nothing is bought, so nothing is billed
        model = json.loads(request.content)["model"]
        events = stream(model, content, "tool_use" if content else "end_turn", usage)
        return httpx2.Response(200, content=b"".join(events), headers={"content-type": "text/event-stream"})

    transport = httpx2.Client(transport=httpx2.MockTransport(answer), trust_env=False)
    return anthropic.Anthropic(api_key="scripted", base_url="http://scripted.invalid", http_client=transport)
