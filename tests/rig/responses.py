"""A reply as OpenAI's Responses API streams it."""

import json

USAGE = {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 400}, "output_tokens": 50}


def events(model, content, billed):
    def event(kind, **fields):
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()

    billed.update(requests=1, input_tokens=600, cache_read_input_tokens=400, output_tokens=50)
    response = {"id": f"resp_{billed['requests']}", "model": model, "usage": None}
    items = list(map(_item, content))
    return [
        event("response.created", response=response),
        *(event("response.output_item.done", output_index=at, item=item) for at, item in enumerate(items)),
        event(
            "response.completed",
            response=response | {"output": items, "usage": USAGE | {"total_tokens": 1050}},
        ),
    ]


def _item(block):
    if block["type"] == "text":
        return {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": block["text"]}],
        }
    arguments = json.dumps(block["input"])
    return {"type": "function_call", "call_id": block["id"], "name": block["name"], "arguments": arguments}
