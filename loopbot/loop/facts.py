"""What one look at the repository and the forge found."""

from msgspec import Struct

from loopbot.core.task import Task
from loopbot.core.threads import Check, Comment, Pull, Thread


class PullFacts(Struct, frozen=True):
    pull: Pull
    head: str = ""  # these come from git, which does not lag as a forge's API can
    target: str = ""
    conflicts: list[str] = []
    failing: list[Check] = []


class Facts(Struct, frozen=True, kw_only=True):
    now: float
    fingerprint: str  # of the default branch, less its bookkeeping
    tasks: dict[str, Task] = {}
    has_backlog: bool = True
    since: float = 0
    threads: list[tuple[Thread, list[Comment]]] = []
    pulls: dict[str, PullFacts] = {}  # by item
    base_checked: bool = False  # by this run
