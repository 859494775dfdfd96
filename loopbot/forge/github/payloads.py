"""The parts of GitHub's answers that loopbot reads, and how each maps to loopbot's own terms."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from loopbot.core.threads import Check, Comment, Pull, Ref, Thread

ACTIONS_APP = "github-actions"
ACTIONS_LOGIN = f"{ACTIONS_APP}[bot]"
DELETED_USER = "ghost"

CheckState = Literal["passed", "failed", "pending"]
# A check that was cancelled, went stale or awaits approval has said nothing about the code.
CHECK_STATES: dict[str | None, CheckState] = {
    **dict.fromkeys(("success", "neutral", "skipped"), "passed"),
    **dict.fromkeys(("failure", "error", "timed_out", "startup_failure"), "failed"),
}


class User(Struct):
    login: str = ""


def name_of(user: User | None) -> str:
    return user.login if user and user.login != DELETED_USER else ""


class Label(Struct):
    name: str


class Rights(Struct, frozen=True):
    push: bool = False


class Repository(Struct):
    default_branch: str
    clone_url: str
    html_url: str
    private: bool
    archived: bool
    has_issues: bool
    permissions: Rights = Rights()


class Permission(Struct):
    permission: str


class Issue(Struct):
    number: int
    title: str
    state: str
    user: User | None
    updated_at: datetime
    labels: list[Label]
    body: str | None = None
    assignees: list[User] | None = None
    pull_request: dict[str, object] | None = None

    def thread(self) -> Thread:
        return Thread(
            ref=Ref("issue" if self.pull_request is None else "pull", self.number),
            title=self.title,
            body=self.body or "",
            author=name_of(self.user),
            open=self.state == "open",
            updated=self.updated_at.timestamp(),
            labels=tuple(label.name for label in self.labels),
            assignees=tuple(user.login for user in self.assignees or ()),
        )


class Event(Struct):
    event: str
    actor: User | None = None
    label: Label | None = None
    assignee: User | None = None
    assigner: User | None = None


class IssueComment(Struct):
    id: int
    user: User | None
    created_at: datetime
    updated_at: datetime
    body: str = ""

    def comment(self) -> Comment:
        return Comment(
            id=f"comment-{self.id}",
            author=name_of(self.user),
            body=self.body,
            created=self.created_at.timestamp(),
            edited=self.updated_at > self.created_at,
        )


class Review(Struct):
    id: int
    user: User | None
    state: str
    body: str | None
    submitted_at: datetime | None = None

    def comment(self, submitted: datetime) -> Comment:
        return Comment(
            id=f"review-{self.id}",
            author=name_of(self.user),
            body=self.body or "",
            created=submitted.timestamp(),
            kind="approval" if self.state == "APPROVED" else "review",
        )


class InlineNote(Struct):
    id: int
    pull_request_review_id: int | None
    user: User | None
    body: str
    path: str
    created_at: datetime
    updated_at: datetime
    line: int | None = None  # None once later commits have outdated the note
    original_line: int | None = None

    def comment(self, submitted: datetime) -> Comment:
        """A note is dated from when it was drafted, but nobody saw it before its review was submitted."""
        shown = max(self.created_at, submitted)
        return Comment(
            id=f"inline-{self.id}",
            author=name_of(self.user),
            body=self.body,
            created=shown.timestamp(),
            kind="inline",
            edited=self.updated_at > shown,
            path=self.path,
            line=self.line or self.original_line or 0,
        )


class RepositoryId(Struct):
    id: int


class Side(Struct):
    ref: str
    sha: str
    repo: RepositoryId | None  # None once a fork is deleted


class PullRequest(Struct):
    number: int
    node_id: str
    html_url: str
    state: Literal["open", "closed"]
    title: str
    body: str | None
    head: Side
    base: Side
    merged_at: datetime | None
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
        )


class Status(Struct):
    context: str
    state: str
    description: str | None

    def check(self) -> Check:
        state = CHECK_STATES.get(self.state, "pending")
        return Check(name=self.context, state=state, summary=self.description or "")


class Statuses(Struct):
    statuses: list[Status]


class App(Struct):
    slug: str = ""


class Output(Struct):
    title: str | None
    summary: str | None


class CheckRun(Struct):
    id: int
    name: str
    conclusion: str | None
    output: Output
    app: App | None

    @property
    def is_job(self) -> bool:
        """An Actions job, whose id is that of its check run. No other check has a log to read."""
        return self.app == App(ACTIONS_APP)

    def check(self) -> Check:
        return Check(
            name=self.name,
            state=CHECK_STATES.get(self.conclusion, "pending"),
            summary="\n".join(filter(None, (self.output.title, self.output.summary))),
            log_id=str(self.id) if self.is_job else "",
        )


class CheckRuns(Struct):
    check_runs: list[CheckRun]


class Problem(Struct):
    message: str = ""
    field: str = ""
    code: str = ""
    type: str = ""

    def __str__(self) -> str:
        return self.message or f"{self.field} {self.code}"


class Complaint(Struct):
    message: str
    errors: list[Problem | str] | str = []

    def __str__(self) -> str:
        details = [self.errors] if isinstance(self.errors, str) else map(str, self.errors)
        return ": ".join([self.message, *details])


class GraphQL(Struct):
    errors: list[Problem] = []
