"""The run's trace folder: raw transcripts, and work that could not reach the ledger."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from loopbot.core.secrets import mask


class Trace:
    """Makes its folder on the first write, so an idle run leaves none."""

    def __init__(self, run: str, secrets: Sequence[str]) -> None:
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        self.folder = Path(os.environ.get("LOOPBOT_TRACE") or state / "loopbot") / run
        self._secrets = secrets

    def append(self, name: str, text: str) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        with (self.folder / name).open("a", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.write(mask(text, self._secrets))
        return self.folder / name

    def message(self, role: str, message: object) -> None:
        self.append(f"{role}.jsonl", json.dumps(message) + "\n")
