"""`loopbot run`."""

import sys
from pathlib import Path

import click

from loopbot.cli import output
from loopbot.cli.options import forge_option, json_option
from loopbot.core.events import Receipt
from loopbot.loop.iteration import iterate, preview
from loopbot.loop.services import open_services
from loopbot.render import receipts
from loopbot.system.signals import interruptible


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
    failed, error = False, None
    with interruptible():
        while True:
            with output.progress() as progress, open_services(Path.cwd(), forge, progress) as services:
                end = preview(services, item) if dry_run else iterate(services, item)
            _show(end.receipt, as_json)
            if end.error and not end.others_may_go_on:
                raise end.error
            failed, error = failed or end.receipt.outcome in ("failed", "stuck"), end.error or error
            if dry_run or not (end.run_again or (until_idle and end.receipt.step != "idle")):
                break
    if end.receipt.more and not (until_idle or end.will_be_woken) and services.forge.dispatch():
        output.tell("More work is waiting, so CI was asked for another job.")
    if error:
        raise error
    sys.exit(1 if failed else 0)


def _show(receipt: Receipt, as_json: bool) -> None:
    if as_json:
        output.show_json(receipt, indent=None)
    else:
        output.show(receipts.as_text(receipt))
    output.step_summary(receipts.as_markdown(receipt))
    output.step_outputs(receipts.as_outputs(receipt))
