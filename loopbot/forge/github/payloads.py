"""The parts of GitHub's answers that loopbot reads, and what they mean."""

from datetime import datetime

from msgspec import Struct

from loopbot.core.threads import Check, Comment
from loopbot.forge import payloads as common
from loopbot.forge.payloads import NO_VERDICT, Label, User, check_state

ACTIONS_APP = "github-actions"
ACTIONS_LOGIN = f"{ACTIONS_APP}[bot]"


class Account(User):
    name: str | None = None


class Repository(common.Repository):
    id: int
    full_name: str
    clone_url: str
    web_commit_signoff_required: bool = False
    allow_merge_commit: bool = True  # these three are not shown to every token
    allow_squash_merge: bool = True
    allow_rebase_merge: bool = True


class Issue(common.Issue):
    locked: bool


class PullRequest(common.PullRequest):
    node_id: str
    mergeable_state: str = "unknown"  # in no list
    requested_reviewers: list[User] | None = None


class Event(Struct):
    event: str
    actor: User | None = None
    label: Label | None = None
    assignee: User | None = None
    assigner: User | None = None


class Review(Struct):
    id: int
    user: User | None
    state: str
    body: str | None
    submitted_at: datetime | None = None

    def comment(self, submitted: datetime) -> Comment:
        body = self.body or ""
        note = common.Note(id=self.id, user=self.user, body=body, created_at=submitted, updated_at=submitted)
        return note.comment("approval" if self.state == "APPROVED" else "review", "review-")


class InlineNote(common.Note):
    pull_request_review_id: int | None
    path: str
    line: int | None = None  # None once later commits have outdated the note
    original_line: int | None = None
    in_reply_to_id: int | None = None  # the first note of its sub-thread


class Status(Struct):
    context: str
    state: str
    description: str | None

    def check(self) -> Check:
        return Check(name=self.context, state=check_state(self.state), summary=self.description or "")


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

    def check(self) -> Check:
        """Only an Actions job has a log to read, and its id is that of its check run."""
        summary = "\n".join(filter(None, (self.output.title, self.output.summary)))
        log_id = str(self.id) if self.app == App(ACTIONS_APP) else ""
        state, is_idle = check_state(self.conclusion), self.conclusion in NO_VERDICT
        return Check(name=self.name, state=state, is_idle=is_idle, summary=summary, log_id=log_id)


class WorkflowRun(Struct):
    id: int
    workflow_id: int
    event: str
    conclusion: str | None


class Step(Struct):
    name: str
    conclusion: str | None


class Job(Struct):
    id: int
    name: str
    conclusion: str | None
    steps: list[Step] = []

    def check_run(self) -> CheckRun:
        failed = [f"Failed step: {step.name}" for step in self.steps if step.conclusion == "failure"]
        output = Output(title=None, summary="\n".join(failed))
        return CheckRun(self.id, self.name, self.conclusion, output, App(ACTIONS_APP))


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
