"""What git's history says of an item's commits: whether they landed, and whether its task was ticked."""

from loopbot.backlog.roster import Roster
from loopbot.backlog.schedule import PROOF_TAGS
from loopbot.core.events import Delivery
from loopbot.core.settings.backlog_paths import root_of
from loopbot.git.origin import Origin
from loopbot.git.store import Store
from loopbot.loop.task_names import backlog_at

MOST_VERSIONS = 30  # of the backlog
BY_PEOPLE = ("--invert-grep", "--grep=^Loop-Run: ")


def _of_item(item: str) -> tuple[str, ...]:
    """A squash may indent the trailers of the commits in it."""
    return ("-E", f"--grep=^[[:space:]]*Loop-Item: {item}[[:space:]]*$")


def has_commit_of(origin: Origin, item: str, tip: str) -> bool:
    origin.fetch([tip])
    return origin.store.finds_a_commit(*_of_item(item), tip)


def has_landed(origin: Origin, item: str, delivery: Delivery, tip: str) -> bool:
    """The delivery is in that history, squashed by hand perhaps."""
    if tip == delivery.base:
        return False
    return origin.store.finds_a_commit(*_of_item(item), _since(origin, delivery.base, tip))


def has_commits_by_people(origin: Origin, delivery: Delivery, inherited: str = "") -> bool:
    span = _since(origin, delivery.base, delivery.head)
    return origin.store.finds_a_commit("--no-merges", *BY_PEOPLE, *_less(inherited), span)


def edited_by_people(store: Store, base: str, head: str, inherited: str = "") -> list[str]:
    """The paths that their commits on the branch touched."""
    paths_only = ("-z", "--format=", "--name-only", "--no-renames", "--cc")
    touched = store.git.fields("log", *paths_only, *BY_PEOPLE, *_less(inherited), f"{base}..{head}")
    return sorted(set(filter(None, touched)))


def _less(inherited: str) -> tuple[str, ...]:
    """The commits of an earlier milestone stay on the branch after they are squashed."""
    return ("--ignore-missing", f"^{inherited}") if inherited else ()


def _since(origin: Origin, start: str, tip: str) -> str:
    """A range that is all here. A history that was rewritten may have lost its start."""
    origin.fetch([tip])
    if not origin.can_fetch(start):
        return tip
    origin.merge_base(tip, start)  # deepens a shallow history
    return f"{start}..{tip}"


def was_marked(origin: Origin, roster: Roster, item: str, since: str, tip: str) -> bool:
    """Its task is open at `tip`, which the roster is of, but has been ticked or tagged since that commit."""
    store, setting = origin.store, roster.backlog.setting
    edits = ("--first-parent", _since(origin, since, tip), "--", root_of(setting))
    for commit in store.git("rev-list", f"-{MOST_VERSIONS}", *edits).split():
        backlog = backlog_at(store, commit, setting)
        task = roster.onto(backlog).task_of(item) if backlog else None
        if task and (task.done or not set(task.tags).isdisjoint(PROOF_TAGS)):
            return True
    return False
