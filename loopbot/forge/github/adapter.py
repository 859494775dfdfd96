"""GitHub and GitHub Enterprise Server."""

import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote, urlsplit

from msgspec.structs import replace

from loopbot.core import clock
from loopbot.core.errors import Forbidden, NotFound, Refused, ServiceError
from loopbot.core.threads import Check, Comment, Place, Pull, Ref, Remote, Thread
from loopbot.forge.github import checks, doctor, images, merging, reviewers, rules
from loopbot.forge.github.client import Client
from loopbot.forge.github.payloads import Account, Event, InlineNote, Issue, PullRequest, Review
from loopbot.forge.hosted import Hosted, once_each, open_or_newest
from loopbot.forge.http import remembered, segment
from loopbot.forge.payloads import Note, identity, name_of, same
from loopbot.forge.protocol import LOG_TAIL_BYTES, STATUS_CONTEXT, StatusState

STATUS_CHARACTERS = 140
FOUR_BYTE_CHARACTER = re.compile("[\U00010000-\U0010ffff]")  # refused in a status
# Refusals of a pull request that come as a 422, yet are about the token and not the branch.
TOKEN_MAY_NOT_OPEN = re.compile("must be a collaborator|not all refs are readable")
LOCK_IN_WORDS = re.compile("is locked|lock prevents")  # a review or an inline note gets a 422 for it
OWN_JOB = re.compile(r"loopbot( \(.*\))?")
LOG_TIMESTAMP = re.compile(rb"^\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)
LOG_UP_TO_LAST_ERROR = re.compile(rb".*^##\[error\][^\n]*", re.MULTILINE | re.DOTALL)


class GitHub(Hosted[Client]):
    name = "github"
    client_type = Client
    examine = staticmethod(doctor.examine)
    rules_for = staticmethod(rules.read)
    signer = staticmethod(rules.signer)
    is_reviewer = staticmethod(reviewers.is_known)
    ask = staticmethod(reviewers.ask)
    objecting = staticmethod(reviewers.objecting)
    land = staticmethod(merging.land)
    terms_for = staticmethod(merging.terms)
    source_of = staticmethod(images.source_of)
    lock_field = "locked"

    def picture_url(self, commit: str, path: str) -> str:
        return f"{self._client.repository().html_url}/blob/{commit}/{path}?raw=true"

    def default_branch(self) -> str:
        return self._client.repository().default_branch

    def remote(self) -> Remote:
        return Remote(self._client.repository().clone_url, "x-access-token", self._connection.token)

    def login(self) -> str:
        return self._client.login()

    def _author(self) -> str:
        account = None if self._connection.login else self._client.account()
        account = account or self._client.get(f"/users/{segment(self.login())}", Account)
        api = urlsplit(self._connection.api_url)
        host = (api.hostname or "").removeprefix("" if api.path.strip("/") else "api.")
        address = f"{account.id}+{account.login}@users.noreply.{host}"
        return identity((account.name or "").strip() or account.login, address)

    @remembered
    def can_write(self, user: str) -> bool:
        if not user or user.endswith("[bot]"):
            return False
        role = self._client.find(f"collaborators/{segment(user)}/permission", str, key="permission")
        return role in ("admin", "write")

    def changed(self, since: float) -> list[Thread]:
        # GitHub counts whole seconds, and promises only what changed after the one that it is given.
        second = int(since)
        window = {"since": clock.iso(second - 1)} if second > 1 else {}
        # Newest first: a thread that changes between two pages then pushes none of the others out of sight.
        threads = self._threads(state="all", sort="updated", direction="desc", **window)
        return once_each(thread for thread in threads if thread.updated >= second)

    def thread(self, ref: Ref) -> Thread:
        issue = self._client.get(self._path(ref), Issue)
        thread = issue.thread()
        # A discussion can leave its issue behind, closed and locked, and then only an event tells.
        if thread.ref.kind == "issue" and (issue.locked or not thread.open):
            events = self._client.get_all(f"{self._path(ref)}/events", Event)
            if any(event.event == "converted_to_discussion" for event in events):
                reason = f"Issue #{ref.number} was converted to a discussion."
                raise NotFound(reason, "Open a new issue for it.")
        return thread

    def requested(self, label: str) -> list[Thread]:
        threads = self._threads(state="open", labels=label)
        if not self.login().endswith("[bot]"):  # an app cannot be assigned
            threads += self._threads(state="open", assignee=self.login())
        return once_each(thread for thread in threads if thread.ref.kind == "issue")

    def _threads(self, **query: str) -> list[Thread]:
        return [issue.thread() for issue in self._client.get_all("issues", Issue, **query)]

    def requesters(self, issue: Thread, label: str) -> list[str]:
        labeller = assigner = ""
        for event in self._client.get_all(f"{self._path(issue.ref)}/events", Event):
            if event.label and same(event.label.name, label):
                labeller = name_of(event.actor) if event.event == "labeled" else ""
            elif event.assignee and same(event.assignee.login, self.login()):
                # In this list, the `actor` of an assignment can be the assignee.
                assigner = name_of(event.assigner) if event.event == "assigned" else ""
        if not any(same(name, label) for name in issue.labels):
            labeller = ""  # a label that is renamed or deleted leaves no event
        return list(dict.fromkeys(filter(None, (labeller, assigner))))

    def comments(self, ref: Ref) -> list[Comment]:
        self._require_issue(ref)
        plain = self._client.get_all(f"{self._path(ref)}/comments", Note)
        comments = [note.comment("comment", "comment-") for note in plain]
        if ref.kind == "pull":
            comments += self._review_comments(f"pulls/{ref.number}")
        return sorted((each for each in comments if each.body.strip()), key=lambda each: each.created)

    def _review_comments(self, pull_path: str) -> list[Comment]:
        # Notes first, so that the review of every note is in the second list.
        notes = self._client.get_all(f"{pull_path}/comments", InlineNote)
        reviews = self._client.get_all(f"{pull_path}/reviews", Review)
        submitted = {review.id: review.submitted_at for review in reviews}
        comments = [review.comment(review.submitted_at) for review in reviews if review.submitted_at]
        for note in notes:
            moment = submitted.get(note.pull_request_review_id or 0, note.created_at)
            if moment:
                comment = note.comment("inline", "inline-", moment)
                line, first = note.line or note.original_line or 0, note.in_reply_to_id or note.id
                comments.append(replace(comment, path=note.path, line=line, discussion=str(first)))
        return comments

    def comment(self, ref: Ref, body: str) -> None:
        self._require_issue(ref)
        super().comment(ref, body)

    def _reply(self, ref: Ref, discussion: str, body: str) -> None:
        self._say(ref, f"pulls/{ref.number}/comments/{segment(discussion)}/replies", body=body)

    def note(self, ref: Ref, body: str, place: Place) -> None:
        where = {"commit_id": place.commit, "path": place.path, "line": place.line, "side": "RIGHT"}
        self._say(ref, f"pulls/{ref.number}/comments", body=body, **where)

    def _may_be_for_a_lock(self, refusal: Refused) -> bool:
        return super()._may_be_for_a_lock(refusal) or bool(LOCK_IN_WORDS.search(refusal.reason))

    def _require_issue(self, ref: Ref) -> None:
        """The comments of an issue that became a discussion may still answer."""
        if ref.kind == "issue":
            self.thread(ref)

    def edit_issue(self, number: int, body: str) -> None:
        self._require_issue(Ref("issue", number))
        super().edit_issue(number, body)

    def close(self, ref: Ref) -> None:
        if ref.kind == "issue":
            if self.thread(ref).open:
                self._client.send("PATCH", self._path(ref), state="closed")
        elif self.pull(ref.number).state == "open":
            self._client.send("PATCH", f"pulls/{ref.number}", state="closed")

    def pull(self, number: int) -> Pull:
        return self._client.get(f"pulls/{number}", PullRequest).pull()

    def find_pull(self, branch: str) -> Pull | None:
        head = f"{self._connection.repo.partition('/')[0]}:{branch}"
        listed = self._client.get_all("pulls", PullRequest, state="all", head=head)
        return open_or_newest((entry.pull() for entry in listed), branch)

    def _open_pulls(self) -> Iterator[Pull]:
        pages = self._client.pages("pulls", PullRequest, state="open", sort="updated", direction="desc")
        return (entry.pull() for page in pages for entry in page)

    def has_pull_into(self, branch: str) -> bool:
        return bool(self._client.get_all("pulls", PullRequest, state="open", base=branch))

    def open_pull(self, branch: str, base: str, title: str, body: str, draft: bool) -> Pull:
        fields = {"head": branch, "base": base, "title": title, "body": body, "draft": draft}
        try:
            return self._client.write("POST", "pulls", PullRequest, **fields).pull()
        except Refused as refusal:
            # GitHub has no code for this, only its own words.
            if draft and "draft pull requests are not supported" in refusal.reason.lower():
                return self.open_pull(branch, base, title, body, draft=False)
            link = f"{self._client.repository().html_url}/compare/{quote(base)}...{quote(branch)}?expand=1"
            by_hand = f"To open the pull request by hand: {link}"
            # The repository has just answered, so a 404 too says that the token may not write.
            if isinstance(refusal, Forbidden | NotFound) or TOKEN_MAY_NOT_OPEN.search(refusal.reason):
                raise Forbidden(refusal.reason, f"{doctor.ALLOW_PULLS} {by_hand}") from refusal
            raise Refused(refusal.reason, f"{refusal.remedy} {by_hand}") from refusal

    def update_pull(self, number: int, title: str, body: str, draft: bool) -> None:
        pull = self._client.write("PATCH", f"pulls/{number}", PullRequest, title=title, body=body)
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

    def only_rebases(self, base: str) -> bool:
        return merging.methods(self._client, base) == ["rebase"]

    def set_status(self, commit: str, state: StatusState, description: str) -> None:
        super().set_status(commit, state, FOUR_BYTE_CHARACTER.sub("", description)[:STATUS_CHARACTERS])

    def checks(self, commit: str) -> list[Check]:
        statuses, runs = checks.statuses(self._client, commit), checks.runs(self._client, commit)
        theirs = [status.check() for status in statuses if not same(status.context, STATUS_CONTEXT)]
        return theirs + [run.check() for run in runs if not OWN_JOB.fullmatch(run.name)]

    def log_tail(self, check: Check) -> str:
        log = b""
        if check.log_id:
            with suppress(ServiceError):  # expired, closed to the token, or on a host that is out of reach
                log = self._client.download(f"actions/jobs/{check.log_id}/logs")
        log = LOG_TIMESTAMP.sub(b"", log)
        if failure := LOG_UP_TO_LAST_ERROR.match(log):
            log = failure[0]
        return (log or check.summary.encode())[-LOG_TAIL_BYTES:].decode(errors="replace")
