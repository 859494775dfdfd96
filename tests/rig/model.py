"""A scripted Messages server on loopback. It refuses what the API refuses, and keeps its own count."""

import base64
import hashlib
import json
import re
import struct
import sys
import threading
import zlib
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from loopbot.agent.script import call, stream
from tests.rig import responses

KEY = "dummy-model-key-0123456789"
PARAMETERS = {
    "model",
    "max_tokens",
    "messages",
    "system",
    "tools",
    "stream",
    "cache_control",
    "output_config",
}
BUILT_IN = {"bash_20250124": "bash", "text_editor_20250728": "str_replace_based_edit_tool"}
ROLES = {
    "restate": "planner",
    "finish": "builder",
    "verdict": "evaluator",
    "propose": "sweeper",
    "configure": "configurer",
}
NO_WORKSPACE = "anthropic-workspace-id is required when authenticating with an identity-linked API key"

__all__ = ["KEY", "Damaged", "Fault", "Model", "Turn", "call", "open_model", "say", "think"]


def say(text):
    return {"type": "text", "text": text}


def think():
    """The server signs it."""
    return {"type": "thinking", "thinking": ""}


@dataclass
class Turn:
    content: list
    stop_reason: str = "tool_use"
    usage: dict = field(default_factory=dict)


@dataclass
class Fault:
    """An HTTP error, or with status 200 a stream that is `error`, `cut`, `early`, `empty` or `silent`."""

    status: int = 200
    kind: str = "overloaded_error"
    how: str = "error"
    message: str = "scripted"
    headers: dict = field(default_factory=dict)
    body: dict | None = None  # for a server whose errors have another shape


@dataclass
class Damaged:
    """A turn that is billed in full, and arrives as `damage` leaves its list of events. If that is None,
    the server hangs up with no answer."""

    turn: Turn
    damage: Callable[[list[bytes]], list[bytes] | None]
    cut: bool = False  # the connection breaks after the last of them
    pause: float = 0  # seconds of silence halfway


@dataclass
class Request:
    body: dict
    size: int
    path: str
    headers: dict

    @property
    def role(self):
        if self.path.endswith(("?beta=true", "/responses")):
            return "agent"
        names = {tool["name"] for tool in self.body.get("tools", [])}
        return next((role for name, role in ROLES.items() if name in names), "helper")

    @property
    def is_for_bedrock(self):
        return self.path.endswith("invoke-with-response-stream")

    @property
    def brief(self):
        return self.body["messages"][0]["content"][0]["text"]

    @property
    def turn(self):
        return (len(self.body["messages"]) + 1) // 2

    @property
    def results(self):
        """What the last turn's tools answered."""
        return [block["content"] for block in self.body["messages"][-1]["content"] if "tool_use_id" in block]


def _signature(body, count):
    prefix = [body.get("system"), body.get("tools"), body["messages"][:count]]
    return hashlib.sha256(
        json.dumps(prefix).replace(', "cache_control": {"type": "ephemeral"}', "").encode()
    ).hexdigest()


def _is_blank(block, among):
    """White space alone is accepted only beside thinking."""
    thinks = any(other["type"] == "thinking" for other in among)
    return block["type"] == "text" and not (block["text"] if thinks else block["text"].strip())


def bedrock_objection(path):
    model = path.split("/")[-2]
    if model.startswith("anthropic."):
        return f"Invocation of model ID {model} with on-demand throughput isn't supported."
    if not re.match(r"[a-z-]+\.anthropic\.claude-", model):
        return "The provided model identifier is invalid."
    if re.search(r"-v\d+(:\d+)?$", model):  # such an id lacks the SDK's API version; the words are made up
        return "Malformed input request."
    return None


def objection(body):
    """Why the API would answer 400."""
    if extra := set(body) - PARAMETERS - {"anthropic_version"}:
        return f"unsupported parameters: {extra}"
    if not 0 < body["max_tokens"] <= 128_000:
        return "max_tokens is out of range"
    for tool in body.get("tools", []):
        if (
            BUILT_IN.get(tool.get("type")) != tool["name"]
            and tool.get("input_schema", {}).get("type") != "object"
        ):
            return f"tool {tool['name']} has no schema"
    messages, asked = body["messages"], []
    if not messages or messages[0]["role"] != "user":
        return "the first message must be the user's"
    for index, message in enumerate(messages):
        blocks = message["content"]
        if not blocks or any(_is_blank(block, blocks) for block in blocks):
            return "empty content"
        if any(block.get("is_error") and not block["content"] for block in blocks):
            return "an error result is empty"
        answered = [block.get("tool_use_id") for block in blocks[: len(asked)]]
        if sorted(map(str, answered)) != sorted(asked) or sum("tool_use_id" in b for b in blocks) != len(
            asked
        ):
            return "every tool_use needs one tool_result, ahead of any text"
        for place, block in enumerate(blocks):
            if block["type"] == "thinking" and block["signature"] != f"{_signature(body, index)}/{place}":
                return "a thinking block was moved, or the history before it was edited"
        asked = [block["id"] for block in blocks if block["type"] == "tool_use"]
    return "tool_use without a tool_result" if asked else None


