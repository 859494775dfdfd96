"""What the fake GitHub remembers of its one repository, and what happens when people act on it."""

import re
from dataclasses import dataclass, field
from itertools import count

from tests.rig.fake_server import Answer, now
from tests.rig.site import Forks

OWNER, REPO = "operator", "operator/demo"
LONGEST_BODY = 65_536
REPO_ID = 1
# As a hook of the git remote. GitHub's own ends the ref's line with "protected branch hook declined".
QUEUE_HOOK = """#!/bin/sh
grep -qxF "$1" queued || exit 0
cat >&2 <<END
error: GH006: Protected branch update failed for $1.
error: A pull request for this branch has been added to a merge queue. Branches that
are queued for merging cannot be updated. To modify this branch, dequeue the
associated pull request.
END
exit 1
"""
RULESET_HOOK = """#!/bin/sh
while read -r old new ref; do
    grep -qxF "$REMOTE_USER $ref" kept-out || continue
    echo "error: GH013: Repository rule violations found for $ref." >&2
    echo "- Changes must be made through a pull request." >&2
    exit 1
done
"""
CLOSING = re.compile(rf"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(?:{REPO})?#(\d+)", re.IGNORECASE)


def invalid(message):
    return Answer(422, {"message": "Validation Failed", "errors": [{"code": "custom", "message": message}]})


def checked(body):
    if len(body or "") > LONGEST_BODY:
        raise invalid(f"body is too long (maximum is {LONGEST_BODY} characters)")
    return body or ""


@dataclass
class Note:
    """A comment, a review (with a state) or an inline note (with a review and a path)."""

    id: int
    author: str | None
    body: str
    created: int = field(default_factory=now)
    updated: int | None = None
    state: str = ""
    review: "Note | None" = None
    path: str = ""
    line: int | None = None
    outdated: bool = False
    reply_to: int | None = None


@dataclass
class Issue:
    """With a branch, a pull request."""

    number: int
    author: str | None
    title: str
    body: str
    state: str = "open"  # or closed, or merged
    locked: bool = False
    updated: int = field(default_factory=now)
    labels: list[str] = field(default_factory=list)
    assignees: list[str] = field(default_factory=list)
    events: list[tuple[str, str, str]] = field(default_factory=list)  # event, who, label or assignee
    comments: list[Note] = field(default_factory=list)
    branch: str = ""
    base: str = ""
    head: str = ""
    draft: bool = False
    fork: bool = False
    queued: bool = False  # to be merged
    undecided: int = 0  # for so many more reads, it is not known whether it can be merged
    reviews: list[Note] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    reviewers: set[str] = field(default_factory=set)  # who is asked now; a team as org/team

    def change(self, **fields):
        vars(self).update(fields, updated=now())
        self.queued &= self.state == "open"


@dataclass
class CheckRun:
    id: int
    commit: str
    name: str
    conclusion: str | None
    log: str = ""
    summary: str | None = None
    app: str = "github-actions"
    suite: int = 1  # for an Actions job, its workflow run
    workflow: int | None = None  # by default, each suite has its own
    event: str = "pull_request"


