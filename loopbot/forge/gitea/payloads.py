"""The parts of Gitea's answers that loopbot reads, and what they mean."""

import re

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.threads import Check, Pull
from loopbot.forge import payloads as common
from loopbot.forge.payloads import NO_VERDICT, Label, User, check_state

WRITING = ("write", "admin", "owner")
_DRAFT = re.compile(r"^(WIP:|\[WIP\])\s*", re.IGNORECASE)


def pull_title(title: str, draft: bool) -> str:
    return ("WIP: " if draft else "") + _DRAFT.sub("", title)


class Account(User):
    full_name: str = ""
    email: str = ""


class NumberedLabel(Label):
    id: int


class Repository(common.Repository):
    owner: User
    has_pull_requests: bool
    has_actions: bool
    allow_fast_forward_only_merge: bool = False
    allow_merge_commits: bool = False
    allow_squash_merge: bool = False
    allow_rebase: bool = False
    allow_rebase_explicit: bool = False


class Event(common.Note):
    """An entry of a thread's timeline. Its id is from one sequence with those of inline notes."""

    type: str
    label: Label | None
    assignee: User | None
    removed_assignee: bool
    review_id: int


class Review(Struct):
    id: int
    user: User | None  # None where a team is asked
    state: str
    comments_count: int
    dismissed: bool = False


class InlineNote(common.Note):
    path: str
    position: int
    original_position: int  # set instead of `position` on a removed line

    @property
    def discussion(self) -> str:
        """Under Files Changed, the notes on one line of one side are one conversation."""
        side = "new" if self.position else "old"
        return f"{side}:{self.position or self.original_position}:{self.path}"


def note_in(discussion: str, body: str) -> dict[str, object]:
    side, line, path = discussion.split(":", 2)
    return {"path": path, f"{side}_position": int(line), "body": body}


class PullRequest(common.PullRequest):
    merge_base: str = ""

    def pull(self) -> Pull:
        pull = super().pull()
        # `label` is the branch's name, which `ref` stops being once the branch is deleted.
        branch, base = self.head.label or "", self.base.label or ""
        # Any reader can open one by pushing to refs/for/BASE. That names this repository, but no branch.
        fork = pull.fork or not branch
        return replace(pull, title=_DRAFT.sub("", self.title), branch=branch, base=base, fork=fork)


class GitRef(Struct):
    object: dict[str, str]


class Status(Struct):
    context: str
    status: str
    description: str
    target_url: str

    def check(self) -> Check:
        state, job = check_state(self.status), re.search(r"/actions/runs/\d+/jobs/\d+$", self.target_url)
        is_idle, log_id = self.status in NO_VERDICT, job[0] if job else ""
        return Check(name=self.context, state=state, is_idle=is_idle, summary=self.description, log_id=log_id)


class Team(Struct):
    id: int
    name: str
    units_map: dict[str, str] | None

    @property
    def writes(self) -> bool:
        return (self.units_map or {}).get("repo.code") in WRITING
