"""Task Master's tasks.json, in the order of `task-master next`. Subtasks are steps of their task."""

from collections.abc import Iterator
from itertools import count

from msgspec import Struct

from loopbot.backlog.json.document import Document, Path
from loopbot.backlog.json.rows import Row, Title, paragraphs, texts
from loopbot.backlog.protocol import Problem
from loopbot.backlog.schedule import PROOF_TAGS, Entry, Names
from loopbot.backlog.text import as_line, bare, tags_in, without_tags
from loopbot.core.task import Task, task_id

_REMEDY = (
    'In Task Master\'s tasks.json, "tasks" lists objects with an "id" and a "title", and optionally '
    'texts as "status" and "priority", a list of ids as "dependencies" and a list as "subtasks".'
)
_Prose = str | list[object] | dict[str, object] | None  # models write lists too, which Task Master accepts
_MAIN_TAG = "master"
_OPEN = ("pending", "in-progress")
_DONE = ("done", "completed")
_KNOWN = (*_OPEN, *_DONE, "review", "deferred", "blocked", "cancelled")
_PRIORITIES = {"critical": 0, "high": 1, "medium": 2, "low": 3}


class _Subtask(Struct, kw_only=True, rename="camel"):
    id: int | float | str
    title: str | None = None
    description: _Prose = None
    details: _Prose = None
    test_strategy: _Prose = None
    status: str | None = None
    priority: str | None = None
    dependencies: list[int | float | str] | None = None

    def __post_init__(self) -> None:
        self.id = _whole(self.id)

    @property
    def state(self) -> str:
        return "-".join((self.status or "").lower().replace("_", " ").split()) or "pending"

    @property
    def needs(self) -> list[str]:
        return [str(_whole(each)).strip() for each in self.dependencies or ()]


class _Task(_Subtask, kw_only=True):
    title: Title
    subtasks: list[_Subtask] | None = None


class _Tag(Struct):
    tasks: list[object]


class _Context:
    """The tasks under one tag. Ids mean nothing outside it."""

    def __init__(self, document: Document, tag: str, path: Path) -> None:
        self.tag = tag
        paths = [(*path, "tasks", index) for index in range(len(document.read(path, _Tag, _REMEDY).tasks))]
        self.tasks = {path: document.read(path, _Task, _REMEDY) for path in paths}
        self.states = {str(task.id): task.state for task in self.tasks.values()}
        for task in self.tasks.values():
            self.states |= {_full_id(task, str(sub.id)): sub.state for sub in task.subtasks or ()}

    def name(self, number: object) -> str:
        return f"task {number}" if self.tag == _MAIN_TAG else f"{self.tag} task {number}"

    def is_done(self, number: str) -> bool:
        return self.states.get(number) in _DONE


