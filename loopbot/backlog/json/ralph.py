"""Ralph's prd.json: user stories, lowest priority number first."""

import math

from msgspec import Struct, field
from msgspec.structs import replace

from loopbot.backlog.entries import Entry
from loopbot.backlog.json.document import Document, Path
from loopbot.backlog.json.rows import Item, Title, paragraphs, texts

_REMEDY = (
    'In Ralph\'s prd.json, "userStories" lists objects with a "title", "passes" (true or false), '
    'and optionally an "id", a number as "priority" and a list of texts as "acceptanceCriteria".'
)


class _Story(Item, kw_only=True):
    title: Title
    passes: bool
    id: str | int | None = None
    description: str | None = None
    criteria: list[str] | None = field(default=None, name="acceptanceCriteria")
    priority: int | float | None = None
    notes: str | None = None
    after: list[str | int] | None = field(default=None, name="dependsOn")


class _Prd(Struct, rename="camel"):
    user_stories: list[object]


class Story:
    title_key = "title"
    after_key = "dependsOn"

    def __init__(self, document: Document, path: Path) -> None:
        self.path = path
        self._story = story = document.read(path, _Story, _REMEDY)
        own_id = "" if story.id is None else str(story.id).strip()
        task = replace(
            story.task(story.title, own_id),
            done=story.passes,
            body=paragraphs(story.description, story.notes),
            accept=texts(story.criteria),
        )
        rank = (math.inf if story.priority is None else story.priority,)
        self.entry = Entry(
            task=task, place=document.place(path), own_id=own_id, after=texts(story.after), rank=rank
        )

    def done_fields(self) -> dict[str, object]:
        return {"passes": True}

    def milestone(self, title: str, own_id: str, done: bool) -> dict[str, object]:
        return {
            "id": own_id,
            "title": title,
            "description": f"Part of: {self.entry.task.title}",
            "acceptanceCriteria": [],
            "priority": self._story.priority,
            "passes": done,
            "notes": "",
        }


def rows(document: Document) -> list[Story]:
    stories = document.read((), _Prd, _REMEDY).user_stories
    return [Story(document, ("userStories", index)) for index in range(len(stories))]
