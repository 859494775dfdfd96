"""Following each item's task through the backlog's history, from where the ledger last saw it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from loopbot.backlog.files import Backlogs
from loopbot.backlog.roster import Roster
from loopbot.backlog.versions import Versions
from loopbot.core.errors import ServiceError, UsageError
from loopbot.core.events import Followed, Read
from loopbot.core.events.item import Item
from loopbot.core.events.state import State
from loopbot.core.settings.backlog_paths import root_of
from loopbot.core.settings.config import CONFIG_PATH, Config
from loopbot.core.settings.parse import parse_settings
from loopbot.core.task import Task
from loopbot.core.wording import is_title_of, says_the_same
from loopbot.git.backlog_files import backlog_files_at
from loopbot.git.origin import Origin
from loopbot.git.store import Store

Names = dict[str, str]  # by item


def backlog_at(store: Store, commit: str, setting: str) -> Backlogs | None:
    """None if that version cannot be read."""
    try:
        return Backlogs(backlog_files_at(store, commit, Config(backlog=setting)), setting)
    except UsageError:
        return None


def roster_of(backlog: Backlogs, commit: str, state: State, origin: Origin) -> Roster:
    """`backlog` is that commit's, or its working tree's."""
    if state.followed and state.followed.digest == backlog.digest:
        names = state.task_names
    else:
        names = _traced(backlog, commit, state, origin)
    tasks = {task.id: task for task in backlog.tasks}
    kept = {
        item: name for item, name in names.items() if name in tasks and _keeps(state.items[item], tasks[name])
    }
    groups = [(state.items[item], tasks[name]) for item, name in kept.items() if tasks[name].parts]
    covered = (name for item, group in groups for name in _covered(item, group, backlog, origin))
    return Roster(backlog, kept, covered=frozenset(covered))


def _covered(item: Item, group: Task, backlog: Backlogs, origin: Origin) -> list[str]:
    """The open subtasks that it had when it was built. An earlier release took all of a group for one task."""
    if not (group.done and item.landed):
        return []
    parts = [
        each.id
        for each in backlog.tasks
        if each.path == group.path and each.line in group.parts and not each.done
    ]
    if not (parts and origin.can_fetch_alone(item.landed.base)):
        return []
    before = backlog_at(origin.store, item.landed.base, backlog.setting)
    were_open = [task for task in before.tasks if not task.done] if before else []
    return [name for name in Versions(were_open, backlog.tasks).names.values() if name in parts]


def _traced(backlog: Backlogs, commit: str, state: State, origin: Origin) -> Names:
    names: Names = {}
    newcomers, followed = list(backlog.tasks), set()
    for (start, setting), then in _last_sightings(state, origin, backlog.setting).items():
        if before := backlog_at(origin.store, start, setting):
            versions = Versions(before.tasks, backlog.tasks)
            newcomers = versions.added if state.followed else newcomers
            followed |= {
                item for item, name in then.items() if name in versions.names or versions.is_lost(name)
            }
            trail = _Trail(state, origin, backlog.setting)
            names = _without_rivals(trail.follow(then, versions, start, commit), names)
    out_of_sight = [item for item in state.task_items if item.id not in followed and item.id not in names]
    return names | _returned(newcomers, out_of_sight, set(names.values()))


def _keeps(item: Item, task: Task) -> bool:
    """Once an item is over, a reworded task is new work, unless it still awaits its tick."""
    return not item.closed or bool(item.landed and not item.ticked) or says_the_same(item.title, task.title)


def sighting(roster: Roster, commit: str, state: State) -> list[Read]:
    """The event that brings the ledger up to this roster, if it is behind."""
    backlog, known = roster.backlog, state.task_names
    if state.followed and state.followed.digest == backlog.digest:
        return []
    changed = {item: name for item, name in roster.names.items() if known.get(item) != name}
    changed |= dict.fromkeys(sorted(known.keys() - roster.names.keys()), "")
    followed = Followed(commit=commit, setting=backlog.setting, digest=backlog.digest, names=changed)
    return [Read(until=0, backlog=followed)]


def _last_sightings(state: State, origin: Origin, setting: str) -> dict[tuple[str, str], Names]:
    """By the commit and the setting that the names are of."""
    if last := state.followed:
        return {(last.commit, last.setting): state.task_names} if origin.can_fetch_alone(last.commit) else {}
    # Releases that recorded no sighting did record where each change began.
    sightings: dict[tuple[str, str], Names] = defaultdict(dict)
    deliveries = {entry.item: entry.delivery for entry in state.owed.values()}
    for item in state.task_items:
        if (delivery := item.delivery or deliveries.get(item.id)) and origin.can_fetch_alone(delivery.base):
            then = _setting_at(origin.store, delivery.base) or setting
            sightings[delivery.base, then][item.id] = item.task_name
    return sightings


def _setting_at(store: Store, commit: str) -> str:
    with suppress(UsageError, KeyError):
        return parse_settings(store.files(commit, [CONFIG_PATH])[CONFIG_PATH]).backlog_path
    return ""


class _Trail:
    """Compares the two ends, and reads versions in between only where those leave a doubt that matters."""

    def __init__(self, state: State, origin: Origin, setting: str) -> None:
        self._state, self._origin, self._setting = state, origin, setting

    def follow(self, names: Names, versions: Versions, start: str, end: str) -> Names:
        edits = self._edits(start, end) if self._in_doubt(names, versions) else []
        found = self._across(names, versions, edits)
        # Of a task that stood twice, either line may be struck out.
        for item in sorted(names.keys() - found.keys()):
            twins = [] if self._state.items[item].closed else versions.twins_left(names[item])
            if name := next((each for each in twins if each not in found.values()), None):
                found[item] = name
        return found

    def _across(self, names: Names, versions: Versions, between: list[str]) -> Names:
        in_doubt = self._in_doubt(names, versions)
        found = {item: versions.names[name] for item, name in names.items() if name in versions.names}
        while in_doubt and between:
            at = len(between) // 2
            middle = backlog_at(self._origin.store, between[at], self._setting)
            if middle and not middle.may_hide_tasks:
                halfway = self._across(in_doubt, Versions(versions.before, middle.tasks), between[:at])
                traced = self._across(halfway, Versions(middle.tasks, versions.after), between[at + 1 :])
                sure = {item: name for item, name in found.items() if names[item] not in versions.unsure}
                # One that was cut in one commit and pasted in another is lost in between.
                old = {task.id for task in versions.before}
                rest = {item: name for item, name in found.items() if item not in in_doubt or name not in old}
                return _without_rivals(rest, _without_rivals(traced, sure))
            del between[at : at + 1 + len(between) // 8]  # so that a broken stretch is soon passed
        for item in sorted(in_doubt.keys() - found.keys()):
            if name := versions.successor(names[item], partial(_is_no_milestone_of, self._state.items[item])):
                found[item] = name
        return found

    def _in_doubt(self, names: Names, versions: Versions) -> Names:
        """Losing sight of a task that was seen ticked costs nothing."""
        has_newcomers = bool(versions.added)
        return {
            item: name
            for item, name in names.items()
            if (name in versions.unsure or (has_newcomers and versions.is_lost(name)))
            and not self._state.is_unstarted(item)
        }

    def _edits(self, start: str, end: str) -> list[str]:
        """The commits before `end` that touched the backlog, oldest first. Empty if the history was rewritten."""
        with suppress(ServiceError):
            if self._origin.merge_base(end, start) == start:
                span = ("--reverse", "--first-parent", f"{start}..{end}", "--", root_of(self._setting))
                return [each for each in self._origin.store.git("rev-list", *span).split() if each != end]
        return []


def _is_no_milestone_of(item: Item, task: Task) -> bool:
    return not any(is_title_of(task.title, each) for each in item.planned_milestones)


def _without_rivals(new: Names, settled: Mapping[str, str]) -> Names:
    taken = set(settled.values())
    return {item: name for item, name in new.items() if name not in taken} | dict(settled)


def _returned(newcomers: Sequence[Task], lost: Sequence[Item], taken: set[str]) -> Names:
    """A task may come back, under its last name or, while it has work under way, in the same words."""
    free = {task.id: task for task in newcomers if task.id not in taken}
    names = {}
    latest_first = lost[::-1]
    for item in sorted(latest_first, key=lambda item: item.closed is not None):
        if free.pop(item.task_name, None):
            names[item.id] = item.task_name
    for item in [item for item in lost if item.id not in names and not item.closed]:
        same = [
            name for name, task in free.items() if not task.done and says_the_same(item.title, task.title)
        ]
        if len(same) == 1:
            names[item.id] = free.pop(same[0]).id
    return names