class TaskRow(Row):
    after_key = "dependencies"

    def __init__(self, document: Document, path: Path, context: _Context, rank: int, section: str) -> None:
        self.path, self._context = path, context
        self._task = task = context.tasks[path]
        self.state, subtasks = task.state, task.subtasks or []
        self.done_fields = {"status": "done"}
        self.parts = [(*path, "subtasks", at) for at, sub in enumerate(subtasks) if sub.state in _OPEN]
        title, own_id = as_line(bare(task.title) or task.title), context.name(task.id)
        tags = tags_in(task.title)
        held = "" if task.state in _OPEN or tags else f'its status is "{task.state}"'
        begun = self._next_subtasks() if task.state == "in-progress" else []
        needs = [] if begun else [each for each in task.needs if not context.is_done(each)]
        self.entry = Entry(
            task=Task(
                id=task_id(f"{context.tag} {title}", own_id),
                title=title,
                section=section,
                done=task.state in _DONE,
                held=f'under the tag "{context.tag}", which is not the current one' if rank else held,
                tags=tags,
                body=paragraphs(*_lines(task.description, task.details), *map(_as_text, subtasks)),
                accept=texts(_lines(task.test_strategy)),
                has_a_serial_number=True,
            ),
            place=document.place(path),
            own_id=own_id,
            after=tuple(context.name(n.partition(".")[0] if n in context.states else n) for n in needs),
            rank=(rank, not begun, *min(map(self._order, begun or [task])), _as_number(task.id)),
        )

    def tag_fields(self, tag: str) -> dict[str, object]:
        """In the title, which Task Master keeps when it rewrites the file."""
        return {"title": f"{without_tags(self._task.title, PROOF_TAGS)} [{tag}]", "status": "review"}

    def new_ids(self, names: Names) -> Iterator[str]:
        return map(str, count(max(_as_number(task.id) for task in self._context.tasks.values()) + 1))

    def reference(self, own_id: str) -> object:
        return own_id if isinstance(self._task.id, str) else int(own_id)

    def milestone(self, title: str, own_id: str, done: bool) -> dict[str, object]:
        return {
            "id": self.reference(own_id),
            "title": title,
            "description": f"Part of: {self.entry.task.title}",
            "details": "",
            "testStrategy": "",
            "priority": self._task.priority,
            "dependencies": self._task.dependencies or [],
            "status": "done" if done else "pending",
            "subtasks": [],
        }

    def _next_subtasks(self) -> list[_Subtask]:
        still_open = [sub for sub in self._task.subtasks or () if sub.state in _OPEN]
        is_done = self._context.is_done
        return [sub for sub in still_open if all(is_done(_full_id(self._task, need)) for need in sub.needs)]

    def _order(self, task: _Subtask) -> tuple[int, int]:
        priority = (task.priority or self._task.priority or "").strip().lower()
        return _PRIORITIES.get(priority, _PRIORITIES["medium"]), len(task.needs)


def tags_of(value: object) -> dict[str, Path]:
    """Where each list of tasks is held, if this is Task Master's. Older files have no tags."""
    if not isinstance(value, dict):
        return {}
    holders = {_MAIN_TAG: value} if "tasks" in value and isinstance(value["tasks"], list) else value
    tables = {tag: each for tag, each in holders.items() if isinstance(each, dict)}
    lists = {tag: each["tasks"] for tag, each in tables.items() if "tasks" in each}
    tasks = [task for each in lists.values() if isinstance(each, list) for task in each]
    own_keys = {"dependencies", "subtasks", "testStrategy"}
    typical = any(isinstance(task, dict) and task.keys() & own_keys for task in tasks)
    if not (typical or (_MAIN_TAG in lists and (holders is value or not tasks))):
        return {}
    return {tag: (tag,) if holders is value else () for tag in lists}


def rows(document: Document, current_tag: str) -> list[TaskRow]:
    tags = tags_of(document.value)
    contexts = [_Context(document, tag, path) for tag, path in tags.items()]
    in_use = [context.tag for context in contexts if context.tasks]
    usual = _MAIN_TAG if _MAIN_TAG in in_use else next(iter(in_use), "")
    current = current_tag if current_tag in tags else usual
    has_sections = bool(tags.keys() - {_MAIN_TAG})
    found = []
    for place, context in enumerate(contexts, 1):
        rank = 0 if context.tag == current else place
        section = context.tag if has_sections else ""
        found += [TaskRow(document, path, context, rank, section) for path in context.tasks]
    return found


def _whole(number: int | float | str) -> int | float | str:
    return int(number) if isinstance(number, float) and number.is_integer() else number


def notes(found: list[TaskRow]) -> list[Problem]:
    fault = 'the status "{}" is not one of Task Master\'s, so the task is held. "pending" frees it.'
    unknown = [row for row in found if row.state not in _KNOWN]
    return [Problem(row.entry.place, fault.format(row.state), advice=True) for row in unknown]


def _full_id(task: _Task, number: str) -> str:
    return number if "." in number else f"{task.id}.{number}"


def _as_number(number: object) -> int:
    return int(text) if (text := str(number)).isdecimal() and len(text) < 18 else 0


def _lines(*values: _Prose) -> list[str]:
    lists = (value if isinstance(value, list) else [value] for value in values if value)
    return [str(line) for lines in lists for line in lines]


def _as_text(sub: _Subtask) -> str:
    """Of one that is not to be done, the title is enough."""
    head = f"Subtask {sub.id} ({sub.state}): {as_line(sub.title or '')}"
    if sub.state not in _OPEN:
        return head
    return paragraphs(head, *_lines(sub.description, sub.details, sub.test_strategy))
