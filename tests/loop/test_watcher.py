"""The look for `/loop stop` and the time limit, while the forge is slow."""

import subprocess
import sys
import threading
import time

import pytest

from tests.rig.world import bash, make

# The real command, looking often. It is a process of its own so that a deadlock can be ended.
LOOKS_OFTEN = """
from loopbot.system import signals; signals.LOOK_EVERY_SECONDS = 0.2
from loopbot.cli.main import main; main()
"""


@pytest.fixture
def issue(world):
    ref = world.site.open_issue("operator", "Add alpha")
    world.site.label("operator", ref)
    return ref


def run(world):
    done = subprocess.run(
        [sys.executable, "-c", LOOKS_OFTEN, "run"],
        cwd=world.checkout,
        env=world.environment(),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return done.stdout


def on_reading_comments(world, monkeypatch, wait):
    """Calls `wait` before the fake answers each request for comments that is made under a claim."""
    serve = world.site.server.serve

    def slow(request):
        if request.method == "GET" and request.path.endswith("/comments") and is_claimed():
            wait()
        return serve(request)

    def is_claimed():
        last = world.site.server.repository.run("log", "-1", "--format=%s", "loopbot-ledger")
        return "claimed" in last.stdout

    monkeypatch.setattr(world.site.server, "serve", slow)


@pytest.mark.long
def test_a_look_that_falls_inside_a_slow_request_does_not_wait_for_it(world, issue, monkeypatch):
    waiting, overlapped = threading.Lock(), threading.Event()

    def until_another_comes():
        if waiting.acquire(blocking=False):
            overlapped.wait(20)
        else:
            overlapped.set()

    on_reading_comments(world.start(), monkeypatch, until_another_comes)
    assert run(world).startswith("waiting: rev-1 needs a go-ahead")
    assert overlapped.is_set()


@pytest.mark.long
def test_the_time_limit_fires_during_a_slow_look(world, issue, monkeypatch):
    world.start(limits={"minutes": 0.2}).run()
    world.site.say("operator", issue, "/loop go")
    world.model.script(builder=[make(), bash("sleep 600")])
    looks = []
    on_reading_comments(world, monkeypatch, lambda: (looks.append(1), time.sleep(25)))
    assert run(world).startswith("waiting: the run's 0.2 minutes are spent")
    assert looks == [1] and any(path.endswith("kept.patch") for path in world.ledger_files())
