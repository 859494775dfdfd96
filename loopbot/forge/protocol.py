"""What loopbot needs from a forge.

Adapters retry reads within a bounded wait and never repeat a write. They raise only UsageError (a
token or repository that is wrong), ServiceError and their kinds in core/errors.py, each with a remedy.
"""

from collections.abc import Sequence
from typing import Literal, Protocol

from msgspec import Struct

from loopbot.core.threads import Check, Comment, Diagnosis, Needs, Place, Pull, Ref, Remote, Thread

STATUS_CONTEXT = "loopbot"
LOG_TAIL_BYTES = 8_000
MOST_OPEN_PULLS = 200

StatusState = Literal["success", "pending", "failure"]


class Connection(Struct, frozen=True, kw_only=True):
    """How to reach a hosted forge. Every hosted adapter is built from one of these."""

    api_url: str  # the API's root: ends in /api/v1 on Gitea and /api/v4 on GitLab
    repo: str  # owner/name; on GitLab the whole path, with groups
    token: str
    login: str = ""  # the bot's name, for tokens that cannot ask for it
    workflow: str = ""  # the workflow file that `dispatch` starts; empty outside CI


class Forge(Protocol):
    name: str

    def default_branch(self) -> str: ...

    def remote(self) -> Remote: ...

    def login(self) -> str:
        """The name that loopbot's own comments carry."""

    def author(self) -> str:
        """`Name <address>` of the token's account, such that the forge links a commit to it. Empty if unknown."""

    def can_write(self, user: str) -> bool:
        """Whether this person really may push. Apps, deleted users and unknowns may not."""

    def changed(self, since: float) -> list[Thread]:
        """Issues and pull requests, in any state, updated at or after `since`."""

    def thread(self, ref: Ref) -> Thread:
        """Whatever has this number now, which may be of the other kind. NotFound if it was deleted or moved."""

    def requested(self, label: str) -> list[Thread]:
        """Open issues of any age that carry the label or are assigned to the bot."""

    def requesters(self, issue: Thread, label: str) -> list[str]:
        """Who last added the label, and who last assigned the bot, where each still stands."""

    def comments(self, ref: Ref) -> list[Comment]:
        """All of a thread, oldest first; on a pull request, with reviews and inline notes.

        Leaves out system notes, internal notes, unsubmitted reviews and anything without text.
        """

    def comment(self, ref: Ref, body: str) -> None:
        """Raises Locked only if the comment is forbidden and the thread itself says that it is locked."""

    def reply(self, ref: Ref, to: Comment, body: str) -> None:
        """Answer in the comment's own `discussion`. `comments` then lists the answer.

        If it has none, the answer is a plain comment. NotFound if it was deleted.
        """

    def note(self, ref: Ref, body: str, place: Place) -> None:
        """One inline note on a line that the pull request adds, with no verdict. `comments` then lists it.

        Refused if the line is not in the diff, or the commit is not the head; only GitHub takes an earlier
        commit of the pull request. Locked as for `comment`, but Gitea's lock keeps out no note.
        """

    def image(self, url: str, most_bytes: int, by_an_operator: bool) -> bytes:
        """A file that a thread links to. Refused if it is not on the forge's own hosts, or is larger.

        Where a link does not say whose attachment it is, only an operator's gets the use of the token.
        """

    def picture_url(self, commit: str, path: str) -> str:
        """Where whoever may read the repository, and nobody else, sees this file of it."""

    def open_issue(self, title: str, body: str) -> int: ...

    def edit_issue(self, number: int, body: str) -> None:
        """NotFound if it was deleted."""

    def close(self, ref: Ref) -> None:
        """Closing what is already closed or merged does nothing."""

    def pull(self, number: int) -> Pull: ...

    def find_pull(self, branch: str) -> Pull | None:
        """The open pull request from this repository's branch, else its newest in any state."""

    def open_pulls(self) -> list[Pull]:
        """Anyone's, the latest to change first, and at most MOST_OPEN_PULLS."""

    def has_pull_into(self, branch: str) -> bool:
        """Whether an open pull request has this branch as its base."""

    def open_pull(self, branch: str, base: str, title: str, body: str, draft: bool) -> Pull:
        """A refusal names the setting to change and a link that opens the pull request by hand.

        It is Forbidden if every pull request would be refused alike.
        """

    def update_pull(self, number: int, title: str, body: str, draft: bool) -> None: ...

    def retarget(self, number: int, base: str) -> None:
        """Have an open pull request go into this branch."""

    def only_rebases(self, base: str) -> bool:
        """Whether a pull request into this branch can be merged only by replaying its commits."""

    def objectors(self, number: int) -> list[str]:
        """Those whose request for changes still stands."""

    def merge(self, number: int, head: str, is_current: bool) -> bool:
        """Now, under the forge's own rules, and only if the pull request is still at `head`. False if it was queued.

        `is_current` says that `head` holds its base's tip. A forge that can then refuses if the base has moved since.
        Refused gives the forge's reason. One that is merged at that head already is no error.
        """

    def add_labels(self, number: int, labels: Sequence[str]) -> list[str]:
        """Returns a warning for each that could not be put on the pull request. It creates no label."""

    def request_reviews(self, number: int, logins: Sequence[str]) -> list[str]:
        """Also of those who have reviewed before. Returns a warning for each who could not be asked.

        On GitLab and Gitea, the approval of someone who is asked again no longer counts.
        """

    def set_status(self, commit: str, state: StatusState, description: str) -> None:
        """Set loopbot's own status on a commit. Setting the same one again is no error."""

    def checks(self, commit: str) -> list[Check]:
        """The latest result of each check on a commit, less loopbot's own status and its own job."""

    def log_tail(self, check: Check) -> str:
        """The end of a failed check's log, or its summary where there is no log to read."""

    def dispatch(self) -> bool:
        """Ask CI for another loopbot job on the default branch. False if there is no way to."""

    def diagnose(self, needs: Needs) -> list[Diagnosis]:
        """Without writing: the token's rights, pull requests and their CI, and the settings against the rules."""
