"""One package's scripts, and what they call."""

import fnmatch
import posixpath
import re

import msgspec
from msgspec import Struct

from loopbot.proof.languages.shell import Command, Read, commands_in, unquoted

_CALL = re.compile(
    r"(?:(?:c8|nyc) .*?)?"  # these only measure coverage
    r"(?:(?:npm|pnpm|yarn|bun)(?: -s| --silent)?(?: run(?:-script)?)?|node --run|nr)(?: -s| --silent)? (\S+)"
)
_RUNNERS = ("vitest", "mocha", "jest", "--test")
_RUN_SEVERAL = ("run-s", "run-p", "npm-run-all", "npm-run-all2", "run", "concurrently")
_TO_OTHER_PACKAGES = re.compile(
    r"\b(?:turbo|lerna|nx|wsrun)\b|\byarn (?:workspaces?|--cwd)\b|^cd "
    r"|\b(?:npm|pnpm|bun)\b(?:(?! -- ).)* (?:-r|-w|-ws|-F|-C|--recursive|--workspaces?|--filter|--prefix|--dir)\b"
)
_REWRITES = re.compile(r"--fix(?![\w-])|--write\b|--apply\b|\bprettier\b.* -w\b|\bdprint fmt\b")


class Scripts(Struct, frozen=True):
    by_name: dict[str, str]

    def commands(self, name: str) -> list[Command]:
        return commands_in(self.by_name.get(name, ""))

    def called_by(self, command: Command) -> list[str]:
        """The scripts of this package that the command runs."""
        if command.words[0] in _RUN_SEVERAL:
            globs = [re.sub("^(?:p?npm|yarn):", "", unquoted(word)) for word in command.words[1:]]
            return [name for glob in globs for name in self.by_name if fnmatch.fnmatchcase(name, glob)]
        found = _CALL.match(command.text)
        is_here = found and found[1] in self.by_name and not delegates(command)
        return [found[1]] if found and is_here else []

    def passed_by(self, command: Command) -> str:
        """The arguments that the command adds to the script that it calls."""
        found = _CALL.match(command.text)
        return command.text[found.end() :].removeprefix(" -- ").strip() if found else ""

    def reached_from(self, name: str) -> list[str]:
        """This script, and all that it calls at any depth."""
        names = [name]
        for each in names:
            called = (inner for command in self.commands(each) for inner in self.called_by(command))
            names += [inner for inner in dict.fromkeys(called) if inner not in names]
        return names

    def all_commands(self, name: str) -> list[Command]:
        return [command for each in self.reached_from(name) for command in self.commands(each)]

    def mentions(self, name: str, pattern: re.Pattern[str]) -> bool:
        return any(pattern.search(command.text) for command in self.all_commands(name))

    def has_a_runner(self, name: str) -> bool:
        return any(map(runner_of, self.all_commands(name)))

    def delegates(self, name: str) -> bool:
        return self.mentions(name, _TO_OTHER_PACKAGES)

    def rewrites(self, name: str) -> bool:
        return self.mentions(name, _REWRITES)


class _WithScripts(Struct):
    scripts: dict[str, str] = {}


def behind(read: Read, command: Command) -> list[str]:
    """The scripts that the command calls, each with those that run before and after it."""
    try:
        manifest = read(posixpath.normpath(f"{command.folder}/package.json"))
        scripts = Scripts(msgspec.json.decode(manifest, type=_WithScripts).scripts)
    except msgspec.DecodeError:
        return []
    names = [f"{when}{name}" for name in scripts.called_by(command) for when in ("pre", "", "post")]
    return [scripts.by_name[name] for name in names if name in scripts.by_name]


def delegates(command: Command) -> bool:
    """Whether it runs the scripts of other packages."""
    return bool(_TO_OTHER_PACKAGES.search(command.text))


def rewrites(command: Command) -> bool:
    return bool(_REWRITES.search(command.text))


def runner_of(command: Command) -> str:
    if delegates(command) or re.match(r"echo |(?:npm|pnpm|yarn) run ", command.text):
        return ""
    if re.search(r"\b(?:react-scripts|craco) test\b", command.text):
        return "jest"
    programs = (word.rpartition("/")[2].removesuffix(".js").removeprefix("_") for word in command.words)
    return next((program for program in programs if program in _RUNNERS), "")
