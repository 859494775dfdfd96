"""A Backlog.md folder, in the order of `backlog task list`."""

import copy
import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count

from msgspec.structs import replace

from loopbot.backlog.board.card import Card
from loopbot.backlog.board.columns import Columns
from loopbot.backlog.board.members import scalar
from loopbot.backlog.doubt import about_a_task
from loopbot.backlog.protocol import Edits, Problem, as_problem
from loopbot.backlog.schedule import PROOF_TAGS, Entry, Schedule
from loopbot.backlog.text import bare, tags_in, without_tags
from loopbot.core.errors import UsageError
from loopbot.core.task import Task, task_id


class Board:
    def __init__(self, name: str, cards: Mapping[str, bytes], config: Edits, group: str) -> None:
        self.name, self._group = name, group
        self._cards: dict[str, Card] = {}
        self._errors: dict[str, UsageError] = {}
        self._columns = Columns()
        for path, data in config.items():
            try:
                self._columns = Columns(path, data)
            except UsageError as error:
                self._errors[path] = error
        self._read(cards)
        self.error = None if self._cards else next(iter(self._errors.values()), None)

    def problems(self) -> list[Problem]:
        unread = [as_problem(error, path) for path, error in self._errors.items()]
        return unread + [replace(problem, path=problem.place) for problem in self._schedule.problems]

    def tick(self, task_id: str) -> Edits:
        if not (card := self._open_card(task_id)):
            return {}
        return {card.path: card.edited({**_untagged(card), "status": self._columns.done}, tick_criteria=True)}

    def tag(self, task_id: str, tag: str) -> Edits:
        card = self._open_card(task_id)
        if not card or [each for each in _tags(card) if each in (*PROOF_TAGS, tag)] == [tag]:
            return {}
        return {card.path: card.edited({**_untagged(card), "labels": [*_own_labels(card), tag]})}

    def split(self, task_id: str, milestones: Sequence[str]) -> Edits:
        """The task becomes the last milestone, and the others its subtasks."""
        card = self._open_card(task_id)
        titles = self._schedule.names.unused_plain(milestones)
        if not card or len(titles) < 2:
            return self.tick(task_id) if titles else {}
        taken = {_key(other.id) for other in self._cards.values()}
        numbers = (f"{card.id}.{number}" for number in count(1))
        ids = (each for each in numbers if _key(each) not in taken)
        edits, before = {}, ""
        for title, own_id in zip(titles[:-1], ids, strict=False):
            name = f"{_slug(own_id.lower())} - {_slug(bare(title))[:50]}.md"
            path = posixpath.join(posixpath.dirname(card.path), name)
            edits[path] = self._subtask(card, own_id, title, before)
            before = own_id
        last: dict[str, str | list[str]] = {"title": titles[-1], "dependencies": [*card.dependencies, before]}
        return edits | {card.path: card.edited({**_untagged(card), **last})}

    def after(self, edits: Edits) -> "Board":
        new = copy.copy(self)
        new._cards, new._errors = dict(self._cards), dict(self._errors)
        new._read(edits)
        return new

    def _read(self, files: Mapping[str, bytes]) -> None:
        for path in sorted(files):
            try:
                self._cards[path] = Card(path, files[path])
            except UsageError as error:
                self._errors[path] = error
        self._in_order = sorted(self._cards.values(), key=lambda card: (_key(card.id), card.path))
        ids = {_key(card.id): card.id for card in self._in_order}
        subtasks = defaultdict(list)
        for card in self._in_order:
            if card.parent and _key(card.parent) not in map(_key, [card.id, *card.dependencies]):
                subtasks[_key(card.parent)].append(card.id)
        entries = []
        for card in self._in_order:
            dependencies = [ids.get(_key(each), each) for each in card.dependencies]
            entries.append(self._entry(card, dependencies + subtasks[_key(card.id)]))
        self._schedule = Schedule(entries, self._group)
        self.tasks = self._schedule.tasks

    def _entry(self, card: Card, after: list[str]) -> Entry:
        columns, title = self._columns, bare(card.title) or card.title
        is_to_do = columns.is_to_do(card.status) or not card.status
        is_free = is_to_do or (columns.is_begun(card.status) and not card.is_assigned)
        taken = ", and it is assigned" if columns.is_begun(card.status) else ""
        task = Task(
            id=task_id(title, card.id),
            title=title,
            path=card.path,
            done=columns.is_done(card.status) or f"/{posixpath.dirname(card.path)}".endswith("/completed"),
            held=about_a_task(card.title, has_a_box=True)
            if is_free
            else f'its status is "{card.status}"{taken}',
            tags=_tags(card),
            body=card.body,
            accept=card.criteria,
        )
        ordinal = float(card.ordinal) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", card.ordinal) else math.inf
        rank = (not is_to_do, ordinal, columns.rank(card.priority))
        return Entry(task=task, place=card.path, own_id=card.id, after=tuple(after), rank=rank)

    def _open_card(self, task_id: str) -> Card | None:
        index = self._schedule.open_index(task_id)
        return None if index is None else self._in_order[index]

    def _subtask(self, parent: Card, own_id: str, title: str, before: str) -> bytes:
        def inherited(*keys: str) -> list[str]:
            return [line for key in keys for line in parent.members.raw(key).splitlines()]

        lines = [
            *("---", f"id: {scalar(own_id)}", f"title: {scalar(title)}"),
            f"status: {scalar(self._columns.to_do if before else self._columns.done)}",
            *("assignee: []", *inherited("created_date"), "labels: []"),
            *(["dependencies:", f"  - {scalar(before)}"] if before else ["dependencies: []"]),
            *(f"parent_task_id: {scalar(parent.id)}", *inherited("priority", "ordinal"), "---", ""),
            *("## Description", "", "<!-- SECTION:DESCRIPTION:BEGIN -->"),
            *(f"Part of: {bare(parent.title)}", "<!-- SECTION:DESCRIPTION:END -->", ""),
        ]
        return parent.newline.join(lines).encode()


def _key(own_id: str) -> str:
    """The same for TASK-7, task-007 and 7, and sorts them before task-10."""
    number = re.sub(r"^[a-z]+-(?=\d)", "", own_id.lower())
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), number)


def _tags(card: Card) -> tuple[str, ...]:
    labels = (f"[{label}]" for label in card.labels if "[" not in label)
    return tags_in(f"{card.title} {' '.join(labels)}")


def _own_labels(card: Card) -> list[str]:
    return [label for label in card.labels if label.lower() not in PROOF_TAGS]


def _untagged(card: Card) -> dict[str, str | list[str]]:
    """The members that drop loopbot's own tags, wherever they stand."""
    members: dict[str, str | list[str]] = {}
    if _own_labels(card) != card.labels:
        members["labels"] = _own_labels(card)
    if bare(card.title) and (title := without_tags(card.title, PROOF_TAGS)) != card.title:
        members["title"] = title.strip()
    return members


def _slug(text: str) -> str:
    return re.sub(r"[^\w.]+", "-", text).strip("-.") or "task"
