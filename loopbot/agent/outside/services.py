"""Sending an outside builder's request on, with the real key."""

import base64
import json
import os
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

import anthropic
import httpx2
from anthropic.lib.credentials import WorkloadIdentityError
from msgspec import Struct

from loopbot.agent import bedrock
from loopbot.agent.driver import patience
from loopbot.agent.outside.screening import Body, NotPassedOn, most_tokens
from loopbot.agent.refusals import TryAgain, meaning_of_a_sign_in

OPENAI = "https://api.openai.com/v1"
USUAL_REPLY_TOKENS = 32_000
_FOR_THE_AGENT = ("content-type", "retry-after", "x-should-retry", "request-id")


class Answer(Struct, frozen=True):
    status: int
    headers: dict[str, str]
    chunks: Iterator[bytes]
    close: Callable[[], None]


class Services:
    """Their methods raise httpx2.TransportError."""

    def __init__(self, client: Callable[[], anthropic.Anthropic]) -> None:
        self._connect = client

    def messages(self, body: Body, headers: Mapping[str, str]) -> Answer:
        client = self._anthropic
        is_bedrock = isinstance(client, anthropic.AnthropicBedrock)
        body = {**body, "model": bedrock.model_id(body["model"])} if is_bedrock else body
        passed = {name: headers[name] for name in ("anthropic-beta", "anthropic-version") if name in headers}
        options: anthropic.RequestOptions = {"headers": passed, "timeout": _patience(body)}
        try:
            response = client.post(
                "/v1/messages?beta=true", body=body, cast_to=httpx2.Response, options=options, stream=True
            )
        except anthropic.APIStatusError as error:
            return _answer(error.response)
        except anthropic.APIConnectionError as error:
            raise error.__cause__ or error from None
        except WorkloadIdentityError as error:
            meaning = meaning_of_a_sign_in(error)
            raise httpx2.ConnectError(meaning.why) if isinstance(meaning, TryAgain) else meaning from None
        assert isinstance(response, httpx2.Response)
        if is_bedrock and body.get("stream"):
            return Answer(200, {"content-type": "text/event-stream"}, _as_events(response), response.close)
        return _answer(response)

    def responses(self, body: Body, _: Mapping[str, str]) -> Answer:
        key, home = (os.environ.get(f"OPENAI_{name}", "").strip() for name in ("API_KEY", "BASE_URL"))
        if not key:
            raise NotPassedOn("the job has no OPENAI_API_KEY")
        url, headers = f"{(home or OPENAI).rstrip('/')}/responses", {"Authorization": f"Bearer {key}"}
        request = self._http.build_request("POST", url, json=body, headers=headers, timeout=_patience(body))
        return _answer(self._http.send(request, stream=True))

    @cached_property
    def _anthropic(self) -> anthropic.Anthropic:
        return self._connect()

    @cached_property
    def _http(self) -> httpx2.Client:
        return httpx2.Client()


def _patience(body: Body) -> float:
    return patience(min(most_tokens(body) or USUAL_REPLY_TOKENS, 1_000_000))


def _answer(response: httpx2.Response) -> Answer:
    headers = {name: response.headers[name] for name in _FOR_THE_AGENT if name in response.headers}
    return Answer(response.status_code, headers, response.iter_bytes(), response.close)


def _as_events(response: httpx2.Response) -> Iterator[bytes]:
    """Bedrock wraps each event in a frame of AWS's own."""
    from botocore.eventstream import EventStreamBuffer  # type: ignore[import-untyped]

    frames = EventStreamBuffer()
    for chunk in response.iter_bytes():
        frames.add_data(chunk)
        for frame in frames:
            payload = json.loads(frame.payload)
            error = {"type": "error", "error": {"type": "api_error", "message": payload.get("message")}}
            event = json.loads(base64.b64decode(payload["bytes"])) if "bytes" in payload else error
            yield f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()
