"""`loopbot doctor`."""

import sys
from pathlib import Path

import click

from loopbot.cli import output
from loopbot.cli.options import forge_option, json_option
from loopbot.core.errors import Interrupted, ServiceError
from loopbot.core.settings.config import CONFIG_PATH
from loopbot.core.text import count, one_line
from loopbot.onboard.doctor import examine
from loopbot.onboard.fix import fix
from loopbot.setup.account import Account
from loopbot.system.signals import interruptible


@click.command()
@click.option("--fix", "wants_a_fix", is_flag=True, help="Lock `tools`, and have a model mend what fails.")
@forge_option
@json_option
def doctor(wants_a_fix: bool, forge: str, as_json: bool) -> None:
    """Check the set-up: the sandbox, the gates, the keys and the forge.

    Reads the working tree's settings and backlog, and runs `setup` and the gates on HEAD. If `base`
    names another branch, the backlog and the gates are tried there. Exits 1 if a check failed; outside
    CI a missing key or token is only a warning.

    Without --fix it changes nothing and spends nothing. With it, a model is asked if the gates fall short,
    and its settings are written only once they have passed the same checks.

    \b
    Examples:
      loopbot doctor
      loopbot doctor --fix
      LOOPBOT_TOKEN=... loopbot doctor --forge gitea --json
    """
    checks = []
    with interruptible(), output.progress() as progress:
        fixed = fix(Path.cwd(), progress) if wants_a_fix else None
        for check in examine(Path.cwd(), forge, progress, fixed.checks if fixed else ()):
            checks.append(check)
            if not as_json:
                output.show(check.in_words)
    states = [check.state for check in checks]
    if as_json:
        output.show_json({"passed": "failed" not in states, "checks": checks, "fix": fixed and fixed.account})
    else:
        output.show(
            f"\n{count(states.count('failed'), 'failure')}, {count(states.count('warning'), 'warning')}."
        )
        if fixed:
            output.show(f"\n{_as_text(fixed.account)}")
    stopped = fixed and fixed.stopped
    if isinstance(stopped, Interrupted) or (isinstance(stopped, ServiceError) and "failed" in states):
        raise stopped
    sys.exit(1 if "failed" in states else 0)


def _as_text(account: Account) -> str:
    lists = {
        "Tried": [f"{number}. {line}" for number, line in enumerate(account.tried, 1)],
        "The model's notes": [f"- {one_line(note, 1000)}" for note in account.notes],
        "Left": [f"- {line}" for line in account.left],
    }
    parts = [
        account.difference,
        *("\n  ".join([f"{title}:", *lines]) for title, lines in lists.items() if lines),
    ]
    stopped = f"It stopped: {account.stopped}" if account.stopped else ""
    if account.written:
        result = f"Wrote {' and '.join(account.written)}. Read the change, and commit it."
    else:
        result = f"{CONFIG_PATH} {'needs no change' if account.passed else 'is as it was'}."
    return "\n\n".join(filter(None, [*parts, stopped, f"{account.effort} {result}"]))
