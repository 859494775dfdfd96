"""A Messages server on loopback that answers at once from a list, whatever it is asked.

The tests' server holds a client to loopbot's own dialect and hashes every history. This one serves the
peers too, and does so little that only the client is measured.
"""

import json
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from loopbot.agent.driver import Block
from loopbot.agent.script import stream

USAGE = {"input_tokens": 100, "output_tokens": 20}


@dataclass(frozen=True)
class Exchange:
    body: bytes
    asked: float
    answered: float


class Server(ThreadingHTTPServer):
    def __init__(self, replies: Sequence[list[Block]]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies = iter(replies)
        self.exchanges: list[Exchange] = []
        self.strays: list[str] = []  # requests for other hosts, when it is named as the proxy


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        asked = time.perf_counter()
        if self.path.partition("?")[0] != "/v1/messages" or not (content := next(self.server.replies, None)):
            return self._refuse()
        kind, answer = _answer(json.loads(body), content)
        self.server.exchanges.append(Exchange(body, asked, time.perf_counter()))
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)
        return None

    def _refuse(self) -> None:
        if not self.path.startswith("/"):
            self.server.strays.append(self.path)
        self.send_error(404)

    do_CONNECT = do_GET = do_HEAD = _refuse


def _answer(request: Block, content: list[Block]) -> tuple[str, bytes]:
    stop_reason = "tool_use" if content[-1]["type"] == "tool_use" else "end_turn"
    if request.get("stream"):
        return "text/event-stream", b"".join(stream(request["model"], content, stop_reason, USAGE))
    message = {"id": "msg_whole", "type": "message", "role": "assistant", "model": request["model"]}
    whole = {**message, "content": content, "stop_reason": stop_reason, "usage": USAGE}
    return "application/json", json.dumps(whole).encode()


@contextmanager
def serve(replies: Sequence[list[Block]]) -> Iterator[Server]:
    with Server(replies) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
