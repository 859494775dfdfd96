"""Running a command within a time limit, in flat memory, leaving nothing behind."""

import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

TIMED_OUT = 124
KEEP_BYTES = 12_000


class Result(Struct, frozen=True):
    exit: int
    output: str
    seconds: float
    timed_out: bool = False


class Launch(Struct, frozen=True):
    """A command line that is ready to start, and how to end whatever it leaves running."""

    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: Path
    sweep: Callable[[], None] = lambda: None


class Capture:
    """The head and the tail of a stream of any length."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._head = b""
        self._cut = 0
        self.tail = b""

    def add(self, chunk: bytes) -> None:
        room = self._limit // 3 - len(self._head)
        self._head += chunk[:room]
        tail = self.tail + chunk[room:]
        self.tail = tail[len(self._head) - self._limit :]
        self._cut += len(tail) - len(self.tail)

    def text(self) -> str:
        gap = f"\n[… {self._cut:,} bytes cut …]\n".encode() if self._cut else b""
        return (self._head + gap + self.tail).decode(errors="replace")


class Process:
    def __init__(self, launch: Launch, stdin: int = subprocess.DEVNULL) -> None:
        self._sweep = launch.sweep
        self.child = subprocess.Popen(
            launch.argv,
            env=launch.env,
            cwd=launch.cwd,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def write(self, text: str) -> None:
        assert self.child.stdin
        with suppress(BrokenPipeError):  # reading will show that it has ended
            self.child.stdin.write(text.encode(errors="replace"))
            self.child.stdin.flush()

    def read(self, deadline: float) -> bytes:
        """The next output; empty once the command has ended, even if a daemon still holds the pipe."""
        assert self.child.stdout
        while time.monotonic() < deadline:
            ended = self.child.poll() is not None
            if ended:
                self._kill()
            if select.select([self.child.stdout], [], [], 0 if ended else 0.05)[0]:
                return os.read(self.child.stdout.fileno(), 1 << 20)
            if ended:
                return b""
        raise TimeoutError

    def wait(self, deadline: float) -> int:
        try:
            code = self.child.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            raise TimeoutError from None
        return code if code >= 0 else 128 - code

    def _kill(self) -> None:
        for pid in _descendants(self.child.pid) if self.child.poll() is None else ():
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.child.pid, signal.SIGKILL)
        self._sweep()

    def close(self) -> None:
        self._kill()
        self.child.wait()
        for pipe in (self.child.stdin, self.child.stdout):
            if pipe:
                with suppress(BrokenPipeError):
                    pipe.close()


def run(launch: Launch, seconds: float) -> Result:
    started = time.monotonic()
    capture = Capture(KEEP_BYTES)
    process = Process(launch)
    try:
        while chunk := process.read(started + seconds):
            capture.add(chunk)
        code, timed_out = process.wait(started + seconds), False
    except TimeoutError:
        code, timed_out = TIMED_OUT, True
    finally:
        process.close()
    return Result(code, capture.text(), round(time.monotonic() - started, 2), timed_out)


def _descendants(pid: int) -> list[int]:
    """Some may have left its group, as a service does that makes itself a daemon."""
    found = [pid]
    for parent in found:
        with suppress(OSError):
            for listing in Path(f"/proc/{parent}/task").glob("*/children"):
                found += map(int, listing.read_text().split())
    return found[1:]


def kill_marked(mark: str, uid: int | None = None) -> None:
    """End processes that left their group: those with this in their environment, or under this uid."""
    for _ in range(10):  # again while any are found, since they may be forking
        found = False
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                environ = (entry / "environ").read_bytes()
                owned = uid is not None and f"\nUid:\t{uid}\t" in (status := (entry / "status").read_text())
                if mark.encode() in environ or (owned and "\nState:\tZ" not in status):
                    os.kill(int(entry.name), signal.SIGKILL)
                    found = True
        if not found:
            return


def tool(*argv: str | Path) -> str | None:
    """Run a trusted system tool. Returns None on success, otherwise its complaint."""
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        return str(error)
    return done.stderr.decode(errors="replace").strip() if done.returncode else None
