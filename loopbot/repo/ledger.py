"""The ledger: an orphan branch that only moves forward, so that a push is a compare-and-swap."""

import random
import secrets
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from loopbot.core import clock, events
from loopbot.core.config import LEDGER_BRANCH
from loopbot.core.errors import Refused, ServiceError
from loopbot.core.events import Event
from loopbot.core.state import State
from loopbot.repo.origin import Origin
from loopbot.repo.signals import shielded

PATIENCE_SECONDS = 120


def backoff() -> Iterator[None]:
    """Tries, with jitter between them, until patience runs out."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    pause = 0.1
    while time.monotonic() < deadline:
        yield
        time.sleep(random.uniform(0, pause))
        pause = min(pause * 2, 3)
    raise ServiceError(f"Other jobs kept moving {LEDGER_BRANCH} for {PATIENCE_SECONDS} s. Run fewer at once.")


class Ledger:
    """Events and files are staged, which shows them in `state` at once, and then pushed together."""

    def __init__(self, origin: Origin, hidden: Sequence[str] = ()) -> None:
        self._origin = origin
        self._store = origin.store
        self._hidden = hidden
        self._tip: str | None = None
        self._months: dict[str, bytes] = {}
        self._events: list[Event] = []
        self._files: dict[str, bytes] = {}
        self.state = State()

    @property
    def staged(self) -> bool:
        return bool(self._events or self._files)

    @property
    def behind(self) -> bool:
        return self._origin.heads.get(LEDGER_BRANCH) != self._tip

    def load(self) -> None:
        """Catch up with where the origin was last seen, keeping what is staged."""
        if not self.behind:
            return
        tip = self._origin.heads.get(LEDGER_BRANCH)
        if tip:
            self._origin.fetch([tip], "--depth=1", "--filter=blob:none")
        self._tip = tip
        self._months = self.read_folder("events")
        self._fold()

    def _fold(self) -> None:
        self.state = State()
        for event in (*self.history(), *self._events) if self._events else self.history():
            self.state.apply(event)

    def history(self) -> Iterator[Event]:
        for path, data in sorted(self._months.items()):
            yield from events.decode(data, path)

    def read_folder(self, *paths: str) -> dict[str, bytes]:
        """The files at or under these paths, staged ones included."""
        blobs = self._store.listing(self._tip, *paths) if self._tip else {}
        ids = [blob.id for blob in blobs.values()]
        contents = self._store.read(ids)
        if None in contents:
            self._origin.fetch(ids, "--filter=blob:none")
            contents = self._store.read(ids)
        staged = {path: data for path, data in self._files.items() if path.startswith(paths)}
        return {path: data or b"" for path, data in zip(blobs, contents, strict=True)} | staged

    def read(self, path: str) -> bytes | None:
        return self.read_folder(path).get(path)

    def add(self, *new: Event) -> None:
        for event in new:
            self._events.append(event)
            self.state.apply(event)

    def write(self, path: str, content: str | bytes) -> None:
        self._files[path] = content.encode(errors="replace") if isinstance(content, str) else content

    def discard(self) -> None:
        """Forget the staged events, which rested on a state that has moved. Files state facts, and stay."""
        if self._events:
            self._events = []
            self._fold()

    def try_push(self, branches: Mapping[str, str] | None = None) -> bool:
        """Push what is staged, atomically with these branches. False if anything had moved."""
        if not self.staged:
            return True
        # Never an earlier file than the last, whatever this machine's clock says: order is the fold's.
        month = max([f"events/{clock.day(clock.now())[:7]}.jsonl", *self._months])
        old = self._months.get(month, b"")
        lines = old + b"\n" * (old[-1:] not in (b"", b"\n")) + self._masked(events.encode(self._events))
        edits = {path: self._masked(data) for path, data in self._files.items()} | {month: lines}
        kinds = ", ".join(dict.fromkeys(type(event).__name__.lower() for event in self._events)) or "files"
        # The nonce keeps two jobs from making one commit, which both would think that they had pushed.
        commit = self._store.commit(self._tip, edits, f"{kinds} [skip ci]\n\nNonce: {secrets.token_hex(8)}\n")
        with shielded():
            if self.behind or not self._push({**(branches or {}), LEDGER_BRANCH: commit}):
                return False
            self._tip, self._months[month], self._events, self._files = commit, lines, [], {}
        return True

    def _push(self, updates: Mapping[str, str]) -> bool:
        try:
            return self._origin.push(updates)
        except Refused:
            time.sleep(
                random.uniform(0.2, 0.5)
            )  # a rival may hold the lock and not have moved the branch yet
            return self._origin.push(updates)

    def push(
        self, still_wanted: Callable[[], None] = lambda: None, branches: Mapping[str, str] | None = None
    ) -> None:
        """Append what is staged, again after each lost race unless `still_wanted` raises."""
        for _ in backoff():
            if self.try_push(branches):
                return
            self.load()
            still_wanted()

    def _masked(self, data: bytes) -> bytes:
        for secret in self._hidden:
            data = data.replace(secret.encode(errors="replace"), b"***")
        return data
