"""The base's gate results in LOOPBOT_CACHE."""

from pathlib import Path

MOST_BASES_KEPT = 20


class ResultCache:
    def __init__(self, cache: Path | None) -> None:
        self._folder = cache / "loopbot-results" if cache else None

    def recall(self, name: str) -> bytes | None:
        file = self._folder / name if self._folder else None
        return file.read_bytes() if file and file.is_file() else None

    def store(self, files: dict[str, bytes]) -> None:
        """Only what the base gave: a pull request must not write what another will trust."""
        if not self._folder:
            return
        (self._folder / "gates").mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (self._folder / name).write_bytes(content)
        by_age = sorted((self._folder / "gates").iterdir(), key=lambda file: -file.stat().st_mtime)
        for file in by_age[MOST_BASES_KEPT:]:
            file.unlink()
