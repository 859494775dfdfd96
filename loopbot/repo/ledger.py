"""The ledger: events and item files on an orphan branch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from msgspec.structs import replace

from loopbot.core import clock, events
from loopbot.core.config import LEDGER_BRANCH
from loopbot.core.events import LEASE_SECONDS, Event, Intent
from loopbot.core.secrets import scrub
from loopbot.core.state import State
from loopbot.core.threads import Remote
from loopbot.repo.checkout import Checkout
from loopbot.repo.origin import Origin
from loopbot.repo.shared_branch import LostRace, SharedBranch
from loopbot.repo.signals import shielded
from loopbot.repo.work_folder import open_work_folder

T = TypeVar("T")


class Draft:
    """What one push will hold. Its events show in `state` at once, and go again if they are not pushed."""

    def __init__(self, ledger: "Ledger") -> None:
        self._ledger = ledger
        self.events: list[Event] = []
        self.branches: dict[str, str] = {}  # to move along with the ledger, all or none

    @property
    def state(self) -> State:
        return self._ledger.state

    def add(self, *new: Event) -> None:
        for event in new:
            if isinstance(event, Intent):  # whoever commits a promise is the first to keep it
                event = replace(event, owner=self._ledger.run, expires=clock.now() + LEASE_SECONDS)
            self.events.append(event)
            self.state.apply(event)


class Ledger:
    def __init__(self, origin: Origin, run: str = "", secrets: Sequence[str] = ()) -> None:
        self.run = run
        self._branch = SharedBranch(origin)
        self._secrets = secrets
        self._months: dict[str, bytes] = {}
        self._attached: dict[str, bytes] = {}
        self._state: State | None = None

    @property
    def state(self) -> State:
        if self._state is None:
            state = State()
            for event in self.history():
                state.apply(event)
            self._state = state
        return self._state

    def history(self) -> Iterator[Event]:
        for path, data in sorted(self._months.items()):
            yield from events.decode(data, path)

    def load(self) -> bool:
        """Catch up with where the origin was last seen. True if the events differ there."""
        with shielded():
            if not self._branch.catch_up():
                return False
            files = self._branch.read("events")
            months = {path: data for path, data in files.items() if path.endswith(".jsonl")}
            if months == self._months:
                return False
            self._months, self._state = months, None
        return True

    def read(self, path: str) -> bytes | None:
        return self._attached.get(path) or self._branch.read(path).get(path)

    def attach(self, path: str, content: str | bytes) -> None:
        """Have the next push carry this file. Text is scrubbed of secrets; for bytes, their writer answers."""
        self._attached[path] = scrub(content, self._secrets).encode() if isinstance(content, str) else content

    @contextmanager
    def draft(self) -> Iterator[Draft]:
        self.load()
        draft = Draft(self)
        try:
            yield draft
        finally:
            if draft.events:
                self._state = None

    def transact(self, change: Callable[[Draft], T]) -> T:
        """Push what `change` adds to its draft. If another job was first, it is called again on the new state."""

        def attempt() -> T:
            with self.draft() as draft:
                result = change(draft)
                if draft.events:
                    self._push(draft)
                return result

        return self._branch.until_won(attempt)

    def append(self, new: Sequence[Event]) -> None:
        """Push events that hold whatever others have done meanwhile."""
        self.transact(lambda draft: draft.add(*new))

    def _push(self, draft: Draft) -> None:
        if self.load():
            raise LostRace
        # Never an earlier file than the last, whatever this machine's clock says: the order is the fold's.
        month = max([f"events/{clock.day(clock.now())[:7]}.jsonl", *self._months])
        lines = self._months.get(month, b"")
        if lines and not lines.endswith(b"\n"):
            lines += b"\n"
        lines += events.encode(draft.events, self._secrets)
        subject = ", ".join(dict.fromkeys(str(event.__struct_config__.tag) for event in draft.events))
        with shielded():
            self._branch.swap(self._attached | {month: lines}, subject, draft.branches)
            self._months[month], self._attached, draft.events = lines, {}, []


def state_in_checkout(checkout: Checkout) -> State:
    """From the checkout's own copy of the ledger, if it has one. Needs no forge."""
    tip = checkout.commit(f"origin/{LEDGER_BRANCH}") or checkout.commit(LEDGER_BRANCH)
    if not tip or checkout.partial:
        return State()
    with open_work_folder(checkout) as folder:
        origin = Origin(folder.store, Remote(str(checkout.git_dir)))
        origin.heads[LEDGER_BRANCH] = tip
        ledger = Ledger(origin)
        ledger.load()
        return ledger.state
