"""Gitea."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from urllib.parse import quote

from msgspec.structs import replace

from loopbot.core import clock
from loopbot.core.errors import Forbidden, NotFound, Refused, ServiceError, UsageError
from loopbot.core.threads import Check, Comment, Place, Pull, Ref, Remote, Thread
from loopbot.forge.gitea import doctor, images, merging, payloads, reviewers, rules
from loopbot.forge.gitea.client import Client
from loopbot.forge.gitea.payloads import Event, InlineNote, PullRequest, Review, Status, note_in, pull_title
from loopbot.forge.hosted import Hosted, once_each, open_or_newest
from loopbot.forge.http import remembered, segment, status_of
from loopbot.forge.payloads import Issue, Label, User, identity, name_of, same
from loopbot.forge.places import not_the_head, require_in_diff
from loopbot.forge.protocol import LOG_TAIL_BYTES, STATUS_CONTEXT

# loopbot's status, or its job, which Actions reports as "workflow / job (matrix) (event)".
_OWN_CHECK = re.compile(rf"{STATUS_CONTEXT}|.* / loopbot( \(.*\))?")
_OPEN_PAGES = 4  # how far `find_pull` looks among the open ones


class Gitea(Hosted[Client]):
    name = "gitea"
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
    lock_field = "is_locked"

    def picture_url(self, commit: str, path: str) -> str:
        return f"{self._client.repository().html_url}/raw/commit/{commit}/{path}"

    def default_branch(self) -> str:
        return self._client.repository().default_branch

    def remote(self) -> Remote:
        return Remote(f"{self._client.web_url}.git", "loopbot", self._connection.token)  # any name will do

    @remembered
    def login(self) -> str:
        try:
            return self._connection.login or self._client.account().login
        except Refused as error:
            remedy = "Give the token the scope read:user, or set LOOPBOT_LOGIN."
            raise UsageError(error.reason, f"{error.remedy} {remedy}") from error

    def _author(self) -> str:
        """Gitea does not show an account its own no-reply address."""
        account = self._client.account()
        return identity(account.full_name.strip() or account.login, account.email)

    @remembered
    def can_write(self, user: str) -> bool:
        """No one request says so, and what cannot be shown is denied."""
        if not user or user.lower() not in self._assignable():
            return False
        # Those who can be assigned are exactly the writers, unless a read-only team adds its members.
        return all(team.writes for team in self._client.teams()) or self._vouched_for(segment(user.lower()))

    @remembered
    def _assignable(self) -> set[str]:
        return {user.login.lower() for user in self._client.get("assignees", list[User])}

    def _vouched_for(self, name: str) -> bool:
        repository, ask = self._client.repository(), partial(self._client.find, none_if=Refused)
        if ask(f"/users/{name}/orgs/{repository.owner.login}/permissions", bool, key="is_owner"):
            return True
        # This is right about collaborators, but shows a team's writers as readers.
        path = f"collaborators/{name}/permission"
        if repository.permissions.admin and ask(path, str, key="permission") in payloads.WRITING:
            return True
        teams = [team for team in self._client.teams() if team.writes]
        return any(ask(f"/teams/{team.id}/members/{name}", User) for team in teams)

    def changed(self, since: float) -> list[Thread]:
        return _threads(self._client.get_all("issues", Issue, state="all", since=clock.iso(since)))

    def requested(self, label: str) -> list[Thread]:
        found = self._client.get_all("issues", Issue, state="open", type="issues", assigned_by=self.login())
        for page in self._client.pages("issues", Issue, state="open", type="issues", labels=label):
            labelled = [issue for issue in page if Label(label) in (issue.labels or [])]
            if not labelled:  # for a label that the repository lacks, Gitea lists every issue
                break
            found += labelled
        return _threads(found)

    def requesters(self, issue: Thread, label: str) -> list[str]:
        bot = self.login().lower()
        labeller = assigner = ""
        for event in self._timeline(issue.ref):
            if event.type == "label" and event.label == Label(label):
                labeller = name_of(event.user) if event.body and label in issue.labels else ""
            elif event.type == "assignees" and name_of(event.assignee).lower() == bot:
                stands = not event.removed_assignee and name_of(event.assignee) in issue.assignees
                assigner = name_of(event.user) if stands else ""
        return [name for name in (labeller, assigner) if name]

    def comments(self, ref: Ref) -> list[Comment]:
        timeline = self._timeline(ref)
        found = [event.comment("comment") for event in timeline if event.type == "comment"]
        submissions = {event.review_id: event for event in timeline if event.type == "review"}
        if submissions:
            found += self._reviews(ref, submissions)
        found.sort(key=lambda comment: (comment.created, int(comment.id)))
        return [comment for comment in found if comment.body.strip()]

    def _reply(self, ref: Ref, discussion: str, body: str) -> None:
        """The API has no reply. But a review that only comments changes nobody's verdict."""
        self._say(ref, f"pulls/{ref.number}/reviews", event="COMMENT", comments=[note_in(discussion, body)])

    def note(self, ref: Ref, body: str, place: Place) -> None:
        """Gitea takes any path and line, reads them at the head, and fails on a commit that it lacks."""
        if self._own_head(ref.number) != place.commit:
            raise not_the_head(place)
        require_in_diff(self._client.get(f"pulls/{ref.number}.diff", bytes), place)
        path = f"pulls/{ref.number}/reviews"
        note = {"path": place.path, "new_position": place.line, "body": body}
        try:
            self._say(ref, path, event="COMMENT", commit_id=place.commit, comments=[note])
        except ServiceError as error:
            if status_of(error) == 500:
                with suppress(ServiceError):
                    self._discard_draft(path, body)
            raise

    def _discard_draft(self, reviews_path: str, body: str) -> None:
        """A review that fails halfway stays pending, and can make the account's later ones fail too."""
        for review in self._client.get_all(reviews_path, Review):
            if review.state == "PENDING" and same(name_of(review.user), self.login()):
                notes = self._client.get(f"{reviews_path}/{review.id}/comments", list[InlineNote])
                if all(note.body == body for note in notes):  # or it is the draft of the token's owner
                    self._client.send("DELETE", f"{reviews_path}/{review.id}")

    def close(self, ref: Ref) -> None:
        if self._client.get(self._path(ref), Issue).state == "open":
            self._client.send("PATCH", self._path(ref), state="closed")

    def pull(self, number: int) -> Pull:
        return self._with_merged_head(self._client.get(f"pulls/{number}", PullRequest).pull())

    def find_pull(self, branch: str) -> Pull | None:
        """Gitea's lists cannot be filtered by branch, so only their most recently changed are read."""
        for pull in self._recent_pulls("open", _OPEN_PAGES):
            if pull.branch == branch and not pull.fork:
                return pull
        # This finds one of any age, but needs the base, and of several may answer with the oldest.
        by_name = self._client.find(f"pulls/{segment(self.default_branch())}/{quote(branch)}", PullRequest)
        named = [by_name.pull()] if by_name else []
        found = open_or_newest([*self._recent_pulls("closed", 1), *named], branch)
        return self._with_merged_head(found) if found else None

    def _open_pulls(self) -> Iterator[Pull]:
        return self._recent_pulls("open", None)

    def has_pull_into(self, branch: str) -> bool:
        return any(pull.base == branch for pull in self._recent_pulls("open", _OPEN_PAGES))

    def open_pull(self, branch: str, base: str, title: str, body: str, draft: bool) -> Pull:
        fields = {"head": branch, "base": base, "title": pull_title(title, draft), "body": body}
        try:
            return self._client.write("POST", "pulls", PullRequest, **fields).pull()
        except Refused as refusal:
            link = f"{self._client.repository().html_url}/compare/{quote(base)}...{quote(branch)}"
            if not self._refuses_every_pull(refusal):
                raise Refused(refusal.reason, f"To open it by hand: {link}") from refusal
            raise Forbidden(
                refusal.reason,
                "LOOPBOT_TOKEN must be a bot account's, with write access and the scope write:repository, "
                "and the repository must not be archived, and have Pull Requests on in its settings. "
                f"To open it by hand: {link}",
            ) from refusal

    def update_pull(self, number: int, title: str, body: str, draft: bool) -> None:
        self._client.send("PATCH", f"pulls/{number}", title=pull_title(title, draft), body=body)

    def only_rebases(self, base: str) -> bool:
        return merging.best_style(self._client, is_current=True).startswith("rebase")

    def _labels(self) -> list[str]:
        return list(self._client.labels())

    def _add_labels(self, number: int, names: list[str]) -> None:
        """By id, since not every version finds an organisation's label by its name."""
        ids = [self._client.labels()[name] for name in names]
        self._client.send("POST", f"issues/{number}/labels", labels=ids)

    def checks(self, commit: str) -> list[Check]:
        statuses = self._client.get_all(f"commits/{commit}/status", Status, key="statuses")
        return [status.check() for status in statuses if not _OWN_CHECK.fullmatch(status.context)]

    def log_tail(self, check: Check) -> str:
        # The API wants a job's id, which only the owner may list. The web page serves public logs only.
        if check.log_id:
            with suppress(ServiceError):
                log = self._client.download(f"{check.log_id}/logs")
                return log[-LOG_TAIL_BYTES:].decode(errors="replace")
        return check.summary

    def _recent_pulls(self, state: str, most_pages: int | None) -> Iterator[Pull]:
        pages = self._client.pages("pulls", PullRequest, state=state, sort="recentupdate")
        with suppress(NotFound):  # they are turned off, which `open_pull` will say
            yield from (entry.pull() for page in islice(pages, most_pages) for entry in page)

    def _refuses_every_pull(self, refusal: Refused) -> bool:
        if isinstance(refusal, NotFound):  # as for a missing branch, but then they can still be listed
            return self._client.find("pulls?limit=1", bytes) is None
        return status_of(refusal) in (403, 423)  # 423: the repository is archived

    def _timeline(self, ref: Ref) -> list[Event]:
        return self._client.get(f"{self._path(ref)}/timeline", list[Event])

    def _reviews(self, ref: Ref, submissions: dict[int, Event]) -> Iterator[Comment]:
        """A review's `submitted_at` is when its draft began, so the time comes from the timeline."""
        path = f"pulls/{ref.number}/reviews"
        for review in self._client.get_all(path, Review):
            event = submissions.get(review.id)
            if not event or review.state == "PENDING":
                continue
            yield event.comment("approval" if review.state == "APPROVED" else "review")
            if review.comments_count:
                for note in self._client.get(f"{path}/{review.id}/comments", list[InlineNote]):
                    comment = note.comment("inline", submitted=event.created_at)
                    line = note.position or note.original_position
                    yield replace(comment, path=note.path, line=line, discussion=note.discussion)

    def _with_merged_head(self, pull: Pull) -> Pull:
        """After a merge `head` goes on following the branch, while the pull request's own ref stays."""
        return replace(pull, head=self._own_head(pull.number)) if pull.state == "merged" else pull

    def _own_head(self, number: int) -> str:
        return self._client.get(f"git/refs/pull/{number}/head", list[payloads.GitRef])[0].object["sha"]


def _threads(issues: list[Issue]) -> list[Thread]:
    return once_each(issue.thread() for issue in sorted(issues, key=lambda issue: issue.number))