class State:
    def __init__(self, repository, default_branch):
        self.repository = repository
        self.default_branch = default_branch
        self.forks = Forks(repository, default_branch)
        self.ids = count(1001)
        self.issues = {}
        self.deleted = set()  # numbers, which are never used again
        self.transferred = {}  # by number: the issue, as it stands in the other repository
        self.labels = {"loop"}
        self.statuses = {}  # by commit, then by context: (state, description)
        self.check_runs = []
        self.attachments = {}  # by UUID
        self._scanned = None  # how far the default branch was read for closing keywords

    def open_issue(self, author, title, body, **fields):
        if not title.strip():
            raise invalid("title can't be blank")
        number = len(self.issues) + len(self.deleted) + len(self.transferred) + 1
        self.issues[number] = Issue(number, author, title, checked(body), **fields)
        return self.issues[number]

    def comment(self, author, issue, body):
        if not body.strip():
            raise invalid("Body cannot be blank")
        issue.comments.append(Note(next(self.ids), author, checked(body)))
        issue.change()
        return issue.comments[-1]

    def open_pull(self, author, branch, base, title, body="", draft=False, fork=False):
        branches = self.repository.branches()
        head = self.forks.bring_in(author, branch) if fork else branches.get(branch)
        for side, commit in (("head", head), ("base", branches.get(base))):
            if not commit:
                error = {"resource": "PullRequest", "field": side, "code": "invalid"}
                raise Answer(422, {"message": "Validation Failed", "errors": [error]})
        if any((pull.branch, pull.base, pull.fork) == (branch, base, fork) for pull in self._open_pulls()):
            raise invalid(f"A pull request already exists for {OWNER}:{branch}.")
        if not self.repository.messages(base, head):
            raise invalid(f"No commits between {base} and {branch}")
        pull = self.open_issue(author, title, body, branch=branch, base=base, draft=draft, fork=fork)
        self._move(pull, head)
        return pull

    def merge(self, pull, method, delete_branch):
        assert pull.state == "open" and not pull.draft, (
            "only an open pull request that is ready can be merged"
        )
        if method == "squash":
            parts = [f"{pull.title} (#{pull.number})", *self.repository.messages(pull.base, pull.head)]
        else:
            parts = [f"Merge pull request #{pull.number} from {OWNER}/{pull.branch}", pull.title]
        self.repository.merge(pull.base, pull.head, method, "\n\n".join(parts))
        pull.change(state="merged")
        if pull.base == self.default_branch:
            self._close_named(pull.body)
        if delete_branch:
            self.repository.delete_branch(pull.branch)
            for stacked in self._open_pulls():
                if stacked.base == pull.branch:
                    stacked.change(base=pull.base)
        self.follow_branches()

    def keep_out(self, user, branch):
        """Has the git remote refuse the user's pushes to the branch."""
        with (self.repository.path / "kept-out").open("a") as listed:
            listed.write(f"{user} refs/heads/{branch}\n")
        hook = self.repository.path / "hooks/pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(RULESET_HOOK)
        hook.chmod(0o755)

    def guard_queue(self):
        """Has the git remote refuse pushes to the branches that are queued now."""
        refs = [f"refs/heads/{pull.branch}\n" for pull in self._open_pulls() if pull.queued and not pull.fork]
        hook = self.repository.path / "hooks/update"
        if refs and not hook.exists():
            hook.parent.mkdir(exist_ok=True)
            hook.write_text(QUEUE_HOOK)
            hook.chmod(0o755)
        if hook.exists():
            draft = self.repository.path / "queued.new"  # another push's hook may be reading the list
            draft.write_text("".join(refs))
            draft.replace(draft.with_suffix(""))

    def follow_branches(self):
        branches = self.repository.branches()
        for pull in self._open_pulls():
            head = self.forks.bring_in(pull.author, pull.branch) if pull.fork else branches.get(pull.branch)
            if head is None or pull.base not in branches:
                pull.change(state="closed")
            elif head != pull.head:
                self._move(pull, head)
        tip = branches.get(self.default_branch)
        if tip and tip != self._scanned:
            seen = [f"^{self._scanned}"] if self._scanned else []
            self._close_named(self.repository.git("log", "--format=%B", tip, *seen))
            self._scanned = tip

    def _open_pulls(self):
        return [issue for issue in self.issues.values() if issue.branch and issue.state == "open"]

    def _move(self, pull, head):
        self.repository.git("update-ref", f"refs/pull/{pull.number}/head", head)
        pull.change(head=head)

    def _close_named(self, text):
        for number in CLOSING.findall(text):
            issue = self.issues.get(int(number))
            if issue and issue.state == "open":
                issue.change(state="closed")
