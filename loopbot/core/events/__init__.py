"""The ledger's events: one JSON object a line, each with its format version.

Released ledgers hold these, so a tag never changes, and a field may be added with a default but is
never renamed or dropped.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, Union

import msgspec
from msgspec import Meta, Struct, field

from loopbot.core import clock
from loopbot.core.contract import Contract, Finish
from loopbot.core.errors import UsageError
from loopbot.core.evidence import Mutants, Proof, Ran, Ratio, ViewResult
from loopbot.core.settings.config import LEDGER_BRANCH
from loopbot.core.text import encodable, map_text
from loopbot.core.threads import Place, Ref
from loopbot.core.tier import Tier
from loopbot.core.verdict import Assessed, Assessment, Raised

FORMAT = 1
LEASE_SECONDS = 600  # for which a run owns a write that it has promised

ItemKind = Literal["task", "issue", "request", "repair", "setup", "sweep", "bookkeeping", "revert", "update"]
Step = Literal["refresh", "repair", "revise", "build", "plan", "verify", "review", "sweep", "mend", "idle"]
Action = Literal["comment", "close", "pull", "delete_branch", "restore_branch", "issue", "dashboard"]
Matter = Literal[
    "backlog",
    "target",
    "history",
    "merged elsewhere",
    "revert",
    "reworded",
    "done before",
    "undone",
    "edited",
]
Outcome = Literal["shipped", "waiting", "failed", "stuck", "idle"]


class Note(Struct, frozen=True, omit_defaults=True):
    """Something that an operator said."""

    author: str
    text: str
    path: str = ""
    line: int = 0
    comment: str = ""  # these two are set if it can be answered in a sub-thread of the pull request
    discussion: str = ""

    @property
    def own_words(self) -> str:
        return re.sub(r"(?m)^[ \t]*>.*", "", self.text)


class Tokens(Struct, frozen=True):
    requests: int = 0
    input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    output_tokens: int = 0


class Delivery(Struct, frozen=True, kw_only=True):
    """What is on a pull request's branch. Its body and its bookkeeping are functions of this."""

    branch: str
    target: str
    base: str
    head: str
    day: str
    finish: Finish
    proof: Proof | None  # None for the rolling pull request, one on the settings, and an adopted one
    judged: list[Assessed] = []
    judged_digest: str = ""  # the diff that the evaluator saw
    scores: dict[str, float] = {}
    raised: list[Raised] = []
    superseded: list[str] = []  # heads without the last fix: if one of them is merged, that fix lost a race
    attempt: int = 1
    usd: float | None = 0
    template: str = ""  # the repository's, for the body
    separate: bool = False  # its bookkeeping is not on the branch, and is owed once that is merged
    entries: list[str] = []  # of the rolling pull request: the branches whose bookkeeping it carries
    edited: list[str] = []  # and the files in it that a person has edited


class Kept(Struct, frozen=True):
    """Work that waits in the item's kept.patch for the next run."""

    finish: Finish | None = None  # set once the builder was done
    judged: list[Assessed] = []  # set once the evaluator had passed the diff with this digest
    digest: str = ""
    notes_read: int = 0
    raised: list[Raised] = []
    vetoed: Assessment | None = None  # the verdict that this work was answering


class Landed(Struct, frozen=True):
    """A change as it was merged: the difference between these commits."""

    base: str
    head: str


class Source(Struct, frozen=True):
    """A watched author's pull request, as it was when its checks failed."""

    pull: int
    head: str


class Followed(Struct, frozen=True, kw_only=True):
    """The backlog has changed. From here on, tasks have their names from this version."""

    commit: str
    setting: str
    digest: str
    names: dict[str, str] = {}  # by item, where they differ; empty for a task that is gone


class Event(Struct, kw_only=True):
    v: int = FORMAT
    at: Annotated[float, Meta(ge=0, lt=1e11)] = field(default_factory=lambda: round(clock.now(), 3))
    item: str | None = None


class Queued(Event, kw_only=True, tag="queued"):
    kind: ItemKind
    title: str
    text: str = ""  # frozen here, so that a later edit changes nothing
    author: str = ""
    trusted: bool = True  # whether an operator wrote the text
    thread: Ref | None = None
    target: str = ""  # the branch to stack on, if not the default
    task: str = ""  # its task's name in the backlog as it was last followed, where that is not the item's id
    review: str = ""  # the head of the pull request, if a review of it was asked for
    source: Source | None = None  # of an update
    parent: str = ""  # the item whose branch `target` is, if this is its next milestone
    milestones: list[str] = []  # this one and those after it


