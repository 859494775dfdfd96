"""A JSON backlog of any known schema."""

from collections.abc import Iterator, Sequence

from loopbot.backlog.json.document import Document, Splice
from loopbot.backlog.json.rows import TAG_KEY, Row
from loopbot.backlog.protocol import Problem
from loopbot.backlog.schedule import PROOF_TAGS, Schedule, name_key
from loopbot.backlog.text import bare, without_tags


class JsonBacklog:
    def __init__(self, document: Document, rows: Sequence[Row], notes: Sequence[Problem] = ()) -> None:
        self._document = document
        self._rows = rows
        self._notes = notes
        self._schedule = Schedule([row.entry for row in rows], document.source.group)
        self.tasks = self._schedule.tasks

    def problems(self) -> list[Problem]:
        return [*self._schedule.problems, *self._notes]

    def tick(self, task_id: str) -> bytes:
        if not (row := self._open_task(task_id)):
            return self._document.edited([])
        splices = self._changed(row, {**row.done_fields, **self._untagged(row)})
        for part in row.parts:
            splices += (self._document.assign(part, *member) for member in row.done_fields.items())
        return self._document.edited(splices)

    def tag(self, task_id: str, tag: str) -> bytes:
        row = self._open_task(task_id)
        splices = self._changed(row, {**self._untagged(row), **row.tag_fields(tag)}) if row else []
        return self._document.edited(splices)

    def split(self, task_id: str, milestones: Sequence[str]) -> bytes:
        """Write milestones in the task's place. Its own object becomes the last, with its id and criteria."""
        index = self._schedule.open_index(task_id)
        titles = self._schedule.names.unused_plain(milestones)
        if index is None or not titles:
            return self._document.edited([])
        if len(titles) == 1:
            return self.tick(task_id)
        row = self._rows[index]
        splices = []
        after: list[object] | None = None
        for title, own_id in zip(titles[:-1], row.new_ids(self._schedule.names), strict=False):
            blockers = {row.after_key: after} if after else {}
            members = row.milestone(title, own_id, done=after is None) | blockers
            given = {key: value for key, value in members.items() if value is not None}
            splices.append(self._document.insert_before(row.path, given))
            after = [row.reference(own_id or title)]
        last = {**self._untagged(row), row.title_key: titles[-1], row.after_key: after}
        splices += [*self._changed(row, last), *self._redirected(index, titles[-1])]
        return self._document.edited(splices)

    def propose(self, titles: Sequence[str]) -> None:
        """Whatever stands in a JSON backlog is approved, so a proposal has no place there."""

    def _open_task(self, task_id: str) -> Row | None:
        index = self._schedule.open_index(task_id)
        return None if index is None else self._rows[index]

    def _untagged(self, row: Row) -> dict[str, object]:
        """The members that drop loopbot's own tags, wherever they stand."""
        members = self._document.at(row.path)
        title = members[row.title_key]
        untagged = {row.title_key: without_tags(title, PROOF_TAGS) if bare(title) else title}
        if members.get(TAG_KEY) in PROOF_TAGS:
            untagged[TAG_KEY] = None
        return untagged

    def _changed(self, row: Row, wanted: dict[str, object]) -> list[Splice]:
        """Splices that give a row these members. None removes one."""
        document, members = self._document, self._document.at(row.path)
        return [
            document.remove(row.path, key) if value is None else document.assign(row.path, key, value)
            for key, value in wanted.items()
            if members.get(key) != value
        ]

    def _redirected(self, index: int, title: str) -> Iterator[Splice]:
        """Splices that give a task's new title to the blockers that name it by its old one."""
        own_id = name_key(self._rows[index].entry.own_id)
        for row in self._rows:
            if row is self._rows[index]:
                continue
            for position, name in enumerate(map(str, self._document.at(row.path).get(row.after_key) or ())):
                if self._schedule.names.find(name) == index and name_key(name) != own_id:
                    yield self._document.assign((*row.path, row.after_key), position, title)
