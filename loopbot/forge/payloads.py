"""The answers that forges have in common, and what they mean. Most are GitHub's, which Gitea copies."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct

from loopbot.core.threads import Comment, Pull, Ref, Thread

CommentKind = Literal["comment", "review", "approval", "inline"]
NO_VERDICT = ("neutral", "skipped", "warning")


def check_state(word: str | None) -> Literal["passed", "failed", "pending"]:
    """A check that was cancelled, went stale or waits for a person has said nothing about the code."""
    if word in ("success", *NO_VERDICT):
        return "passed"
    return "failed" if word in ("failure", "failed", "error", "timed_out", "startup_failure") else "pending"


class Complaint(Struct):
    """The body of a refusal."""

    message: object = ""
    error: str = ""

    def __str__(self) -> str:
        return str(self.message or self.error)


class User(Struct):
    id: int = 0
    login: str = ""


def name_of(user: User | None) -> str:
    """What a deleted user wrote goes to `ghost`, or on Gitea to user -1."""
    return user.login if user and user.login != "ghost" and user.id != -1 else ""


def same(name: str, other: str) -> bool:
    """Forges ignore case in logins, and GitHub in labels and status contexts too."""
    return name.lower() == other.lower()


def identity(name: str, address: str) -> str:
    """As git writes an author. A profile's name may hold what git's cannot."""
    return f"{' '.join(re.sub('[<>]', '', name).split())} <{address}>" if address else ""


class Label(Struct):
    name: str


class Email(Struct):
    email: str
    verified: bool


class Key(Struct):
    key: str


class Rights(Struct, frozen=True):
    admin: bool = False
    push: bool = False


class Repository(Struct, kw_only=True):
    default_branch: str
    html_url: str
    archived: bool
    has_issues: bool
    private: bool
    permissions: Rights = Rights()


class Issue(Struct, kw_only=True):
    number: int
    title: str
    state: str
    user: User | None
    updated_at: datetime
    labels: list[Label | str] | None
    body: str | None = None
    assignees: Sequence[User] | None = None
    pull_request: dict[str, object] | None = None

    def thread(self) -> Thread:
        return Thread(
            ref=Ref("issue" if self.pull_request is None else "pull", self.number),
            title=self.title,
            body=self.body or "",
            author=name_of(self.user),
            open=self.state == "open",
            updated=self.updated_at.timestamp(),
            labels=tuple(each if isinstance(each, str) else each.name for each in self.labels or ()),
            assignees=tuple(name_of(user) for user in self.assignees or ()),
        )


class Note(Struct, kw_only=True):
    id: int
    user: User | None
    created_at: datetime
    updated_at: datetime
    body: str = ""

    def comment(self, kind: CommentKind, id_prefix: str = "", submitted: datetime | None = None) -> Comment:
        """Dated from when others could see it: not before its review was `submitted`."""
        shown = max(self.created_at, submitted or self.created_at)
        return Comment(
            id=f"{id_prefix}{self.id}",
            author=name_of(self.user),
            body=self.body,
            created=shown.timestamp(),
            kind=kind,
            edited=self.updated_at > shown,
        )


class RepositoryId(Struct):
    id: int


class Side(Struct):
    """The head or the base of a pull request."""

    ref: str
    sha: str
    repo: RepositoryId | None  # None once a fork is deleted
    label: str | None = None


class PullRequest(Struct, kw_only=True):
    number: int
    html_url: str
    state: Literal["open", "closed"]
    title: str
    body: str | None
    head: Side
    base: Side
    merged_at: datetime | None
    user: User | None
    draft: bool = False

    def pull(self) -> Pull:
        return Pull(
            number=self.number,
            url=self.html_url,
            state="merged" if self.merged_at else self.state,
            title=self.title,
            body=self.body or "",
            branch=self.head.ref,
            base=self.base.ref,
            head=self.head.sha,
            draft=self.draft,
            fork=self.head.repo != self.base.repo,
            author=name_of(self.user),
        )