class Heard(Event, kw_only=True, tag="heard"):
    comment: str
    thread: Ref | None = None


class Noted(Event, kw_only=True, tag="noted"):
    note: Note
    accept: list[str] | None = None  # its task's criteria, if the note tells of a change to them


class Planned(Event, kw_only=True, tag="planned"):
    rev: int
    contract: Contract
    notes_read: int
    accept: list[str] | None = None  # its task's own criteria


class Approved(Event, kw_only=True, tag="approved"):
    rev: int
    digest: str
    by: str  # empty when being on the default branch is the approval


class Waiting(Event, kw_only=True, tag="waiting"):
    on: Literal["answer", "retry", "stuck"]
    why: str
    notes_read: int = 0
    replan: bool = False
    covered_by: int = 0  # the pull request whose end also ends the wait


class Resumed(Event, kw_only=True, tag="resumed"):
    afresh: bool = False


class Suspended(Event, kw_only=True, tag="suspended"):
    """Somebody did what could mean several things. Nothing is done until that is undone, or `/loop go`."""

    about: Matter
    why: str
    target: str = ""  # the pull request's new base, or the task's new name, if that is the matter
    title: str = ""  # the task's new one


class Unsuspended(Event, kw_only=True, tag="unsuspended"):
    by: str = ""  # empty if the cause went away


class Troubled(Event, kw_only=True, tag="troubled"):
    """A run could not read the item's thread or branch."""

    run: str
    why: str  # empty once one can again


class Disowned(Event, kw_only=True, tag="disowned"):
    """The thread is no longer the item's."""

    thread: Ref
    is_foreign: bool = False  # it never was: the ledger came from another repository


class Claimed(Event, kw_only=True, tag="claimed"):
    run: str
    step: Step
    expires: float
    reserved: float
    calls_model: bool = True
    opens_pull: bool = False
    woken_by_checks: bool = False  # their end started its job


class Expired(Event, kw_only=True, tag="expired"):
    run: str


class AttemptFailed(Event, kw_only=True, tag="attemptfailed"):
    evidence: str
    cut_off: bool = False
    hazards: list[str] = []  # what its builder found elsewhere, which outlives its code
    proposals: list[str] = []
    regressions: list[Raised] = []  # whose checks the next attempt must pass
    checked: list[Assessed] = []  # the criteria that had a command, which stays with them
    found: list[str] = []  # what stood against it, in any round


class Paused(Event, kw_only=True, tag="paused"):
    kept: Kept | None
    at_limit: bool = False  # it counts towards `limits.attempts`
    by_outage: bool = False
    until: float = 0


class Revised(Event, kw_only=True, tag="revised"):
    """A round of feedback or failing checks on this head has had its answer."""

    head: str
    notes_read: int
    for_checks: bool


class Confirmed(Event, kw_only=True, tag="confirmed"):
    by: str
    digest: str


class Weighed(Event, kw_only=True, tag="weighed"):
    """What keeps loopbot from merging until somebody acts, apart from the change itself."""

    reasons: list[str]


class Merging(Event, kw_only=True, tag="merging"):
    """The policy allows this head. Until it is over or its lease ends, no other job merges."""

    head: str
    base: str
    checks: int  # how many there were
    stage: Literal["begun", "queued", "objected", "refused", "failed", "called off"] = "begun"
    why: list[str] = []  # what people or the forge last had against it


class Braked(Event, kw_only=True, tag="braked"):
    """Nothing is merged until a person says `/loop go` in this item's thread."""

    why: str  # empty once they have


class Watched(Event, kw_only=True, tag="watched"):
    """The open pull requests of watched authors whose checks need no other look."""

    heads: dict[int, str]


class Merged(Event, kw_only=True, tag="merged"):
    by_policy: bool = False
    ticked: bool = False  # false if the merge left the task open, so that it has not been reopened
    lost_fix: bool = False
    change: Landed | None = None  # None if it is the delivery's own


class Booked(Event, kw_only=True, tag="booked"):
    """The bookkeeping of these branches is no longer owed."""

    entries: list[str]


class Closed(Event, kw_only=True, tag="closed"):
    state: Literal["done", "abandoned"]
    why: str
    withdrawn: bool = False  # its task left the backlog, and is new work if it comes back
    keep_branch_until: float = 0


class Reopened(Event, kw_only=True, tag="reopened"):
    """A person opened the closed item's pull request again."""


