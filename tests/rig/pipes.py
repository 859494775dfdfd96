"""A way for sandboxed runs, which share no file, to count or to take turns: a named pipe that the test holds open."""

import os
from contextlib import suppress


class Pipe:
    def __init__(self, path):
        os.mkfifo(path)
        self.path, self._held = path, os.open(path, os.O_RDWR | os.O_NONBLOCK)
        self.in_sight = {"read": [str(path)]}  # for the setting `sandbox`

    def __str__(self):
        return str(self.path)

    def feed(self, *lines):
        """Each `read` in a command takes one."""
        os.write(self._held, "".join(f"{line}\n" for line in lines).encode())

    def lines(self):
        """Those that were written, or not yet read, since the last call."""
        with suppress(BlockingIOError):
            return os.read(self._held, 1 << 16).decode().splitlines()
        return []

    def close(self):
        os.close(self._held)
