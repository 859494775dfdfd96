"""`loopbot backlog`: these read the working tree."""

import sys
from itertools import groupby
from pathlib import Path

import click

from loopbot.backlog import roadmap
from loopbot.backlog.files import Backlogs
from loopbot.backlog.working_tree import backlogs_in_tree
from loopbot.cli import output
from loopbot.cli.options import json_option
from loopbot.core.task import Task
from loopbot.core.text import count
from loopbot.git.checkout import Checkout

MOST_PROBLEMS = 10
_FILE_HELP = "Read this file, folder or quoted glob; needs no repository."
file_option = click.option("--file", type=click.Path(path_type=Path), help=_FILE_HELP)


@click.group()
def backlog() -> None:
    """Read the backlog.

    \b
    Examples:
      loopbot backlog next
      loopbot backlog validate --file prd.json
    """


def _open(file: Path | None) -> tuple[Backlogs, Path | None]:
    """The backlog, and where its roadmap belongs."""
    if file:
        return backlogs_in_tree(Path(), str(file)), None
    checkout = Checkout(Path.cwd())
    config = checkout.settings()
    roadmap = checkout.root / config.roadmap if config.roadmap else None
    return backlogs_in_tree(checkout.root, config.backlog_path), roadmap


def _tasks(file: Path | None) -> list[Task]:
    """With what the ledger knows of them, where this checkout has one."""
    found = _open(file)[0]
    problems = sorted(found.problems(), key=lambda problem: problem.advice)
    for problem in problems[:MOST_PROBLEMS]:
        output.tell(problem.message)
    if more := len(problems[MOST_PROBLEMS:]):
        output.tell(f"`loopbot backlog validate` lists {count(more, 'more problem')}.")
    if file:
        return list(found.tasks)
    from loopbot.ledger.ledger import ledger_in_checkout
    from loopbot.loop.task_names import roster_of
    from loopbot.loop.tasks import current_tasks, with_what_is_owed
    from loopbot.render.status import with_state

    checkout = Checkout(Path.cwd())
    with ledger_in_checkout(checkout) as ledger:
        if ledger is None:
            return list(found.tasks)
        state, origin = ledger
        roster = roster_of(found, checkout.commit("HEAD") or "", state, origin)
    tasks = current_tasks(with_what_is_owed(roster, state.owed.values(), state), state)
    return [with_state(task, state) for task in tasks.values()]


def _as_json(task: Task) -> dict[str, object]:
    fields = {name: getattr(task, name) for name in ("id", "title", "section", "done", "actionable")}
    return fields | {"held": task.held or None, "path": task.path}


@backlog.command("list")
@file_option
@json_option
def list_tasks(file: Path | None, as_json: bool) -> None:
    """List every task, in the order of work."""
    tasks = _tasks(file)
    if as_json:
        return output.show_json([_as_json(task) for task in tasks])
    lines = []
    for section, members in groupby(tasks, key=roadmap.heading):
        if section:
            lines.append(section)
        for task in members:
            held = f" — {task.held}" if task.held and not task.done else ""
            lines.append(f"  [{'x' if task.done else ' '}] {task.title} ({task.id}){held}")
    return output.show("\n".join(lines) or "The backlog has no tasks.")


@backlog.command("next")
@file_option
@json_option
def next_task(file: Path | None, as_json: bool) -> None:
    """Show the task that would be picked."""
    task = next((task for task in _tasks(file) if task.actionable), None)
    if as_json:
        return output.show_json(task and _as_json(task))
    return output.show(f"{task.title} ({task.id})" if task else "No task is actionable.")


@backlog.command()
@file_option
@json_option
def validate(file: Path | None, as_json: bool) -> None:
    """Find duplicate ids, unknown blockers and cycles. Exits 1 if there are any."""
    found = _open(file)[0]
    problems = found.problems()
    valid = all(problem.advice for problem in problems)
    if as_json:
        listed = [{"message": problem.message, "advice": problem.advice} for problem in problems]
        output.show_json({"valid": valid, "tasks": len(found.tasks), "problems": listed})
    else:
        verdict = f"{count(len(found.tasks), 'task')}; {'valid' if valid else 'not valid'}."
        output.show("\n".join([*(problem.message for problem in problems), verdict]))
    sys.exit(0 if valid else 1)


@backlog.command()
@file_option
@json_option
def render(file: Path | None, as_json: bool) -> None:
    """Write the roadmap to the file that `roadmap` names, or else print it."""
    found, target = _open(file)
    text = roadmap.render(found)
    if target:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(text.encode())
    if as_json:
        output.show_json({"path": target and str(target), "roadmap": text})
    else:
        output.show(f"Wrote {target}." if target else text.removesuffix("\n"))
