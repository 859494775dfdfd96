"""Whether a gate that failed ran to its end.

If not, a failure that is excused could hide one that has no name, or tests and steps that never ran.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise, product

from loopbot.core.settings.packages import Gate
from loopbot.core.settings.scripts import ends_at_an_error
from loopbot.proof.languages import LANGUAGES, scripts_behind
from loopbot.proof.languages.recipes import follow
from loopbot.proof.languages.shell import Command
from loopbot.proof.placeholders import has_report
from loopbot.proof.reports.sources import Sources
from loopbot.system.process import TIMED_OUT

_INCOMPLETE = "|".join(pattern for language in LANGUAGES for pattern in language.incomplete)
_RUNNERS = (*(language.runner for language in LANGUAGES), r"\bcargo test\b|(?i:junit)")
_JUDGES_NOTHING = (
    r"(?:then |else |do )?(?:echo|printf|exit|true|cat|ls|rm|rimraf|mv|cp|mkdir|touch|find .*-delete|pushd|popd|sleep"
    r"|set|export|trap|kill|wait|docker\S* .*(?:down|stop|rm)|(?:if )?\[+(?!.*\$\())(?: |$)"
    r"|(?:fi|done|esac|then|else|[{}])$|.*(?:\b(?:pip3?|npm|pnpm|yarn|poetry) install\b| --version$)"
    r"|.*\b(?:codecov|coveralls|coverage (?:xml|html|combine))(?: |$)"
)


def what_stops(gate: Gate, exit_code: int, output: str, sources: Sources) -> str:
    """In words. Empty if it ran to its end."""
    if exit_code >= TIMED_OUT:
        return f"exit {exit_code}"
    if found := re.search(_INCOMPLETE, f"{gate.run}\n{output}"):
        return _quoted(found[0])
    if _has_later_steps(gate.run):
        return "a step follows the tests, which a gate of its own could run"
    read = cache(sources.text)
    commands = list(follow(read, gate.run, gate.package or ".", calls=scripts_behind))
    for language, command in product(LANGUAGES, commands):
        if language.is_set_to_stop_early(read, command, gate.run):
            return "the runner's settings end it at the first failure"
        for runner, code in language.stops_from_a_test.items():
            if runner in command.text and sources.has_code(code, gate.package):
                return "a test calls `bail`, which ends the run at the first failure"
    for group in _groups(commands):
        if len(group) == 1 and re.match(r"make(?: |$)", group[0].text):
            return f"what {_quoted(group[0].text)} runs could not be found"
    if _loop_stops([command.text for command in commands], gate.run):
        return "a loop over the tests ends at the first failure"
    return next(filter(None, (_stop_inside(steps, gate.run) for steps in _wrapped(commands))), "")


def _quoted(text: str) -> str:
    return f"`{' '.join(text.replace('`', '').split())[:80]}`"


def _has_later_steps(command: str) -> bool:
    rest = re.sub(r"\\\n|\$\([^()]*\)", " ", command[command.index("{report") :])
    steps = [step.strip() for step in re.split(r"[;\n]", rest) if step.strip()]
    later = [step for step in steps[1:] if not re.match(r"exit\b|done$|fi$|[)}]|\w+=\S*$", step)]
    ends_at_errors = "set -e" in command or ends_at_an_error(command)
    return "&&" in rest or (ends_at_errors and bool(later)) or not all(map(has_report, later))


def _groups(commands: list[Command]) -> list[list[Command]]:
    """Each of the gate's own commands that may write the report, followed by those that it calls."""
    starts = [at for at, command in enumerate(commands) if command.depth == 0]
    groups = [commands[start:end] for start, end in pairwise([*starts, len(commands)])]
    return [each for each in groups if has_report(" ".join(each[0].variables + each[0].words))] or groups


def _wrapped(commands: list[Command]) -> Iterator[list[str]]:
    """For each Make target or script among those, the commands that it comes down to."""
    for group in _groups(commands):
        with_next = pairwise([*group[1:], group[0]])
        yield [
            command.text
            for command, following in with_next
            if following.depth <= command.depth and not command.is_piped
        ]


def _loop_stops(steps: list[str], gate: str) -> bool:
    """Under `set -e`, or with `|| exit`, the later rounds never run."""
    ends_at_errors = ends_at_an_error(gate) or any(
        re.match(r"set -\w*e|set .*errexit", step) for step in steps
    )
    steps = [step.removeprefix("do ") for step in steps]
    for loop in re.findall(r"(?ms)^(?:for|while) .*?^done\b", "\n".join(steps)):
        for step, following in pairwise(loop.split("\n")):
            is_a_run = not step.startswith("if ") and re.search("|".join(_RUNNERS), step)
            if is_a_run and (ends_at_errors or re.match(r"exit\b|break\b", following)):
                return True
    return False


def _stop_inside(steps: list[str], gate: str) -> str:
    """Make, npm and `set -e` all stop at the runner's failure, before whatever follows it."""
    holders = re.findall(r"\b(\w+)=\S*\{report", gate)
    runner = "|".join([*_RUNNERS, *(rf"\$[({{]?{name}\b" for name in holders)])
    judging = [at for at, step in enumerate(steps) if not re.match(_JUDGES_NOTHING, step)]
    runs = [at for at in judging if re.search(runner, steps[at])]
    if not runs:
        return ""
    if found := re.search(_INCOMPLETE, steps[runs[0]]):
        return _quoted(found[0])
    later = [at for at in judging if at > runs[0] and at not in _other_branches(steps, runs[0])]
    return f"{_quoted(steps[later[0]])} follows the tests" if later else ""


def _other_branches(steps: list[str], at: int) -> range:
    """From the `else` of an `if` that this step is in, to its `fi`."""
    marks = [(later, step.split()[0]) for later, step in enumerate(steps) if later > at]
    marks = [(later, word) for later, word in marks if word in ("if", "elif", "else", "fi")]
    ends = [later for later, word in marks if word == "fi"]
    return range(marks[0][0], ends[0]) if ends and marks[0][1] in ("elif", "else") else range(0)
