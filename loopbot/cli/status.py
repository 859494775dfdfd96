"""`loopbot status`."""

from pathlib import Path

import click

from loopbot.cli import output
from loopbot.cli.options import forge_option, json_option
from loopbot.core.progress import Progress
from loopbot.loop.decide import decide
from loopbot.loop.intake.observe import observe_only
from loopbot.loop.services import open_services
from loopbot.render import status as render


@click.command()
@click.argument("name", metavar="[ITEM]", required=False)
@forge_option
@json_option
def status(name: str | None, forge: str, as_json: bool) -> None:
    """Show the items and why they wait; with ITEM, its pull request. Writes nothing.

    \b
    Examples:
      loopbot status
      loopbot status issue-12
      loopbot status 12
    """
    with open_services(Path.cwd(), forge, Progress()) as services, observe_only(services) as seen:
        state, config, heads = services.ledger.state, seen.base.config, services.origin.heads
        items = [state.items[state.find(name)]] if name else list(state.items.values())
        if seen.error:
            output.tell(f"loopbot: {seen.error}")
        if as_json:
            output.show_json([render.as_json(item, state, seen.facts.unmerged) for item in items])
        elif name:
            (item,) = items
            body = seen.facts.pulls[item.id].pull.body if item.pull and item.id in seen.facts.pulls else ""
            is_readable = item.id not in seen.facts.troubles
            thread = services.forge.comments(item.thread) if item.thread and is_readable else []
            output.show_markdown(render.one_item(item, state, body, thread))
            if services.forge.name == "local" and not item.closed:
                output.show(render.local_hints(item))
        else:
            delivered = [(item.id, item.delivery) for item in items if item.delivery]
            moved = [key for key, last in delivered if heads.get(last.branch) != last.head]
            step = decide(state, seen.facts, config)
            upcoming = f"{step.step} {step.item} ({step.why})" if step.item else f"{step.step} ({step.why})"
            output.show(
                render.overview(
                    state, moved, seen.facts.unmerged, state.spent(seen.facts.now), config, upcoming
                )
            )
