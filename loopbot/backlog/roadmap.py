"""A backlog as a Markdown page for people. The same tasks always give the same text."""

from loopbot.backlog.files import Backlogs
from loopbot.backlog.protocol import Backlog
from loopbot.backlog.text import literal
from loopbot.core.task import Task


def render(backlog: Backlog | Backlogs) -> str:
    sections: dict[str, list[Task]] = {}
    for task in backlog.tasks:
        sections.setdefault(heading(task) or "Tasks", []).append(task)
    lines = ["# Roadmap", "", "<!-- Written by `loopbot backlog render`. Edit the backlog instead. -->", ""]
    lines.append(f"{_progress(list(backlog.tasks))}." if sections else "The backlog has no tasks.")
    if first := next((task for task in backlog.tasks if task.actionable), None):
        lines += ["", f"Next: {literal(first.title)}"]
    for name, tasks in sections.items():
        lines += ["", f"## {literal(name)} ({_progress(tasks)})", "", *map(_item, tasks)]
    return "\n".join(lines) + "\n"


def heading(task: Task) -> str:
    return ": ".join(filter(None, (task.group, task.section)))


def _progress(tasks: list[Task]) -> str:
    return f"{sum(task.done for task in tasks)} of {len(tasks)} done"


def _item(task: Task) -> str:
    held = f" (held: {literal(task.held)})" if task.held else ""
    return f"- [{'x' if task.done else ' '}] {literal(task.title)}{held}"
