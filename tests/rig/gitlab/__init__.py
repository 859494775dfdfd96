"""The fake GitLab as its people use it. `writer` has a role only through the project's group."""

import functools
import secrets
from contextlib import contextmanager

from msgspec.structs import replace

from loopbot.core.threads import Ref
from loopbot.forge.gitlab import GitLab
from loopbot.forge.protocol import STATUS_CONTEXT, Connection
from tests.rig.gitlab.api import FakeGitLab
from tests.rig.gitlab.project import DRAFT
from tests.rig.site import Seen

KINDS = {"issue": "issues", "pull": "merge_requests"}


@contextmanager
def open_site(folder, default_branch="main", **options):
    """Options: `repo`, a path with any number of groups, and `sub_path`, as in /gitlab."""
    with FakeGitLab(folder, default_branch, **options) as server:
        yield GitLabSite(server)


def locked(method):
    @functools.wraps(method)
    def between_requests(self, *args, **kwargs):
        with self.server.lock:
            return method(self, *args, **kwargs)

    return between_requests


class GitLabSite:
    name = "gitlab"
    bot = "loopbot"

    def __init__(self, server):
        self.server = server
        self.project = server.project
        self.clone_url = server.clone_url("dummy-gitlab-operator")
        self.connection = Connection(
            api_url=server.url + server.prefix, repo=server.repo, token="dummy-gitlab-loopbot"
        )
        self.env = {
            "LOOPBOT_FORGE": self.name,
            "LOOPBOT_API_URL": self.connection.api_url,
            "LOOPBOT_REPO": self.connection.repo,
            "LOOPBOT_TOKEN": self.connection.token,
        }

    def forge(self, **changes):
        return GitLab(replace(self.connection, **changes))

    def thread(self, ref):
        return self.project.threads[KINDS[ref.kind]][ref.number]

    @locked
    def seed_history(self, count=5000):
        self.project.seed_history(count)

    @locked
    def open_issue(self, user, title, body="", confidential=False):
        return Ref("issue", self.project.create("issues", user, title, body, confidential=confidential).iid)

    @locked
    def edit_issue(self, user, ref, body):
        self.project.describe(user, self.thread(ref), body)
        self.project.record(user, self.thread(ref), "changed the description")

    @locked
    def label(self, user, ref, label="loop"):
        self.project.label(user, self.thread(ref), label)

    @locked
    def assign_bot(self, user, ref):
        self.project.assign(user, self.thread(ref), {*self.thread(ref).assignees, self.bot})

    @locked
    def say(self, user, ref, text, **fields):
        return self.project.say(user, self.thread(ref), text, **fields)

    def review(self, user, ref, text, path=None, line=None):
        """A submitted review's summary is a plain note on GitLab."""
        position = {
            "position_type": "text",
            "old_path": path,
            "new_path": path,
            "old_line": None,
            "new_line": line,
        }
        if user in self.thread(ref).reviewers:
            self.thread(ref).reviewers[user] = "reviewed"
        inline = {"position": position, "discussion": secrets.token_hex(20)} if path else {}
        return self.say(user, ref, text, **inline)

    @locked
    def approve(self, user, ref):
        if user in self.thread(ref).reviewers:
            self.thread(ref).reviewers[user] = "approved"
        self.thread(ref).approvers.add(user)
        self.project.record(user, self.thread(ref), "approved this merge request")

    @locked
    def request_changes(self, user, ref, text):
        """Whoever submits a review becomes a reviewer."""
        self.thread(ref).reviewers[user] = "requested_changes"
        self.thread(ref).approvers.discard(user)
        self.project.say(user, self.thread(ref), text)
        self.project.record(user, self.thread(ref), "requested changes")

    @locked
    def protect(self, branch, checks=(), approvals=0):
        """GitLab names no checks: these stand for the jobs of a pipeline that must succeed."""
        levels = {"push_access_levels": [{"access_level": 40}], "merge_access_levels": [{"access_level": 30}]}
        self.server.protected_branches.append({"name": branch, **levels})
        self.server.required_jobs[branch] = checks
        if approvals:
            self.server.is_premium = True
            self.server.required_approvals[branch] = approvals

    def create_label(self, name):
        self.project.labels.add(name)

    def labels(self, ref):
        return sorted(self.thread(ref).labels)

    @locked
    def reviewers(self, ref):
        return sorted(name for name, state in self.thread(ref).reviewers.items() if state == "unreviewed")

    @locked
    def sub_threads(self, ref):
        by_id = {}
        for note in self.thread(ref).notes:
            if note.discussion:
                by_id.setdefault(note.discussion, []).append((note.author, note.body))
        return list(by_id.values())

    def upload(self, user, ref, data, name="screenshot.png"):
        secret = secrets.token_hex(16)
        self.project.uploads[secret, name] = data
        return f"/uploads/{secret}/{name}"

    @locked
    def inline_notes(self, ref):
        notes = [note for note in self.thread(ref).notes if note.position]
        return [
            (each.author, each.position["new_path"], each.position["new_line"], each.body) for each in notes
        ]

    @locked
    def push_to_fork(self, user, branch, files):
        commit = self.project.forks.push(user, branch, files)
        self.project.follow_branches()
        return commit

    @locked
    def open_pull(self, user, branch, title, fork=False):
        head = self.project.forks.bring_in(user, branch) if fork else self.server.repository.head(branch)
        fields = {"branch": branch, "base": self.server.default_branch, "sha": head}
        request = self.project.create("merge_requests", user, title, fork=fork, **fields)
        return Ref("pull", request.iid)

    @locked
    def merge(self, ref, method="merge", delete_branch=False):
        self.project.merge("operator", self.thread(ref), method, delete_branch)

    @locked
    def close(self, user, ref):
        self.project.move(user, self.thread(ref), "close")

    @locked
    def reopen(self, ref):
        assert self.thread(ref).state == "closed", "only what is closed can be reopened"
        self.project.move("operator", self.thread(ref), "reopen")
        if self.thread(ref).branch in self.server.repository.branches():
            self.project.follow_branches()

    @locked
    def retarget(self, ref, base):
        self.project.retarget("operator", self.thread(ref), base)

    @locked
    def delete_issue(self, ref):
        del self.project.threads["issues"][ref.number]

    @locked
    def delete_comment(self, ref, index):
        self.thread(ref).notes.remove(self._plain_notes(ref)[index])  # which does not count as an update

    @locked
    def lock(self, ref):
        self.thread(ref).discussion_locked = True

    def remove_bot(self):
        del self.server.members[self.bot]

    def archive(self):
        self.server.settings["archived"] = True

    @locked
    def set_check(self, commit, name, state, log=""):
        status = {"passed": "success", "failed": "failed", "pending": "running"}[state]
        self.project.add_status(commit, name, status, trace=log)

    @locked
    def comments(self, ref):
        return [(note.author, note.body) for note in self._plain_notes(ref)]

    def _plain_notes(self, ref):
        return [
            note for note in self.thread(ref).notes if not (note.system or note.position or note.discussion)
        ]

    def issues(self):
        return self._seen("issue")

    def pulls(self):
        return self._seen("pull")

    @locked
    def status(self, commit):
        """A skipped status is how loopbot says pending on GitLab."""
        states = {"success": "success", "skipped": "pending", "failed": "failure"}
        for status in reversed(self.project.statuses):
            if (status.sha, status.name, status.trace) == (commit, STATUS_CONTEXT, None):
                return states[status.status], status.description
        return None

    @locked
    def _seen(self, kind):
        return [
            Seen(
                Ref(kind, thread.iid),
                DRAFT.sub("", thread.title) if thread.draft else thread.title,
                thread.description,
                "open" if thread.state == "opened" else thread.state,
                thread.branch,
                thread.base,
                thread.draft,
            )
            for thread in self.project.threads[KINDS[kind]].values()
        ]
