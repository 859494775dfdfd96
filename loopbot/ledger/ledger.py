"""The ledger: events and item files on an orphan branch."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

from msgspec.structs import replace

from loopbot.core import clock
from loopbot.core.errors import Refused, ServiceError
from loopbot.core.events import LEASE_SECONDS, Event, Intent
from loopbot.core.events.state import State
from loopbot.core.settings.config import LEDGER_BRANCH
from loopbot.core.threads import Remote
from loopbot.git.checkout import Checkout
from loopbot.git.origin import Origin
from loopbot.git.work_folder import open_work_folder
from loopbot.ledger.event_log import EventLog
from loopbot.ledger.shared_branch import LostRace, SharedBranch
from loopbot.system.signals import shielded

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
    def __init__(self, origin: Origin, run: str = "") -> None:
        self.run = run
        self._branch = SharedBranch(origin)
        self._log = EventLog(self._branch)
        self._loaded: str | None = None
        self._attached: dict[str, bytes | None] = {}
        self._state: State | None = None

    @property
    def state(self) -> State:
        if self._state is None:
            self._state = self._log.fold()
        return self._state

    def history(self) -> Iterator[Event]:
        return self._log.whole().events()

    def load(self) -> bool:
        """Catch up with where the origin was last seen. True if the events differ there."""
        self._branch.catch_up()
        if self._loaded == self._branch.tip:
            return False
        log = self._log.caught_up()
        with shielded():
            self._loaded, differs = self._branch.tip, log is not self._log
            if differs:
                self._log, self._state = log, None
        return differs

    def read(self, path: str) -> bytes | None:
        return self._attached[path] if path in self._attached else self._branch.read(path).get(path)

    def prune(self, folder: str, most: int) -> None:
        """Have the next push bound a folder that is only a cache. By lot, which needs no record of ages."""
        stored = [path for path in self._branch.ids(folder) if path not in self._attached]
        written = [path for path, data in self._attached.items() if data is not None]
        coming = sum(path.startswith(f"{folder}/") for path in written)
        for path in random.sample(stored, max(len(stored) + coming - most, 0)):
            self._attached[path] = None

    def attach(self, path: str, content: str | bytes) -> None:
        """Have the next push carry this file. Whoever can read the repository can read it."""
        self._attached[path] = content.encode(errors="replace") if isinstance(content, str) else content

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

    def keep_quick(self) -> None:
        """Write a snapshot if one is due. Any push would, but an idle run makes none."""
        if self._log.needs_snapshot:
            with suppress(LostRace, ServiceError), self.draft() as draft:
                self._push(draft)

    def _push(self, draft: Draft) -> None:
        if self.load():
            raise LostRace
        log, files = self._log.extended(draft.events)
        subject = ", ".join(dict.fromkeys(str(event.__struct_config__.tag) for event in draft.events))
        # A halt may cut this short, with its outcome unknown. The next push then loses the race, and looks.
        try:
            self._branch.swap(self._attached | files, subject or "snapshot", draft.branches)
        except Refused:
            if draft.branches or not self._attached:
                raise
            # A file that the remote will not have must not hold up events.
            self._branch.swap(files, subject or "snapshot")
        with shielded():
            self._log, self._loaded, self._attached, draft.events = log, self._branch.tip, {}, []


@contextmanager
def ledger_in_checkout(checkout: Checkout) -> Iterator[tuple[State, Origin] | None]:
    """The checkout's own copy of the ledger, if it has one, and the checkout as an origin. Needs no forge."""
    tip = checkout.commit(f"origin/{LEDGER_BRANCH}") or checkout.commit(LEDGER_BRANCH)
    if not tip or checkout.partial:
        yield None
        return
    with open_work_folder(checkout) as folder:
        origin = Origin(folder.store, Remote(str(checkout.git_dir)))
        origin.heads[LEDGER_BRANCH] = tip
        ledger = Ledger(origin)
        ledger.load()
        yield ledger.state, origin
