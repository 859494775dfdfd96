"""Running a command within limits of time and memory, leaving nothing behind."""

import hashlib
import math
import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.secrets import mask
from loopbot.system import memory

TIMED_OUT = 124
KILLED = 137
OUT_OF_MEMORY = "was ended as it used too much memory (`limits.memory_mb`)"
KEEP_BYTES = 12_000
LEAST_PAUSE_SECONDS, MOST_PAUSE_SECONDS = 0.1, 1.0  # between two weighings of a command's memory
WEIGHING_SHARE = 0.03  # of a core: a runner with a hundred processes is slow to weigh


class Result(Struct, frozen=True):
    exit: int
    output: str
    seconds: float
    timed_out: bool = False
    flooded: bool = False
    out_of_memory: bool = False
    peak_bytes: int = 0
    printing_seconds: float = 0  # from its first output to its last
    digest: str = ""  # of every byte that it printed


class Launch(Struct, frozen=True):
    """A command line that is ready to start, and how to end whatever it leaves running."""

    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: Path
    sweep: Callable[[], None] = lambda: None
    secrets: Sequence[str] = ()  # to mask in its output
    is_called_off: Callable[[], bool] = lambda: False  # by another thread; it then ends as at its time limit
    most_memory: float = math.inf  # in bytes, for all its processes together
    descriptors: Sequence[int] = ()  # for it to inherit


class Capture:
    """The head and the tail of a stream of any length, masked before it is cut."""

    def __init__(self, limit: int, secrets: Sequence[str] = ()) -> None:
        self._secrets = secrets
        self._margin = max(map(len, secrets), default=0)  # the cut may leave this much of one
        self._head_size = limit // 3 + self._margin
        self._tail_size = limit - limit // 3 + self._margin
        self._head = self._tail = b""
        self._cut = 0

    def add(self, chunk: bytes) -> None:
        room = self._head_size - len(self._head)
        self._head += chunk[:room]
        tail = self._tail + chunk[room:]
        self._tail = tail[-self._tail_size :]
        self._cut += len(tail) - len(self._tail)

    def text(self) -> str:
        if not self._cut:
            return self._masked(self._head + self._tail)
        head, tail = self._masked(self._head), self._masked(self._tail)
        gap = f"\n[… {self._cut + 2 * self._margin:,} bytes cut …]\n"
        return head[: max(len(head) - self._margin, 0)] + gap + tail[self._margin :]

    def _masked(self, data: bytes) -> str:
        return mask(data.decode(errors="replace"), self._secrets)


class Process:
    def __init__(self, launch: Launch, stdin: int = subprocess.DEVNULL) -> None:
        self._sweep, self._is_called_off = launch.sweep, launch.is_called_off
        self.secrets, self.peak_bytes = launch.secrets, 0
        self._most_memory, self._next_weighing = launch.most_memory, time.monotonic() + LEAST_PAUSE_SECONDS
        self.child = subprocess.Popen(
            launch.argv,
            env=launch.env,
            cwd=launch.cwd,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=launch.descriptors,
            start_new_session=True,
        )
        memory.end_first(self.child.pid)
        assert self.child.stdout
        with suppress(OSError):  # so that another user can open it again, as /dev/stderr
            os.fchmod(self.child.stdout.fileno(), 0o622)

    def write(self, text: str) -> None:
        assert self.child.stdin
        with suppress(BrokenPipeError):  # reading will show that it has ended
            self.child.stdin.write(text.encode(errors="replace"))
            self.child.stdin.flush()

    def read(self, deadline: float) -> bytes:
        """The next output; empty once the command has ended, even if a daemon still holds the pipe."""
        assert self.child.stdout
        while True:
            self._require_within_limits(deadline)
            ended = self.child.poll() is not None
            if ended:
                self._kill()
            if select.select([self.child.stdout], [], [], 0 if ended else 0.05)[0]:
                return os.read(self.child.stdout.fileno(), 1 << 20)
            if ended:
                return b""

    def wait(self, deadline: float) -> int:
        while True:
            with suppress(subprocess.TimeoutExpired):
                code = self.child.wait(0.05)
                return code if code >= 0 else 128 - code
            self._require_within_limits(deadline)

    def _require_within_limits(self, deadline: float) -> None:
        now = time.monotonic()
        if now >= deadline or self._is_called_off():
            raise TimeoutError
        if self._most_memory < math.inf and now >= self._next_weighing:
            started, family = time.thread_time(), _family(self.child.pid)
            self.peak_bytes = max(self.peak_bytes, used := memory.used_by(family))
            pause = (time.thread_time() - started) / WEIGHING_SHARE
            self._next_weighing = now + min(max(pause, LEAST_PAUSE_SECONDS), MOST_PAUSE_SECONDS)
            if used > self._most_memory and memory.used_by(family, exactly=True) > self._most_memory:
                raise MemoryError

    def _kill(self) -> None:
        if self.child.poll() is None:
            signal_descendants(self.child.pid, signal.SIGKILL)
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


