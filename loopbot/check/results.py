"""The base's gate results in LOOPBOT_CACHE."""

import hashlib
import re
from pathlib import Path

from loopbot.core.config import Config
from loopbot.core.packages import all_gates
from loopbot.repo.toolchains import programs_named

MOST_BASES_KEPT = 20
_TOOLCHAINS = ("python", "python3", "node", "go", "cargo", "ruby", "java", "cc")


class ResultCache:
    def __init__(self, cache: Path | None, config: Config) -> None:
        self._folder = cache / "loopbot-results" if cache else None
        self._machine = _programs_behind(config) if cache else ""

    def recall(self, name: str) -> bytes | None:
        file = self._folder / f"{name}.{self._machine}" if self._folder else None
        return file.read_bytes() if file and file.is_file() else None

    def store(self, files: dict[str, bytes]) -> None:
        """Only what the base gave: a pull request must not write what another will trust."""
        if not self._folder:
            return
        (self._folder / "gates").mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (self._folder / f"{name}.{self._machine}").write_bytes(content)
        by_age = sorted((self._folder / "gates").iterdir(), key=lambda file: -file.stat().st_mtime)
        for file in by_age[MOST_BASES_KEPT:]:
            file.unlink()


def _programs_behind(config: Config) -> str:
    """Differs once a toolchain, or a program that a gate names, is another."""
    commands = " ".join(gate.run for gate in all_gates(config, "v0", "v1"))
    names = {*_TOOLCHAINS, *re.findall(r"(?<!\S)\w[\w.-]*(?!\S)", commands)}
    return hashlib.sha256(ascii(programs_named(names)).encode()).hexdigest()[:8]
