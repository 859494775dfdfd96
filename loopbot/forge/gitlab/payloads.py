"""The parts of GitLab's answers that loopbot reads, and what they mean in the forge's common terms."""

from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

from loopbot.core import clock
from loopbot.core.threads import Check, Comment, Pull, Ref, Thread
from loopbot.forge.gitlab.text import without_draft

DEVELOPER = 30

# A note does not move its thread's `updated_at` if that is less than a minute old.
TOUCH_SECONDS = 60


class Ignored(Struct):
    """An answer that only has to be a JSON object."""


class User(Struct):
    id: int
    username: str


def name_of(user: User | None) -> str:
    """GitLab hands what a deleted user wrote to `ghost`."""
    return "" if user is None or user.username == "ghost" else user.username


class Member(Struct):
    access_level: int
    state: str
    membership_state: str = "active"  # paid tiers only: `awaiting` a seat

    @property
    def level(self) -> int:
        return self.access_level if self.state == self.membership_state == "active" else 0


class Project(Struct):
    web_url: str
    http_url_to_repo: str
    default_branch: str | None = None
    archived: bool = False
    issues_access_level: str = "enabled"
    merge_requests_access_level: str = "enabled"
    builds_access_level: str = "enabled"
    merge_pipelines_enabled: bool | None = None


class Issue(Struct, kw_only=True):
    iid: int
    title: str
    description: str | None
    state: str
    author: User | None
    updated_at: datetime
    labels: list[str]
    assignees: list[User]
    confidential: bool = False

    def heading(self) -> tuple[Ref, str]:
        return Ref("issue", self.iid), self.title

    def thread(self) -> Thread:
        """`updated` is the latest moment at which a note may have been added."""
        ref, title = self.heading()
        touched = self.updated_at.timestamp()
        return Thread(
            ref=ref,
            title=title,
            body=self.description or "",
            author=name_of(self.author),
            open=self.state not in ("closed", "merged"),  # `locked` is a merge under way
            updated=max(touched, min(touched + TOUCH_SECONDS, clock.now())),
            labels=tuple(self.labels),
            assignees=tuple(user.username for user in self.assignees),
            confidential=self.confidential,
        )


class MergeRequest(Issue, kw_only=True):
    web_url: str
    source_branch: str
    target_branch: str
    source_project_id: int | None  # null once a fork is deleted
    target_project_id: int
    sha: str | None
    draft: bool

    def heading(self) -> tuple[Ref, str]:
        return Ref("pull", self.iid), without_draft(self.title)

    def pull(self) -> Pull:
        thread = self.thread()
        return Pull(
            number=self.iid,
            url=self.web_url,
            state="open" if thread.open else "merged" if self.state == "merged" else "closed",
            title=thread.title,
            body=thread.body,
            branch=self.source_branch,
            base=self.target_branch,
            head=self.sha or "",
            draft=self.draft,
            fork=self.source_project_id != self.target_project_id,
        )


class Position(Struct):
    new_path: str | None = None
    old_path: str | None = None
    new_line: int | None = None  # null on a removed line, and on a whole file
    old_line: int | None = None


class Note(Struct):
    id: int
    body: str
    author: User | None
    created_at: datetime
    updated_at: datetime
    system: bool
    internal: bool | None = None
    confidential: bool | None = None  # the older name of `internal`
    resolved: bool | None = None
    position: Position | None = None

    @property
    def in_conversation(self) -> bool:
        return bool(self.body.strip()) and not (
            self.system or self.internal or self.confidential or self.resolved
        )

    def comment(self) -> Comment:
        place = self.position or Position()
        return Comment(
            id=str(self.id),
            author=name_of(self.author),
            body=self.body,
            created=self.created_at.timestamp(),
            kind="inline" if self.position else "comment",
            # The API has no time of editing, so an emoji reaction reads as an edit too.
            edited=self.updated_at - self.created_at > timedelta(seconds=1),
            path=place.new_path or place.old_path or "",
            line=place.new_line or place.old_line or 0,
        )


class Label(Struct):
    name: str


class LabelEvent(Struct):
    id: int
    action: str
    user: User | None
    label: Label | None  # null once the label is deleted


class Status(Struct):
    """A job, or a status that another service set."""

    id: int
    name: str
    status: str
    description: str | None = None
    allow_failure: bool = False

    @property
    def counts(self) -> bool:
        """What was skipped, or may fail, says nothing against a commit. Optional manual jobs may fail."""
        return self.status == "success" or not (self.allow_failure or self.status == "skipped")

    def check(self) -> Check:
        # A cancelled job or a blocking manual one has no verdict yet: it waits for a person.
        verdicts: dict[str, Literal["passed", "failed"]] = {"success": "passed", "failed": "failed"}
        return Check(
            name=self.name,
            state=verdicts.get(self.status) or "pending",
            summary=self.description or self.status,
            log_id=str(self.id),
        )
