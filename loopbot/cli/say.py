"""`loopbot say`."""

from pathlib import Path

import click

from loopbot.cli import output
from loopbot.core.errors import UsageError
from loopbot.core.progress import Progress
from loopbot.core.text import printable
from loopbot.forge.local import BOT, Local
from loopbot.loop.services import open_services


@click.command()
@click.argument("name", metavar="ITEM")
@click.argument("text")
def say(name: str, text: str) -> None:
    """Comment on an item's thread on the local forge. The next run acts on it.

    \b
    Examples:
      loopbot say keep-accents "/loop go"
      loopbot say keep-accents "Leave the public API as it is."
    """
    if not text.strip():
        raise UsageError("There is no text to say.", "Put it in quotes after the item.")
    with open_services(Path.cwd(), "local", Progress()) as services:
        services.origin.look(services.default_branch)
        services.ledger.load()
        items = services.ledger.state.items
        if not items:
            raise UsageError("The local forge has no items.", "On a hosted forge, comment in the browser.")
        item = items[services.ledger.state.find(name)]
        thread = item.thread or next(reversed(item.threads), None)
        if thread is None:
            remedy = "It gets one with its pull request, or when it needs you."
            raise UsageError(f"{item.id} has no thread yet.", remedy)
        user = services.folder.checkout.setting("user.name")
        Local(services.origin, user if user and user != BOT else "operator").comment(thread, printable(text))
    output.show(f"Said on {item.id}. `loopbot run` acts on it.")
