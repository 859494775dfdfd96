"""Whether a gate that failed ran to its end.

If not, a failure that is excused could hide one that has no name, or tests and steps that never ran.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from loopbot.core.packages import Gate
from loopbot.proof.languages import LANGUAGES, scripts_behind
from loopbot.proof.languages.recipes import follow
from loopbot.proof.languages.shell import Command, Read
from loopbot.proof.placeholders import has_report
from loopbot.repo.process import TIMED_OUT

_INCOMPLETE = "|".join(pattern for language in LANGUAGES for pattern in language.incomplete)
_RUNNERS = (*(language.runner for language in LANGUAGES), r"\bcargo test\b|(?i:junit)")
_JUDGES_NOTHING = (
    r"(?:then |else |do )?(?:echo|printf|exit|true|cat|ls|rm|mv|cp|mkdir|set|export|trap|kill|wait|if \[+|\[+)(?: |$)"
    r"|(?:fi|done|esac|then|else|[{}])$|.*\b(?:install|codecov|coveralls|coverage (?:xml|html|combine))\b"
)


def ran_to_its_end(gate: Gate, exit_code: int, output: str, read: Read) -> bool:
    if (
        exit_code >= TIMED_OUT
        or re.search(_INCOMPLETE, f"{gate.run}\n{output}")
        or _has_later_steps(gate.run)
    ):
        return False
    read = cache(read)
    commands = list(follow(read, gate.run, gate.package or ".", calls=scripts_behind))
    if any(each.is_set_to_stop_early(read, command, gate.run) for each in LANGUAGES for command in commands):
        return False
    return not any(_stops_inside(steps, gate.run) for steps in _wrapped(commands))


def _has_later_steps(command: str) -> bool:
    rest = re.sub(r"\\\n|\$\([^()]*\)", " ", command[command.index("{report") :])
    steps = [step.strip() for step in re.split(r"[;\n]", rest) if step.strip()]
    later = [step for step in steps[1:] if not re.match(r"exit\b|done$|fi$|[)}]|\w+=\S*$", step)]
    return "&&" in rest or ("set -e" in command and bool(later)) or not all(map(has_report, later))


def _wrapped(commands: list[Command]) -> Iterator[list[str]]:
    """For each Make target or script that may write the report, the commands that it comes down to."""
    starts = [at for at, command in enumerate(commands) if command.depth == 0]
    groups = [commands[start:end] for start, end in pairwise([*starts, len(commands)])]
    given_the_report = [each for each in groups if has_report(" ".join(each[0].variables + each[0].words))]
    for group in given_the_report or groups:
        with_next = pairwise([*group[1:], group[0]])
        yield [command.text for command, following in with_next if following.depth <= command.depth]


def _stops_inside(steps: list[str], gate: str) -> bool:
    """Make, npm and `set -e` all stop at the runner's failure, before whatever follows it."""
    holders = re.findall(r"\b(\w+)=\S*\{report", gate)
    runner = "|".join([*_RUNNERS, *(rf"\$[({{]?{name}\b" for name in holders)])
    steps = [step for step in steps if not re.match(_JUDGES_NOTHING, step)]
    runs = [step for step in steps if re.search(runner, step)]
    return bool(runs) and (steps.index(runs[0]) < len(steps) - 1 or bool(re.search(_INCOMPLETE, runs[0])))
