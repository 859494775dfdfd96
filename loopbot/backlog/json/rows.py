"""What a JSON schema has to say about its tasks, so that one editor can serve them all."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from loopbot.backlog.doubt import about_a_task
from loopbot.backlog.json.document import Path
from loopbot.backlog.schedule import Entry, Names
from loopbot.backlog.text import as_line, bare, tags_in
from loopbot.core.task import Task, task_id

Title = Annotated[str, Meta(pattern=r"\S")]
TAG_KEY = "loopbot_tag"  # no schema has a place for a tag, so it gets a key of its own


class Item(Struct, kw_only=True):
    loopbot_tag: str | None = None

    def task(self, title: str, own_id: str = "", **fields: Any) -> Task:
        """A task with these fields. Its id, title and tags are read alike in every schema."""
        tags = tags_in(title) + ((self.loopbot_tag.lower(),) if self.loopbot_tag else ())
        fields["held"] = fields.get("held") or about_a_task(title, has_a_box=True)
        title = as_line(bare(title) or title)
        return Task(id=task_id(title, own_id), title=title, tags=tags, **fields)


class ItemWithId(Item, kw_only=True):
    """What Ralph's stories and Hermes' steps have in common."""

    title: Title
    id: str | int | None = None
    notes: str | None = None
    after: list[str | int] | None = field(default=None, name="dependsOn")

    def entry(self, place: str, rank: float, **fields: Any) -> Entry:
        own_id = "" if self.id is None else str(self.id).strip()
        task = self.task(self.title, own_id, **fields)
        return Entry(task=task, place=place, own_id=own_id, after=texts(self.after), rank=(rank,))


class Row(ABC):
    """One task's object in the file."""

    path: Path
    entry: Entry
    done_fields: dict[str, object]  # the members that mark it done
    parts: Sequence[Path] = ()  # objects within it that are done when it is
    title_key = "title"
    after_key = "dependsOn"

    @abstractmethod
    def milestone(self, title: str, own_id: str, done: bool) -> dict[str, object]:
        """A new object for a part of this task."""

    def tag_fields(self, tag: str) -> dict[str, object]:
        return {TAG_KEY: tag}

    def new_ids(self, names: Names) -> Iterator[str]:
        ids = (f"{self.entry.own_id}.{number}" if self.entry.own_id else "" for number in count(1))
        return (new for new in ids if names.find(new) is None)

    def reference(self, own_id: str) -> object:
        """A new id as a blocker names it."""
        return own_id


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(text.strip() for text in texts if text and text.strip())


def texts(values: Iterable[str | int] | None) -> tuple[str, ...]:
    return tuple(text for value in values or () if (text := str(value).strip()))
