"""A command from the settings as a script for bash, which ends at its first failure as in Actions."""

import re
import shlex

SPARED = " && :"  # `set -e` lets the command before this fail, and its exit code stands
_STATUS = r"\"?(\$\?|\$\{\?\}|\$\{PIPESTATUS\[0\]\})"
_READS_A_STATUS = rf"((local |export )?\w+=|(if )?(test|\[\[?|\(\() +|case ){_STATUS}"
_BEFORE_A_READ = re.compile(rf"(?<=\S)[ \t]*(?=(;|\n([ \t]*(#.*)?\n)*)[ \t]*{_READS_A_STATUS})")
_NO_SIMPLE_COMMAND = re.compile(r"(^|\s)#|[;&|\\({]$|(^|[\s;])(then|do|else|fi|done|esac|[)}])$")


def as_script(command: str, folder: str = "") -> str:
    """For bash, with `pipefail` set."""
    start = f"cd {shlex.quote(f'./{folder}')} || exit 127\n" if folder else ""
    return start + (f"set -e\n{sparing_what_is_read(command)}" if _has_lines(command) else command)


def _has_lines(command: str) -> bool:
    return "\n" in command.replace("\\\n", " ").strip()


def sparing_what_is_read(command: str) -> str:
    """A command may fail if the next one tests or keeps its exit code. In any doubt it may not."""

    def spare(gap: re.Match[str]) -> str:
        line = command[: gap.start()].rpartition("\n")[2]
        return gap[0] if _NO_SIMPLE_COMMAND.search(line) else SPARED

    return command if "<<" in command else _BEFORE_A_READ.sub(spare, command)