class SetAside(Event, kw_only=True, tag="setaside"):
    """The pull request is over, and the item is not."""

    was_merged: bool = False


class Intent(Event, kw_only=True, tag="intent"):
    """A write to the forge that is promised but not known to have happened."""

    id: str
    action: Action
    owner: str
    expires: float
    thread: Ref | None = None  # None for the item's own, which is opened if need be
    body: str = ""
    rev: int = 0  # the revision that this comment puts up
    answers: str = ""  # the comment that it replies to
    title: str = ""  # of an issue that is no item's thread
    reviewers: list[str] = []  # who is asked to look at the pull request again
    place: Place | None = None  # of an inline note


class Owned(Event, kw_only=True, tag="owned"):
    id: str
    owner: str
    expires: float
    refused: bool = False


class Performed(Event, kw_only=True, tag="delivered"):
    id: str
    issue: int = 0
    pull: int = 0
    url: str = ""
    given_up: bool = False
    draft_is_theirs: bool = False  # if the pull request is a draft after this, a person made it one
    lines: str = ""  # a digest of each line that loopbot wrote in the pull request


class Checked(Event, kw_only=True, tag="checked"):
    """The state of the default branch."""

    fingerprint: str
    health: Literal["green", "red", "setup"]
    evidence: str = ""
    failing: list[str] = []  # the tests, or a gate that names none
    others_go_on: bool = False  # it is red only in named tests, which other proofs can leave out


class Swept(Event, kw_only=True, tag="swept"):
    fingerprint: str


class Read(Event, kw_only=True, tag="read"):
    """Threads have been read up to here, or the backlog up to this version."""

    until: float
    backlog: Followed | None = None


class Receipt(Event, kw_only=True, tag="receipt"):
    run: str
    step: Step
    decision: str
    outcome: Outcome = "idle"
    detail: str = ""
    title: str = ""
    tier: Tier | None = None
    required: Tier | None = None
    branch: str | None = None
    commit: str | None = None
    pull_request: str | None = None
    files: list[str] = []
    commands: list[Ran] = []
    left_out: dict[str, int] = {}  # how many more `files` and `commands` there were
    caught: list[str] = []  # each time the model said "done" and the ladder said no
    mutants: Mutants | None = None
    measures: list[Ratio] = []
    views: list[ViewResult] = []
    usage: Tokens = Tokens()
    usd: float | None = 0
    usd_metered: float = 0  # the known part, where the whole is not
    seconds: float = 0
    sandbox: str | None = None
    hosts: list[str] = []  # that the model's code reached
    more: bool = False  # approved work is still waiting; known only once the receipt is on the ledger


class Published(Event, kw_only=True, tag="published"):
    delivery: Delivery
    notes_read: int = 0


class Concluded(Event, kw_only=True, tag="concluded"):
    """The work is recorded and the claim is over. Only writes to the forge remain."""

    receipt: Receipt  # stands in if the job dies before it writes its own


_DECODER: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Union[*Event.__subclasses__()])
_TAGS = {kind.__struct_config__.tag for kind in Event.__subclasses__()}


class _Envelope(Struct):
    """What a line has in every release."""

    v: int
    type: str = ""


def encode(events: Sequence[Event]) -> bytes:
    try:
        return msgspec.json.Encoder().encode_lines(events)
    except UnicodeEncodeError:  # a file's name that is not UTF-8
        return msgspec.json.Encoder().encode_lines(map_text(events, encodable))


def decode(data: bytes, path: str) -> Iterator[Event]:
    for number, line in enumerate(data.splitlines(), 1):
        if line.strip():
            yield _decode_line(line, f"{LEDGER_BRANCH}:{path}:{number}")


def _decode_line(line: bytes, place: str) -> Event:
    restore = "Restore that line from the branch's history in a new commit."
    upgrade = "Upgrade loopbot."
    try:
        envelope = msgspec.json.decode(line, type=_Envelope)
        if envelope.v > FORMAT:
            raise UsageError(f"{place} has format {envelope.v}, newer than {FORMAT}.", upgrade)
        if envelope.type and envelope.type not in _TAGS:
            raise UsageError(f"{place} has the event {envelope.type[:40]!r}, from a later release.", upgrade)
        return _DECODER.decode(line)
    except msgspec.ValidationError as error:  # such as a step that this release does not know
        reason = f"{place} is damaged, or from a later release ({error})."
        raise UsageError(reason, f"{upgrade} If that does not help: {restore}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{place} is damaged ({error}).", restore) from None
