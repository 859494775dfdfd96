"""Ralph's prd.json: user stories, lowest priority number first."""

import math

from msgspec import Struct, field

from loopbot.backlog.json.document import Document, Path
from loopbot.backlog.json.rows import ItemWithId, Row, paragraphs, texts

_REMEDY = (
    'In Ralph\'s prd.json, "userStories" lists objects with a "title", "passes" (true or false), '
    'and optionally an "id", a number as "priority" and a list of texts as "acceptanceCriteria".'
)


class _Story(ItemWithId, kw_only=True):
    passes: bool
    description: str | None = None
    criteria: list[str] | None = field(default=None, name="acceptanceCriteria")
    priority: int | float | None = None


class _Prd(Struct, rename="camel"):
    user_stories: list[object]


class Story(Row):
    def __init__(self, document: Document, path: Path) -> None:
        self.path = path
        self._story = story = document.read(path, _Story, _REMEDY)
        self.done_fields = {"passes": True}
        self.entry = story.entry(
            document.place(path),
            rank=math.inf if story.priority is None else story.priority,
            done=story.passes,
            body=paragraphs(story.description, story.notes),
            accept=texts(story.criteria),
        )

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
