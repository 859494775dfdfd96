"""What listens on the job's own loopback."""

from contextlib import suppress
from pathlib import Path

from loopbot.core.settings.hosts import Host

_LISTENING = "0A"
# As the kernel lists them: loopback, and every address at once.
_NAMES = {"0100007F": "127.0.0.1", "0" * 8: "127.0.0.1", "0" * 24 + "01000000": "::1", "0" * 32: "localhost"}


def listeners() -> dict[int, Host]:
    """By port."""
    found = {}
    for table in ("tcp6", "tcp"):
        with suppress(OSError):
            for row in map(str.split, Path("/proc/net", table).read_text().splitlines()):
                address, _, port = row[1].partition(":")
                if row[3] == _LISTENING and address in _NAMES:
                    found[int(port, 16)] = Host(_NAMES[address], int(port, 16))
    return found
