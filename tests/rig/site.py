"""A forge as its people use it. Each rig gives a test one fresh repository through this interface.

The people: `operator` owns it, `writer` may push, `reader` may read, `stranger` has no role, and
`loopbot` is the bot. The repository starts with no commits; its default branch is `main` unless
the rig is asked for another.
"""

import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from loopbot.core.threads import Ref


@dataclass
class Seen:
    """An issue or a pull request as a person sees it."""

    ref: Ref
    title: str  # without a draft prefix
    body: str
    state: str  # open, closed or merged
    branch: str = ""
    base: str = ""
    draft: bool = False


class Site(Protocol):
    name: str
    bot: str  # the author of loopbot's comments
    env: dict[str, str]  # LOOPBOT_FORGE, LOOPBOT_API_URL, LOOPBOT_REPO and LOOPBOT_TOKEN
    clone_url: str  # lets the operator push

    def forge(self):
        """A new adapter, connected as the bot."""

    def open_issue(self, user, title, body="") -> Ref: ...

    def edit_issue(self, user, ref, body): ...

    def label(self, user, ref, label="loop"): ...

    def assign_bot(self, user, ref): ...

    def say(self, user, ref, text): ...

    def review(self, user, ref, text, path=None, line=None):
        """A submitted review; with a path, one that holds just this inline note."""

    def request_changes(self, user, ref, text):
        """A review with that verdict. The local forge has no verdicts, so there it is a comment."""

    def protect(self, branch, checks=(), approvals=0):
        """Only on a hosted forge. The bot may not push to the branch, though the operator may.

        A merge by the bot needs these checks to have passed, and this many writers' approvals.
        """

    def push_to_fork(self, user, branch, files) -> str:
        """Commits as `push_files` does, in the user's fork alone. An open pull request follows.

        The fork is made at its first use. The local forge has none, and takes the branch itself.
        """

    def open_pull(self, user, branch, title, fork=False) -> Ref:
        """From a branch that is already pushed; with `fork`, from the user's fork's branch of that name."""

    def inline_notes(self, ref) -> list[tuple[str, str, int, str]]:
        """(author, path, line, body) of a pull request's notes on lines, with replies, oldest first."""

    def merge(self, ref, method="merge", delete_branch=False):
        """As the operator, by merge, squash or rebase. Raises if it conflicts or is a draft."""

    def close(self, user, ref): ...

    def reopen(self, ref):
        """As the operator. Only on a hosted forge, like the next three."""

    def retarget(self, ref, base): ...

    def delete_issue(self, ref): ...

    def delete_comment(self, ref, index):
        """By its place among `comments`."""

    def lock(self, ref):
        """As the operator. Only on a hosted forge, like the next two."""

    def remove_bot(self):
        """Takes its role away. It may still read and comment, as anyone may on a public repository."""

    def archive(self): ...

    def create_label(self, name):
        """Only on a hosted forge, like the next five."""

    def labels(self, ref) -> list[str]:
        """Those on a thread, sorted."""

    def reviewers(self, ref) -> list[str]:
        """Who was asked for a review and has given none since, sorted. A team is `org/team`."""

    def approve(self, user, ref): ...

    def sub_threads(self, ref) -> list[list[tuple[str, str]]]:
        """(author, body) of the notes in each conversation on a line, oldest first."""

    def upload(self, user, ref, data, name="screenshot.png") -> str:
        """Attaches a file to a thread, and returns the link that the forge's editor would write."""

    def set_check(self, commit, name, state, log=""):
        """`state` is passed, failed or pending."""

    def comments(self, ref) -> list[tuple[str, str]]:
        """(author, body) of the thread's plain comments, oldest first."""

    def issues(self) -> list[Seen]:
        """In any state, oldest first."""

    def pulls(self) -> list[Seen]:
        """In any state, oldest first."""

    def status(self, commit) -> tuple[str, str] | None:
        """loopbot's latest (success, pending or failure; description) on the commit."""


def push_files(url, branch, files, upstream, base):
    """Commits on the branch at `url`, or if it is new on `base` at `upstream`. A file of None is deleted."""
    with tempfile.TemporaryDirectory() as folder:

        def git(*arguments):
            done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            return done.stdout.strip()

        git("init")
        git("pull", *((url, branch) if git("ls-remote", url, f"refs/heads/{branch}") else (upstream, base)))
        for path, content in files.items():
            file = Path(folder, path)
            file.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                file.unlink()
            else:
                file.write_bytes(content if isinstance(content, bytes) else content.encode())
        git("add", "--all", "--force")
        git("commit", "--allow-empty", "-m", "chore: by hand")
        git("push", url, f"HEAD:refs/heads/{branch}")
        return git("rev-parse", "HEAD")


class Forks:
    """The users' own copies of a fake forge's repository."""

    def __init__(self, repository, default_branch):
        self._repository, self._default_branch = repository, default_branch

    def _path(self, user):
        path = self._repository.path.with_name(f"{user}-fork.git")
        if not path.exists():
            self._repository.git("clone", "--bare", ".", path)
        return path

    def push(self, user, branch, files):
        return push_files(self._path(user), branch, files, self._repository.path, self._default_branch)

    def bring_in(self, user, branch):
        """Copies the branch's commits to the repository, as a pull request does, and returns the last."""
        self._repository.git("fetch", self._path(user), f"refs/heads/{branch}")
        return self._repository.git("rev-parse", "FETCH_HEAD")


def lines_in_diff(repository, base, head, context):
    """For a fake forge: the numbers of the new lines in each file's hunks, by (old path, new path)."""
    diff = ("--literal-pathspecs", "diff", "--find-renames", f"{base}...{head}")
    fields = iter(repository.git(*diff, "--name-status", "-z").split("\0")[:-1])
    found = {}
    for status in fields:
        old = next(fields)
        new = next(fields) if status.startswith("R") else old
        patch = repository.git(*diff, f"--unified={context}", "--", old, new)
        hunks = re.findall(r"(?m)^@@ \S+ \+(\d+),?(\d*)", patch)
        found[old, new] = {int(first) + step for first, count in hunks for step in range(int(count or 1))}
    return found
