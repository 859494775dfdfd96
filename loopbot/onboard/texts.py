"""The files that `init` writes for people to edit."""

import json
import re
from collections.abc import Mapping

from loopbot.core.config import Limits, Strings
from loopbot.proof.languages.project import Stack

BACKLOG = """\
# Backlog

Each list item is a task, and one line is enough. loopbot takes the top one under NOW, then NEXT, then
LATER. Sub-items that start `Accept:` or `Scope:` give a task's criteria and the paths that it may change.

## NOW

## NEXT

## LATER
"""
# The model reads these two word for word, so they hold only what is true of any project.
GOALS = """\
# Goals

Do what the backlog and the issues ask for, and keep what works today working.
"""
CONVENTIONS = """\
# Conventions

- Follow the style of the code around the change.
- A feature or a fix comes with a test that fails without it.
- Add a dependency only when the task asks for one.
"""


def settings(stack: Stack, places: Mapping[str, str]) -> str:
    limits = Limits()
    example = "# focused: ./run-tests {report} {tests}"
    focused = f"focused: {_scalar(stack.focused)}" if stack.focused else example
    gates = _list("v0", stack.v0, "  ", "quick checks") + "\n" + _list("v1", stack.v1, "  ", "the tests")
    paragraphs = [
        "# loopbot's settings. `loopbot doctor` tries them; runs read them from the default branch.",
        "\n".join(f"{key}: {_scalar(path)}" for key, path in places.items()),
        "# Prepares each fresh tree, with the network and no secrets.\n" + _list("setup", stack.setup),
        "# These run offline. One that writes {report} (JUnit XML) is judged test by test.\ngates:\n" + gates,
        "# Runs a change's own tests, to see them fail without it and pass with it.\n" + focused,
        "# What loopbot may spend on the model, in US dollars.\n"
        f"limits: {{usd_per_run: {limits.usd_per_run}, usd_per_day: {limits.usd_per_day}}}",
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _list(key: str, commands: Strings, indent: str = "", remark: str = "") -> str:
    head = f"{indent}{key}:{'' if commands else ' []'}{f'  # {remark}' if remark else ''}"
    return "\n".join([head, *(f"{indent}  - {_scalar(command)}" for command in commands)])


def _scalar(text: str) -> str:
    """Quoted only where YAML needs it."""
    return json.dumps(text) if re.search(r"^[^\w.]|: | #", text) else text
