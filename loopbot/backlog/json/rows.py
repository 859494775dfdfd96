"""What a JSON schema has to say about its tasks, so that one editor can serve them all."""

from collections.abc import Iterable
from typing import Annotated, Protocol

from msgspec import Meta, Struct

from loopbot.backlog.entries import Entry
from loopbot.backlog.json.document import Path
from loopbot.backlog.text import bare, one_line, tags_in
from loopbot.core.task import Task, task_id

Title = Annotated[str, Meta(pattern=r"\S")]
TAG_KEY = "loopbot_tag"  # no schema has a place for a tag, so it gets a key of its own


class Item(Struct, kw_only=True):
    loopbot_tag: str | None = None

    def task(self, title: str, own_id: str = "") -> Task:
        """The part of a task that is read alike in every schema."""
        tags = tags_in(title) + ((self.loopbot_tag.lower(),) if self.loopbot_tag else ())
        title = one_line(bare(title) or title)
        return Task(id=task_id(title, own_id), title=title, tags=tags)


class Row(Protocol):
    """One task's object in the file."""

    @property
    def path(self) -> Path: ...

    @property
    def entry(self) -> Entry: ...

    @property
    def title_key(self) -> str: ...

    @property
    def after_key(self) -> str: ...

    def done_fields(self) -> dict[str, object]:
        """The members that mark this task done."""

    def milestone(self, title: str, own_id: str, done: bool) -> dict[str, object]:
        """A new object for a part of this task."""


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(text.strip() for text in texts if text and text.strip())


def texts(values: Iterable[str | int] | None) -> tuple[str, ...]:
    return tuple(text for value in values or () if (text := str(value).strip()))
