"""Filling in a gate's `{report}`, `{tests}`, `{base}` and their like."""

import re
import shlex
from collections.abc import Iterable, Mapping

from loopbot.core.settings.config import Config
from loopbot.core.settings.packages import Gate, is_within, relative
from loopbot.git.store import Store


def fill(command: str, values: Mapping[str, str]) -> str:
    """The values come quoted, so quotes that a user put around a placeholder go. `${base}` is the shell's."""
    return re.sub(r"""(['"]?)(?<!\$)\{(\w+)\}\1""", lambda found: values.get(found[2], found[0]), command)


def as_arguments(paths: Iterable[str]) -> str:
    return shlex.join(f"./{path}" if path[0] in "-@" else path for path in paths)


def for_change(
    gate: Gate, store: Store, base: str, commit: str, config: Config, tree: str = ""
) -> Gate | None:
    """With `{base}` and `{files}` filled in. None if it is for the changed files, and there are none.

    To run on another `tree`, it gets only the files which that has too.
    """
    values = {"base": base}
    if fill(gate.run, {"files": ""}) != gate.run:
        absent = (
            {change.path for change in store.changes(commit, tree) if not change.after} if tree else set()
        )
        present = [
            each.path for each in store.changes(base, commit) if each.after and each.path not in absent
        ]
        files = [
            path for path in present if is_within(path, gate.package) and not config.is_bookkeeping(path)
        ]
        if not files:
            return None
        values["files"] = as_arguments(relative(path, gate.package) for path in files)
    return Gate(fill(gate.run, values), gate.package)


def names_the_base(command: str, branch: str) -> bool:
    """As `{base}`, or by giving git the base branch."""
    by_branch = re.search(rf"\bgit\b[^;&|\n]*[ /'\"]{re.escape(branch)}(?![\w/-]|\.\w)", command)
    return fill(command, {"base": ""}) != command or bool(branch and by_branch)


def has_report(command: str) -> bool:
    return "{report}" in command or "{report_dir}" in command
