"""`loopbot init`."""

import re
from pathlib import Path

import click

from loopbot.cli import output
from loopbot.cli.options import forge_option
from loopbot.onboard.scaffold import scaffold

_ACTION_HELP = "Where GitHub or Gitea finds loopbot's action. loopbot has no published home."


@click.command()
@forge_option
@click.option("--action", metavar="OWNER/REPO@COMMIT", default="", help=_ACTION_HELP)
@click.option("--package", metavar="SOURCE", default="", help="Where pip finds loopbot in GitLab CI.")
def init(forge: str, action: str, package: str) -> None:
    """Set up this repository: settings, backlog and CI file.

    Chooses a preset by the project's lock files and build files, and finds its task files, its forge
    and how its people commit. Overwrites nothing, needs no network, and prints what it set and the steps that are left.

    \b
    Examples:
      loopbot init
      loopbot init --action OWNER/loopbot@COMMIT
      loopbot init --forge gitlab --package git+https://HOST/OWNER/loopbot@COMMIT
    """
    if action and not re.fullmatch(r"\w[\w.:/-]*/[\w.-]+@[\w./-]+|\./[\w./-]*", action):
        raise click.BadParameter("write it as OWNER/REPO@COMMIT, or as ./FOLDER.", param_hint="--action")
    if "'" in package or not package.isprintable():
        raise click.BadParameter("give a URL or a path, on one line and without '.", param_hint="--package")

    done = scaffold(Path.cwd(), forge, action, package)
    lines = [
        f"Stack: {done.stack or 'none found'}. Forge: {done.forge}. Backlog: {done.backlog}.",
        *done.notes,
        "",
        *(f"  wrote  {path}" for path in done.written),
        *(f"  kept   {path}" for path in done.kept),
        "",
        "Steps left:",
        *(f"  {number}. {step}".replace("\n", "\n     ") for number, step in enumerate(done.steps, 1)),
    ]
    output.show("\n".join(lines))