def run(launch: Launch, seconds: float, most_bytes: float = math.inf, keep: int = KEEP_BYTES) -> Result:
    started, printed = time.monotonic(), 0
    first = last = 0.0
    capture, digest = Capture(keep, launch.secrets), hashlib.sha256()
    process = Process(launch)

    def result(
        code: int, timed_out: bool = False, flooded: bool = False, out_of_memory: bool = False
    ) -> Result:
        took = round(time.monotonic() - started, 2)
        ended = Result(code, capture.text(), took, timed_out, flooded, out_of_memory, process.peak_bytes)
        return replace(ended, printing_seconds=last - first, digest=digest.hexdigest())

    try:
        while chunk := process.read(started + seconds):
            last = time.monotonic()
            first = first or last
            digest.update(chunk)
            capture.add(chunk)
            if (printed := printed + len(chunk)) > most_bytes:
                return result(1, flooded=True)
        return result(process.wait(started + seconds))
    except TimeoutError:
        return result(TIMED_OUT, timed_out=True)
    except MemoryError:
        return result(KILLED, out_of_memory=True)
    finally:
        process.close()


def _family(pid: int) -> list[int]:
    """It, and then its descendants. Some may have left its group, as a service does that makes itself a daemon."""
    found = [pid]
    for parent in found:
        with suppress(OSError):
            for listing in Path(f"/proc/{parent}/task").glob("*/children"):
                found += map(int, listing.read_text().split())
    return found


def signal_descendants(pid: int, number: int) -> None:
    for each in _family(pid)[1:]:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(each, number)


def kill_marked(mark: str, uid: int | None = None) -> None:
    """End processes that left their group: those with this in their environment, or under this uid."""
    for _ in range(10):  # again while any are found, since they may be forking
        found = False
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if _is_marked(entry, mark, uid):
                    os.kill(int(entry.name), signal.SIGKILL)
                    found = True
        if not found:
            return


def _is_marked(entry: Path, mark: str, uid: int | None) -> bool:
    """The uid is asked first: in a container, even root cannot read another user's environment."""
    status = (entry / "status").read_text(errors="replace")
    if f"\nUid:\t{uid}\t" in status:
        return "\nState:\tZ" not in status
    return mark.encode() in (entry / "environ").read_bytes()


def leave_running(argv: Sequence[str | Path], patience: float) -> bool:
    """Start a trusted system tool, with none of the job's variables. Says if it still runs after so long."""
    nothing, env = subprocess.DEVNULL, {"PATH": os.environ.get("PATH", os.defpath)}
    child = subprocess.Popen(
        argv, env=env, stdin=nothing, stdout=nothing, stderr=nothing, start_new_session=True
    )
    waiter = threading.Thread(target=child.wait, daemon=True)
    waiter.start()
    waiter.join(patience)
    return waiter.is_alive()


def tool(*argv: str | Path) -> str | None:
    """Run a trusted system tool. Returns None on success, otherwise its complaint."""
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        return str(error)
    return done.stderr.decode(errors="replace").strip() if done.returncode else None
