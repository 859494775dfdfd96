"""Following a command line into the shell scripts, Make targets and Python environments that it calls."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from loopbot.proof.languages.python import environments
from loopbot.proof.languages.shell import Command, Read, commands_in, tolerated, unquoted, values_of

Calls = Callable[[Read, Command], Iterable[str]]  # further scripts that a command stands for, in its folder

_DEEPEST = 4


def follow(
    read: Read, script: str, folder: str, job: str = "", calls: Calls = lambda *_: (), depth: int = 0
) -> Iterator[Command]:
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
            yield (placed := replace(command, folder=folder, job=job, depth=depth))
            if depth < _DEEPEST:
                for inner in (*_called(read, placed), *((each, folder) for each in calls(read, placed))):
                    found = follow(read, *inner, job, calls, depth + 1)
                    yield from tolerated(found) if command.may_fail else found


def _inside(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, unquoted(path)))


def _called(read: Read, command: Command) -> Iterator[tuple[str, str]]:
    folder = command.folder
    if found := re.match(r"(?:\w+ run )?(?:(?:ba)?sh (?:-\w+ )*)?([\w./-]+)", command.text):
        path = _inside(folder, found[1])
        source = read(path) if "/" in found[1] or path.endswith(".sh") else ""
        if path.endswith(".sh") or re.match(r"#!.*\b(?:ba)?sh\b", source):
            yield source, folder
    if script := environments.script_behind(command, lambda name: read(_inside(command.folder, name))):
        yield script, folder
    if re.match(r"(?:\w+ run )?make(?: |$)", command.text):
        folder = _inside(folder, "".join(values_of(command.words, "-C")[:1]))
        makefile = _makefile(read, folder)
        words = command.words[command.words.index("make") + 1 :]
        folders = values_of(words, "-C")
        targets = [word for word in words if word[0] != "-" and "=" not in word and word not in folders]
        default = re.findall(r"(?m)^\.DEFAULT_GOAL *[:?]?= *([\w-]+)", makefile)[-1:]
        for target in targets or default or re.findall(r"(?m)^(\w[\w-]*) *:(?!=)", makefile)[:1]:
            yield from ((line, folder) for line in _recipe(makefile, target))


def _makefile(read: Read, folder: str) -> str:
    def included(line: re.Match[str]) -> str:
        return "\n".join(read(_inside(folder, name)) for name in _expanded(line[1], own).split())

    own = "\n".join(read(_inside(folder, name)) for name in ("GNUmakefile", "makefile", "Makefile"))
    return re.sub(r"(?m)^-?include (.*)", included, own)


def _recipe(makefile: str, target: str) -> list[str]:
    """Its lines, each of which has a shell of its own."""
    makefile = makefile.replace("\r\n", "\n").replace("\\\n", " ")
    rule = re.search(rf"(?m)^{re.escape(target)} *:(?!=)([^\n#]*).*\n((?:\t.*\n?|#.*\n|\n)*)", makefile)
    if not rule:
        return []
    body = _expanded(rule[2], makefile)
    first = [f"make {each}" for each in rule[1].split()]
    return [*first, *(line.lstrip("\t@-") for line in body.splitlines())]


def _expanded(text: str, makefile: str) -> str:
    values = dict(re.findall(r"(?m)^(\w+) *[:?]?= *([^\r\n]*)", makefile)) | {"MAKE": "make"}
    return re.sub(r"\$[({](\w+)[)}]", lambda found: values.get(found[1], found[0]), text)
