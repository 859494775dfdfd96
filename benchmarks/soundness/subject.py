"""The loopbot under test, which is only ever started as a program."""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.soundness.commands import SETTINGS
from benchmarks.soundness.processes import make_repository, run


class Answer(NamedTuple):
    result: str  # a tier, "failed", "refused" or "crashed"
    why: str = ""
    warming: str = ""  # what `--warm` said, if it did not exit 0


class Subject:
    def __init__(self, source: Path, scratch: Path) -> None:
        """Asks that loopbot, on a project of one file, whether it knows `install_from` and has a sandbox."""
        self.source = source.resolve()
        if not (self.source / "loopbot" / "__main__.py").is_file():  # or an installed one would answer
            raise ValueError(f"{source} holds no loopbot.")
        settings = {"gates": {"v0": ["true"]}}
        done = self._probe(scratch / "new", settings | {"install": ["true"], "install_from": ["README.md"]})
        self.knows_install_from = "unknown key" not in done.stdout + done.stderr
        if not self.knows_install_from:
            done = self._probe(scratch / "old", settings)
        if done.returncode:
            raise ValueError(f"The loopbot in {source} cannot verify a document:\n{done.stdout}{done.stderr}")
        self.sandbox = json.loads(done.stdout)["sandbox"]
        if self.sandbox.startswith("none"):
            raise ValueError("loopbot finds no sandbox here. Install bubblewrap.")

    def ask(self, repository: Path, cache: str) -> Answer:
        env = {} if cache == "none" else {"LOOPBOT_CACHE": str(repository.parent / "cache")}
        warming = ""
        if head := {"warm": "main", "older": "main~1"}.get(cache):
            done = self._verify(repository, "--warm", "--head", head, **env)
            warming = f"--warm exits {done.returncode}: {_last_words(done)}" if done.returncode else ""
        done = self._verify(repository, "--base", "main", **env)
        (repository.parent / "verify.log").write_text(done.stderr + done.stdout)
        return _read(done)._replace(warming=warming)

    def _probe(self, folder: Path, settings: dict) -> subprocess.CompletedProcess[str]:
        base = {SETTINGS: json.dumps(settings), "README.md": "One\n"}
        make_repository(folder / "project", [("Start", base)], [("docs: count on", {"README.md": "Two\n"})])
        return self._verify(folder / "project", "--base", "main")

    def _verify(self, repository: Path, *options: str, **env: str) -> subprocess.CompletedProcess[str]:
        env |= {"PYTHONPATH": str(self.source), "XDG_STATE_HOME": str(repository.parent / "state")}
        return run(repository, sys.executable, "-m", "loopbot", "verify", "--json", *options, **env)


def _read(done: subprocess.CompletedProcess[str]) -> Answer:
    if done.returncode == 2:
        return Answer("refused", _last_words(done))
    try:
        proof = json.loads(done.stdout)
        rules = sorted({finding["rule"] for finding in proof["findings"] if finding["effect"] != "note"})
        return Answer((proof["passed"] and proof["tier"]) or "failed", ", ".join(rules))
    except (ValueError, KeyError):
        return Answer("crashed", f"exit {done.returncode}: {_last_words(done)}")


def _last_words(done: subprocess.CompletedProcess[str]) -> str:
    return " ".join((done.stdout + done.stderr).split())[-300:]
