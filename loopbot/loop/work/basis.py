"""Where work on a branch starts: the base, and the branch's code merged with it, bookkeeping aside."""

from msgspec import Struct

from loopbot.core.contract import Assessed, Finish
from loopbot.core.errors import UsageError
from loopbot.core.evidence import Proof
from loopbot.loop.facts import PullFacts
from loopbot.loop.job import Job
from loopbot.repo.store import Blob


class Start(Struct, frozen=True):
    target: str
    base: str
    code: str  # its bookkeeping is the base's
    head: str | None = None  # the branch as it stands, if there is one
    behind: bool = False
    conflicts: list[str] = []
    by_people: list[str] = []  # paths that their commits on the branch touched
    their_bookkeeping: dict[str, Blob | None] = {}

    @property
    def parents(self) -> list[str]:
        """Of the next commit."""
        return [self.head, self.base] if self.head and self.behind else [self.head or self.base]


class Built(Struct, frozen=True):
    """Where it ends: code that the ladder and the evaluator have passed."""

    code: str
    finish: Finish
    proof: Proof
    judged: list[Assessed]
    notes_read: int
    scores: dict[str, float] = {}


def fresh(job: Job) -> Start | None:
    """None if the branch to stack on is gone."""
    target = job.item.target or job.default_branch
    base = job.base if target == job.default_branch else job.origin.look(target).get(target)
    if base is None:
        return None
    job.origin.fetch([base])
    return Start(target, base, base)


def on_pull(job: Job, found: PullFacts) -> Start:
    store, base, head = job.store, found.target, found.head
    fork_point = job.origin.merge_base(base, head)
    if fork_point is None:
        raise UsageError(
            f"{found.pull.branch} shares no history with {found.pull.base}. Close its pull request."
        )
    merged, conflicts = (head, []) if fork_point == base else store.merge(head, base)
    theirs = (
        "log",
        "-z",
        "--format=",
        "--name-only",
        "--no-renames",
        "--cc",
        "--invert-grep",
        "--grep=^Loop-Run: ",
    )
    by_people = sorted({path for path in store.git.fields(*theirs, f"{base}..{head}") if path})
    books = [change for change in store.changes(base, merged) if job.config.is_bookkeeping(change.path)]
    return Start(
        target=found.pull.base,
        base=base,
        code=store.commit(
            merged, {change.path: change.before for change in books}, "work in progress", [base]
        ),
        head=head,
        behind=fork_point != base,
        conflicts=[path for path in conflicts if not job.config.is_bookkeeping(path)],
        by_people=by_people,
        their_bookkeeping={c.path: c.after for c in books if c.path in by_people and c.path not in conflicts},
    )
