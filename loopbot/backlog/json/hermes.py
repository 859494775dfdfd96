"""The tasks.json of .hermes-loop: work in progress first, then the file's order."""

from typing import Literal

from msgspec import Struct

from loopbot.backlog.json.document import Document, Path
from loopbot.backlog.json.rows import ItemWithId, Row, paragraphs, texts

_REMEDY = (
    'In a Hermes tasks.json, "verify" lists commands and "items" lists objects with a "title", a "status" '
    '(pending, in_progress, done or blocked), and optionally an "id" and a list of texts as "acceptance".'
)


class _Step(ItemWithId, kw_only=True):
    status: Literal["pending", "in_progress", "done", "blocked"]
    acceptance: list[str] | None = None


class _Plan(Struct):
    items: list[object]
    objective: str | None = None
    verify: list[str] | None = None


class Step(Row):
    def __init__(self, document: Document, path: Path, objective: str, verify: tuple[str, ...]) -> None:
        self.path = path
        step = document.read(path, _Step, _REMEDY)
        self.done_fields = {"status": "done"}
        self.entry = step.entry(
            document.place(path),
            rank=0 if step.status == "in_progress" else 1,
            done=step.status == "done",
            held="blocked" if step.status == "blocked" else "",
            body=paragraphs(step.notes, objective),
            accept=texts(step.acceptance),
            verify=verify,
        )

    def milestone(self, title: str, own_id: str, done: bool) -> dict[str, object]:
        status, notes = "done" if done else "in_progress", f"Part of: {self.entry.task.title}"
        return {"id": own_id, "title": title, "acceptance": [], "status": status, "notes": notes}


def rows(document: Document) -> list[Step]:
    plan = document.read((), _Plan, _REMEDY)
    objective = f"Objective of the whole backlog: {plan.objective}" if plan.objective else ""
    verify = texts(plan.verify)
    return [Step(document, ("items", index), objective, verify) for index in range(len(plan.items))]
