"""Keeping a project's formatters off loopbot's files, which cannot be written in every project's style."""

import re
from collections.abc import Sequence

from loopbot.proof.languages.project import Project

_IGNORE_FILES = {".prettierignore": "prettier|oxfmt", ".markdownlintignore": "markdownlint"}
_SAY_WHAT_RUNS = ("package.json", ".pre-commit-config.yaml")


def add_to_ignore_files(project: Project, paths: Sequence[str]) -> list[str]:
    """Returns the files that it added to."""
    tools = project.text(*_SAY_WHAT_RUNS)
    used = [name for name, tool in _IGNORE_FILES.items() if re.search(tool, tools)]
    if instead := project.having(*re.findall(r"prettier [^&;\n]*--ignore-path[ =](\.(?!git)\w+)", tools)):
        used = [name for name in used if name != ".prettierignore"] + instead[:1]
    names = [name for name in used if not (project.root / name).is_symlink()]
    for name in names:
        with (project.root / name).open("a+b") as file:
            file.seek(0)
            before = file.read()
            end = "\r\n" if b"\r\n" in before else "\n"
            lines = [*([""] if before else []), "# loopbot writes these", *(f"/{path}" for path in paths), ""]
            file.write(end.join(lines).encode())
    return names
