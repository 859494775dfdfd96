"""A halt in the middle of a request, and a second connection beside a slow one."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from loopbot.core import clock
from loopbot.core.errors import Interrupted, RateLimited
from loopbot.forge.locate import connect
from loopbot.forge.protocol import Connection
from tests.rig.fake_server import Answer, FakeServer

API_PATHS = {"github": "/api/v3", "gitlab": "/api/v4", "gitea": "/api/v1"}
PROMPT_SECONDS = 10  # well within a request's time-out


class Slow(FakeServer):
    """Names the bot as any forge would. The first request meets `first`, and may be held there."""

    first = None

    def serve(self, request):
        first, self.first = self.first, None
        answer = first() if first else None
        return answer or Answer(200, {"id": 1, "login": "loopbot", "username": "loopbot"})


@pytest.fixture(params=API_PATHS)
def slow(request, tmp_path):
    with Slow(tmp_path, "/acme/app.git", {}) as server:
        connection = Connection(api_url=server.url + API_PATHS[request.param], repo="acme/app", token="dummy")
        server.connect = lambda: connect(request.param, connection)
        server.released = threading.Event()
        yield server
        server.released.set()


@pytest.fixture
def interrupt():
    """Signals the main thread, whose handler raises a halt."""

    def halt(*_):
        raise Interrupted

    before = signal.signal(signal.SIGUSR1, halt)
    yield lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
    signal.signal(signal.SIGUSR1, before)


@pytest.mark.parametrize("moment", ["awaiting the answer", "awaiting the next try"])
def test_a_halt_comes_through_at_once_and_the_adapter_still_works(slow, interrupt, moment, monkeypatch):
    def stall():
        threading.Timer(0.3, interrupt).start()
        if moment == "awaiting the next try":
            return Answer(429, {"message": "Slow down"}, {"Retry-After": "50"})
        slow.released.wait()
        return None

    forge, slow.first = slow.connect(), stall
    began = time.monotonic()
    with pytest.raises(Interrupted):
        forge.login()
    if moment == "awaiting the next try":  # a halt does not lift the limit
        with pytest.raises(RateLimited):
            forge.login()
        monkeypatch.setattr(clock, "now", lambda: time.time() + 50)
    assert forge.login() == "loopbot"
    assert time.monotonic() - began < PROMPT_SECONDS


def test_a_second_connection_does_not_wait_for_the_first(slow):
    arrived = threading.Event()

    def stall():
        arrived.set()
        slow.released.wait(PROMPT_SECONDS)

    slow.first = stall
    with ThreadPoolExecutor() as pool:
        held = pool.submit(slow.connect().login)
        assert arrived.wait(PROMPT_SECONDS)
        began = time.monotonic()
        assert slow.connect().login() == "loopbot"
        assert time.monotonic() - began < PROMPT_SECONDS / 2
        slow.released.set()
        assert held.result() == "loopbot"
