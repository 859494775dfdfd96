"""GitLab, on GitLab.com or self-managed, through its REST API."""

import re
from contextlib import suppress
from functools import cached_property
from urllib.parse import urlencode

from loopbot.core import clock
from loopbot.core.errors import NotFound, Refused, UsageError
from loopbot.core.threads import Check, Comment, Diagnosis, Pull, Ref, Remote, Thread
from loopbot.forge.gitlab.client import Client
from loopbot.forge.gitlab.doctor import Doctor
from loopbot.forge.gitlab.payloads import (
    DEVELOPER,
    TOUCH_SECONDS,
    Ignored,
    Issue,
    Label,
    LabelEvent,
    Member,
    MergeRequest,
    Note,
    Project,
    Status,
    User,
    name_of,
)
from loopbot.forge.gitlab.text import defused, newly_assigned, one_line, plain_log, pull_title
from loopbot.forge.protocol import LOG_TAIL_BYTES, STATUS_CONTEXT, Connection, StatusState

# A `pending` status keeps its pipeline running, and with "Pipelines must succeed" nobody could merge
# until loopbot changed its mind. `skipped` claims no success and holds nothing up.
_STATES = {"success": "success", "pending": "skipped", "failure": "failed"}
_OWN_JOB = re.compile(rf"{STATUS_CONTEXT}(?: \d+/\d+|: \[.*\])?")  # alone, `parallel` or in a matrix
_ACCESS_TOKEN_USER = re.compile(r"(?:project|group)_\d+_bot.*")
# In this order, a thread that changes while the pages are read pushes no other out of sight.
_OLDEST_FIRST = {"order_by": "created_at", "sort": "asc"}


