"""What earlier jobs found: results by tree, settings and programs, and the tests that are flaky on the base."""

import hashlib
import re
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from loopbot.core import clock
from loopbot.core.settings.packages import Gate, all_gates
from loopbot.core.text import encodable, map_text
from loopbot.git.backlog_files import fingerprint_of_code
from loopbot.proof.identity import name_of
from loopbot.proof.outcome import Outcome, Tally
from loopbot.sandbox.programs import fingerprint
from loopbot.sandbox.stage import Stage

Recall = Callable[[str], bytes | None]  # reads a file that an earlier job stored
T = TypeVar("T")

FLAKES_PATH = "flakes.json"
FLAKE_SECONDS = 30 * 86_400
MOST_FLAKES = 500
_LAYOUT = 3  # of a stored outcome; raising it leaves older files unread


class Flake(Struct, frozen=True):
    tally: Tally
    at: float


class Memory:
    def __init__(self, stage: Stage, recall: Recall) -> None:
        self._stage, self._recall = stage, recall
        self._keys: dict[str, str] = {}
        self._by_key: dict[str, dict[str, Outcome]] = {}
        self._has_new_flakes = False

    def key(self, commit: str) -> str:
        if commit not in self._keys:
            stage, config = self._stage, self._stage.config
            tree = fingerprint_of_code(stage.store, commit, config)
            surroundings = (
                config.env,
                config.services,
                config.submodules,
                config.sandbox,
                stage.sandbox.description,
                self._programs,
            )
            settings = (_LAYOUT, tree, config.install, config.setup, config.quarantine, surroundings)
            self._keys[commit] = hashlib.sha256(msgspec.json.encode(settings)).hexdigest()[:24]
        return self._keys[commit]

    def get(self, commit: str, gate: Gate) -> Outcome | None:
        return self._results(commit).get(str(gate))

    def put(self, commit: str, gate: Gate, outcome: Outcome) -> None:
        self._results(commit)[str(gate)] = outcome

    def known_flake(self, gate: Gate, test: str) -> Tally | None:
        flake = self._flakes.get(_flake_key(gate, test))
        return flake.tally if flake else None

    def note_flake(self, gate: Gate, test: str, tally: Tally) -> None:
        """Only for a test that has both passed and failed on the base."""
        self._flakes[_flake_key(gate, test)] = Flake(tally, round(clock.now()))
        self._has_new_flakes = True

    def files(self, commit: str) -> dict[str, bytes]:
        """For `recall` to find: the tree's passes, its failures that are all named, and the flakes."""
        results = self._results(commit).items()
        lasting = {gate: each for gate, each in results if each.ok or (each.explained and not each.cause)}
        files = {
            f"gates/{self.key(commit)}.json": _encode(
                {g: replace(o, output="", failures={}) for g, o in lasting.items()}
            )
        }
        if self._has_new_flakes:
            newest = sorted(self._flakes.items(), key=lambda pair: -pair[1].at)[:MOST_FLAKES]
            files[FLAKES_PATH] = _encode(dict(newest))
        return files

    def _results(self, commit: str) -> dict[str, Outcome]:
        key = self.key(commit)
        if key not in self._by_key:
            self._by_key[key] = self._read(f"gates/{key}.json", dict[str, Outcome])
        return self._by_key[key]

    @cached_property
    def _programs(self) -> str:
        commands = " ".join(gate.run for gate in all_gates(self._stage.config, "v0", "v1"))
        names = re.findall(r"(?<!\S)\w[\w.-]*(?!\S)", commands)
        return ascii(fingerprint(names, self._stage.sandbox.languages))

    @cached_property
    def _flakes(self) -> dict[str, Flake]:
        stored = self._read(FLAKES_PATH, dict[str, Flake])
        return {key: flake for key, flake in stored.items() if flake.at > clock.now() - FLAKE_SECONDS}

    def _read(self, path: str, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(self._recall(path) or b"{}", type=shape)
        except ValueError:
            return shape()  # only a cache: the gates can say it again


def _flake_key(gate: Gate, test: str) -> str:
    return f"{gate}: {name_of(test)}"


def _encode(value: object) -> bytes:
    return msgspec.json.encode(map_text(value, encodable))
