"""One piece of work, as the ledger's events leave it."""

from typing import Literal

from msgspec import Struct

from loopbot.core import clock
from loopbot.core.config import BRANCH_PREFIX
from loopbot.core.contract import Contract
from loopbot.core.errors import UsageError
from loopbot.core.events import Claimed, Confirmed, Delivery, ItemKind, Kept, Note, Waiting
from loopbot.core.threads import Ref

ItemState = Literal["queued", "running", "waiting", "stuck", "done", "abandoned"]


class Item(Struct, kw_only=True):
    id: str
    kind: ItemKind
    title: str
    text: str = ""
    author: str = ""
    trusted: bool = True
    target: str = ""
    home: Ref | None = None  # its issue, or the person's pull request that it was asked for on
    home_closed: bool = False
    closed: Literal["done", "abandoned"] | None = None
    closed_why: str = ""
    ticked: bool = False
    waiting: Waiting | None = None
    claim: Claimed | None = None

    rev: int = 0
    contract: Contract | None = None
    approved_by: str | None = None
    approved_digest: str = ""
    posts: dict[int, str] = {}  # revision -> the intent that put it up
    milestone: str = ""  # the one at hand, from the second on
    later: list[str] = []  # those after it, unless the contract lists them anew
    following_up: bool = False  # merged, but for a fix that came too late
    asked: str = ""  # the last question
    notes: list[Note] = []
    notes_read: int = 0

    failures: list[str] = []
    was_cut_off: bool = False
    kept: Kept | None = None
    pauses: int = 0
    usd: float | None = 0

    delivery: Delivery | None = None
    shown_at: float = 0  # when the delivery's own diff was first published
    pull: int = 0
    url: str = ""
    past_pulls: list[int] = []
    branches: list[str] = []
    confirmed: Confirmed | None = None
    revised_head: str = ""
    check_rounds: int = 0

    @property
    def approved(self) -> bool:
        return self.contract is not None and self.approved_by is not None

    @property
    def milestones(self) -> list[str]:
        """Those that come after the contract's."""
        return self.contract.milestones[1:] if self.contract and self.contract.milestones else self.later

    @property
    def unread(self) -> list[Note]:
        return self.notes[self.notes_read :]

    @property
    def thread(self) -> Ref | None:
        """Where to speak to its people now."""
        return Ref("pull", self.pull) if self.pull else self.home

    @property
    def issue(self) -> Ref | None:
        return self.home if self.home and self.home.kind == "issue" else None

    @property
    def threads(self) -> list[Ref]:
        pulls = [Ref("pull", number) for number in (*self.past_pulls, self.pull) if number]
        return [self.home, *pulls] if self.home else pulls

    @property
    def waits_for(self) -> str:
        if self.waiting:
            return "an answer" if self.waiting.on == "answer" else "/loop retry"
        if self.unread:
            return ""
        if self.delivery:
            return "a review"
        return f"a go-ahead on rev-{self.rev}" if self.contract and not self.approved else ""

    @property
    def state(self) -> ItemState:
        if self.closed:
            return self.closed
        if self.claim:
            return "running"
        if self.waiting and self.waiting.on == "stuck":
            return "stuck"
        return "waiting" if self.waits_for else "queued"

    @property
    def why(self) -> str:
        """One line on why it is in its state."""
        if self.closed:
            return self.closed_why
        if self.claim:
            return f"{self.claim.step}, in run {self.claim.run}, whose claim ends at {clock.iso(self.claim.expires)}"
        if not self.waits_for:
            return "is next in line"
        reason = self.waiting.why.strip().partition("\n")[0] if self.waiting else self.url
        return f"needs {self.waits_for}: {reason}" if reason else f"needs {self.waits_for}"

    def branch(self, ordinal: int) -> str:
        return BRANCH_PREFIX + self.id + (f"--{ordinal}" if ordinal > 1 else "")


def find_id(name: str, ids: set[str]) -> str:
    """An item's or a task's id, given that or a start that only it has."""
    if name in ids:
        return name
    found = sorted(each for each in ids if each.startswith(name.lower() + "-"))
    if not found and not name[-1:].isdigit():  # issue-1 is no start of issue-12
        found = sorted(each for each in ids if each.startswith(name.lower()))
    if not found:
        raise UsageError(f"{name} names no item.", "See `loopbot status` and `loopbot backlog list`.")
    if len(found) > 1:
        raise UsageError(f"{name} names several items.", f"It could be {', '.join(found[:5])}.")
    return found[0]
