"""Starts the services, runs one command beside them, and stops them.

It runs inside the sandbox, as a script, and imports only the standard library.
"""

import ctypes
import glob
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import IO, TypedDict

PR_SET_CHILD_SUBREAPER = 36
FAULT_EXIT = 125
FAULT_MARK = "\nloopbot: service fault: "


class Recipe(TypedDict):
    name: str
    before: list[list[str]]  # commands that must pass first
    run: list[str]  # empty for the job's own service
    ready: list[str]
    reset: list[str]
    port: int  # 0 if it is not known


class Plan(TypedDict):
    services: list[Recipe]
    seconds: float  # for each to get ready


class Fault(Exception):
    pass


def answers(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=2):
        return True
    return False


class Running:
    def __init__(self, recipe: Recipe, log: IO[bytes], seconds: float) -> None:
        self._recipe, self._log, self._seconds = recipe, log, seconds
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        recipe, port = self._recipe, self._recipe["port"]
        if recipe["run"] and port and answers(port):
            raise self._fault(f"cannot start: port {port} is in use")
        for command in recipe["before"]:
            if not self._passes(command):
                raise self._fault("could not be set up")
        if recipe["run"]:
            log = self._log
            self._process = subprocess.Popen(recipe["run"], stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + self._seconds
        while not self._is_ready():
            self.require_alive("before it was ready")
            if time.monotonic() > deadline:
                raise self._fault(f"was not ready after {self._seconds:g} s")
            time.sleep(0.03)
        if self._recipe["reset"] and not self._passes(self._recipe["reset"]):
            raise self._fault("could not be reset: its `reset` failed")

    def _is_ready(self) -> bool:
        ready, port = self._recipe["ready"], self._recipe["port"]
        return self._passes(ready) if ready else not port or answers(port)

    def require_alive(self, when: str) -> None:
        if self._process and self._process.poll() is not None:
            raise self._fault(f"exited {self._process.returncode} {when}")

    def stop(self) -> None:
        """Whatever outlasts this ends with the sandbox."""
        if self._process and self._recipe["port"]:  # a built-in one, which frees its port and its memory
            self._process.send_signal(
                signal.SIGQUIT if self._recipe["name"] == "postgres" else signal.SIGKILL
            )
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(5)

    def _passes(self, command: list[str]) -> bool:
        try:
            quiet = {"stdout": self._log, "stderr": self._log}
            return not subprocess.call(command, stdin=subprocess.DEVNULL, timeout=self._seconds, **quiet)  # type: ignore[arg-type]
        except subprocess.TimeoutExpired:
            return False

    def _fault(self, what: str) -> Fault:
        self._log.seek(max(os.fstat(self._log.fileno()).st_size - 1500, 0))
        last_words = self._log.read().decode(errors="replace")
        return Fault(f"`services.{self._recipe['name']}` {what}.\n{last_words}")


def adopt_orphans(wanted: bool) -> None:
    """A service that makes itself a daemon leaves its process group, and Redis overwrites its environment too."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, int(wanted), 0, 0, 0)


def kill_children() -> None:
    for path in glob.glob("/proc/[0-9]*/status"):
        with suppress(OSError), open(path, "rb") as status:
            if b"\nPPid:\t%d\n" % os.getpid() in status.read():
                os.kill(int(path.split("/")[2]), signal.SIGKILL)


def main(plan: Plan, command: list[str]) -> int:
    services = [Running(each, tempfile.TemporaryFile("a+b"), plan["seconds"]) for each in plan["services"]]  # noqa: SIM115
    try:
        adopt_orphans(True)
        for service in services:  # in turn, since one may need another
            service.start()
            service.wait_until_ready()
        adopt_orphans(False)  # the command's own would linger as zombies
        code = subprocess.call(command)
        for service in services:
            service.require_alive("while the command ran")
        return code if code >= 0 else 128 - code
    except Fault as fault:
        print(f"{FAULT_MARK}{fault}", flush=True)
        return FAULT_EXIT
    finally:
        for service in services:
            service.stop()
        kill_children()


if __name__ == "__main__":
    sys.exit(main(json.loads(sys.argv[1]), sys.argv[2:]))