class Model:
    """Each role has a queue of replies: a block, a list of blocks, a Turn, a Fault, or a function of the
    request that gives one. When a queue is empty, `otherwise` answers."""

    def __init__(self):
        self.queues = defaultdict(deque)
        self.otherwise = None
        self.window = None  # if set, a larger max_tokens is refused as vLLM does
        self.workspace = None  # if set, the key belongs to none, and may use this one
        self.requests, self.refused = [], []
        self.billed = defaultdict(Counter)  # by model
        self.env = {}
        self.closing = threading.Event()
        self._cached = {}
        self._lock = threading.Lock()

    def script(self, **roles):
        for role, replies in roles.items():
            self.queues[role].extend(replies)

    @property
    def was_given_work(self):
        """As opposed to being asked to mend the settings."""
        return any(request.role != "configurer" for request in self.requests)

    def asked(self, role):
        return [request for request in self.requests if request.role == role]

    def answer(self, request):
        key = (
            request.headers.get("x-api-key")
            or request.headers.get("api-key")
            or request.headers.get("authorization")
        )
        if key not in (KEY, f"Bearer {KEY}"):
            return Fault(401, "authentication_error", message="invalid x-api-key")
        if self.workspace and (named := request.headers.get("anthropic-workspace-id")) != self.workspace:
            if named:
                return Fault(404, "not_found_error", message=f"Workspace `{named}` not found.")
            return Fault(400, "invalid_request_error", message=NO_WORKSPACE)
        self.requests.append(request)
        if request.is_for_bedrock and (why := bedrock_objection(request.path)):
            return Fault(400, body={"message": why})
        if self.window and (asked := request.body["max_tokens"]) > self.window:
            why = f"max_tokens={asked} cannot be greater than max_model_len={self.window}."
            return Fault(500, "internal_error", message=f"{why} Please request fewer output tokens.")
        queue = self.queues[request.role]
        reply = queue.popleft() if queue else self.otherwise
        if why := (request.role != "agent" and objection(request.body)) or (
            reply is None and f"no reply is scripted for the {request.role}"
        ):
            self.refused.append(why)
            return Fault(400, "invalid_request_error", message=why)
        reply = reply(request) if callable(reply) else reply
        reply = [reply] if isinstance(reply, dict) else reply
        if isinstance(reply, list):
            return Turn(
                reply, "tool_use" if any(block["type"] == "tool_use" for block in reply) else "end_turn"
            )
        return reply

    def events(self, request, turn):
        body = request.body
        if request.path.endswith("/responses"):
            return responses.events(body["model"], turn.content, self.billed[body["model"]])
        signature = _signature(body, len(body["messages"]))
        content = [
            {**block, "signature": f"{signature}/{place}"} if block["type"] == "thinking" else block
            for place, block in enumerate([think(), *turn.content])
        ]
        with self._lock:
            before = self._cached.get(_signature(body, max(len(body["messages"]) - 2, 0)), 0)
            self._cached[signature] = request.size // 4
            usage = {
                "input_tokens": 3,
                "cache_read_input_tokens": before,
                "cache_creation_input_tokens": max(request.size // 4 - before, 0),
                "output_tokens": 10 + len(json.dumps(turn.content)) // 4,
            } | turn.usage
            self.billed[body.get("model")].update(usage, requests=1)
        return list(stream(body.get("model", "unnamed"), content, turn.stop_reason, usage))


def _bedrock_frame(event):
    """One event in AWS's event stream encoding."""
    payload = json.dumps({"bytes": base64.b64encode(event.split(b"data: ", 1)[1].strip()).decode()}).encode()
    fields = {b":message-type": b"event", b":event-type": b"chunk"}
    headers = b"".join(struct.pack(f">B{len(k)}sBH", len(k), k, 7, len(v)) + v for k, v in fields.items())
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        model = self.server.model
        data = self.rfile.read(int(self.headers["content-length"]))
        request = Request(
            json.loads(data), len(data), self.path, {k.lower(): v for k, v in self.headers.items()}
        )
        reply = model.answer(request)
        if isinstance(reply, Turn | Damaged):
            return self._stream(request, reply if isinstance(reply, Damaged) else Damaged(reply, list))
        usual = {"type": "error", "error": {"type": reply.kind, "message": reply.message}}
        error = json.dumps(reply.body or usual).encode()
        if reply.status != 200:
            return self._send(reply.status, error, {"content-type": "application/json", **reply.headers})
        start = (
            b"".join(model.events(request, Turn([call("bash", command="touch half-a-call")]))[:-2])
            if reply.how != "empty"
            else b""
        )
        if reply.how in ("cut", "silent"):
            self._send(200, start, promised=len(start) + 100)
            model.closing.wait(30 if reply.how == "silent" else 0)
            self.close_connection = True
            return None
        return self._send(200, start + (b"event: error\ndata: " + error + b"\n\n") * (reply.how == "error"))

    def _stream(self, request, reply):
        events, headers = reply.damage(self.server.model.events(request, reply.turn)), {}
        self.close_connection = reply.cut or events is None
        if events is None:
            return
        if request.is_for_bedrock:
            events, headers = (
                map(_bedrock_frame, events),
                {"content-type": "application/vnd.amazon.eventstream"},
            )
        body = b"".join(events)
        self._send(200, body, headers, promised=len(body) + reply.cut, pause=reply.pause)

    def _send(self, status, body, headers=None, promised=0, pause=0):
        self.send_response(status)
        for name, value in {"content-type": "text/event-stream", **(headers or {})}.items():
            self.send_header(name, value)
        self.send_header("content-length", str(promised or len(body)))
        self.end_headers()
        half = len(body) // 2 if pause else 0
        self.wfile.write(body[:half])
        self.server.model.closing.wait(pause)
        self.wfile.write(body[half:])


class _Server(ThreadingHTTPServer):
    daemon_threads = True

    def handle_error(self, request, client_address):
        if not isinstance(error := sys.exception(), ConnectionError):  # a killed job hangs up
            self.model.refused.append(repr(error))


@contextmanager
def open_model():
    server = _Server(("127.0.0.1", 0), _Handler)
    server.model = model = Model()
    url = f"http://127.0.0.1:{server.server_port}"
    model.env = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": url}
    model.as_openai = {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{url}/v1"}
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield model
    finally:
        model.closing.set()
        server.shutdown()
        server.server_close()
    assert not model.refused
