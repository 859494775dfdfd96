"""`loopbot demo`."""

import tempfile
from dataclasses import replace
from pathlib import Path

import click

from loopbot.cli import output
from loopbot.core.errors import LoopbotError
from loopbot.core.markers import unmarked
from loopbot.loop.iteration import iterate
from loopbot.loop.services import open_services
from loopbot.onboard import demo as story
from loopbot.system.signals import interruptible


@click.command()
def demo() -> None:
    """Watch one real iteration, with a scripted model. Needs no key and no network.

    \b
    Example:
      loopbot demo
    """
    folder = Path(tempfile.mkdtemp(prefix="loopbot-demo-"))
    about = "The model is scripted: its first attempt breaks a test and claims success. All the rest is real."
    output.show(about)
    if not story.make_repository(folder):
        output.show("No sandbox is available here, so the demo runs without one. A real run would refuse.")
    with interruptible(), output.progress() as progress, open_services(folder, "local", progress) as services:
        end = iterate(replace(services, model_client=story.client))
        receipt = end.receipt
        if end.error or receipt.outcome != "shipped":
            raise end.error or LoopbotError(f"The demo did not ship: {receipt.detail}")
        pull = services.forge.pull(services.ledger.state.items[receipt.item or ""].pull)
    output.show("\nThe ladder caught:\n" + "\n".join(f"  {claim}" for claim in receipt.caught))
    output.show_markdown(f"# {pull.title}\n\n{unmarked(pull.body)}")
    commands = [f"cd {folder}", f"git show {pull.branch}", "git log --stat loopbot-ledger", "loopbot status"]
    output.show("\n  ".join(["Look around:", *commands]))
