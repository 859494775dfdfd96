"""HTTP/1.1 on a socket, a piece at a time."""

import json
import math
import socket
import time
from collections.abc import Iterable, Iterator, Sequence

import h11

CHUNK_BYTES = 256 * 1024
_FOR_ONE_HOP = (b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization", b"te", b"upgrade")

Headers = Sequence[tuple[bytes, bytes]] | Sequence[tuple[str, str]]


class Wire:
    """Raises OSError if the other side hangs up, is late or talks nonsense."""

    def __init__(
        self, connection: socket.socket, role: type[h11.CLIENT | h11.SERVER], deadline: float = math.inf
    ) -> None:
        self.socket, self._http, self._deadline = connection, h11.Connection(role), deadline

    def request(self) -> h11.Request:
        event = self._next()
        if not isinstance(event, h11.Request):
            raise ConnectionError("it hung up")
        if self._http.they_are_waiting_for_100_continue:
            self.send(h11.InformationalResponse(status_code=100, headers=[]))
        return event

    def response(self) -> h11.Response:
        while not isinstance(event := self._next(), h11.Response):
            if not isinstance(event, h11.InformationalResponse):
                raise ConnectionError("it hung up")
        return event

    def body(self) -> Iterator[bytes]:
        while isinstance(event := self._next(), h11.Data):
            yield event.data

    def whole_body(self, most_bytes: int) -> bytes | None:
        """None if it is longer."""
        body = bytearray()
        for chunk in self.body():
            body += chunk
            if len(body) > most_bytes:
                return None
        return bytes(body)

    def send(self, event: h11.Event) -> None:
        try:
            self.socket.sendall(self._http.send(event) or b"")
        except h11.ProtocolError as error:
            raise ConnectionError(str(error)) from None

    def send_body(self, chunks: Iterable[bytes]) -> None:
        for chunk in chunks:
            self.send(h11.Data(chunk))
        self.send(h11.EndOfMessage())

    def answer(self, status: int, headers: Headers, chunks: Iterable[bytes]) -> None:
        self.send(h11.Response(status_code=status, headers=list(headers)))  # type: ignore[arg-type]
        self.send_body(chunks)

    def refuse(self, status: int, why: str, kind: str = "permission_error") -> None:
        """In the shape in which the models' APIs do, which people can read too."""
        body = json.dumps({"type": "error", "error": {"type": kind, "message": why}}).encode() + b"\n"
        headers = [("Content-Type", "application/json"), ("Content-Length", str(len(body)))]
        self.answer(status, [*headers, ("Connection", "close")], [body])

    def start_again(self) -> bool:
        """Get ready for another exchange, if the connection can have one."""
        is_reusable = self._http.our_state is h11.DONE and self._http.their_state is h11.DONE
        if is_reusable:
            self._http.start_next_cycle()
        return is_reusable

    @property
    def unread(self) -> bytes:
        """What came after the request for a tunnel."""
        return self._http.trailing_data[0]

    def _next(self) -> object:
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                if self._deadline < math.inf:
                    self.socket.settimeout(max(self._deadline - time.monotonic(), 0.001))
                if time.monotonic() > self._deadline:
                    raise TimeoutError
                self._http.receive_data(self.socket.recv(CHUNK_BYTES))
        except h11.ProtocolError as error:
            raise ConnectionError(str(error)) from None
        return event


def end_to_end(message: h11.Request | h11.Response, *others: bytes) -> list[tuple[bytes, bytes]]:
    """Its headers, less those for one hop and those others."""
    dropped = (*_FOR_ONE_HOP, *others)
    return [(name, value) for name, value in message.headers.raw_items() if name.lower() not in dropped]
