"""The ledger: events and item files on an orphan branch."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from loopbot.core import clock, events
from loopbot.core.events import Event
from loopbot.core.secrets import scrub
from loopbot.core.state import State
from loopbot.repo.origin import Origin
from loopbot.repo.shared_branch import SharedBranch, backoff
from loopbot.repo.signals import shielded

Condition = Callable[[State], None]  # raises if what is staged is no longer wanted


class Ledger:
    """Events and files are staged, which shows them in `state` at once, and then pushed together."""

    def __init__(self, origin: Origin, hidden: Sequence[str] = ()) -> None:
        self._branch = SharedBranch(origin)
        self._hidden = hidden
        self._months: dict[str, bytes] = {}
        self._files: dict[str, bytes] = {}
        self.staged: list[Event] = []
        self.state = State()

    def load(self, condition: Condition | None = None) -> None:
        """Catch up with where the origin was last seen, keeping what is staged."""
        with shielded():
            if not self._branch.catch_up():
                return
            months = {
                path: data for path, data in self._branch.read("events").items() if path.endswith(".jsonl")
            }
            if months == self._months:
                return
            self._months = months
            self._fold()
            try:
                if condition:
                    condition(self.state)
            finally:
                for event in self.staged:
                    self.state.apply(event)

    def _fold(self) -> None:
        self.state = State()
        for event in self.history():
            self.state.apply(event)

    def history(self) -> Iterator[Event]:
        for path, data in sorted(self._months.items()):
            yield from events.decode(data, path)

    def read(self, path: str) -> bytes | None:
        return self._files.get(path) or self._branch.read(path).get(path)

    def add(self, *new: Event) -> None:
        for event in new:
            self.staged.append(event)
            self.state.apply(event)

    def write(self, path: str, content: str | bytes) -> None:
        """Text is scrubbed of secrets. Bytes are kept exactly, so their writer answers for them."""
        self._files[path] = scrub(content, self._hidden).encode() if isinstance(content, str) else content

    def discard(self) -> None:
        """Forget the staged events, which rested on a state that has moved. Files state facts, and stay."""
        if self.staged:
            self.staged = []
            self._fold()

    def try_push(self, along: Mapping[str, str] | None = None) -> bool:
        """Push the staged events, with any files and these branches. False if anything had moved."""
        if not self.staged:
            return True
        # Never an earlier file than the last, whatever this machine's clock says: the order is the fold's.
        month = max([f"events/{clock.day(clock.now())[:7]}.jsonl", *self._months])
        old = self._months.get(month, b"")
        lines = old + b"\n" * (old[-1:] not in (b"", b"\n")) + events.encode(self.staged, self._hidden)
        files = self._files | {month: lines}
        subject = ", ".join(dict.fromkeys(str(event.__struct_config__.tag) for event in self.staged))
        with shielded():
            if pushed := self._branch.swap(files, subject, along):
                self._months[month], self.staged, self._files = lines, [], {}
        return pushed

    def push(self, condition: Condition | None = None) -> None:
        """Append what is staged, again after each lost race."""
        for _ in backoff():
            self.load(condition)
            if self.try_push():
                return
