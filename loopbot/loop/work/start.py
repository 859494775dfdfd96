"""What work on a branch is based on: its target, and its code merged with that, bookkeeping aside."""

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.errors import Moved, UsageError
from loopbot.git.store import Blob
from loopbot.loop.facts import PullFacts
from loopbot.loop.item_history import edited_by_people
from loopbot.loop.stacks import incoming
from loopbot.loop.work.context import Context


class Start(Struct, frozen=True):
    target: str  # the branch to merge into
    base: str  # its commit
    code: str  # where the builder starts; its bookkeeping is the base's
    head: str | None = None  # the item's branch as it stands, if there is one
    behind: str = ""  # the commit to merge into that, if it lacks some of the base
    conflicts: list[str] = []
    by_people: list[str] = []  # paths that their commits on the branch touched
    their_bookkeeping: dict[str, Blob | None] = {}

    @property
    def parents(self) -> list[str]:
        """Of the next commit."""
        return [self.head, self.base] if self.head and self.behind else [self.head or self.base]


def for_new_branch(context: Context) -> Start | None:
    """None if the person's branch that it starts from is gone."""
    origin, default = context.services.origin, context.base.branch
    target = context.item.target or default
    base = context.base.commit if target == default else origin.look(target).get(target)
    if base is None and context.item.parent:
        raise Moved("the branch of the milestone before it is gone")
    if base is None:
        return None
    origin.fetch([base])
    source = context.item.source
    return (
        _with_the_update(context, Start(target, base, base), source.head)
        if source
        else Start(target, base, base)
    )


def _with_the_update(context: Context, start: Start, head: str) -> Start | None:
    origin = context.services.origin
    if not (origin.can_fetch(head) and origin.merge_base(start.base, head)):
        return None
    merged, conflicts = context.store.merge(head, start.base)
    return replace(start, code=context.store.commit(merged, {}, parents=[start.base]), conflicts=conflicts)


def for_pull(context: Context, found: PullFacts) -> Start:
    store, config, base, head = context.store, context.config, found.target, found.head
    fork_point = context.services.origin.merge_base(base, head)
    if fork_point is None:
        pull = found.pull
        raise UsageError(f"{pull.branch} shares no history with {pull.base}.", "Close its pull request.")
    behind = "" if fork_point == base else incoming(context.services.origin, context.item, base, fork_point)
    merged, conflicts = store.merge(head, behind) if behind else (head, [])
    by_people = edited_by_people(store, base, head, context.item.inherited)
    records = [change for change in store.changes(base, merged) if config.is_bookkeeping(change.path)]
    theirs = [change for change in records if change.path in by_people and change.path not in conflicts]
    return Start(
        target=found.pull.base,
        base=base,
        code=store.commit(merged, {change.path: change.before for change in records}, parents=[base]),
        head=head,
        behind=behind,
        conflicts=[path for path in conflicts if not config.is_bookkeeping(path)],
        by_people=by_people,
        their_bookkeeping={change.path: change.after for change in theirs},
    )
