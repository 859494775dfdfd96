"""`loopbot doctor`."""

import sys
from pathlib import Path

import click

from loopbot.cli import output
from loopbot.cli.options import forge_option, json_option
from loopbot.core.text import count
from loopbot.onboard.doctor import examine
from loopbot.system.signals import interruptible


@click.command()
@forge_option
@json_option
def doctor(forge: str, as_json: bool) -> None:
    """Check the set-up: the sandbox, the gates, the keys and the forge.

    Reads the working tree's settings and backlog, and runs `setup` and the gates on HEAD. If `base`
    names another branch, the backlog and the gates are tried there. Writes nothing and spends nothing.
    Exits 1 if a check failed; outside CI a missing key or token is only a warning.

    \b
    Examples:
      loopbot doctor
      LOOPBOT_TOKEN=... loopbot doctor --forge gitea --json
    """
    checks = []
    with interruptible(), output.progress() as progress:
        for check in examine(Path.cwd(), forge, progress):
            checks.append(check)
            if not as_json:
                output.show(check.in_words)
    states = [check.state for check in checks]
    if as_json:
        output.show_json({"passed": "failed" not in states, "checks": checks})
    else:
        output.show(
            f"\n{count(states.count('failed'), 'failure')}, {count(states.count('warning'), 'warning')}."
        )
    sys.exit(1 if "failed" in states else 0)
