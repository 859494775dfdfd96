"""A forge as its people use it. Each rig gives a test one fresh repository through this interface.

The people: `operator` owns it, `writer` may push, `reader` may read, `stranger` has no role, and
`loopbot` is the bot. The repository starts with no commits; its default branch is `main` unless
the rig is asked for another.
"""

from dataclasses import dataclass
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

    def open_pull(self, user, branch, title, fork=False) -> Ref:
        """From a branch that is already pushed; with `fork`, from a fork's copy of it."""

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
