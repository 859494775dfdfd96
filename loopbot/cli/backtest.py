"""`loopbot backtest`."""

import os
from pathlib import Path

import click

from loopbot.backtest.series import Wanted, run_backtest
from loopbot.cli import output
from loopbot.cli.options import json_option
from loopbot.core.errors import UsageError
from loopbot.core.secrets import job_secrets, mask
from loopbot.render.backtest import page, words
from loopbot.system.signals import interruptible

USUAL_COUNT = 10
_LAST_HELP = f"The last N commits that change both source and tests. [default: {USUAL_COUNT}]"
_FILE = click.Path(dir_okay=False, writable=True)


@click.command()
@click.option("--last", metavar="N", type=click.IntRange(1, 1000), help=_LAST_HELP)
@click.option("--commit", "refs", metavar="REF", multiple=True, help="This commit instead. May be repeated.")
@click.option("--proof-only", is_flag=True, help="Show what `verify` says of each. Needs no key.")
@click.option("--afresh", is_flag=True, help="Try again even where a result is kept.")
@json_option
@click.option("--output", "file", type=_FILE, help="Also write an HTML page, with the diffs.")
def backtest(
    last: int | None, refs: list[str], proof_only: bool, afresh: bool, as_json: bool, file: str | None
) -> None:
    """Try loopbot on this repository's own history. Publishes nothing.

    For each commit, loopbot gets its parent, and its message as the task. The commit's own tests then grade
    the result. It says the most that it can cost before it starts, and resumes if you run it again.

    \b
    Examples:
      loopbot backtest --proof-only
      loopbot backtest --last 5 --output backtest.html
    """
    if last and refs:
        raise UsageError("--last and --commit both choose the commits.", "Give one of them.")
    if file is not None and not _can_be_made(file):
        raise UsageError(f"--output '{file}' cannot be written.", "Name a file in a folder that exists.")
    with interruptible(), output.progress() as progress:
        wanted = Wanted(last or USUAL_COUNT, refs, proof_only, afresh)
        found, cause = run_backtest(Path.cwd(), wanted, progress)
    if as_json:
        output.show_json(words.as_json(found))
    else:
        output.show(words.as_text(found))
    if file:
        html = mask(page.as_html(found), job_secrets(os.environ))
        Path(file).write_text(html + "\n", encoding="utf-8", errors="replace")
        output.tell(f"Wrote {file}.")
    if found.not_reached:
        output.tell("The results so far are kept, and the same command resumes.")
    if cause:
        raise cause


def _can_be_made(file: str) -> bool:
    folder, name = os.path.split(file)
    return bool(name) and os.path.isdir(folder or ".") and os.access(folder or ".", os.W_OK)
