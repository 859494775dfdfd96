"""Shell lines as a project's CI and scripts have them, cut into commands. Words keep their quotes."""

import re
from collections.abc import Callable, Iterable
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.settings.config import Strings

Read = Callable[[str], str]  # a file's text by its path; empty if there is none

_TOKEN = re.compile(
    r"""\#[^\n]*|&&|\|\||[;|\n()]|(?:\$\{\{.*?\}\}|\$\([^)]*\)|`[^`\n]*`|"(?:\\.|[^"\\])*"|'[^']*'|\\.|>&|[^\s;&|()])+|&"""
)
_WHICH = re.compile(r"(?:`|\$\()(?:which|command -v) ([\w.-]+)[`)]")
_FOLDER_OF_PROGRAMS = re.compile(r"(?m)^\$\{\w+\}(?=[a-z])")  # as in ${PREFIX}pytest
_SEPARATORS = ("&&", "||", ";", "|", "&", "\n", "(", ")")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_REDIRECTION = re.compile(r"\d?>")


class Command(Struct, frozen=True):
    words: Strings
    variables: Strings = ()  # the NAME=value words in front
    folder: str = "."
    job: str = ""  # the CI job that runs it
    may_fail: bool = False  # as before `|| true`
    depth: int = 0  # how many scripts or targets lead to it

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def is_plain(self) -> bool:
        """Whether it means the same outside the job or the script that it came from."""
        return not re.search(r"[$`{]|<<", self.text)


def commands_in(script: str) -> list[Command]:
    """Brackets come back as commands of their own, since they limit a `cd`."""
    commands: list[Command] = []
    words: list[str] = []
    start, before = 0, ""  # where the present chain of `&&` and `||` began, and the last separator
    script = _FOLDER_OF_PROGRAMS.sub("", _WHICH.sub(r"\1", script.replace("\\\n", " ")))
    for token in [*_TOKEN.findall(script), "\n"]:
        if token in _SEPARATORS:
            if before == "||" and re.match(r"(?:true|:|exit 0)$|echo ", " ".join(words)):
                commands[start:] = tolerated(commands[start:])
            commands += [_command(words)] if words else []
            commands += [Command((token,))] if token in "()" else []
            start = len(commands) if token in ";\n" else start
            words, before = [], token
        elif not token.startswith("#"):
            words.append(token)
    return [command for command in commands if command.words]


def _command(words: list[str]) -> Command:
    start = next((at for at, word in enumerate(words) if not _ASSIGNMENT.match(word)), len(words))
    end = next((at for at, word in enumerate(words) if _REDIRECTION.match(word)), len(words))
    return Command(tuple(words[start:end]), tuple(words[:start]))


def tolerated(commands: Iterable[Command]) -> list[Command]:
    return [replace(command, may_fail=True) for command in commands]


def unquoted(word: str) -> str:
    return re.sub(r"""["']""", "", word)


def values_of(words: Strings, *options: str) -> list[str]:
    """What follows any of these options, after a space or after `=`."""
    apart = [value for option, value in pairwise(words) if option in options]
    joined = [word.partition("=")[2] for word in words if "=" in word and word.partition("=")[0] in options]
    return [unquoted(value) for value in (*apart, *joined)]
