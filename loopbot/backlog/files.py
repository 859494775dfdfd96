"""The backlog's files as one backlog. Each edit returns a new one, whose `files` hold the new bytes."""

import copy
import hashlib
import re
from collections.abc import Callable, Mapping, Sequence

from loopbot.backlog.parts import OneFile, Part, parts_of
from loopbot.backlog.protocol import Edits, Problem


class Backlogs:
    def __init__(self, files: Mapping[str, bytes], setting: str = "") -> None:
        """Raises UsageError if nothing can be read. A file that cannot be, among others, is a fault."""
        self.files = dict(files)
        self.setting = setting or (next(iter(files)) if len(files) == 1 else "")
        self._parts = sorted(parts_of(self.files, self.setting), key=lambda part: _natural(part.name))
        self.tasks = [task for part in self._parts for task in part.tasks]
        errors = [part.error for part in self._parts if part.error]
        if errors and len(errors) == len(self._parts):
            raise errors[0]

    @property
    def digest(self) -> str:
        """Of all that tells its tasks apart."""
        tasks = "".join(
            f"{task.id} {task.done} {task.tags} {task.section} {task.body} {task.accept}\n"
            for task in self.tasks
        )
        return hashlib.sha256(tasks.encode(errors="replace")).hexdigest()[:16]

    @property
    def may_hide_tasks(self) -> bool:
        return any(problem.hides_tasks for problem in self.problems())

    def problems(self) -> list[Problem]:
        return [problem for part in self._parts for problem in part.problems()]

    def tick(self, task_id: str) -> "Backlogs":
        return self._edited(task_id, lambda part: part.tick(task_id))

    def tag(self, task_id: str, tag: str) -> "Backlogs":
        return self._edited(task_id, lambda part: part.tag(task_id, tag))

    def split(self, task_id: str, milestones: Sequence[str]) -> "Backlogs":
        return self._edited(task_id, lambda part: part.split(task_id, milestones))

    def propose(self, titles: Sequence[str]) -> "Backlogs | None":
        """None unless the setting names one file, which has a place for them."""
        for part in self._parts:
            if isinstance(part, OneFile) and part.name == self.setting:
                edits = part.propose(titles)
                return None if edits is None else self._with(part, edits)
        return None

    def _edited(self, task_id: str, edit: Callable[[Part], Edits]) -> "Backlogs":
        part = next((part for part in self._parts if any(task.id == task_id for task in part.tasks)), None)
        return self._with(part, edit(part)) if part else self

    def _with(self, part: Part, edits: Edits) -> "Backlogs":
        """Only what was edited is read again."""
        if all(self.files.get(path) == data for path, data in edits.items()):
            return self
        new = copy.copy(self)
        new.files = self.files | edits
        new._parts = [part.after(edits) if each is part else each for each in self._parts]
        new.tasks = [task for each in new._parts for task in each.tasks]
        return new


def _natural(path: str) -> list[list[str]]:
    """2 before 10, and a folder before its longer namesake."""
    padded = re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), path.casefold())
    return [padded.split("/"), [path]]
