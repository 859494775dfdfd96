"""GitHub and GitHub Enterprise Server."""

import re
from functools import cached_property
from urllib.parse import quote

from loopbot.core import clock
from loopbot.core.errors import NotFound, Refused, ServiceError, UsageError
from loopbot.core.threads import Check, Comment, Diagnosis, Pull, Ref, Remote, Thread
from loopbot.forge.github import doctor, payloads
from loopbot.forge.github.client import Client, segment
from loopbot.forge.github.payloads import name_of
from loopbot.forge.http import status_of
from loopbot.forge.protocol import LOG_TAIL_BYTES, STATUS_CONTEXT, Connection, StatusState

STATUS_CHARACTERS = 140
FOUR_BYTE_CHARACTER = re.compile("[\U00010000-\U0010ffff]")  # refused in a status
OWN_JOB = re.compile(r"loopbot( \(.*\))?")
LOG_WINDOW_BYTES = 256_000  # enough to reach back past the clean-up that follows a failed step
LOG_TIMESTAMP = re.compile(rb"^\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)
LOG_UP_TO_LAST_ERROR = re.compile(rb".*^##\[error\][^\n]*", re.MULTILINE | re.DOTALL)


class GitHub:
    name = "github"

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._client = Client(connection)
        self._repo = self._client.repo
        self._login = connection.login
        self._writers: dict[str, bool] = {}

    @cached_property
    def _repository(self) -> payloads.Repository:
        try:
            return self._client.get(self._repo, payloads.Repository)
        except NotFound as error:
            raise UsageError(
                f"{self._connection.api_url} shows this token no repository {self._connection.repo}. "
                "Correct LOOPBOT_REPO or LOOPBOT_API_URL, or give the token access to the repository."
            ) from error

    def default_branch(self) -> str:
        return self._repository.default_branch

    def remote(self) -> Remote:
        return Remote(self._repository.clone_url, "x-access-token", self._connection.token)

    def login(self) -> str:
        if not self._login:
            try:
                self._login = self._client.get("/user", payloads.User).login
            except Refused as refusal:
                if status_of(refusal) != 403:
                    raise
                self._login = payloads.ACTIONS_LOGIN  # a job's token may not ask who it is
        return self._login

    def can_write(self, user: str) -> bool:
        if not user or user.endswith("[bot]"):
            return False
        if user not in self._writers:
            path = f"{self._repo}/collaborators/{segment(user)}/permission"
            try:
                self._writers[user] = self._client.get(path, payloads.Permission).permission in (
                    "admin",
                    "write",
                )
            except NotFound:
                self._writers[user] = False
        return self._writers[user]

    def changed(self, since: float) -> list[Thread]:
        # GitHub counts whole seconds, and promises only what changed after the one that it is given.
        second = int(since)
        window = {"since": clock.iso(second - 1)} if second > 1 else {}
        # Newest first: a thread that changes between two pages then pushes none of the others out of sight.
        threads = self._threads(state="all", sort="updated", direction="desc", **window)
        return _once_each([thread for thread in threads if thread.updated >= second])

    def requested(self, label: str) -> list[Thread]:
        threads = self._threads(state="open", labels=label)
        if not self.login().endswith("[bot]"):  # an app cannot be assigned
            threads += self._threads(state="open", assignee=self.login())
        return _once_each([thread for thread in threads if thread.ref.kind == "issue"])

    def _threads(self, **query: str) -> list[Thread]:
        return [
            issue.thread() for issue in self._client.get_all(f"{self._repo}/issues", payloads.Issue, **query)
        ]

    def requesters(self, issue: Thread, label: str) -> list[str]:
        labeller = assigner = ""
        for event in self._client.get_all(f"{self._repo}/issues/{issue.ref.number}/events", payloads.Event):
            if event.label and _same(event.label.name, label):
                labeller = name_of(event.actor) if event.event == "labeled" else ""
            elif event.assignee and _same(event.assignee.login, self.login()):
                # In this list, the `actor` of an assignment can be the assignee.
                assigner = name_of(event.assigner) if event.event == "assigned" else ""
        if not any(_same(name, label) for name in issue.labels):
            labeller = ""  # a label that is renamed or deleted leaves no event
        return list(dict.fromkeys(filter(None, (labeller, assigner))))

    def comments(self, ref: Ref) -> list[Comment]:
        plain = self._client.get_all(f"{self._repo}/issues/{ref.number}/comments", payloads.IssueComment)
        comments = [entry.comment() for entry in plain]
        if ref.kind == "pull":
            comments += self._review_comments(f"{self._repo}/pulls/{ref.number}")
        return sorted((each for each in comments if each.body.strip()), key=lambda each: each.created)

    def _review_comments(self, pull_path: str) -> list[Comment]:
        # Notes first, so that the review of every note is in the second list.
        notes = self._client.get_all(f"{pull_path}/comments", payloads.InlineNote)
        reviews = self._client.get_all(f"{pull_path}/reviews", payloads.Review)
        submitted = {review.id: review.submitted_at for review in reviews}
        comments = [review.comment(review.submitted_at) for review in reviews if review.submitted_at]
        for note in notes:
            if moment := submitted.get(note.pull_request_review_id or 0, note.created_at):
                comments.append(note.comment(moment))
        return comments

    def comment(self, ref: Ref, body: str) -> None:
        self._client.send("POST", f"{self._repo}/issues/{ref.number}/comments", body=body)

    def open_issue(self, title: str, body: str) -> int:
        return self._client.write(
            "POST", f"{self._repo}/issues", payloads.Issue, title=title, body=body
        ).number

    def close(self, ref: Ref) -> None:
        if ref.kind == "issue":
            self._client.send("PATCH", f"{self._repo}/issues/{ref.number}", state="closed")
        elif self.pull(ref.number).state == "open":
            self._client.send("PATCH", f"{self._repo}/pulls/{ref.number}", state="closed")

    def pull(self, number: int) -> Pull:
        return self._client.get(f"{self._repo}/pulls/{number}", payloads.PullRequest).pull()

    def find_pull(self, branch: str) -> Pull | None:
        head = f"{self._connection.repo.partition('/')[0]}:{branch}"
        listed = self._client.get_all(f"{self._repo}/pulls", payloads.PullRequest, state="all", head=head)
        own = [pull for entry in listed if (pull := entry.pull()).branch == branch and not pull.fork]
        return max(own, key=lambda pull: (pull.state == "open", pull.number), default=None)

    def open_pull(self, branch: str, base: str, title: str, body: str, draft: bool) -> Pull:
        fields = {"head": branch, "base": base, "title": title, "body": body, "draft": draft}
        try:
            return self._client.write("POST", f"{self._repo}/pulls", payloads.PullRequest, **fields).pull()
        except Refused as refusal:
            if draft and "draft pull requests are not supported" in str(refusal).lower():
                return self.open_pull(branch, base, title, body, draft=False)
            link = f"{self._repository.html_url}/compare/{quote(base)}...{quote(branch)}?expand=1"
            remedy = f" {doctor.ALLOW_PULLS}" if status_of(refusal) == 403 else ""
            raise Refused(f"{refusal}{remedy} To open the pull request by hand: {link}") from refusal

    def update_pull(self, number: int, title: str, body: str, draft: bool) -> None:
        pull = self._client.write(
            "PATCH", f"{self._repo}/pulls/{number}", payloads.PullRequest, title=title, body=body
        )
        if pull.state != "open" or pull.draft == draft:
            return
        change = "convertPullRequestToDraft" if draft else "markPullRequestReadyForReview"
        mutation = f"mutation($id: ID!) {{ {change}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}"
        try:
            self._client.mutate(mutation, id=pull.node_id)
        except Refused:
            # Some plans have no drafts and some tokens may not make one. The body says what is pending.
            if not draft:
                raise

    def set_status(self, commit: str, state: StatusState, description: str) -> None:
        text = FOUR_BYTE_CHARACTER.sub("", description)[:STATUS_CHARACTERS]
        path = f"{self._repo}/statuses/{commit}"
        self._client.send("POST", path, state=state, context=STATUS_CONTEXT, description=text)

    def checks(self, commit: str) -> list[Check]:
        path = f"{self._repo}/commits/{commit}"
        status_pages = self._client.pages(f"{path}/status", payloads.Statuses)
        run_pages = self._client.pages(f"{path}/check-runs", payloads.CheckRuns, filter="latest")
        statuses = [status for page in status_pages for status in page.statuses]
        runs = sorted((run for page in run_pages for run in page.check_runs), key=lambda run: run.id)
        # Two workflows may each have a job of one name, so a newer run replaces only a cancelled one.
        newest = {run.name: run for run in runs}
        current = [run for run in runs if run.conclusion != "cancelled" or run is newest[run.name]]
        return [
            *(status.check() for status in statuses if not _same(status.context, STATUS_CONTEXT)),
            *(run.check() for run in current if not OWN_JOB.fullmatch(run.name)),
        ]

    def log_tail(self, check: Check) -> str:
        log = LOG_TIMESTAMP.sub(b"", self._job_log(check.log_id)) if check.log_id else b""
        if failure := LOG_UP_TO_LAST_ERROR.match(log):
            log = failure[0]
        return (log or check.summary.encode())[-LOG_TAIL_BYTES:].decode(errors="replace")

    def _job_log(self, job: str) -> bytes:
        try:
            return self._client.download_tail(f"{self._repo}/actions/jobs/{job}/logs", LOG_WINDOW_BYTES)
        except ServiceError:  # expired, closed to the token, or on a host that the runner cannot reach
            return b""

    def dispatch(self) -> bool:
        if not self._connection.workflow:
            return False
        path = f"{self._repo}/actions/workflows/{segment(self._connection.workflow)}/dispatches"
        try:
            self._client.send("POST", path, ref=self.default_branch())
        except Refused:  # the workflow has no `workflow_dispatch`, or the token no `actions: write`
            return False
        return True

    def diagnose(self, label: str, branches: list[str]) -> list[Diagnosis]:
        return doctor.diagnose(self._client, self._repository, self.login(), label, branches)


def _same(name: str, other: str) -> bool:
    """GitHub ignores case in logins, labels and status contexts."""
    return name.lower() == other.lower()


def _once_each(threads: list[Thread]) -> list[Thread]:
    return list({thread.ref: thread for thread in threads}.values())
