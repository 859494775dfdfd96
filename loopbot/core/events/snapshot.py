"""The state after some files of events, so that a run need not read them again. Only a cache."""

import hashlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from loopbot.core.events.state import State

PATH = "snapshot.json"
_THE_FOLD = ("events/*.py", "contract.py", "verdict.py", "evidence.py", "threads.py")


class Snapshot(Struct, frozen=True):
    fold: str
    covers: dict[str, str]  # path -> git's id of the file
    state: Raw

    def opened(self) -> State:
        """A new one each time. Raises ValueError if it is damaged."""
        return msgspec.json.decode(self.state, type=State)


@cache
def _fold() -> str:
    """Another release may make another state of the same events."""
    core = Path(__file__).parents[1]
    sources = (path.read_bytes() for glob in _THE_FOLD for path in sorted(core.glob(glob)))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:16]


def encode(state: State, covers: Mapping[str, str]) -> bytes:
    return msgspec.json.encode(Snapshot(_fold(), dict(covers), Raw(msgspec.json.encode(state))))


def decode(data: bytes, files: Mapping[str, str]) -> Snapshot | None:
    """None unless this release made it, of the first of these very files."""
    try:
        found = msgspec.json.decode(data, type=Snapshot)
    except (ValueError, RecursionError):
        return None
    is_current = found.fold == _fold() and found.covers == dict(sorted(files.items())[: len(found.covers)])
    return found if is_current else None
