"""Where an outside builder's requests arrive. Each is screened, sent on with the real key, and paid for."""

import os
import secrets
import threading
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any

import h11
import httpx2
import msgspec

from loopbot.agent.meter import Meter
from loopbot.agent.outside.bill import Bill
from loopbot.agent.outside.screening import Body, NotPassedOn, screened
from loopbot.agent.outside.services import Answer, Services
from loopbot.agent.refusals import meaning_of_a_status
from loopbot.core.errors import LimitReached, LoopbotError, ServiceError
from loopbot.core.progress import Progress
from loopbot.core.secrets import job_secrets, mask
from loopbot.core.text import one_line
from loopbot.sandbox.network.wire import Wire

MOST_REQUEST_BYTES = 32_000_000  # the Messages API's own limit
MOST_COMPLAINTS = 10
LAST_REPLY_SECONDS = 5
_NOT_WORTH_RETRYING = (401, 402, 403)
_NEVER_SENT = httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError

Send = Callable[[Body, Mapping[str, str]], Answer]


class Desk:
    """One request at a time, so that only one reply can overshoot a limit."""

    def __init__(self, client: Callable[[], Any], meter: Meter, progress: Progress) -> None:
        services = Services(client)
        self._routes: dict[str, Send] = {
            "/v1/messages": services.messages,
            "/v1/responses": services.responses,
        }
        self._meter, self._progress = meter, progress
        self._key = f"loopbot-{secrets.token_hex(16)}"  # worth nothing anywhere else
        self._turn = threading.Lock()
        self._unpaid: list[Bill] = []
        self._complaints: set[str] = set()
        self._is_closed = False
        self.halt: LimitReached | LoopbotError | None = None  # why the agent must end now
        self.trouble: LoopbotError | None = None  # with the last request, which is not the agent's fault

    @property
    def variables(self) -> dict[str, str]:
        home = "http://127.0.0.1:{port}"
        keys = dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY"), self._key)
        return {"ANTHROPIC_BASE_URL": home, "OPENAI_BASE_URL": f"{home}/v1", **keys}

    def __call__(self, request: h11.Request, wire: Wire) -> None:
        headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}
        send = self._routes.get(request.target.decode("latin-1").partition("?")[0])
        if not send or request.method != b"POST":
            return wire.refuse(
                404, f"loopbot passes on only {' and '.join(self._routes)}.", "not_found_error"
            )
        if self._key not in (
            headers.get("x-api-key"),
            headers.get("authorization", "").removeprefix("Bearer "),
        ):
            return wire.refuse(401, "Use the key that loopbot has set.", "authentication_error")
        with self._turn:
            data = wire.whole_body(MOST_REQUEST_BYTES)
            if data is None:
                return wire.refuse(413, "The request is too large.", "request_too_large")
            try:
                return self._pass_on(send, data, headers, wire)
            except NotPassedOn as refusal:
                return wire.refuse(403, self._complain(str(refusal)))
            except (LimitReached, LoopbotError) as cause:
                self.halt = cause
                return wire.refuse(403, f"loopbot has ended this run: {cause}")

    def close(self) -> None:
        """A reply that is still coming is paid for by its estimate."""
        self._is_closed = True
        if self._turn.acquire(timeout=LAST_REPLY_SECONDS):
            self._turn.release()
        self._pay()

    def _pass_on(self, send: Send, data: bytes, headers: Mapping[str, str], wire: Wire) -> None:
        if self._is_closed:
            raise ConnectionAbortedError
        self._meter.require_room()
        body = screened(_parsed(data))
        if not self._meter.may_buy(body["model"]):
            raise NotPassedOn(f"{one_line(body['model'], 60)} has no known price; give it one under `prices`")
        self._unpaid.append(bill := Bill(body, len(data)))
        try:
            with closing(send(body, headers)) as answer:
                if answer.status != 200:
                    self._unpaid.clear()
                    return self._pass_back_an_error(answer, wire)
                self.trouble = None
                is_a_stream = "event-stream" in answer.headers.get("content-type", "")
                return wire.answer(
                    200, list(answer.headers.items()), bill.reading(answer.chunks, is_a_stream)
                )
        except (NotPassedOn, LoopbotError):
            self._unpaid.clear()
            raise
        except httpx2.RequestError as error:
            if isinstance(error, _NEVER_SENT):
                self._unpaid.clear()
            self.trouble = ServiceError(f"The model is unavailable ({error!r}).", "The next run carries on.")
            return wire.refuse(502, str(self.trouble), "api_error")
        finally:
            self._pay()

    def _pass_back_an_error(self, answer: Answer, wire: Wire) -> None:
        words = mask(b"".join(answer.chunks).decode(errors="replace"), job_secrets(os.environ))
        self.trouble = meaning_of_a_status(answer.status, words)
        if answer.status in _NOT_WORTH_RETRYING:
            self.halt = self.trouble
            words = (
                '{"type": "error", "error": {"type": "permission_error"}}'  # it may quote a part of the key
            )
        wire.answer(answer.status, list(answer.headers.items()), [words.encode()])

    def _pay(self) -> None:
        try:
            bill = self._unpaid.pop()
        except IndexError:  # asking first would let two threads pay
            return
        self._meter.charge(bill.model, bill.used())
        self._progress.spent(self._meter.usd)

    def _complain(self, why: str) -> str:
        sentence = f"loopbot did not pass on a request of the builder's: {why}."
        if why not in self._complaints and len(self._complaints) < MOST_COMPLAINTS:
            self._complaints.add(why)
            self._progress.say(sentence)
        return sentence


def _parsed(data: bytes) -> Body:
    try:
        return msgspec.json.decode(data, type=Body)
    except (ValueError, RecursionError):
        raise NotPassedOn("it is not a JSON object") from None
