"""`loopbot status`."""

from pathlib import Path

import click

from loopbot.cli.options import forge_option, json_option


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
    """
    from loopbot.cli import output
    from loopbot.core.progress import Silent
    from loopbot.loop.decide import decide, find_item
    from loopbot.loop.intake.gather import gather
    from loopbot.loop.intake.settle import settle
    from loopbot.loop.job import open_job
    from loopbot.records import status as records

    with open_job(Path.cwd(), forge, Silent()) as job:
        job.catch_up()
        facts = gather(job)
        settle(job, facts)  # staged and never pushed: this is what the next run would find
        items = (
            [job.state.items[find_item(name, set(job.state.items))]]
            if name
            else list(job.state.items.values())
        )
        if as_json:
            output.show_json([records.as_json(item) for item in items])
        elif name:
            (item,) = items
            body = job.forge.pull(item.pull).body if item.pull else ""
            output.show_markdown(
                records.one_item(item, body, job.forge.comments(item.thread) if item.thread else [])
            )
            if job.forge.name == "local" and not item.closed:
                output.show(records.local_hints(item))
        else:
            heads = job.origin.heads
            moved = [
                item.id
                for item in items
                if item.delivery and heads.get(item.delivery.branch) != item.delivery.head
            ]
            step = decide(job.state, facts, job.config)
            upcoming = f"{step.step}{f' {step.item}' if step.item else ''} ({step.why})"
            output.show(records.overview(items, moved, job.state.spent(facts.now), job.config, upcoming))
