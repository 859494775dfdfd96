"""A fake GitHub with a real git remote, as its people use it."""

import uuid
from contextlib import contextmanager
from functools import wraps

from loopbot.core.threads import Ref
from loopbot.forge.github import GitHub
from loopbot.forge.protocol import STATUS_CONTEXT, Connection
from tests.rig.fake_server import now
from tests.rig.github.server import BOT_TOKEN, OPERATOR_TOKEN, GitHubServer
from tests.rig.github.state import REPO, CheckRun, Note
from tests.rig.site import Seen

CONCLUSIONS = {"passed": "success", "failed": "failure", "pending": None}
YEAR = 365 * 24 * 3600


@contextmanager
def open_site(folder, default_branch="main", **options):
    """The options are those of `GitHubServer`."""
    with GitHubServer(folder, default_branch, **options) as server:
        yield GitHubSite(server)


def between_requests(action):
    @wraps(action)
    def locked(site, *args, **options):
        with site.server.lock:
            return action(site, *args, **options)

    return locked


class GitHubSite:
    name = "github"

    def __init__(self, server):
        self.server = server
        self.state = server.state
        self.bot = server.bot
        self.clone_url = server.clone_url(OPERATOR_TOKEN)
        self.env = {
            "LOOPBOT_FORGE": self.name,
            "LOOPBOT_API_URL": server.url + server.prefix,
            "LOOPBOT_REPO": REPO,
            "LOOPBOT_TOKEN": BOT_TOKEN,
        }

    def forge(self, **overrides):
        fields = {"api_url": self.env["LOOPBOT_API_URL"], "repo": REPO, "token": BOT_TOKEN}
        return GitHub(Connection(**fields | overrides))

    def thread(self, ref):
        return self.state.issues[ref.number]

    @between_requests
    def seed(self, count):
        """Adds open issues, each with a comment, that were last touched a year ago."""
        then = now() - YEAR
        for index in range(count):
            comment = Note(next(self.state.ids), "stranger", "Me too.", then)
            self.state.open_issue("stranger", f"Old issue {index}", "", updated=then, comments=[comment])

    @between_requests
    def open_issue(self, user, title, body=""):
        return Ref("issue", self.state.open_issue(user, title, body).number)

    @between_requests
    def edit_issue(self, user, ref, body):
        self.thread(ref).change(body=body)

    def label(self, user, ref, label="loop"):
        self.state.labels.add(label)
        self._toggle("labeled", user, ref, "labels", label)

    def unlabel(self, user, ref, label="loop"):
        self._toggle("unlabeled", user, ref, "labels", label)

    def assign_bot(self, user, ref):
        assert self.bot in self.server.roles, "an app cannot be assigned"
        self._toggle("assigned", user, ref, "assignees", self.bot)

    def unassign_bot(self, user, ref):
        self._toggle("unassigned", user, ref, "assignees", self.bot)

    @between_requests
    def _toggle(self, event, user, ref, field, name):
        issue = self.thread(ref)
        before = getattr(issue, field)
        after = sorted({*before} - {name} if event.startswith("un") else {*before, name})
        if after != before:
            issue.events.append((event, user, name))
            issue.change(**{field: after})

    @between_requests
    def say(self, user, ref, text):
        self.state.comment(user, self.thread(ref), text)

    @between_requests
    def review(self, user, ref, text, path=None, line=None, state="COMMENTED"):
        pull = self.thread(ref)
        review = Note(next(self.state.ids), user, "" if path else text, state=state)
        pull.reviews.append(review)
        if state != "PENDING":
            pull.reviewers.discard(user)
        if path:
            pull.notes.append(
                Note(next(self.state.ids), user, text, review=review, path=path, line=line or 1)
            )
        pull.change()

    def approve(self, user, ref):
        self.review(user, ref, "", state="APPROVED")

    def request_changes(self, user, ref, text):
        self.review(user, ref, text, state="CHANGES_REQUESTED")

    @between_requests
    def protect(self, branch, checks=(), approvals=0, up_to_date=False):
        """By a ruleset."""
        required = {
            "required_status_checks": [{"context": name} for name in checks],
            "strict_required_status_checks_policy": up_to_date,
        }
        reviews = {"required_approving_review_count": approvals}
        self.server.rules[branch] = [("pull_request", reviews), ("required_status_checks", required)]
        self.state.keep_out(self.bot, branch)

    def create_label(self, name):
        self.state.labels.add(name)

    def labels(self, ref):
        return sorted(self.thread(ref).labels)

    def reviewers(self, ref):
        return sorted(self.thread(ref).reviewers)

    @between_requests
    def sub_threads(self, ref):
        by_first = {}
        for note in self.thread(ref).notes:
            by_first.setdefault(note.reply_to or note.id, []).append((note.author, note.body))
        return list(by_first.values())

    def upload(self, user, ref, data, name="screenshot.png"):
        key = str(uuid.uuid4())
        self.state.attachments[key] = data
        return f"{self.server.url}/user-attachments/assets/{key}"

    @between_requests
    def inline_notes(self, ref):
        return [(note.author, note.path, note.line, note.body) for note in self.thread(ref).notes]

    @between_requests
    def push_to_fork(self, user, branch, files):
        commit = self.state.forks.push(user, branch, files)
        self.state.follow_branches()
        return commit

    @between_requests
    def open_pull(self, user, branch, title, fork=False):
        return Ref(
            "pull", self.state.open_pull(user, branch, self.server.default_branch, title, fork=fork).number
        )

    @between_requests
    def merge(self, ref, method="merge", delete_branch=False):
        self.state.merge(self.thread(ref), method, delete_branch)

    @between_requests
    def close(self, user, ref):
        if self.thread(ref).state == "open":
            self.thread(ref).change(state="closed")

    @between_requests
    def reopen(self, ref):
        thread = self.thread(ref)
        assert thread.state == "closed", "only what is closed can be reopened"
        assert not thread.branch or thread.branch in self.server.repository.branches(), "its branch is gone"
        thread.change(state="open")

    @between_requests
    def retarget(self, ref, base):
        self.thread(ref).change(base=base)

    @between_requests
    def delete_issue(self, ref):
        self.state.deleted.add(self.state.issues.pop(ref.number).number)

    @between_requests
    def transfer_issue(self, ref):
        """To another repository that the bot may write to. Returns the issue as it stands there."""
        self.state.transferred[ref.number] = self.state.issues.pop(ref.number)
        return self.state.transferred[ref.number]

    @between_requests
    def convert_to_discussion(self, user, ref):
        """Leaves the issue behind, closed and locked. Where GitHub leaves none, it answers as for a deletion."""
        self.thread(ref).events.append(("converted_to_discussion", user, ""))
        self.thread(ref).change(state="closed", locked=True)

    @between_requests
    def enqueue(self, ref):
        """Into the merge queue, until it is dequeued, merged or closed."""
        pull = self.thread(ref)
        assert pull.branch and pull.state == "open" and not pull.draft, (
            "only a ready pull request can be queued"
        )
        pull.change(queued=True)

    @between_requests
    def dequeue(self, ref):
        self.thread(ref).change(queued=False)

    @between_requests
    def delete_comment(self, ref, index):
        del self.thread(ref).comments[index]  # which does not count as an update

    @between_requests
    def lock(self, ref):
        self.thread(ref).change(locked=True)

    def use_fine_grained_token(self, *lacks):
        """`lacks` names permissions as a workflow does, with _ for -."""
        self.server.scopes, self.server.lacks = None, set(lacks)

    def remove_bot(self):
        self.server.roles[self.bot] = "none"

    def archive(self):
        self.server.features["archived"] = True

    @between_requests
    def set_check(self, commit, name, state, log="", **fields):
        """An Actions job. `state` may also be any of GitHub's conclusions; `fields` are a `CheckRun`'s."""
        conclusion = CONCLUSIONS.get(state, state)
        self.state.check_runs.append(CheckRun(next(self.state.ids), commit, name, conclusion, log, **fields))

    @between_requests
    def comments(self, ref):
        return [(note.author, note.body) for note in self.thread(ref).comments]

    def issues(self):
        return self._seen("issue")

    def pulls(self):
        return self._seen("pull")

    @between_requests
    def _seen(self, kind):
        return [
            Seen(
                Ref(kind, each.number), each.title, each.body, each.state, each.branch, each.base, each.draft
            )
            for each in self.state.issues.values()
            if bool(each.branch) == (kind == "pull")
        ]

    @between_requests
    def status(self, commit):
        return self.state.statuses.get(commit, {}).get(STATUS_CONTEXT)
