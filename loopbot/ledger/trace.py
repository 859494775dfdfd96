"""The run's trace folder: raw transcripts, and work that could not reach the ledger."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from loopbot.core.secrets import mask
from loopbot.core.text import map_text


def state_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "loopbot"


class Trace:
    """Makes its folder on the first write, so an idle run leaves none."""

    def __init__(self, run: str, secrets: Sequence[str]) -> None:
        self.folder = Path(os.environ.get("LOOPBOT_TRACE") or state_folder()) / run
        self._secrets = secrets

    def append(self, name: str, data: bytes) -> None:
        """The caller masks the data, since only it knows how the text in it was escaped."""
        with suppress(OSError):  # a full disk is no reason to lose the work
            self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            with (self.folder / name).open("ab") as file:
                file.write(data)

    def message(self, role: str, message: object) -> None:
        with suppress(RecursionError):
            masked = map_text(message, lambda text: mask(text, self._secrets))
            self.append(f"{role}.jsonl", json.dumps(masked).encode() + b"\n")
