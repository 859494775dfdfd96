"""One long-lived shell, so that the model's directory and variables last from call to call."""

import secrets
import shlex
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack

from loopbot.system.process import KEEP_BYTES, KILLED, TIMED_OUT, Capture, Launch, Process, Result

RESTARTED = "The next command gets a new shell in the repository's root."


class Shell:
    """Starts on first use, and again after it exits or hangs."""

    def __init__(self, launch: Callable[[], Launch]) -> None:
        self._launch = launch
        self._process: Process | None = None
        self._in_its_place = ExitStack()

    def give_way_to(self, stop: Callable[[], None]) -> None:
        """Something else runs while the shell does not. It is stopped before the shell starts, and when that is closed."""
        self._in_its_place.callback(stop)

    def start(self) -> Process:
        if self._process is None:
            self._in_its_place.close()
            self._process = Process(self._launch(), subprocess.PIPE)
            self._process.write("exec 99>&1\n")
        return self._process

    def run(self, command: str, seconds: float, keep: int = KEEP_BYTES, masked: bool = True) -> Result:
        process = self.start()
        started = time.monotonic()
        first, second = secrets.token_hex(4), secrets.token_hex(4)  # apart, so that no echo shows them joined
        end = f"{first}{second}:".encode()
        # The end mark has its own descriptor, so that `exec >file` cannot swallow it. All is
        # one line, since a syntax error in the command would upset the parsing of the next.
        script = f"builtin eval {shlex.quote(command.replace(chr(0), ''))} </dev/null 99>&-; "
        script += f"{{ builtin printf '%s%s:%03d' {first} {second} $? >&99; }} 2>/dev/null\n"
        process.write(script)

        capture = Capture(keep, process.secrets if masked else ())
        held, width = b"", len(end) + 3
        try:
            while chunk := process.read(started + seconds):
                held += chunk
                output, found, code = held.partition(end)
                if found and len(code) >= 3:
                    capture.add(output)
                    return Result(int(code[:3]), capture.text(), time.monotonic() - started)
                capture.add(held[:-width])
                held = held[-width:]
            exit_code, why = process.wait(started + seconds), "The shell exited."
        except TimeoutError:
            exit_code, why = TIMED_OUT, f"Ended after {seconds:g} s."
        except MemoryError:
            exit_code, why = KILLED, "Ended, as it used too much memory."
        capture.add(held)
        self.close()
        return Result(exit_code, f"{capture.text()}\n[{why} {RESTARTED}]", time.monotonic() - started)

    def close(self) -> None:
        self._in_its_place.close()
        if self._process:
            self._process.close()
            self._process = None
