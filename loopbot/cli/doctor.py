"""`loopbot doctor`."""

import sys
from pathlib import Path

import click

from loopbot.cli import output
from loopbot.cli.options import forge_option, json_option
from loopbot.core.text import count
from loopbot.core.threads import Diagnosis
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
    with interruptible(), output.progress() as progress:
        checks = examine(Path.cwd(), forge, progress)
    passed = all(check.state != "failed" for check in checks)
    if as_json:
        output.show_json({"passed": passed, "checks": checks})
    else:
        output.show(_as_text(checks))
    sys.exit(0 if passed else 1)


def _as_text(checks: list[Diagnosis]) -> str:
    lines = []
    for check in checks:
        lines.append(f"{check.state:8} {check.name}: {check.detail}".replace("\n", f"\n{'':9}| "))
        if check.remedy:
            lines.append(f"{'':9}-> {check.remedy}")
    states = [check.state for check in checks]
    total = f"{count(states.count('failed'), 'failure')}, {count(states.count('warning'), 'warning')}."
    return "\n".join([*lines, "", total])
