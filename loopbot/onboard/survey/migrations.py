"""What CI does to its database before the tests. Services start empty for each gate, so each gate repeats it."""

import posixpath
import re
from collections.abc import Sequence

from loopbot.onboard.survey.job import Job
from loopbot.onboard.survey.stacks import Found
from loopbot.proof.languages.project import in_folder, once
from loopbot.proof.languages.python.usage import without_launcher
from loopbot.proof.languages.shell import Command

_PREPARES = re.compile(
    r"(?!.*(?:\binstall\b|makemigrations|--check|generate)|(?:echo|docker|make|sh|bash|curl)\b|\S+ run (?:ba)?sh |\S+\.sh\b)"
    r"(?:.*(?:migrat(?:e|ions?)\b|alembic\b.* upgrade|\bdb[ :](?:upgrade|push|setup|seed)|loaddata|\bseed\b|initial_data)"
    r"|psql\b.* (?:-f|--file|<|.(?i:create (?:extension|schema))))"
)
_PYTHON_PROGRAMS = ("python", "python3", "alembic", "flask", "django-admin", "aerich", "yoyo")


def before_tests(folder: str, jobs: Sequence[Job], stacks: Sequence[Found]) -> str:
    """The start of the line for a test command in this folder."""
    for job in jobs:
        tests = [command for command in job.tests if _holds(command.folder, folder)]
        if job.containers and tests:
            earlier = job.commands[: job.commands.index(tests[0])]
            found = [each for each in earlier if _PREPARES.match(each.text) and each.is_plain]
            if lines := once(_line(each, folder, stacks) for each in found if each not in job.tests):
                return "".join(f"{line} && " for line in lines)
    return ""


def _holds(outer: str, inner: str) -> bool:
    return outer in (".", inner) or inner.startswith(outer + "/")


def _line(command: Command, folder: str, stacks: Sequence[Found]) -> str:
    line = command.text
    bare = without_launcher(command)
    launchers = [stack.launcher for home, stack in stacks if stack.launcher and _holds(home, command.folder)]
    if launchers and bare.words[0] in _PYTHON_PROGRAMS:
        line = launchers[-1] + bare.text
    elif launchers and bare.words[0].endswith(".py"):
        line = f"{launchers[-1]}python {bare.text}"
    elif launchers and bare != command:
        line = f"{launchers[-1]}{'python -m ' if ' -m ' in command.text else ''}{bare.text}"
    line = " ".join([*(each for each in command.variables if "$" not in each), line])
    way = posixpath.relpath(f"/{command.folder}", f"/{folder}")
    return line if way == "." else f"({in_folder(way, line)})"
