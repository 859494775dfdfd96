"""What loopbot needs from a backlog file.

A backlog is immutable: each edit returns the file's new bytes, changed as little as its format allows.
An edit of a task that is not there, or that has been made already, returns the same bytes.
"""

import re
from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from loopbot.core.errors import UsageError
from loopbot.core.task import Task

Edits = dict[str, bytes]  # by path


class Problem(Struct, frozen=True):
    """Something to mend in a backlog that can still be worked. What cannot be read raises UsageError."""

    place: str
    fault: str  # with its remedy; without the place, so that it stays the same when lines move
    advice: bool = False  # nothing is wrong: it says how something ambiguous was read
    path: str = ""  # of its file
    hides_tasks: bool = False  # some of the file could not be read
    passes_over: bool = False  # what may be work is not picked

    @property
    def message(self) -> str:
        return f"{self.place}: {self.fault}"


def as_problem(error: UsageError, path: str) -> Problem:
    """For a file that cannot be read, among others that can."""
    rest = str(error).removeprefix(path)
    where = found[0] if (found := re.match(r"((:\d+)*|, \S+)(?=: )", rest)) else None
    fault = f"it{rest}" if where is None else rest[len(where) + 2 :]
    return Problem(path + (where or ""), fault, path=path, hides_tasks=True)


class Backlog(Protocol):
    @property
    def tasks(self) -> Sequence[Task]:
        """Every task, done ones too, in the order in which they are to be worked."""

    def problems(self) -> list[Problem]: ...

    def tick(self, task_id: str) -> bytes:
        """Mark a task done, dropping a `blocked:proof` or `blocked:hw` tag."""

    def tag(self, task_id: str, tag: str) -> bytes:
        """Hold a task with `blocked:proof` or `blocked:hw`, in place of the other."""

    def split(self, task_id: str, milestones: Sequence[str]) -> bytes:
        """Write milestones in a task's place, each after the one before, the first one done.

        The last inherits the task's criteria and whatever waited for the task.
        """

    def propose(self, titles: Sequence[str]) -> bytes | None:
        """Add tasks that only a person can promote. None if the format has no place for them."""
