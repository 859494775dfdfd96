"""`loopbot report`."""

from datetime import datetime
from pathlib import Path

import click
import msgspec

from loopbot.cli import output
from loopbot.cli.options import forge_option, json_option
from loopbot.core.errors import UsageError
from loopbot.core.progress import Progress
from loopbot.loop.services import open_services
from loopbot.render.report import page, plain
from loopbot.render.report.figures import summarise

FORMAT_OF_SUFFIX = {".txt": "table", ".md": "markdown", ".json": "json", ".html": "html"}
_FORMAT = click.Choice(list(FORMAT_OF_SUFFIX.values()), case_sensitive=False)
_FILE = click.Path(dir_okay=False, path_type=Path)
_DAY = click.DateTime(["%Y-%m-%d"])


@click.command()
@click.option("--format", "layout", type=_FORMAT, help="[default: by the suffix of --output, else table]")
@json_option
@click.option("--output", "file", type=_FILE, help="Write here, and not to standard output.")
@click.option("--since", metavar="DATE", type=_DAY, help="Count from this UTC day, as 2026-12-01.")
@forge_option
def report(layout: str | None, as_json: bool, file: Path | None, since: datetime | None, forge: str) -> None:
    """Show cost and outcomes, from the ledger alone. Calls no model.

    \b
    Examples:
      loopbot report --since 2026-12-01
      loopbot report --output report.html
    """
    if as_json and layout not in (None, "json"):
        raise UsageError(f"--json and --format {layout} disagree.", "Give one of them.")
    layout = "json" if as_json else layout
    layout = layout or FORMAT_OF_SUFFIX.get(file.suffix.lower() if file else "", "table")

    with open_services(Path.cwd(), forge, Progress()) as services:
        services.origin.look()
        services.ledger.load()
        first_day = since.date().isoformat() if since else None
        figures = summarise(services.ledger.history(), services.ledger.state, first_day)

    if layout == "json" and not file:
        return output.show_json(figures)
    if layout == "json":
        text = msgspec.json.format(msgspec.json.encode(figures)).decode()
    else:
        text = {"table": plain.as_text, "markdown": plain.as_markdown, "html": page.as_html}[layout](figures)
    if not file:
        return output.show(text)
    file.write_text(text + "\n", encoding="utf-8")
    return output.tell(f"Wrote {file}.")
