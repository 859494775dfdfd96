"""The parts of Gitea's answers that loopbot reads, under Gitea's own names."""

from datetime import datetime

from msgspec import Struct


class Complaint(Struct):
    message: str


class User(Struct):
    id: int
    login: str


class Label(Struct):
    name: str


class Rights(Struct):
    admin: bool
    push: bool


class Repository(Struct):
    owner: User
    default_branch: str
    html_url: str
    permissions: Rights
    archived: bool
    has_issues: bool
    has_pull_requests: bool
    has_actions: bool


class Branch(Struct):
    user_can_push: bool


class Issue(Struct):
    number: int
    title: str
    body: str
    state: str
    updated_at: datetime
    user: User | None
    labels: list[Label] | None
    assignees: list[User] | None
    pull_request: dict[str, object] | None


class Event(Struct):
    """An entry of a thread's timeline."""

    id: int
    type: str
    body: str
    created_at: datetime
    updated_at: datetime
    user: User | None
    label: Label | None
    assignee: User | None
    removed_assignee: bool
    review_id: int


class Review(Struct):
    id: int
    state: str
    comments_count: int


class Note(Struct):
    id: int
    body: str
    created_at: datetime
    updated_at: datetime
    user: User | None
    path: str
    position: int
    original_position: int  # set instead of `position` on a removed line


class End(Struct):
    """The head or the base of a pull request."""

    label: str  # the branch's name, which `ref` stops being once the branch is deleted
    sha: str
    repo_id: int


class Pull(Struct):
    number: int
    html_url: str
    title: str
    body: str
    state: str
    merged: bool
    draft: bool
    head: End
    base: End


class Target(Struct):
    sha: str


class GitRef(Struct):
    object: Target


class Status(Struct):
    context: str
    status: str
    description: str
    target_url: str


class Statuses(Struct):
    statuses: list[Status] | None


class Team(Struct):
    id: int
    name: str
    units_map: dict[str, str] | None


class Permission(Struct):
    permission: str


class Membership(Struct):
    is_owner: bool
