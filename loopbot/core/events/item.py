"""One piece of work, as the ledger's events leave it."""

from collections.abc import Container
from itertools import accumulate, count
from typing import Literal

from msgspec import Struct

from loopbot.core import clock
from loopbot.core import events as e
from loopbot.core.contract import Contract
from loopbot.core.errors import UsageError
from loopbot.core.settings.config import BRANCH_PREFIX
from loopbot.core.text import in_a_row, one_line
from loopbot.core.threads import Ref
from loopbot.core.verdict import Assessed, Raised

ROUND_NOTES, ROUND_CHARACTERS = 20, 60_000  # the feedback that the roles are given at once

ItemState = Literal["queued", "running", "waiting", "stuck", "done", "abandoned"]


class Unmerged(Struct, frozen=True):
    """What a pull request left when it ended without a merge."""

    delivery: e.Delivery
    pull: int  # 0 once the item has gone on without it
    url: str
    keep_until: float  # its branch; 0, from a release that deleted none, is for ever
    is_tidied: bool = False  # the deletion of its branch was promised


class Milestones(Struct, frozen=True):
    merged: int
    of: int

    def __str__(self) -> str:
        return f"{self.merged} of {self.of}"


class Item(Struct, kw_only=True, omit_defaults=True):
    id: str
    kind: e.ItemKind
    title: str
    text: str = ""
    author: str = ""
    trusted: bool = True
    target: str = ""
    review: str = ""  # as `Queued.review`
    source: e.Source | None = None
    task_name: str = ""  # in the last version of the backlog that had its task
    home: Ref | None = None  # its issue, or the person's pull request that it was asked for on
    home_closed: bool = False
    closed: Literal["done", "abandoned"] | None = None
    closed_why: str = ""
    ticked: bool = False
    waiting: e.Waiting | None = None
    suspension: e.Suspended | None = None
    waived: list[tuple[str, str]] = []  # the matter and target of each suspension that a person lifted
    troubles: list[e.Troubled] = []  # of the last runs, in a row
    claim: e.Claimed | None = None

    rev: int = 0
    contract: Contract | None = None
    accept: list[str] | None = None  # its task's criteria as the roles were told them, where that is known
    approved_by: str | None = None
    approved_digest: str = ""
    posts: dict[int, str] = {}  # revision -> the intent that put it up
    lost_post: str = ""  # the last comment that could not be made
    markers: list[str] = []  # of loopbot's last comments at home
    milestone: str = ""  # the one at hand, from the second on
    later: list[str] = []  # those after it, unless the contract lists them anew
    then: list[str] = []  # for a task: those after it, which are tasks of their own
    parent: str = ""  # as `Queued.parent`, until that is merged
    was_stacked: bool = False  # or still is
    inherited: str = ""  # the commit of the parent's that it was last proved on
    child: str = ""  # the item that was queued for its next milestone
    following_up: bool = False  # merged, but for a fix that came too late
    asked: str = ""  # the last question
    notes: list[e.Note] = []
    notes_read: int = 0

    failures: list[str] = []
    hazards: list[str] = []  # from attempts that failed, until a pull request carries them
    proposals: list[str] = []
    regressions: list[Raised] = []  # of the attempts in `failures`, as are the next two
    checked: list[Assessed] = []
    found: list[str] = []
    was_cut_off: bool = False
    kept: e.Kept | None = None
    pauses: int = 0
    outages: list[float] = []  # when each of the last runs, in a row, ended in one
    rests_until: float = 0
    usd: float | None = 0
    hosts: list[str] = []  # that the model's code reached in earlier runs

    delivery: e.Delivery | None = None
    shown_at: float = 0  # when the delivery's own diff was first published
    pushed_at: float = 0
    held_by: list[str] = []  # as `Weighed.reasons`
    merging: e.Merging | None = None  # the last try
    pull: int = 0
    url: str = ""
    draft_is_theirs: bool = False  # if its pull request is a draft, a person made it one
    pull_lines: str = ""  # as `Performed.lines`
    past_pulls: list[int] = []
    branches: list[str] = []
    confirmed: e.Confirmed | None = None
    revised_head: str = ""
    check_rounds: int = 0
    unmerged: Unmerged | None = None
    reopened: bool = False  # by a person, so its task or its issue no longer decides
    landed: e.Landed | None = None  # what was merged last
    split_into: list[str] = []  # the milestones that took its task's place
    milestones_merged: int = 0
    decided: list[str] = []  # for those of its milestones that are merged

    @property
    def label(self) -> str:
        """An issue's milestones share its title."""
        return f"{self.title}: {one_line(self.milestone, 80)}" if self.milestone else self.title

    @property
    def approved(self) -> bool:
        return self.contract is not None and self.approved_by is not None

    @property
    def is_altered(self) -> bool:
        """A go-ahead is for the contract that had its digest, and for no other."""
        had_a_go_ahead = bool(self.approved_by) and self.kind != "request"
        return had_a_go_ahead and self.contract is not None and self.approved_digest != self.contract.digest

    @property
    def needs_no_model(self) -> bool:
        """Records or a revert, which no role makes."""
        return self.kind in ("bookkeeping", "revert")

    @property
    def takes_feedback(self) -> bool:
        """Settings take none once they are proposed."""
        return not self.needs_no_model and not (self.kind == "setup" and self.delivery)

    @property
    def is_stuck(self) -> bool:
        return self.waiting is not None and self.waiting.on == "stuck"

    @property
    def milestones(self) -> list[str]:
        """Those that come after the contract's."""
        return self.contract.milestones[1:] if self.contract and self.contract.milestones else self.later

    @property
    def planned_milestones(self) -> list[str]:
        return self.contract.milestones if self.contract and self.milestones else self.split_into

    @property
    def upcoming(self) -> list[str]:
        """All milestones that are left once this pull request is merged."""
        return [*self.milestones, *self.then]

    @property
    def can_be_built_on(self) -> bool:
        """Its pull request is proved, and nothing is about to change it."""
        is_proved = self.pull and self.delivery and self.delivery.proof and self.delivery.proof.complete
        return bool(is_proved) and not (self.claim or self.waiting or self.suspension or self.unread)

    @property
    def awaits_a_child(self) -> bool:
        has_a_next = self.kind in ("task", "issue") and self.upcoming and not self.following_up
        return bool(has_a_next) and not self.child and self.can_be_built_on

    @property
    def has_outgrown_its_stack(self) -> bool:
        """The milestone before it is merged, and its own proof is still of that one's branch."""
        is_above_a_branch = self.delivery is not None and self.delivery.target.startswith(BRANCH_PREFIX)
        return self.was_stacked and not self.parent and is_above_a_branch

    @property
    def decisions(self) -> list[str]:
        """For its milestones so far, as the builder left them."""
        if not (self.delivery and self.contract):
            return self.decided
        return [*self.decided, *(self.contract.decisions_by_number | self.delivery.finish.amends).values()]

    @property
    def unread(self) -> list[e.Note]:
        return self.notes[self.notes_read :]

    @property
    def due(self) -> list[e.Note]:
        """The unread notes that fit in one round. The rest wait for the next."""
        first = self.unread[:ROUND_NOTES]
        sizes = accumulate(len(note.text) for note in first)
        return first[: max(sum(size <= ROUND_CHARACTERS for size in sizes), 1)]

    @property
    def notes_due(self) -> int:
        """What `notes_read` will be after this round."""
        return self.notes_read + len(self.due)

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
        if self.suspension:
            return "/loop go"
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
        if self.is_stuck:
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
            return (
                f"is next in line, once {self.parent} can be built on" if self.parent else "is next in line"
            )
        if self.waiting and self.waiting.covered_by and not self.suspension:
            return f"waits for pull request {self.waiting.covered_by}, which covers it, or for an answer"
        wait = self.suspension or self.waiting
        reason = wait.why.strip().partition("\n")[0] if wait else self.url
        return f"needs {self.waits_for}: {reason}" if reason else f"needs {self.waits_for}"

    def would_resume(self, pull: Ref) -> Unmerged | None:
        """What the item goes on with if a person reopens this pull request."""
        return self.unmerged if self.closed and self.unmerged and self.unmerged.pull == pull.number else None

    def new_branch(self, taken: Container[str]) -> str:
        names = map(self.branch, count(1))
        return next(name for name in names if name not in self.branches and name not in taken)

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
        raise UsageError(f"{name} names several items.", f"It could be {in_a_row(found, 5)}.")
    return found[0]
