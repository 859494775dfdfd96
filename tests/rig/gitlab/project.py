"""What a GitLab project holds, and what GitLab does of its own accord when people act on it."""

import itertools
import re
from dataclasses import dataclass, field

from loopbot.core import clock
from tests.rig.site import Forks

TOUCH_SECONDS = 60
LOG_PART = 19  # bytes; far fewer than a runner's buffer, so that most tests meet a break
DRAFT = re.compile(r"\A(\[draft\]|\(draft\)|draft:)\s*", re.IGNORECASE)
# Older versions skip code fences and newer ones more, so this runs all that any of them would.
QUICK_ACTION = re.compile(r"(?im)^/(close|reopen|merge|label|title|request_review)(?: (.*))?$\n?")
CLOSING = re.compile(
    r"\b(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?):? +"
    r"((?:(?:issues? +)?#\d+(?: *,? +and +| *,? *))+)",
    re.IGNORECASE,
)


@dataclass
class Note:
    id: int
    author: str
    body: str
    created: float
    updated: float
    system: bool = False
    internal: bool = False
    resolved: bool = False
    position: dict | None = None
    discussion: str = ""  # empty for a plain comment


@dataclass
class Issuable:
    """An issue, or with `branch` a merge request."""

    id: int
    iid: int
    author: str
    title: str
    created: float
    updated: float
    description: str = ""
    state: str = "opened"
    confidential: bool = False
    discussion_locked: bool | None = None  # null until somebody locks it
    labels: list = field(default_factory=list)
    assignees: list = field(default_factory=list)
    reviewers: dict = field(default_factory=dict)  # the state of each one's review
    approvers: set = field(default_factory=set)
    notes: list = field(default_factory=list)
    label_events: list = field(default_factory=list)  # (id, user, action, label)
    branch: str = ""
    base: str = ""
    sha: str = ""
    fork: bool = False
    diff_refs: dict | None = None
    head_pipeline: int | None = None  # the one that must succeed for a merge
    undecided: int = 0  # for so many more reads, it is not known whether it can be merged
    on_train: bool = False

    @property
    def draft(self):
        return bool(self.branch and DRAFT.match(self.title))


@dataclass
class Status:
    id: int
    sha: str
    name: str
    status: str
    pipeline: int
    description: str | None = None
    allow_failure: bool = False
    trace: str | None = None  # only jobs have one
    downstream: int | None = None  # the pipeline that a trigger job started


@dataclass
class Pipeline:
    id: int
    sha: str
    ref: str
    source: str


def stamped(log):
    """A log as the runner writes it unless FF_TIMESTAMPS is off. A long line comes in several parts."""
    parts = [
        b"2026-01-02T03:04:05.678901Z 01O%b%b\n" % (b"+" if start else b" ", line[start : start + LOG_PART])
        for line in log.encode().removesuffix(b"\n").split(b"\n")
        for start in range(0, len(line) or 1, LOG_PART)
    ]
    return b"".join(parts) if log else b""


