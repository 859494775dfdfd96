"""A command from the settings as a script for bash, which ends at its first failure as in Actions."""

import re
import shlex

_READS_A_STATUS = re.compile(r"\$\?|\$\{\?\}|\$\{?PIPESTATUS")
_ONLY_TALKS = re.compile(r"\s*(#|(echo|printf)\b[^;&|>]*$)")
_RUNS_ON = re.compile(r"([\\|]|&&)\s*$")


def ends_at_an_error(command: str) -> bool:
    """Whether every line that fails ends it."""
    return _has_lines(command) and not handled_lines(command)


def _has_lines(command: str) -> bool:
    return "\n" in command.replace("\\\n", " ").strip()


def handled_lines(command: str) -> set[int]:
    """The lines, from 1, whose exit code the script looks at itself."""
    lines, found = command.split("\n"), set()
    for number, line in enumerate(lines, 1):
        read = _READS_A_STATUS.search(line)
        if not read or _ONLY_TALKS.match(line):
            continue
        last = number if re.search(r"[;|]|&&", line[: read.start()]) else number - 1
        while last and re.match(r"\s*(#|$)", lines[last - 1]):
            last -= 1
        first = last
        while first > 1 and _RUNS_ON.search(lines[first - 2]):
            first -= 1
        found |= {*range(first, last + 1), number}
    return found


def as_script(command: str, folder: str = "") -> str:
    """For bash, with `pipefail` set."""
    start = f"cd {shlex.quote(f'./{folder}')} || exit 127\n" if folder else ""
    return start + _strictness(command) + command


def _strictness(command: str) -> str:
    if not _has_lines(command):
        return ""
    spared = "|".join(map(str, sorted(handled_lines(command))))
    if not spared or re.search(r"\bset \+(\w*e|o errexit)", command):
        return "set -e\n"
    # As `set -e`, but for those lines.
    return f"_top=$LINENO; trap 'case $((LINENO - _top)) in {spared}) ;; *) exit ;; esac' ERR\n"
