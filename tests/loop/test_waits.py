"""A signal, and `/loop stop`, during each kind of wait. Here a wait never ends by itself."""

import signal
import subprocess
import sys
import threading

import pytest

from tests.loop.test_watcher import LOOKS_OFTEN
from tests.rig.fake_server import Answer
from tests.rig.world import SETTINGS, bash, finish, make

WAITS = ["in_the_model", "in_a_tool", "in_a_gate", "in_git", "in_the_forge"]
NEVER = 600
ENDS_WITHIN = 25  # of a signal's 5 s and a loaded machine's delays, and below every timeout of loopbot's


class Hang:
    """Makes a job hang at one place."""

    def __init__(self, world, monkeypatch, pipe):
        self.world, self.monkeypatch, self.pipe = world, monkeypatch, pipe
        self.go_ahead = "/loop go"
        self.mark, self.over = world.folder / "hanging", threading.Event()
        self.switches = world.folder / "switches"
        self.switches.mkdir()
        self.command = f"echo > {pipe}; sleep {NEVER}"
        self.gate = f"if [ -e src/alpha.txt -a -e {self.switches}/armed ]; then {self.command}; fi"

    @property
    def has_begun(self):
        return self.mark.exists() or bool(self.pipe.lines())

    def wait(self):
        self.mark.touch()
        self.over.wait(NEVER)

    def in_the_model(self):
        self.world.model.script(builder=[make(), lambda request: self.wait() or finish()])

    def in_a_tool(self):
        self.world.model.script(builder=[make(), bash(self.command)])

    def in_a_gate(self):
        (self.switches / "armed").touch()

    def in_git(self):
        self._on(lambda request: b"refs/heads/loopbot/" in request.body and "receive-pack" in request.path)

    def in_the_forge(self):
        """Feedback has the planner read the thread."""
        git = self.world.site.server.repository.git
        self.go_ahead = "Make it nicer."
        self._on(
            lambda request: (
                request.path.endswith("/comments")
                and "claimed" in git("log", "-1", "--format=%s", "loopbot-ledger")
            )
        )

    def in_a_write(self):
        self._on(lambda request: request.method == "POST" and request.path.endswith("/pulls"))

    def _on(self, is_the_one):
        serve = self.world.site.server.serve

        def hanging(request):
            if self.mark.exists() or not is_the_one(request):
                return serve(request)
            self.wait()
            return Answer(502, {})

        self.monkeypatch.setattr(self.world.site.server, "serve", hanging)

    def release(self):
        self.over.set()
        (self.switches / "armed").unlink(missing_ok=True)


@pytest.fixture
def hung(request, world, monkeypatch, pipe):
    """A job that hangs, and its issue."""
    hang = Hang(world, monkeypatch, pipe)
    world.start(
        gates={"v0": [hang.gate], **SETTINGS["gates"]}, sandbox={"read": [str(pipe), str(hang.switches)]}
    )
    issue = world.site.open_issue("operator", "Add alpha")
    world.site.label("operator", issue)
    world.run()
    getattr(hang, request.param)()
    world.site.say("operator", issue, hang.go_ahead)
    command = [sys.executable, "-c", LOOKS_OFTEN, "run"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=world.checkout, env=world.environment(), **pipes) as job:
        try:
            while not hang.has_begun:
                assert job.poll() is None, job.stdout.read()
                hang.over.wait(0.05)
            yield hang, job, issue
        finally:
            hang.release()
            job.kill()


def goes_on_to_one_pull_request(world, issue):
    for command in ("/loop retry", "/loop go"):
        world.site.say("operator", issue, command)
        world.run()
    return [pull.state for pull in world.site.pulls()] == ["open"]


@pytest.mark.parametrize("hung", [*WAITS, "in_a_write"], indirect=True)
@pytest.mark.sampled
@pytest.mark.long
def test_a_signal_ends_the_wait(world, hung, later):
    hang, job, issue = hung
    job.send_signal(signal.SIGTERM)
    log = job.communicate(timeout=ENDS_WITHIN)[0]
    assert job.returncode == 1 and "interrupted by SIGTERM" in log and "Traceback" not in log

    hang.release()
    later(3600)
    assert goes_on_to_one_pull_request(world, issue)


@pytest.mark.parametrize("hung", WAITS, indirect=True)
@pytest.mark.sampled
@pytest.mark.long
def test_a_stop_ends_the_wait(world, hung):
    hang, job, issue = hung
    world.site.say("operator", issue, "/loop stop")
    log = job.communicate(timeout=ENDS_WITHIN)[0]
    assert job.returncode == 0 and "asked it to stop" in log and "Traceback" not in log

    hang.release()
    assert world.run()["step"] == "idle"
    assert goes_on_to_one_pull_request(world, issue)


def test_a_signal_that_another_thread_gets_ends_the_wait_too():
    script = """
import signal, threading, time
from loopbot.system.signals import interruptible
with interruptible():
    threading.Timer(0.2, lambda: signal.pthread_kill(threading.get_ident(), signal.SIGTERM)).start()
    time.sleep(600)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=ENDS_WITHIN)
    assert "interrupted by SIGTERM" in done.stderr
