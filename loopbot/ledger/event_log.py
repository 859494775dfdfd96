"""The ledger's files of events at one commit, read from the last snapshot on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from loopbot.core import clock, events
from loopbot.core.events import Event, snapshot
from loopbot.core.events.snapshot import Snapshot
from loopbot.core.events.state import State
from loopbot.ledger.shared_branch import SharedBranch

SNAPSHOT_EVERY_BYTES = 256_000


@dataclass(frozen=True)
class EventLog:
    branch: SharedBranch
    ids: dict[str, str] = field(default_factory=dict)  # of every file, by path
    start: Snapshot | None = None
    tail: dict[str, bytes] = field(default_factory=dict)  # the files that `start` does not cover

    def caught_up(self) -> "EventLog":
        """As the branch's tip has it. The same object if the events are."""
        listed = self.branch.ids("events", snapshot.PATH)
        ids = {path: name for path, name in listed.items() if path.endswith(".jsonl")}
        if ids == self.ids:
            return self
        stored = listed.get(snapshot.PATH)
        start = snapshot.decode(self.branch.contents([stored])[0], ids) if stored else None
        return self._from(start, ids)

    def _from(self, start: Snapshot | None, ids: dict[str, str]) -> "EventLog":
        paths = sorted(path for path in ids if not start or path not in start.covers)
        contents = self.branch.contents([ids[path] for path in paths])
        return EventLog(self.branch, ids, start, dict(zip(paths, contents, strict=True)))

    def whole(self) -> "EventLog":
        return self._from(None, self.ids) if self.start else self

    def events(self) -> Iterator[Event]:
        for path, data in sorted(self.tail.items()):
            yield from events.decode(data, path)

    def fold(self) -> State:
        state = State()
        if self.start:
            try:
                state = self.start.opened()
            except ValueError:
                return self.whole().fold()
        for event in self.events():
            state.apply(event)
        return state

    @property
    def needs_snapshot(self) -> bool:
        return sum(map(len, self.tail.values())) > SNAPSHOT_EVERY_BYTES

    def extended(self, new: Sequence[Event]) -> tuple["EventLog", dict[str, bytes]]:
        """The log with these events, and the files to write for it."""
        log, files = self, {}
        if self.needs_snapshot:
            files[snapshot.PATH] = snapshot.encode(self.fold(), self.ids)
            log = replace(self, start=snapshot.decode(files[snapshot.PATH], self.ids), tail={})
        if not new:
            return log, files
        path = log._open_file()
        lines = log.tail.get(path, b"")
        files[path] = lines + (b"\n" if lines and not lines.endswith(b"\n") else b"") + events.encode(new)
        ids = log.ids | {path: self.branch.origin.store.blob_id(files[path])}
        return replace(log, ids=ids, tail=log.tail | {path: files[path]}), files

    def _open_file(self) -> str:
        """Never an earlier one than the last, whatever this machine's clock says: the order is the fold's."""
        last = max([f"events/{clock.day(clock.now())[:7]}.jsonl", *self.ids])
        if last in self.tail or last not in self.ids:
            return last
        month, _, part = last.removesuffix(".jsonl").rpartition("_")
        if part.isdecimal() and len(part) == 5:
            return f"{month}_{int(part) + 1:05}.jsonl"
        return f"{last.removesuffix('.jsonl')}_00001.jsonl"
