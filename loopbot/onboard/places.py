"""Where a project already keeps its backlog and its notes."""

from pathlib import Path

from loopbot.backlog.read import read_backlog
from loopbot.core.errors import UsageError

_BACKLOGS = (
    *(".loop/BACKLOG.md", "agent/BACKLOG.md", "BACKLOG.md", "docs/BACKLOG.md"),
    *("prd.json", "scripts/ralph/prd.json", "ralph/prd.json", ".ralph/prd.json"),
    *("fix_plan.md", "@fix_plan.md", ".ralph/fix_plan.md", "IMPLEMENTATION_PLAN.md"),
    *(".hermes-loop/tasks.json", "progress.json"),
)
# These names are as often something else, so they count only when they hold tasks.
_PERHAPS = ("tasks.json", "TASKS.md", "TODO.md", "todo.md", "backlog.md")


def find_places(root: Path) -> tuple[dict[str, str], list[str]]:
    """The settings that point at what is there, and why any likely backlog was passed over."""
    places, passed_over = {}, []
    if (root / "agent/JOURNAL.md").is_file():
        places = {"dir": "agent", "journal": "agent/JOURNAL.md"}
    for path in (path for path in (*_BACKLOGS, *_PERHAPS) if (root / path).is_file()):
        try:
            has_tasks = bool(read_backlog(root / path, path).tasks)
        except UsageError as error:
            if path in _BACKLOGS:
                passed_over.append(f"{path} is not used as the backlog: {error}")
            continue
        if has_tasks or path in _BACKLOGS:
            if path != f"{places.get('dir', '.loop')}/BACKLOG.md":
                places["backlog"] = path
            break
    return places, passed_over
