"""Where a project already keeps its backlog and its notes."""

from collections.abc import Collection
from pathlib import Path

from msgspec import Struct

from loopbot.backlog.working_tree import backlogs_in_tree
from loopbot.core.errors import UsageError
from loopbot.core.text import count

_BACKLOGS = (
    *(".loop/BACKLOG.md", "agent/BACKLOG.md", "BACKLOG.md", "docs/BACKLOG.md"),
    *("prd.json", "scripts/ralph/prd.json", "ralph/prd.json", ".ralph/prd.json"),
    *("fix_plan.md", "@fix_plan.md", ".ralph/fix_plan.md", "IMPLEMENTATION_PLAN.md"),
    *(".hermes-loop/tasks.json", "progress.json"),
)
# Those of Kiro, spec-kit and their imitators, OpenSpec, Task Master and Backlog.md.
_TASK_FILES = (
    *(".kiro/specs/*/tasks.md", "specs/*/tasks.md", ".specify/specs/*/tasks.md", "docs/specs/*/tasks.md"),
    *(".claude/specs/*/tasks.md", ".spec-workflow/specs/*/tasks.md", "openspec/changes/*/tasks.md"),
    *(".taskmaster/tasks/tasks.json", "tasks/tasks.json", "backlog/tasks", ".backlog/tasks"),
)
# These names are as often something else, so they count only when they hold tasks.
_PERHAPS = ("tasks.json", "TASKS.md", "TODO.md", "todo.md", "backlog.md")


class _Found(Struct, frozen=True):
    setting: str
    tasks: int
    ready: int

    def __str__(self) -> str:
        return f"{count(self.tasks, 'task')}, {self.ready} ready"


def find_places(root: Path, files: Collection[str]) -> tuple[dict[str, str], list[str]]:
    """The settings that point at what is there, and notes on each likely backlog. `files` are not ignored."""
    places = {}
    if (root / "agent/JOURNAL.md").is_file():
        places = {"dir": "agent", "journal": "agent/JOURNAL.md"}
    found, notes = _backlogs(root, files)
    if not found:
        return places, notes
    # Of two tools, the one whose tasks are all done was probably given up.
    first, *others = sorted(found, key=lambda each: each.setting not in _BACKLOGS and not each.ready)
    if first.setting != f"{places.get('dir', '.loop')}/BACKLOG.md":
        places["backlog"] = first.setting
        notes.append(f"Set `backlog: {first.setting}`: it has {first}.")
    if others := [each for each in others if each.tasks]:
        listed = " and ".join(f"{each.setting} ({each})" for each in others)
        notes.append(f"There are also tasks in {listed}. To work on those instead, change `backlog`.")
    return places, notes


def _backlogs(root: Path, files: Collection[str]) -> tuple[list[_Found], list[str]]:
    found, passed_over = [], []
    for setting in (*_BACKLOGS, *_TASK_FILES, *_PERHAPS):
        if not any(path.is_file() or setting in _TASK_FILES for path in root.glob(setting)):
            continue
        try:
            backlog = backlogs_in_tree(root, setting)
        except UsageError as error:
            if setting not in _PERHAPS:
                passed_over.append(f"{setting} is not used as the backlog: {error}")
            continue
        if setting in _TASK_FILES and backlog.tasks and not any(path in files for path in backlog.files):
            why = "git ignores it, so no run would see it."
            passed_over.append(f"{setting} is not used as the backlog: {why}")
        elif backlog.tasks or setting in _BACKLOGS:
            found.append(_Found(setting, len(backlog.tasks), sum(task.actionable for task in backlog.tasks)))
    return found, passed_over
