"""The Forge protocol on Gitea's API."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from urllib.parse import quote

from loopbot.core import clock
from loopbot.core.errors import Refused, ServiceError, UsageError
from loopbot.core.threads import Check, Comment, Diagnosis, Pull, Ref, Remote, Thread
from loopbot.forge.gitea import doctor, payloads, values
from loopbot.forge.gitea.client import Client
from loopbot.forge.gitea.writers import Writers
from loopbot.forge.http import status_of
from loopbot.forge.protocol import LOG_TAIL_BYTES, STATUS_CONTEXT, Connection, StatusState


class Gitea:
    name = "gitea"

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._client = Client(connection)
        self._repo = self._client.repo
        self._writers = Writers(self._client)

    def default_branch(self) -> str:
        return self._client.repository.default_branch

    def remote(self) -> Remote:
        return Remote(f"{self._client.web_url}.git", "loopbot", self._connection.token)  # any name will do

    def login(self) -> str:
        return self._connection.login or self._account

    def can_write(self, user: str) -> bool:
        return self._writers.include(user)

    def changed(self, since: float) -> list[Thread]:
        return values.threads(
            self._client.every(f"{self._repo}/issues", payloads.Issue, state="all", since=clock.iso(since))
        )

    def requested(self, label: str) -> list[Thread]:
        path = f"{self._repo}/issues"
        found = list(
            self._client.every(path, payloads.Issue, state="open", type="issues", assigned_by=self.login())
        )
        for page in self._client.pages(path, payloads.Issue, state="open", type="issues", labels=label):
            labelled = [issue for issue in page if payloads.Label(label) in (issue.labels or [])]
            if not labelled:  # for a label that the repository lacks, Gitea lists every issue
                break
            found += labelled
        return values.threads(found)

    def requesters(self, issue: Thread, label: str) -> list[str]:
        bot = self.login().lower()
        standing: dict[str, str] = {}
        for event in self._timeline(issue.ref):
            if event.type == "label" and event.label == payloads.Label(label):
                added = bool(event.body) and label in issue.labels
            elif event.type == "assignees" and values.name(event.assignee).lower() == bot:
                added = not event.removed_assignee and values.name(event.assignee) in issue.assignees
            else:
                continue
            standing[event.type] = values.name(event.user) if added else ""
        return [name for way in ("label", "assignees") if (name := standing.get(way))]

    def comments(self, ref: Ref) -> list[Comment]:
        timeline = self._timeline(ref)
        found = [
            (event.id, values.comment(event, "comment")) for event in timeline if event.type == "comment"
        ]
        if submissions := {event.review_id: event for event in timeline if event.type == "review"}:
            found += self._reviews(ref, submissions)
        in_order = sorted(found, key=lambda pair: (pair[1].created, pair[0]))
        return [comment for _, comment in in_order if comment.body.strip()]

    def comment(self, ref: Ref, body: str) -> None:
        with self._missing_as_not_found(ref):
            self._client.write("POST", f"{self._repo}/issues/{ref.number}/comments", body=body)

    def open_issue(self, title: str, body: str) -> int:
        return self._client.create(f"{self._repo}/issues", payloads.Issue, title=title, body=body).number

    def close(self, ref: Ref) -> None:
        if self._issue(ref).state == "open":
            self._client.write("PATCH", f"{self._repo}/issues/{ref.number}", state="closed")

    def pull(self, number: int) -> Pull:
        return self._pull(self._client.get(f"{self._repo}/pulls/{number}", payloads.Pull))

    def find_pull(self, branch: str) -> Pull | None:
        # Gitea's own look-up by branch needs the base, and may answer with an older, closed one.
        for state in ("open", "closed"):
            for found in self._client.every(f"{self._repo}/pulls", payloads.Pull, state=state):
                if found.head.label == branch and not values.is_fork(found):
                    return self._pull(found)
        return None

    def open_pull(self, branch: str, base: str, title: str, body: str, draft: bool) -> Pull:
        fields = {"head": branch, "base": base, "title": values.titled(title, draft), "body": body}
        try:
            return self._pull(self._client.create(f"{self._repo}/pulls", payloads.Pull, **fields))
        except Refused as error:
            raise Refused(
                f"{error} LOOPBOT_TOKEN must be a bot account's, with write access and the scope "
                "write:repository, and Pull Requests must be on in the repository's settings. To open it "
                f"by hand: {self._client.repository.html_url}/compare/{quote(base)}...{quote(branch)}"
            ) from error

    def update_pull(self, number: int, title: str, body: str, draft: bool) -> None:
        self._client.write(
            "PATCH", f"{self._repo}/pulls/{number}", title=values.titled(title, draft), body=body
        )

    def set_status(self, commit: str, state: StatusState, description: str) -> None:
        path = f"{self._repo}/statuses/{commit}"
        self._client.write("POST", path, context=STATUS_CONTEXT, state=state, description=description)

    def checks(self, commit: str) -> list[Check]:
        return values.checks(self._client.statuses(commit))

    def log_tail(self, check: Check) -> str:
        # The API wants a job's id, which only the owner may list. The web page serves public logs only.
        if check.log_id:
            with suppress(ServiceError):
                return self._client.download(f"{check.log_id}/logs")[-LOG_TAIL_BYTES:].decode(
                    errors="replace"
                )
        return check.summary

    def dispatch(self) -> bool:
        if not self._connection.workflow:
            return False
        path = f"{self._repo}/actions/workflows/{quote(self._connection.workflow, safe='')}/dispatches"
        try:
            self._client.write("POST", path, ref=self.default_branch())
        except Refused:
            return False
        return True

    def diagnose(self, label: str, branches: list[str]) -> list[Diagnosis]:
        return doctor.diagnose(self._client, self._writers, label, branches)

    @cached_property
    def _account(self) -> str:
        try:
            return self._client.get("/user", payloads.User).login
        except Refused as error:
            raise UsageError(f"{error} Give the token the scope read:user, or set LOOPBOT_LOGIN.") from error

    def _issue(self, ref: Ref) -> payloads.Issue:
        return self._client.get(f"{self._repo}/issues/{ref.number}", payloads.Issue)

    def _timeline(self, ref: Ref) -> list[payloads.Event]:
        with self._missing_as_not_found(ref):
            return self._client.listing(f"{self._repo}/issues/{ref.number}/timeline", payloads.Event)

    @contextmanager
    def _missing_as_not_found(self, ref: Ref) -> Iterator[None]:
        """Below an issue that does not exist, Gitea answers 500. The issue itself answers 404."""
        try:
            yield
        except ServiceError as error:
            if status_of(error) == 500:
                self._issue(ref)
            raise

    def _reviews(self, ref: Ref, submissions: dict[int, payloads.Event]) -> Iterator[tuple[int, Comment]]:
        """A review's `submitted_at` is when its draft began, so the time comes from the timeline."""
        path = f"{self._repo}/pulls/{ref.number}/reviews"
        for review in self._client.every(path, payloads.Review):
            event = submissions.get(review.id)
            if not event or review.state == "PENDING":
                continue
            yield event.id, values.comment(event, "approval" if review.state == "APPROVED" else "review")
            if review.comments_count:
                for note in self._client.listing(f"{path}/{review.id}/comments", payloads.Note):
                    yield note.id, values.inline(note, event)

    def _pull(self, found: payloads.Pull) -> Pull:
        head = found.head.sha
        if found.merged:  # `head` goes on following the branch, while the pull request's own ref stays
            own_ref = self._client.listing(f"{self._repo}/git/refs/pull/{found.number}/head", payloads.GitRef)
            head = own_ref[0].object.sha
        return values.pull(found, head)
