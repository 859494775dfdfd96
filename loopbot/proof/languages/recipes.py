"""Following a CI step into the shell scripts, Make targets and tox settings that it calls."""

import posixpath
import re
from collections.abc import Iterator

from msgspec.structs import replace

from loopbot.proof.languages.project import Project
from loopbot.proof.languages.python import tox
from loopbot.proof.languages.shell import Command, commands_in, unquoted, values_of

_DEEPEST = 4


def follow(project: Project, script: str, folder: str, job: str, depth: int = 0) -> Iterator[Command]:
    """Each command with the folder that it runs in, and after it the commands that it stands for."""
    folder = posixpath.normpath(folder)
    outer: list[str] = []
    for command in commands_in(script):
        if command.text == "(":
            outer.append(folder)
        elif command.text == ")":
            folder = outer.pop() if outer else folder
        elif command.words[0] == "cd":
            folder = _inside(folder, command.words[-1]) if command.is_plain else folder
        else:
            yield replace(command, folder=folder, job=job)
            for inner in _called(project, command, folder) if depth < _DEEPEST else ():
                yield from follow(project, *inner, job, depth + 1)


def _inside(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, unquoted(path)))


def _called(project: Project, command: Command, folder: str) -> Iterator[tuple[str, str]]:
    if found := re.match(r"(?:\w+ run )?(?:(?:ba)?sh (?:-\w+ )*)?([\w./-]+)", command.text):
        path = _inside(folder, found[1])
        source = project.text(path) if "/" in found[1] or path.endswith(".sh") else ""
        if path.endswith(".sh") or re.match(r"#!.*\b(?:ba)?sh\b", source):
            yield source, folder
    if "tox" in command.words and "install" not in command.words:
        yield tox.as_a_script(project.text(_inside(folder, "tox.ini"))), folder
    if re.match(r"(?:\w+ run )?make ", command.text):
        folder = _inside(folder, "".join(values_of(command.words, "-C")[:1]))
        makefile = project.text(_inside(folder, "Makefile"))
        for target in command.words[command.words.index("make") + 1 :]:
            yield from ((line, folder) for line in _recipe(makefile, target))


def _recipe(makefile: str, target: str) -> list[str]:
    """Its lines, each of which has a shell of its own."""
    makefile = makefile.replace("\\\n", " ")
    rule = re.search(rf"(?m)^{re.escape(target)} *:(?!=)([^\n#]*).*\n((?:\t.*\n?)*)", makefile)
    if not rule:
        return []
    values = dict(re.findall(r"(?m)^(\w+) *[:?]?= *(.*)", makefile)) | {"MAKE": "make"}
    body = re.sub(r"\$[({](\w+)[)}]", lambda found: values.get(found[1], found[0]), rule[2])
    first = [f"make {each}" for each in rule[1].split()]
    return [*first, *(line.lstrip("\t@-") for line in body.splitlines())]
