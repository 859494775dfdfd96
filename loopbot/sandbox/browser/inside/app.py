"""Starting the app. It ends with the sandbox."""

import os
import socket
import subprocess
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import quote, urlsplit

from loopbot.sandbox.browser.inside.plan import Plan

LAST_WORDS_BYTES = 1500


class NoApp(Exception):
    pass


class App:
    def __init__(self, plan: Plan, folder: Path) -> None:
        self._plan, self._address = plan, urlsplit(plan.url)
        self._log, self._started = folder / "app.log", folder / "app-started"

    def start(self) -> None:
        """Unless an earlier call of the same command has."""
        if self._started.exists():
            return
        if self.listens():
            raise NoApp(f"something else listens at {self._address.netloc}")
        deadline = time.monotonic() + self._plan.start_seconds
        if self._plan.seed:
            self._seed()
        process = self._spawn(self._plan.run)
        while not self._answers(deadline - time.monotonic()):
            if process.poll() is not None:
                raise self._fault(f"`app.run` exited {process.returncode} before {self._plan.url} answered")
            if time.monotonic() > deadline:
                raise self._fault(f"{self._plan.url} did not answer in {self._plan.start_seconds:g} s")
            time.sleep(0.03)
        self._started.touch()

    def listens(self) -> bool:
        place = (self._address.hostname, self._address.port or 80)
        with suppress(OSError), socket.create_connection(place, timeout=2):
            return True
        return False

    def last_words(self) -> str:
        with self._log.open("rb") as log:
            log.seek(max(os.fstat(log.fileno()).st_size - LAST_WORDS_BYTES, 0))
            return log.read().decode(errors="replace").strip()

    def _seed(self) -> None:
        try:
            code = self._spawn(self._plan.seed).wait(self._plan.start_seconds)
        except subprocess.TimeoutExpired:
            raise self._fault(f"`app.seed` did not end in {self._plan.start_seconds:g} s") from None
        if code:
            raise self._fault(f"`app.seed` exited {code}")

    def _spawn(self, script: str) -> subprocess.Popen[bytes]:
        with self._log.open("ab") as log:
            argv = ["bash", "--noprofile", "--norc", "-o", "pipefail", "-c", script]
            return subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def _answers(self, seconds: float) -> bool:
        connection = HTTPConnection(self._address.netloc, timeout=max(seconds, 0.1))
        with suppress(OSError, HTTPException), closing(connection):
            connection.request("HEAD", quote(self._address.path, safe="/%") or "/")
            return bool(connection.getresponse().status)
        return False

    def _fault(self, what: str) -> NoApp:
        return NoApp(f"{what}.\n{self.last_words()}".strip())
