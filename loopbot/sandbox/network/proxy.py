"""The proxy of one command. It lives in the harness, and listens on sockets that were made in the sandbox."""

import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import h11

from loopbot.core.settings.hosts import Host, parse_host
from loopbot.sandbox.network.policy import Line, NotAllowed, Policy, dial
from loopbot.sandbox.network.traffic import Traffic
from loopbot.sandbox.network.wire import CHUNK_BYTES, Wire, end_to_end

MOST_CONNECTIONS = 200  # at once; others wait
MOST_LISTENERS = 250

Endpoint = Callable[[h11.Request, Wire], None]  # answers a request for the proxy's own address


class Proxy:
    def __init__(
        self, policy: Policy, traffic: Traffic, bridged: Mapping[int, Host], endpoint: Endpoint | None
    ) -> None:
        """`bridged` has the ports of the sandbox's loopback that lead straight to a host."""
        self._policy, self._traffic, self._bridged, self._endpoint = policy, traffic, bridged, endpoint
        self._ours, self._theirs = socket.socketpair()
        self._open: set[socket.socket] = set()
        self._room = threading.Semaphore(MOST_CONNECTIONS)
        self._is_closed = False
        self.descriptor = self._theirs.fileno()  # for the command to inherit
        self._start(self._take_listeners)

    def arguments(self, variables: Mapping[str, str]) -> list[str]:
        """For doors.py."""
        return [
            str(self.descriptor),
            " ".join(map(str, self._bridged)),
            *map("=".join, variables.items()),
            "--",
        ]

    def close(self) -> None:
        self._theirs.close()
        self._shut()

    def _shut(self) -> None:
        self._is_closed = True
        for each in list(self._open):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _start(self, work: Callable[..., None], *arguments: object) -> threading.Thread:
        def guarded() -> None:
            try:
                work(*arguments)
            except Exception as error:
                if not self._is_closed:
                    self._traffic.note_failure(error)
                    self._shut()

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    @contextmanager
    def _using(self, connection: socket.socket) -> Iterator[None]:
        """Closing the proxy then wakes whoever waits on it."""
        self._open.add(connection)
        try:
            if self._is_closed:
                raise ConnectionAbortedError
            connection.settimeout(None)
            yield
        finally:
            self._open.discard(connection)
            connection.close()

    def _take_listeners(self) -> None:
        with self._using(self._ours):
            descriptors = socket.recv_fds(self._ours, 1, MOST_LISTENERS, socket.MSG_CMSG_CLOEXEC)[1]
        for descriptor in descriptors:
            self._start(self._accept, socket.socket(fileno=descriptor))

    def _accept(self, listener: socket.socket) -> None:
        host = self._bridged.get(listener.getsockname()[1])
        with self._using(listener):
            while self._room.acquire():
                self._start(self._serve, listener.accept()[0], host)

    def _serve(self, client: socket.socket, bridged_to: Host | None) -> None:
        try:
            with suppress(OSError), self._using(client):
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                wire = Wire(client, h11.SERVER)
                if bridged_to:
                    self._bridge(wire, bridged_to)
                    return
                self._answer(wire.request(), wire)
                while wire.start_again():
                    self._answer(wire.request(), wire)
        finally:
            self._room.release()

    def _bridge(self, wire: Wire, host: Host) -> None:
        try:
            self._join(wire.socket, self._dial(host).socket)
        except NotAllowed as refusal:
            wire.socket.settimeout(1)
            wire.request()  # an installer would try again after a mere hang-up
            wire.refuse(403, str(refusal))

    def _answer(self, request: h11.Request, wire: Wire) -> None:
        target, is_a_tunnel = request.target.decode("latin-1"), request.method == b"CONNECT"
        if target.startswith("/") and self._endpoint:
            return self._endpoint(request, wire)
        try:
            host = _host_of(target, is_a_tunnel)
        except ValueError:
            return wire.refuse(400, "This is a proxy, and that names no host.")
        try:
            line = self._dial(host, "https" if is_a_tunnel else "http")
        except NotAllowed as refusal:
            return wire.refuse(403, str(refusal))
        except OSError as error:
            return wire.refuse(502, f"{host} could not be reached: {error}.", "api_error")
        if not is_a_tunnel:
            return self._forward(request, wire, host, line)
        list(wire.body())
        wire.send(h11.Response(status_code=200, reason="Connection established", headers=[]))
        line.socket.sendall(wire.unread)
        return self._join(wire.socket, line.socket)

    def _dial(self, host: Host, scheme: str = "https") -> Line:
        try:
            line = dial(host, self._policy, scheme)
        except NotAllowed as refusal:
            self._traffic.note_refused(host, str(refusal))
            raise
        self._traffic.note_reached(host)
        return line

    def _forward(self, request: h11.Request, wire: Wire, host: Host, line: Line) -> None:
        """The Host header is the address's own, or a shared server could be asked for any of its sites."""
        path = "/" + request.target.decode("latin-1").partition("://")[2].partition("/")[2]
        authority = f"{host}:443" if host.port == 443 else str(host)
        target = f"http://{authority}{path}" if line.to_a_proxy else path
        own = [(name.encode(), value.encode()) for name, value in [("Host", authority), *line.headers]]
        headers = [*own, *end_to_end(request, b"host", b"expect")]
        with self._using(line.socket):
            far = Wire(line.socket, h11.CLIENT)
            far.send(h11.Request(method=request.method, target=target.encode("latin-1"), headers=headers))
            far.send_body(wire.body())
            response = far.response()
            wire.answer(response.status_code, end_to_end(response), far.body())

    def _join(self, near: socket.socket, far: socket.socket) -> None:
        with self._using(far):
            back = self._start(_pump, far, near)
            _pump(near, far)
            back.join()


def _host_of(target: str, is_a_tunnel: bool) -> Host:
    if not (is_a_tunnel or target.lower().startswith("http://")):
        raise ValueError(target)
    host = parse_host(target, 443) if is_a_tunnel else parse_host(urlsplit(target).netloc.split("@")[-1], 80)
    if host.name.startswith("*"):
        raise ValueError(target)
    return host


def _pump(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while chunk := source.recv(CHUNK_BYTES):
            target.sendall(chunk)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
