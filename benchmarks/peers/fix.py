"""The small fix that every contender makes, and the shell commands that make it."""

import yaml

from tests.rig.projects import NO_MUTANTS
from tests.rig.world import RUNNER, SETTINGS

MODEL = "claude-opus-5-6"
TASK = "Make the greeting say hello"
TURNS, LONG_TURNS = 8, 50

PROJECT = {
    ".loop/config.yml": yaml.safe_dump(SETTINGS | {"sandbox": {"mode": "bubblewrap"}, "limits": NO_MUTANTS}),
    ".loop/BACKLOG.md": f"# Backlog\n\n## NOW\n\n- [ ] {TASK}\n",
    "run.sh": RUNNER,
    "src/greet.sh": 'echo "helo, $1"\n',
    "tests/test_name.sh": "sh src/greet.sh world | grep -q world\n",
}
FIXED = 'echo "hello, $1"\n'
FURTHER = "further"  # starts the output of each command that only makes the run longer
BEFORE_FURTHER = 2  # the commands that come before those


def commands(turns: int) -> list[str]:
    """One for each turn but the last, in which the model says that it is done."""
    return [
        "ls src tests",
        "cat src/greet.sh",
        *(f"printf '{FURTHER}-%s\\n' {number}" for number in range(turns - TURNS)),
        "echo 'sh src/greet.sh world | grep -q hello' > tests/test_hello.sh",
        "sh tests/test_hello.sh || echo red",
        "echo 'echo \"hello, $1\"' > src/greet.sh",
        "sh tests/test_hello.sh && echo green",
        "sh src/greet.sh world",
    ]
