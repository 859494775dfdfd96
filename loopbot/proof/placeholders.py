"""Filling in a gate's `{report}`, `{tests}`, `{base}` and their like."""

import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path

from loopbot.core.settings.config import Config
from loopbot.core.settings.packages import Gate, is_within, relative
from loopbot.git.store import Store

REPORT_NAME = "report.xml"
SPECIAL = re.compile(r"^-|[^\w./\x80-\U0010ffff-]")  # in a path, what some program may not take as it stands


def fill(command: str, values: Mapping[str, str]) -> str:
    """The values come quoted, so quotes that a user put around a placeholder go. `${base}` is the shell's."""
    return re.sub(r"""(['"]?)(?<!\$)\{(\w+)\}\1""", lambda found: values.get(found[2], found[0]), command)


def as_arguments(paths: Iterable[str]) -> str:
    return shlex.join(f"./{path}" if path[0] in "-@" else path for path in paths)


def for_change(gate: Gate, store: Store, base: str, commit: str, config: Config) -> Gate | None:
    """With `{base}` and `{files}` filled in. None if it is for the changed files, and there are none."""
    values = {"base": base}
    if fill(gate.run, {"files": ""}) != gate.run:
        present = [each.path for each in store.changes(base, commit) if each.after]
        files = [path for path in present if is_within(path, gate.package)]
        files = [path for path in files if not config.is_bookkeeping(path)]
        if not files:
            return None
        values["files"] = as_arguments(relative(path, gate.package) for path in files)
    return Gate(fill(gate.run, values), gate.package)


def with_reports_in(folder: Path | str, command: str) -> str:
    """With `{report}` and `{report_dir}` filled in."""
    places = {"report": shlex.quote(f"{folder}/{REPORT_NAME}"), "report_dir": shlex.quote(str(folder))}
    return fill(command, places)


def has_report(command: str) -> bool:
    return "{report}" in command or "{report_dir}" in command
