"""What one look at the repository and the forge found."""

from msgspec import Struct

from loopbot.core.events import Disowned
from loopbot.core.merging import Reason
from loopbot.core.task import Task
from loopbot.core.threads import Check, Comment, Pull, Ref, Thread


class PullFacts(Struct, frozen=True):
    pull: Pull
    head: str = ""  # these come from git, which does not lag as a forge's API can
    target: str = ""
    conflicts: list[str] = []
    checks: list[Check] = []
    is_retargeted: bool = False  # by a person, as opposed to by the end of its old base
    ticks_a_moved_file: bool = False  # git follows that, but Gitea takes it for a conflict
    is_uprooted: bool = False  # its base's history was rewritten under it

    @property
    def failing(self) -> list[Check]:
        return [check for check in self.checks if check.state == "failed"]


class Facts(Struct, frozen=True, kw_only=True):
    now: float
    fingerprint: str  # of the default branch, less its bookkeeping
    tasks: dict[str, Task] = {}
    has_backlog: bool = True
    is_backlog_broken: bool = False
    can_branch: bool = True
    since: float = 0
    threads: list[tuple[Thread, list[Comment]]] = []  # those that changed
    homes: list[tuple[Thread, list[Comment]]] = []  # some that did not, to see that nothing was deleted
    pulls: dict[str, PullFacts] = {}  # by item
    lost: list[Disowned] = []
    reopened: list[Ref] = []  # pull requests that were over
    troubles: dict[str, str] = {}  # by item
    unreadable: list[Thread] = []
    unmerged: dict[str, list[Reason]] = {}  # by item, under `merge`; none are left where it is due
    base_checked: bool = False  # by this run
