"""What a forge shows, in the same terms on every forge. Times are seconds since the epoch."""

from typing import Literal

from msgspec import Struct

from loopbot.core.errors import LoopbotError
from loopbot.core.settings.config import Config


class Ref(Struct, frozen=True):
    """GitLab numbers issues and merge requests apart, so a number alone names nothing."""

    kind: Literal["issue", "pull"]
    number: int

    def __str__(self) -> str:
        return f"{self.kind} {self.number}"


class Thread(Struct, frozen=True, kw_only=True):
    ref: Ref
    title: str
    body: str
    author: str  # empty for a deleted user, here and below
    open: bool
    updated: float
    labels: tuple[str, ...] = ()
    assignees: tuple[str, ...] = ()
    confidential: bool = False


class Comment(Struct, frozen=True, kw_only=True):
    id: str  # stable, and unique in the repository across comments, reviews and inline notes
    author: str
    body: str
    created: float  # when others could first see it
    kind: Literal["comment", "review", "approval", "inline"] = "comment"
    edited: bool = False
    path: str = ""
    line: int = 0
    discussion: str = ""  # the same for all notes of one sub-thread; empty if it can have no reply of its own


class Place(Struct, frozen=True):
    """A line that a pull request adds."""

    commit: str
    path: str
    line: int
    old_path: str = ""  # if the file was renamed


class Pull(Struct, frozen=True, kw_only=True):
    number: int
    url: str
    state: Literal["open", "merged", "closed"]
    title: str  # without a draft prefix
    body: str
    branch: str
    base: str
    head: str  # once merged: the branch commit that was merged, whatever was pushed later
    draft: bool = False
    fork: bool = False
    author: str = ""


class Check(Struct, frozen=True, kw_only=True):
    name: str
    state: Literal["passed", "failed", "pending"]  # waiting for a person's approval is pending
    summary: str = ""
    is_idle: bool = False  # it counts as passed, having been skipped or given no verdict
    log_id: str = ""  # whatever the adapter needs to find the log


class Diagnosis(Struct, frozen=True):
    """One line of `loopbot doctor`."""

    name: str
    state: Literal["ok", "warning", "failed"]
    detail: str
    remedy: str = ""

    @property
    def in_words(self) -> str:
        text = f"{self.state:8} {self.name}: {self.detail}".replace("\n", f"\n{'':9}| ")
        return f"{text}\n{'':9}-> {self.remedy}" if self.remedy else text

    @staticmethod
    def of_error(name: str, error: LoopbotError) -> "Diagnosis":
        remedy = error.remedy or "Mend that, and run `loopbot doctor` again."
        return Diagnosis(name, "failed", error.reason.removesuffix("."), remedy)


class Needs(Struct, frozen=True, kw_only=True):
    """What loopbot is set up to do, for `doctor` to hold against the forge's rules."""

    config: Config
    branches: list[str]  # that it pushes to
    base: str  # the branch that its pull requests go into
    public_key: str = ""  # of the key that signs, as in "ssh-ed25519 AAAA"


class Remote(Struct, frozen=True):
    """Where git fetches and pushes. The token goes in a header, never in the URL."""

    url: str
    user: str = ""
    token: str = ""
