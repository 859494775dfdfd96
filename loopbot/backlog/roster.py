"""One version of the backlog, with the name that each item's task has in it."""

from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from loopbot.backlog.files import Backlogs
from loopbot.backlog.versions import Versions
from loopbot.core.task import Task
from loopbot.core.wording import says_the_same


class Roster(Struct, frozen=True):
    backlog: Backlogs = Backlogs({})
    names: Mapping[str, str] = {}  # by item
    earlier: Mapping[str, str] = {}  # after edits: name -> the one as committed, or "" for a new milestone
    covered: frozenset[str] = frozenset()  # subtasks that were built with their group, which alone was ticked

    def task_of(self, item: str) -> Task | None:
        name = self.names.get(item)
        return next((task for task in self.backlog.tasks if task.id == name), None)

    def onto(self, other: Backlogs) -> "Roster":
        """The same items in a nearby version."""
        if other.files == self.backlog.files:
            return self
        versions = Versions(self.backlog.tasks, other.tasks)
        names = {item: versions.names[name] for item, name in self.names.items() if name in versions.names}
        earlier = {new: self.earlier.get(old, old) for old, new in versions.names.items()}
        covered = frozenset(versions.names[name] for name in self.covered if name in versions.names)
        return Roster(other, names, earlier | {task.id: "" for task in versions.added}, covered)

    def with_covered_ticked(self) -> "Roster":
        return replace(self, backlog=reduce(Backlogs.tick, sorted(self.covered), self.backlog))

    def with_milestones(self, titles: Mapping[str, str]) -> "Roster":
        """With those of these items that were begun on a milestone before any commit had it."""
        new = {name for name, committed in self.earlier.items() if not committed} - {*self.names.values()}
        names = dict(self.names)
        for task in [task for task in self.backlog.tasks if task.id in new]:
            same = (
                item
                for item, title in titles.items()
                if item not in names and says_the_same(title, task.title)
            )
            if item := next(same, None):
                names[item] = task.id
        return replace(self, names=names)

    def identified(self, items: Iterable[str]) -> dict[str, Task]:
        """The tasks by the ids of their items. One that has none goes by its name, unless that is an item's."""
        ids = {name: item for item, name in self.names.items()}
        in_use = {*items, *self.names}
        taken, tasks = in_use | {task.id for task in self.backlog.tasks}, {}
        for task in self.backlog.tasks:
            key = ids.get(task.id, task.id)
            if task.id not in ids and key in in_use:
                key = next(each for n in count(2) if (each := f"{task.id}-{n}") not in taken)
                taken.add(key)
            tasks[key] = replace(task, id=key, name=self.earlier.get(task.id, task.id))
        return tasks