class Project:
    def __init__(self, repository, default_branch):
        self.repository = repository
        self.default_branch = default_branch
        self.forks = Forks(repository, default_branch)
        self.threads = {"issues": {}, "merge_requests": {}}
        self.labels = set()
        self.uploads = {}  # by (secret, name)
        self.numbers = {kind: itertools.count(1) for kind in self.threads}  # a deleted one's is not reused
        self.pipelines = {}
        self.statuses = []
        self.quick_actions = []  # (user, command) of each one that ran
        self.ids = itertools.count(1001)

    def create(self, kind, user, title, description="", **fields):
        iid, moment = next(self.numbers[kind]), clock.now()
        thread = self.threads[kind][iid] = Issuable(
            next(self.ids), iid, user, title, moment, moment, **fields
        )
        if thread.sha:
            self.renew_diff(thread)
        self.describe(user, thread, description)
        return thread

    def renew_diff(self, request):
        self.repository.git("update-ref", f"refs/merge-requests/{request.iid}/head", request.sha)
        common = self.repository.run("merge-base", f"refs/heads/{request.base}", request.sha).stdout.strip()
        start = self.repository.head(request.base)
        request.diff_refs = {"base_sha": common or None, "start_sha": start, "head_sha": request.sha}

    def describe(self, user, thread, text):
        thread.description = self.run_quick_actions(user, thread, text)
        thread.updated = clock.now()

    def say(self, user, thread, text, **fields):
        """The new note, or None if the text held only quick actions."""
        body = self.run_quick_actions(user, thread, text)
        return self.add_note(user, thread, body, **fields) if body else None

    def add_note(self, user, thread, body, **fields):
        moment = clock.now()
        thread.notes.append(Note(next(self.ids), user, body, moment, moment, **fields))
        if moment - thread.updated > TOUCH_SECONDS:
            thread.updated = moment
        return thread.notes[-1]

    def record(self, user, thread, what):
        self.add_note(user, thread, what, system=True)
        thread.updated = clock.now()

    def run_quick_actions(self, user, thread, text):
        text = text.replace("\r", "")
        for command, argument in QUICK_ACTION.findall(text):
            self.quick_actions.append((user, command.lower()))
            match command.lower():
                case "close" | "reopen" as event:
                    self.move(user, thread, event)
                case "merge" if thread.branch and not thread.draft:
                    self.merge(user, thread)
                case "label":
                    self.label(user, thread, argument.strip('~" '))
                case "title":
                    thread.title = argument
                case "request_review":
                    self.request_review(user, thread, argument.removeprefix("@"))
        return QUICK_ACTION.sub("", text).rstrip()

    def move(self, user, thread, event):
        before, after = {"close": ("opened", "closed"), "reopen": ("closed", "opened")}[event]
        if thread.state == before:
            thread.state = after
            self.record(user, thread, "closed" if event == "close" else "reopened")

    def label(self, user, thread, label, action="add"):
        if (label in thread.labels) != (action == "add"):
            self.labels.add(label)
            thread.labels = sorted({*thread.labels} ^ {label})
            thread.label_events.append((next(self.ids), user, action, label))
            thread.updated = clock.now()

    def assign(self, user, thread, assignees):
        changes = {
            "assigned to": [name for name in assignees if name not in thread.assignees],
            "unassigned": [name for name in thread.assignees if name not in assignees],
        }
        thread.assignees = list(assignees)
        if parts := [f"{verb} @{' and @'.join(names)}" for verb, names in changes.items() if names]:
            self.record(user, thread, " and ".join(parts))

    def request_review(self, user, request, reviewer):
        request.reviewers[reviewer] = "unreviewed"
        self.record(user, request, f"requested review from @{reviewer}")

    def open_requests(self):
        return [request for request in self.threads["merge_requests"].values() if request.state == "opened"]

    def follow_branches(self):
        """An open merge request follows its branch, and closes when that is deleted."""
        requests = self.open_requests()
        heads = self.repository.branches() if requests else {}
        for request in requests:
            branch = request.branch
            head = self.forks.bring_in(request.author, branch) if request.fork else heads.get(branch)
            if not head:
                self.move(request.author, request, "close")
            elif head != request.sha:
                request.sha, request.on_train = head, False
                self.renew_diff(request)
                self.record(request.author, request, "added 1 commit")

    def merge(self, user, request, method="merge", delete_branch=False):
        self.follow_branches()
        assert request.state == "opened" and not request.draft, "405 Method Not Allowed"
        messages = self.repository.messages(request.base, request.sha)
        merging = f"Merge branch '{request.branch}' into '{request.base}'\n\n{request.title}"
        if method == "ff":
            self.repository.git("update-ref", f"refs/heads/{request.base}", request.sha)
        else:
            message = request.title if method == "squash" else merging
            self.repository.merge(request.base, request.sha, method, message)
        request.state = "merged"
        self.record(user, request, "merged")
        if request.base == self.default_branch:
            self.close_mentioned(user, [request.title, request.description, *messages])
        if delete_branch and not request.fork:
            self.repository.delete_branch(request.branch)
            for stacked in self.open_requests():
                if stacked.base == request.branch:
                    stacked.base = request.base
                    self.renew_diff(stacked)
        self.follow_branches()

    def retarget(self, user, request, base):
        self.record(user, request, f"changed target branch from `{request.base}` to `{base}`")
        request.base = base
        self.renew_diff(request)

    def close_mentioned(self, user, texts):
        for references in CLOSING.findall("\n".join(texts)):
            for iid in re.findall(r"#(\d+)", references):
                if issue := self.threads["issues"].get(int(iid)):
                    self.move(user, issue, "close")

    def add_pipeline(self, sha, ref, source="push"):
        number = next(self.ids)
        self.pipelines[number] = Pipeline(number, sha, ref, source)
        return number

    def add_merged_results_pipeline(self, request):
        """It runs on a merge commit that is on no branch."""
        git, ref = self.repository.git, f"refs/merge-requests/{request.iid}/merge"
        tree = git("merge-tree", "--write-tree", request.base, request.sha)
        merged = git("commit-tree", tree, "-p", request.base, "-p", request.sha, "-m", "Merge")
        git("update-ref", ref, merged)
        request.head_pipeline = self.add_pipeline(merged, ref, "merge_request_event")
        return self.pipelines[request.head_pipeline]

    def own_pipelines(self, sha):
        """Oldest first. A child pipeline counts only through its trigger job."""
        return [
            each.id
            for each in self.pipelines.values()
            if each.sha == sha and each.source != "parent_pipeline"
        ]

    def add_outside_status(self, sha, name, status, description):
        """It joins the commit's newest pipeline or makes one, which the branch's merge requests then take."""
        branch = next((name for name, head in self.repository.branches().items() if head == sha), "")
        pipeline = max(self.own_pipelines(sha), default=0) or self.add_pipeline(sha, branch, "external")
        for request in self.open_requests():
            if request.branch == self.pipelines[pipeline].ref:
                request.head_pipeline = pipeline
        return self.add_status(sha, name, status, pipeline=pipeline, description=description)

    def add_status(self, sha, name, status, pipeline=None, **fields):
        pipeline = pipeline or max(self.own_pipelines(sha), default=0) or self.add_pipeline(sha, "")
        self.statuses.append(Status(next(self.ids), sha, name, status, pipeline, **fields))
        return self.statuses[-1]

    def latest_statuses(self, sha):
        """A retry hides the earlier try in its own pipeline, but not those in other pipelines."""
        own = self.own_pipelines(sha)
        return list(
            {(each.pipeline, each.name): each for each in self.statuses if each.pipeline in own}.values()
        )

    def seed_history(self, count, age=30 * 86400):
        """Adds old issues, every other one closed, with a comment each."""
        moment = clock.now() - age
        for number in range(count):
            issue = self.create("issues", "stranger", f"Old issue {number}")
            issue.state = "closed" if number % 2 else "opened"
            issue.notes.append(Note(next(self.ids), "stranger", "Me too.", moment, moment))
            issue.created = issue.updated = moment