class GitLab:
    name = "gitlab"

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._client = Client(connection)
        self._root = self._client.project
        self._levels: dict[str, int] = {}

    def default_branch(self) -> str:
        if not self._project.default_branch:
            raise UsageError(
                f"GitLab shows no default branch in {self._connection.repo}. "
                "Push a first commit, and give the account of LOOPBOT_TOKEN the Developer role."
            )
        return self._project.default_branch

    def remote(self) -> Remote:
        return Remote(self._project.http_url_to_repo, "oauth2", self._connection.token)

    def login(self) -> str:
        return self._connection.login or self._account.username

    def can_write(self, user: str) -> bool:
        return bool(user) and not _ACCESS_TOKEN_USER.fullmatch(user) and self._level(user) >= DEVELOPER

    def changed(self, since: float) -> list[Thread]:
        query = {"updated_after": clock.iso(max(0, since - TOUCH_SECONDS))}
        threads = _threads([*self._issues(**query), *self._merge_requests(**query)])
        return [thread for thread in threads if thread.updated >= since]

    def requested(self, label: str) -> list[Thread]:
        # GitLab reads the names None and Any as wildcards, and a comma as a list.
        labelled = [issue for issue in self._issues(state="opened", labels=label) if label in issue.labels]
        return _threads(labelled + self._issues(state="opened", assignee_username=self.login()))

    def requesters(self, issue: Thread, label: str) -> list[str]:
        people: list[User | None] = []
        if label in issue.labels:
            events = self._client.get_all(f"{self._path(issue.ref)}/resource_label_events", list[LabelEvent])
            events.sort(key=lambda event: event.id)
            people += [each.user for each in events if (each.action, each.label) == ("add", Label(label))][
                -1:
            ]
        if (bot := self.login()) in issue.assignees:
            notes = self._notes(issue.ref)
            people += [note.author for note in notes if note.system and bot in newly_assigned(note.body)][-1:]
        return [name_of(person) for person in people]

    def comments(self, ref: Ref) -> list[Comment]:
        return [note.comment() for note in self._notes(ref) if note.in_conversation]

    def comment(self, ref: Ref, body: str) -> None:
        self._client.write("POST", f"{self._path(ref)}/notes", Ignored, body=defused(body))

    def open_issue(self, title: str, body: str) -> int:
        text = {"title": one_line(title), "description": defused(body)}
        return self._client.write("POST", f"{self._root}/issues", Issue, **text).iid

    def close(self, ref: Ref) -> None:
        if self._client.get(self._path(ref), Issue).state == "opened":
            self._client.write("PUT", self._path(ref), Ignored, state_event="close")

    def pull(self, number: int) -> Pull:
        return self._client.get(self._path(Ref("pull", number)), MergeRequest).pull()

    def find_pull(self, branch: str) -> Pull | None:
        pulls = [request.pull() for request in self._merge_requests(source_branch=branch)]
        ours = [pull for pull in pulls if not pull.fork]
        return max(ours, key=lambda pull: (pull.state == "open", pull.number), default=None)

    def open_pull(self, branch: str, base: str, title: str, body: str, draft: bool) -> Pull:
        branches = {"source_branch": branch, "target_branch": base}
        text = {"title": pull_title(title, draft), "description": defused(body)}
        try:
            opened = self._client.write(
                "POST", f"{self._root}/merge_requests", MergeRequest, **branches, **text
            )
        except Refused as refusal:
            form = urlencode({f"merge_request[{key}]": name for key, name in branches.items()})
            raise Refused(
                f"{refusal} To open merge requests, loopbot needs the Developer role, and Merge requests "
                "turned on under Settings > General > Visibility, project features, permissions. "
                f"Open this one by hand: {self._project.web_url}/-/merge_requests/new?{form}"
            ) from refusal
        return opened.pull()

    def update_pull(self, number: int, title: str, body: str, draft: bool) -> None:
        text = {"title": pull_title(title, draft), "description": defused(body)}
        self._client.write("PUT", self._path(Ref("pull", number)), Ignored, **text)

    def set_status(self, commit: str, state: StatusState, description: str) -> None:
        wanted = {"state": _STATES[state], "description": one_line(description)}
        current = self._statuses(commit, name=STATUS_CONTEXT).get(STATUS_CONTEXT)
        if not current or wanted != {"state": current.status, "description": current.description or ""}:
            # With no `ref` it joins the commit's newest pipeline, rather than hide that behind a new one.
            self._client.write(
                "POST", f"{self._root}/statuses/{commit}", Ignored, name=STATUS_CONTEXT, **wanted
            )

    def checks(self, commit: str) -> list[Check]:
        statuses = self._statuses(commit).values()
        return [
            status.check() for status in statuses if status.counts and not _OWN_JOB.fullmatch(status.name)
        ]

    def log_tail(self, check: Check) -> str:
        with suppress(Refused):  # only a job has a log, and it may have been erased
            trace = self._client.get_tail(f"{self._root}/jobs/{check.log_id}/trace", LOG_TAIL_BYTES)
            return plain_log(trace) or check.summary
        return check.summary

    def dispatch(self) -> bool:
        if not self._connection.workflow:
            return False
        try:
            self._client.write("POST", f"{self._root}/pipeline", Ignored, ref=self.default_branch())
        except Refused:  # the branch is protected against the bot, or no job runs for the source `api`
            return False
        return True

    def diagnose(self, label: str, branches: list[str]) -> list[Diagnosis]:
        doctor = Doctor(self._client, self._project, self._account, self._level(self._account.username))
        return doctor.examine(label, branches)

    @cached_property
    def _project(self) -> Project:
        return self._client.get(self._root, Project)

    @cached_property
    def _account(self) -> User:
        return self._client.get("/user", User)

    def _level(self, name: str) -> int:
        """The role in effect, whether it is direct, inherited from a group or shared with one."""
        if name not in self._levels:
            level = 0
            for user in self._client.get("/users", list[User], username=name):
                with suppress(NotFound):
                    level = self._client.get(f"{self._root}/members/all/{user.id}", Member).level
            self._levels[name] = level
        return self._levels[name]

    def _path(self, ref: Ref) -> str:
        return f"{self._root}/{'issues' if ref.kind == 'issue' else 'merge_requests'}/{ref.number}"

    def _issues(self, **query: str) -> list[Issue]:
        return self._client.get_all(f"{self._root}/issues", list[Issue], **query, **_OLDEST_FIRST)

    def _merge_requests(self, **query: str) -> list[MergeRequest]:
        return self._client.get_all(
            f"{self._root}/merge_requests", list[MergeRequest], **query, **_OLDEST_FIRST
        )

    def _notes(self, ref: Ref) -> list[Note]:
        return self._client.get_all(f"{self._path(ref)}/notes", list[Note], **_OLDEST_FIRST)

    def _statuses(self, commit: str, **query: str) -> dict[str, Status]:
        """The newest of each name, over all of the commit's pipelines."""
        found = self._client.get_all(
            f"{self._root}/repository/commits/{commit}/statuses", list[Status], **query
        )
        return {status.name: status for status in sorted(found, key=lambda status: status.id)}


def _threads(found: list[Issue]) -> list[Thread]:
    return list({thread.ref: thread for thread in (each.thread() for each in found)}.values())
