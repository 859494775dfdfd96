"""`loopbot run`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from loopbot.cli.options import forge_option, json_option

if TYPE_CHECKING:
    from loopbot.loop.job import Job


@click.command()
@forge_option
@click.option("--item", metavar="ID", help="Work on this item or task alone.")
@click.option("--dry-run", is_flag=True, help="Say what would be done, and write nothing.")
@click.option("--until-idle", is_flag=True, help="Keep iterating while there is work.")
@json_option
def run(forge: str, item: str | None, dry_run: bool, until_idle: bool, as_json: bool) -> None:
    """Do one iteration: pick a task, plan, build, prove and publish it.

    Exits 0 if it shipped, waits or is idle, 1 if the work failed, 2 on wrong usage or settings, and 3 if
    a service failed. With --json, each iteration's receipt is one line.

    \b
    Examples:
      loopbot run --dry-run
      loopbot run --item issue-12 --json
    """
    from loopbot.cli import output
    from loopbot.loop.iteration import iterate, preview
    from loopbot.loop.job import open_job
    from loopbot.repo.signals import interruptible

    failed = False
    with interruptible():
        while True:
            job = None
            try:
                with output.progress() as progress, open_job(Path.cwd(), forge, progress) as job:
                    receipt = preview(job, item) if dry_run else iterate(job, item)
            finally:
                if job and job.receipt.detail:
                    _show(job, as_json)
            failed |= receipt.outcome in ("failed", "stuck")
            if dry_run or not (job.again or (until_idle and receipt.step != "idle")):
                break
    if receipt.more and not until_idle and job.forge.dispatch():
        output.tell("More work is waiting, so CI was asked for another job.")
    sys.exit(1 if failed else 0)


def _show(job: "Job", as_json: bool) -> None:
    from loopbot.cli import output
    from loopbot.records import receipts

    receipt = job.receipt
    if as_json:
        output.show_json(receipt, indent=None)
    else:
        output.show(receipts.as_text(receipt))
    output.step_summary(receipts.as_markdown(receipt))
    output.step_outputs(receipts.as_outputs(receipt))
