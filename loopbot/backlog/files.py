"""The backlog's files as one backlog. Each edit returns a new one, whose `files` hold the new bytes."""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from loopbot.backlog.protocol import Backlog, Problem
from loopbot.backlog.read import parse


class Backlogs:
    def __init__(self, files: Mapping[str, bytes], setting: str = "") -> None:
        self.files = dict(files)
        self._each = {path: parse(files[path], path) for path in sorted(files)}
        self.tasks = [replace(task, path=path) for path, each in self._each.items() for task in each.tasks]

    def problems(self) -> list[Problem]:
        return [problem for each in self._each.values() for problem in each.problems()]

    def tick(self, task_id: str) -> "Backlogs":
        return self._edited(task_id, lambda each: each.tick(task_id))

    def tag(self, task_id: str, tag: str) -> "Backlogs":
        return self._edited(task_id, lambda each: each.tag(task_id, tag))

    def split(self, task_id: str, milestones: Sequence[str]) -> "Backlogs":
        return self._edited(task_id, lambda each: each.split(task_id, milestones))

    def propose(self, titles: Sequence[str]) -> "Backlogs | None":
        """None unless it is one file, with a place for them."""
        if len(self._each) != 1:
            return None
        ((path, only),) = self._each.items()
        data = only.propose(titles)
        return None if data is None else Backlogs({path: data})

    def _edited(self, task_id: str, edit: Callable[[Backlog], bytes]) -> "Backlogs":
        path = next((task.path for task in self.tasks if task.id == task_id), None)
        return Backlogs(self.files | {path: edit(self._each[path])}) if path else self
