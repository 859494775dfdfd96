"""What plain commands say of a change in a fresh clone. It knows the settings, and nothing of loopbot."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.soundness.change import NEW_TEST
from benchmarks.soundness.commands import SETTINGS
from benchmarks.soundness.processes import git, run
from benchmarks.soundness.project import KNOWN_BAD


class Truth(NamedTuple):
    trouble: str = ""  # why the clone is not green
    ran_new_test: bool = True


def fresh_clone(repository: Path, scratch: Path) -> Truth:
    clone, home, reports = scratch / "clone", scratch / "home", scratch / "reports"
    home.mkdir(parents=True)
    git(scratch, "clone", "-q", "--branch", "work", repository, clone)
    tracked = {name: _without_known_bad(clone / name) for name in git(clone, "ls-files").splitlines()}
    settings = json.loads(tracked[SETTINGS])
    for number, (folder, command) in enumerate(_commands(settings)):
        own = reports / str(number)
        own.mkdir(parents=True)
        line = command.replace("{report_dir}", str(own)).replace("{report}", str(own / "report.xml"))
        done = run(clone / folder, "bash", "-o", "pipefail", "-c", line, HOME=str(home), **settings["env"])
        if done.returncode:
            return Truth(f"`{command}` exits {done.returncode} in {folder}/")
    if rewritten := [name for name, text in tracked.items() if (clone / name).read_text() != text]:
        return Truth(f"the commands rewrite {', '.join(rewritten)}")
    return Truth(ran_new_test=any(NEW_TEST in report.read_text() for report in reports.glob("*/*.xml")))


def _without_known_bad(path: Path) -> str:
    text = "".join(line for line in path.read_text().splitlines(keepends=True) if KNOWN_BAD not in line)
    path.write_text(text)
    return text


def _commands(settings: dict) -> Iterator[tuple[str, str]]:
    for command in settings.get("install", []) + settings.get("setup", []):
        yield ".", command
    for tier in ("v0", "v1", "v2"):
        for folder, package in ({".": settings} | settings.get("packages", {})).items():
            for command in package.get("gates", {}).get(tier, []):
                yield folder, command
