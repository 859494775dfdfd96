"""What git's history says of an item's commits: whether they landed, and why its task is open again."""

from typing import Literal

from loopbot.backlog.files import Backlogs
from loopbot.core.errors import UsageError
from loopbot.core.events import Delivery
from loopbot.core.settings.config import Config
from loopbot.core.task import Task
from loopbot.git.backlog_files import backlog_files_at
from loopbot.git.origin import Origin
from loopbot.git.store import Store
from loopbot.loop.reverts import A_REVERT, was_lately_taken_back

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


def has_commits_by_people(origin: Origin, delivery: Delivery) -> bool:
    span = _since(origin, delivery.base, delivery.head)
    return origin.store.finds_a_commit("--no-merges", *BY_PEOPLE, span)


def edited_by_people(store: Store, base: str, head: str) -> list[str]:
    """The paths that their commits on the branch touched."""
    paths_only = ("-z", "--format=", "--name-only", "--no-renames", "--cc")
    touched = store.git.fields("log", *paths_only, *BY_PEOPLE, f"{base}..{head}")
    return sorted(set(filter(None, touched)))


def was_rewritten(origin: Origin, before: str, tip: str) -> bool:
    return not origin.can_fetch(before) or origin.merge_base(tip, before) not in (before, tip)


def _since(origin: Origin, start: str, tip: str) -> str:
    """A range that is all here. A history that was rewritten may have lost its start."""
    origin.fetch([tip])
    if not origin.can_fetch(start):
        return tip
    origin.merge_base(tip, start)  # deepens a shallow history
    return f"{start}..{tip}"


def how_it_reopened(
    origin: Origin, task: Task, files: list[str], config: Config, tip: str, since: str = ""
) -> Literal["unticked", "reverted", "unknown"]:
    """Why a task is open at `tip`, though a change to these files once ticked it."""
    if was_lately_taken_back(origin, files, tip):
        return "reverted"
    store, span = origin.store, _since(origin, since, tip) if since else tip
    edits = store.git("log", f"-{MOST_VERSIONS}", "--first-parent", "--format=%H %P", span, "--", task.path)
    for commit, *parents in map(str.split, edits.splitlines()):
        if parents and not _is_open(store, task.id, config, parents[0]):
            touches_them = any(change.path in files for change in store.changes(parents[0], commit))
            says_so = store.finds_a_commit(*A_REVERT, f"{parents[0]}..{commit}")
            return "reverted" if touches_them or says_so else "unticked"
    return "unknown"


def backlog_at(store: Store, commit: str, config: Config) -> Backlogs | None:
    """None if that version cannot be read."""
    try:
        return Backlogs(backlog_files_at(store, commit, config), config.backlog_path)
    except UsageError:
        return None


def _is_open(store: Store, task: str, config: Config, commit: str) -> bool:
    if not (found := backlog_at(store, commit, config)):
        return True  # this version says nothing, so an earlier one must
    if is_listed := [each for each in found.tasks if each.id == task]:
        return is_listed[0].actionable
    return any(not problem.advice for problem in found.problems())
