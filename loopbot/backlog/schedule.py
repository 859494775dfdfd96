"""What all formats share: unique ids, holds, blockers and the order of work."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter

from msgspec import Struct
from msgspec.structs import replace

from loopbot.backlog.doubt import DOUBTFUL, PLAINLY_OPEN, as_plainly_open
from loopbot.backlog.protocol import Problem
from loopbot.backlog.text import plain_title
from loopbot.core.task import Task, task_id_in

PROOF_TAGS = ("blocked:proof", "blocked:hw")  # the tags that loopbot itself sets and drops


class Entry(Struct, frozen=True, kw_only=True):
    """A task as its file states it, before it is weighed against the others."""

    task: Task
    place: str  # for messages
    own_id: str = ""
    aliases: tuple[str, ...] = ()  # other names by which a blocker may mean it
    after: tuple[str, ...] = ()
    rank: tuple[float, ...] = ()  # lower goes first; ties keep the file's order


@lru_cache(maxsize=2**14)  # each is asked for several times
def name_key(name: str) -> str:
    """A name without what people vary when they repeat it: case, spacing, code marks, a full stop."""
    words = " ".join(name.replace("`", "").split())
    return unicodedata.normalize("NFC", words).casefold().rstrip(".")


class Names:
    """Which entry a blocker means. A shared name means its last open bearer, so none is overtaken."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._bearers: dict[str, int] = {}
        for index in sorted(range(len(entries)), key=lambda index: not entries[index].task.done):
            entry = entries[index]
            for name in (entry.task.id, entry.task.title, entry.own_id, *entry.aliases):
                self._bearers[name_key(name)] = index
        self._bearers.pop("", None)

    def find(self, name: str) -> int | None:
        return self._bearers.get(name_key(name))

    def unused(self, titles: Sequence[str], as_read: Callable[[str], str] = str) -> list[str]:
        """The titles, numbered where one would be taken for another task."""
        chosen: dict[str, str] = {}
        for number, title in enumerate(titles, 1):
            while not (key := name_key(as_read(title))) or key in self._bearers or key in chosen:
                title = f"Part {number}, {title}"
            chosen[key] = title
        return list(chosen.values())

    def unused_plain(self, titles: Sequence[str]) -> list[str]:
        """The same for a model's titles, in a format that has no escapes."""
        return [as_plainly_open(title) for title in self.unused([*filter(None, map(plain_title, titles))])]


class Schedule:
    """A file's entries, resolved. An index is an entry's position in the file."""

    def __init__(self, entries: Sequence[Entry], group: str = "") -> None:
        self.problems = [*_duplicates(entries), *_doubts(entries)]
        self.entries = _with_unique_ids(entries)
        if group:
            self.entries = [_in_group(entry, group) for entry in self.entries]
        self.names = Names(self.entries)
        self._indexes = {entry.task.id: index for index, entry in enumerate(self.entries)}
        self._waits: dict[int, list[int]] = {}
        tasks = [self._resolve(index) for index in range(len(entries))]
        self.problems += map(self._cycle_problem, _cycles(self._waits))
        self.tasks = [tasks[index] for index in sorted(range(len(tasks)), key=lambda i: entries[i].rank)]

    def open_index(self, task_id: str) -> int | None:
        index = self._indexes.get(task_id)
        return None if index is None or self.entries[index].task.done else index

    def _resolve(self, index: int) -> Task:
        entry = self.entries[index]
        if entry.task.done:
            return replace(entry.task, held="")
        holds = [entry.task.held, *(f"tagged [{tag}]" for tag in entry.task.tags)]
        for name in entry.after:
            blocker = self.names.find(name)
            if blocker is None:
                holds.append(f'after "{name}", which is not in the backlog')
                fault = f'"{entry.task.title}" waits for an unknown blocker, "{name}".'
                self.problems.append(Problem(entry.place, f"{fault} Correct the name or remove it."))
            elif not self.entries[blocker].task.done:
                holds.append(f"after {self._name(blocker)}")
                self._waits.setdefault(index, []).append(blocker)
        return replace(entry.task, held=next(filter(None, holds), ""))

    def _name(self, index: int) -> str:
        return self.entries[index].own_id or f'"{self.entries[index].task.title}"'

    def _cycle_problem(self, cycle: list[int]) -> Problem:
        names = [self._name(index) for index in cycle[:5]]
        if len(cycle) > len(names):
            names.append(f"{len(cycle) - len(names)} more")
        chain = " → ".join([*names, names[0]])
        fault = f"tasks wait for each other in a cycle: {chain}. Remove one of these blockers."
        return Problem(self.entries[cycle[0]].place, fault)


def _duplicates(entries: Sequence[Entry]) -> Iterator[Problem]:
    """Ids that are used twice, and open tasks that only their position tells apart."""
    first: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        if entry.own_id or not entry.task.done:
            kind, name = ("id", entry.own_id) if entry.own_id else ("title", entry.task.title)
            other = first.setdefault((kind, name_key(name)), entry)
            if other is not entry:
                fault = f'duplicate {kind} "{name}", also at {other.place}. Give each task its own.'
                yield Problem(entry.place, fault)


def _doubts(entries: Sequence[Entry]) -> Iterator[Problem]:
    remedy = f"If it is work, put {PLAINLY_OPEN} on the line of that mark or heading."
    for entry in entries:
        if not entry.task.done and entry.task.held.startswith(DOUBTFUL):
            fault = f'"{entry.task.title}" is not picked: it {entry.task.held}. {remedy}'
            yield Problem(entry.place, fault, advice=True, passes_over=True)


def _with_unique_ids(entries: Sequence[Entry]) -> list[Entry]:
    seen: Counter[str] = Counter()
    unique = []
    for entry in entries:
        seen[entry.task.id] += 1
        if (count := seen[entry.task.id]) > 1:
            entry = replace(entry, task=replace(entry.task, id=f"{entry.task.id}-{count}"))
        unique.append(entry)
    return unique


def _in_group(entry: Entry, group: str) -> Entry:
    task = replace(entry.task, id=task_id_in(group, entry.task.id), group=group)
    return replace(entry, task=task, aliases=(*entry.aliases, entry.task.id))


def _cycles(waits: dict[int, list[int]]) -> Iterator[list[int]]:
    """Cycles that share no task, in one pass and without recursion."""
    sorter = TopologicalSorter(waits)
    with suppress(CycleError):  # the sorter still hands out every task that no cycle holds up
        sorter.prepare()
    tangled = set(waits)
    while ready := sorter.get_ready():
        tangled.difference_update(ready)
        sorter.done(*ready)
    # Each task that is left waits for another that is left, so every walk ends in a cycle.
    visited: set[int] = set()
    for index in sorted(tangled):
        walk = []
        while index not in visited:
            visited.add(index)
            walk.append(index)
            index = next(blocker for blocker in waits[index] if blocker in tangled)
        if index in walk:
            yield walk[walk.index(index) :]
