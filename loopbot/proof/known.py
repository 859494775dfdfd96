"""The outcomes that are settled. Those of whole commits last from job to job, by tree, settings and programs."""

import hashlib
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from loopbot.core import clock
from loopbot.core.settings.packages import all_gates
from loopbot.core.text import encodable, map_text
from loopbot.git.backlog_files import fingerprint_of_code
from loopbot.proof.outcome import Flake, Outcome
from loopbot.proof.run import Run, usual_run
from loopbot.sandbox.programs import fingerprint
from loopbot.sandbox.stage import Stage

Recall = Callable[[str], bytes | None]  # reads a file that an earlier job stored
T = TypeVar("T")

FLAKES_PATH, PACKAGES_PATH = "flakes.json", "packages.json"
FLAKE_SECONDS = 30 * 86_400
MOST_ENTRIES = 500  # in each of those two files
_LAYOUT = 5  # of a stored outcome; raising it leaves older files unread


def nothing(path: str) -> None:
    """Where no earlier job has stored anything."""


class Known:
    def __init__(self, stage: Stage, recall: Recall) -> None:
        self._stage, self._recall = stage, recall
        self._keys: dict[str, str] = {}
        self._by_key: dict[str, dict[str, Outcome]] = {}
        self._others: dict[Run, Outcome] = {}
        stored = self._read(FLAKES_PATH, dict[str, Flake])
        self.flakes = {key: flake for key, flake in stored.items() if flake.at > clock.now() - FLAKE_SECONDS}
        self.passes_alone = self._read(PACKAGES_PATH, dict[str, bool])  # by the key of a package's own tree

    def key(self, commit: str) -> str:
        if commit not in self._keys:
            stage, config = self._stage, self._stage.config
            tree = fingerprint_of_code(stage.store, commit, config)
            preparation = (config.install, config.install_from, config.setup, config.submodules)
            surroundings = (config.env, config.services, config.sandbox, stage.sandbox.description())
            settings = (_LAYOUT, tree, preparation, config.quarantine, surroundings, self._programs)
            self._keys[commit] = hashlib.sha256(msgspec.json.encode(settings)).hexdigest()[:24]
        return self._keys[commit]

    def get(self, run: Run) -> Outcome | None:
        if self._may_last(run):
            return self._of_commit(run.tree.commit).get(_name(run))
        return self._others.get(run)

    def __setitem__(self, run: Run, outcome: Outcome) -> None:
        if self._may_last(run):
            self._of_commit(run.tree.commit)[_name(run)] = outcome
        else:
            self._others[run] = outcome

    def files(self, commit: str) -> dict[str, bytes]:
        """For `recall` to find: the commit's passes, its failures that hide nothing, the flakes and the packages."""
        lasting = {
            name: replace(each, output="", failures={}, turns=0)
            for name, each in self._of_commit(commit).items()
            if each.ok or (each.explained and each.named("passed") and not self._stage.large_files.missing)
        }
        newest = sorted(self.flakes.items(), key=lambda pair: pair[1].at)
        files = {FLAKES_PATH: _last_of(newest), PACKAGES_PATH: _last_of(list(self.passes_alone.items()))}
        files = {path: content for path, content in files.items() if content != b"{}"}
        return {f"gates/{self.key(commit)}.json": _encode(lasting), **files}

    def _may_last(self, run: Run) -> bool:
        return run == usual_run(self._stage.config, run.tree.commit, run.gate, run.base)

    def _of_commit(self, commit: str) -> dict[str, Outcome]:
        key = self.key(commit)
        if key not in self._by_key:
            self._by_key[key] = self._read(f"gates/{key}.json", dict[str, Outcome])
        return self._by_key[key]

    @cached_property
    def _programs(self) -> str:
        commands = " ".join(gate.run for gate in all_gates(self._stage.config, "v0", "v1"))
        names = re.findall(r"(?<!\S)\w[\w.-]*(?!\S)", commands)
        return ascii(fingerprint(names, self._stage.sandbox))

    def _read(self, path: str, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(self._recall(path) or b"{}", type=shape)
        except ValueError:
            return shape()  # only a cache: the gates can say it again


def _name(run: Run) -> str:
    name = " then ".join(map(str, (*run.after, run.gate)))
    return f"{name} from {run.base}" if re.search(r"\{(base|files)\}", name) else name


def _last_of(entries: Sequence[tuple[str, object]]) -> bytes:
    return _encode(dict(entries[-MOST_ENTRIES:]))


def _encode(value: object) -> bytes:
    return msgspec.json.encode(map_text(value, encodable))
