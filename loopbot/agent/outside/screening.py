"""What an outside builder may ask of a model's service: nothing that reaches the web, or that is priced otherwise."""

import re
from collections.abc import Iterator
from typing import Any

Body = dict[str, Any]

# The agent runs these itself. Any other kind is the service's to run.
_OWN_TOOLS = re.compile(
    r"custom|function|namespace|local_shell|apply_patch|tool_search\w*|(bash|text_editor|memory)_\d+"
)
_ELSEWHERE = ("mcp_servers", "container", "prompt", "conversation", "previous_response_id", "background")
_AT_ANOTHER_PRICE = ("speed", "service_tier", "inference_geo", "fallbacks")
_THE_AGENTS_OWN_WORDS = ("input_schema", "parameters", "schema")


class NotPassedOn(Exception):
    """The message is for the agent, and for the log."""


def screened(body: Body) -> Body:
    """Raises NotPassedOn."""
    if not isinstance(body.get("model"), str):
        raise NotPassedOn("it names no model")
    if field := next((name for name in _ELSEWHERE if body.get(name)), None):
        raise NotPassedOn(f"`{field}` has the service fetch or keep something")
    for part in _objects_in(body):
        tools = part.get("tools")
        for tool in tools if isinstance(tools, list) else ():
            kind = str(tool.get("type") or "custom") if isinstance(tool, dict) else "custom"
            if not _OWN_TOOLS.fullmatch(kind):
                raise NotPassedOn(f"the tool {kind[:40]!r} runs on the server, which can reach the web")
        if _is_an_address(part):
            raise NotPassedOn("it has the service fetch an image or a file")
        if str(part.get("type")).startswith("compact_"):
            raise NotPassedOn("compacting on the server is billed apart")
    return {name: value for name, value in body.items() if name not in _AT_ANOTHER_PRICE}


def most_tokens(body: Body) -> int | None:
    """Of the reply, if the request says."""
    asked = body.get("max_tokens") or body.get("max_output_tokens")
    return asked if isinstance(asked, int) and asked > 0 else None


def _is_an_address(part: Body) -> bool:
    links = [part[name] for name in ("image_url", "file_url") if part.get(name)]
    is_stored = bool(part.get("file_id")) or part.get("type") == "item_reference"
    return is_stored or part.get("type") == "url" or any(not str(link).startswith("data:") for link in links)


def _objects_in(body: Body) -> Iterator[Body]:
    """Less the schemas of tools and the inputs of calls, which only the model reads."""
    pending: list[object] = [body]
    for value in pending:
        if isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            yield value
            skipped = (
                (*_THE_AGENTS_OWN_WORDS, "input")
                if value.get("type") == "tool_use"
                else _THE_AGENTS_OWN_WORDS
            )
            pending += [each for name, each in value.items() if name not in skipped]
