"""What GitLab says and is told: the parts of its answers that loopbot reads, and text that it acts on."""

import re
from datetime import timedelta

from msgspec import Struct, field
from msgspec.structs import asdict, replace

from loopbot.core import clock
from loopbot.core.threads import Check, Comment, Place, Pull, Ref, Thread
from loopbot.forge import payloads as common
from loopbot.forge.payloads import Label, check_state

DEVELOPER = 30
TOUCH_SECONDS = 60  # a note does not move its thread's `updated_at` if that is less than this old
LINE_CHARACTERS = 255  # the most that a title or a status description holds

# A command is a word that ends at a space or with its line, so paths in a quoted log are left alone.
_QUICK_ACTION = re.compile(r"^([^\S\n]*)/(?=[\w-]+(?:\s|$))", re.MULTILINE)
_DRAFT = re.compile(r"^(?:(?:draft:|\[draft\]|\(draft\))\s*)+", re.IGNORECASE)


def defused(text: str) -> str:
    """Escapes quick actions, which would run as the bot. Code fences too: text can close one."""
    return _QUICK_ACTION.sub(r"\1\\/", text.replace("\r", "").replace("\0", ""))


def as_line(text: str) -> str:
    line = defused(" ".join(text.split()))
    return line if len(line) <= LINE_CHARACTERS else line[: LINE_CHARACTERS - 1] + "…"


def without_draft(title: str) -> str:
    return _DRAFT.sub("", title.strip())


def pull_title(title: str, draft: bool) -> str:
    """The title's prefix is the API's only way to make a draft, or to end one."""
    return as_line(("Draft: " if draft else "") + without_draft(title))


class User(common.User, kw_only=True):
    login: str = field(name="username")


class Account(User, kw_only=True):
    name: str = ""
    email: str | None = None
    commit_email: str | None = None


class Reviewer(Struct):
    user: User
    state: str


class Member(Struct):
    access_level: int
    state: str
    membership_state: str = "active"  # paid tiers only: `awaiting` a seat

    @property
    def level(self) -> int:
        return self.access_level if self.state == self.membership_state == "active" else 0


class Project(Struct):
    id: int
    path_with_namespace: str
    web_url: str
    http_url_to_repo: str
    default_branch: str | None = None
    archived: bool = False
    issues_access_level: str = "enabled"
    merge_requests_access_level: str = "enabled"
    builds_access_level: str = "enabled"
    merge_pipelines_enabled: bool | None = None
    merge_trains_enabled: bool | None = None
    merge_method: str = "merge"
    squash_option: str = "default_off"

    @property
    def has_trains(self) -> bool:
        return bool(self.merge_trains_enabled and self.merge_pipelines_enabled)


class Issue(common.Issue, kw_only=True):
    number: int = field(name="iid")
    body: str | None = field(name="description")
    user: User | None = field(name="author")
    assignees: list[User]
    confidential: bool = False

    def thread(self) -> Thread:
        """`updated` is the latest moment at which a note may have been added."""
        touched = self.updated_at.timestamp()
        updated = max(touched, min(touched + TOUCH_SECONDS, clock.now()))
        is_open = self.state not in ("closed", "merged")  # `locked` is a merge under way
        return replace(super().thread(), open=is_open, updated=updated, confidential=self.confidential)


class DiffRefs(Struct):
    base_sha: str | None
    start_sha: str | None
    head_sha: str | None

    def position(self, place: Place) -> dict[str, object]:
        """An added line has no `old_line`, yet even a new file has an `old_path`."""
        paths = {"old_path": place.old_path or place.path, "new_path": place.path}
        return {"position_type": "text", **asdict(self), **paths, "new_line": place.line}


class MergeRequest(Issue, kw_only=True):
    web_url: str
    source_branch: str
    target_branch: str
    source_project_id: int | None  # null once a fork is deleted
    target_project_id: int
    sha: str | None
    draft: bool
    reviewers: list[User] | None = None
    diff_refs: DiffRefs | None = None  # in no list, and null until GitLab has worked out the first diff

    def thread(self) -> Thread:
        return replace(super().thread(), ref=Ref("pull", self.number), title=without_draft(self.title))

    def pull(self) -> Pull:
        thread = self.thread()
        return Pull(
            number=self.number,
            url=self.web_url,
            state="open" if thread.open else "merged" if self.state == "merged" else "closed",
            title=thread.title,
            body=thread.body,
            branch=self.source_branch,
            base=self.target_branch,
            head=self.sha or "",
            draft=self.draft,
            fork=self.source_project_id != self.target_project_id,
            author=thread.author,
        )


class Position(Struct):
    new_path: str | None = None
    old_path: str | None = None
    new_line: int | None = None  # null on a removed line, and on a whole file
    old_line: int | None = None


class Note(common.Note, kw_only=True):
    user: User | None = field(name="author")
    system: bool
    internal: bool | None = None
    confidential: bool | None = None  # the older name of `internal`
    resolved: bool | None = None
    position: Position | None = None

    @property
    def in_conversation(self) -> bool:
        is_hidden = self.system or self.internal or self.confidential
        return bool(self.body.strip()) and not is_hidden

    def assigns(self, name: str) -> bool:
        """By "assigned to @a and @b", which GitLab writes in English whatever the locale."""
        match = re.fullmatch(r"assigned to (.+?)(?: and unassigned .*)?", self.body)
        return self.system and match is not None and name in re.findall(r"@([\w.-]+)", match[1])

    def asks(self, name: str) -> bool:
        match = re.fullmatch(r"requested review from (.+?)(?: and removed .*)?", self.body)
        return self.system and match is not None and name in re.findall(r"@([\w.-]+)", match[1])

    def placed_comment(self, discussion: str) -> Comment:
        place = self.position or Position()
        return replace(
            self.comment("inline" if self.position else "comment"),
            # The API has no time of editing, so an emoji reaction reads as an edit too.
            edited=self.updated_at - self.created_at > timedelta(seconds=1),
            path=place.new_path or place.old_path or "",
            line=place.new_line or place.old_line or 0,
            discussion=discussion,
        )


class Discussion(Struct):
    id: str
    individual_note: bool  # a plain comment, and no thread
    notes: list[Note]


class LabelEvent(Struct):
    id: int
    action: str
    user: User | None
    label: Label | None  # null once the label is deleted


class Status(Struct):
    """A job, a trigger job, or a status that another service set."""

    id: int
    name: str
    status: str
    description: str | None = None
    allow_failure: bool = False
    pipeline_id: int | None = None  # older servers do not say

    @property
    def counts(self) -> bool:
        """What was skipped, or may fail, says nothing against a commit. Optional manual jobs may fail."""
        return self.status == "success" or not (self.allow_failure or self.status == "skipped")

    def check(self) -> Check:
        summary = self.description or self.status
        log_id = f"{self.pipeline_id or ''}/{self.id}"
        return Check(name=self.name, state=check_state(self.status), summary=summary, log_id=log_id)


class Pipeline(Struct):
    id: int
    sha: str
    ref: str


class Bridge(Status):
    """A trigger job. It has no log, and fails with the pipeline that it started if it waits for that."""

    downstream_pipeline: Pipeline | None = None
