"""The tasks.json of .hermes-loop: work in progress first, then the file's order."""

from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from loopbot.backlog.entries import Entry
from loopbot.backlog.json.document import Document, Path
from loopbot.backlog.json.rows import Item, Title, paragraphs, texts

_REMEDY = (
    'In a Hermes tasks.json, "verify" lists commands and "items" lists objects with a "title", a "status" '
    '(pending, in_progress, done or blocked), and optionally an "id" and a list of texts as "acceptance".'
)


class _Step(Item, kw_only=True):
    title: Title
    status: Literal["pending", "in_progress", "done", "blocked"]
    id: str | int | None = None
    acceptance: list[str] | None = None
    notes: str | None = None
    after: list[str | int] | None = field(default=None, name="dependsOn")


class _Plan(Struct):
    items: list[object]
    objective: str | None = None
    verify: list[str] | None = None


class Step:
    title_key = "title"
    after_key = "dependsOn"

    def __init__(self, document: Document, path: Path, objective: str, verify: tuple[str, ...]) -> None:
        self.path = path
        step = document.read(path, _Step, _REMEDY)
        own_id = "" if step.id is None else str(step.id).strip()
        task = replace(
            step.task(step.title, own_id),
            done=step.status == "done",
            held="blocked" if step.status == "blocked" else "",
            body=paragraphs(step.notes, objective),
            accept=texts(step.acceptance),
            verify=verify,
        )
        rank = (step.status != "in_progress",)
        self.entry = Entry(
            task=task, place=document.place(path), own_id=own_id, after=texts(step.after), rank=rank
        )

    def done_fields(self) -> dict[str, object]:
        return {"status": "done"}

    def milestone(self, title: str, own_id: str, done: bool) -> dict[str, object]:
        return {
            "id": own_id,
            "title": title,
            "acceptance": [],
            "status": "done" if done else "in_progress",
            "notes": f"Part of: {self.entry.task.title}",
        }


def rows(document: Document) -> list[Step]:
    plan = document.read((), _Plan, _REMEDY)
    objective = f"Objective of the whole backlog: {plan.objective}" if plan.objective else ""
    verify = texts(plan.verify)
    return [Step(document, ("items", index), objective, verify) for index in range(len(plan.items))]
