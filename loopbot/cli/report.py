"""`loopbot report`."""

import os
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial
from pathlib import Path

import click
import msgspec

from loopbot.cli import output
from loopbot.cli.options import forge_option, json_option
from loopbot.core.errors import LoopbotError, ServiceError, UsageError
from loopbot.core.secrets import job_secrets, mask
from loopbot.core.text import in_a_row
from loopbot.loop.reporting import read_part
from loopbot.render.report import page, plain
from loopbot.render.report.figures import Part, Report, add_up

FORMAT_OF_SUFFIX = {".txt": "table", ".md": "markdown", ".json": "json", ".html": "html"}
_FORMAT = click.Choice(list(FORMAT_OF_SUFFIX.values()), case_sensitive=False)
_FILE = click.Path(dir_okay=False, path_type=Path)
_DAY = click.DateTime(["%Y-%m-%d"])


@click.command()
@click.option("--format", "layout", type=_FORMAT, help="[default: by the suffix of --output, else table]")
@json_option
@click.option("--output", "file", type=_FILE, help="Write here, and not to standard output.")
@click.option("--since", metavar="DATE", type=_DAY, help="Count from this UTC day, as 2026-12-01.")
@click.option(
    "--repo", "repos", metavar="NAME", multiple=True, help="OWNER/NAME or a folder. May be repeated."
)
@forge_option
def report(
    layout: str | None, as_json: bool, file: Path | None, since: datetime | None, repos: list[str], forge: str
) -> None:
    """Show cost and outcomes, and what the merge policy would have merged. Calls no model.

    \b
    Examples:
      loopbot report --since 2026-12-01
      loopbot report --output report.html
      loopbot report --repo acme/api --repo acme/web
    """
    if as_json and layout not in (None, "json"):
        raise UsageError(f"--json and --format {layout} disagree.", "Give one of them.")
    layout = "json" if as_json else layout
    layout = layout or FORMAT_OF_SUFFIX.get(file.suffix.lower() if file else "", "table")

    first_day = since.date().isoformat() if since else None
    read = partial(read_part, Path.cwd(), forge, since=first_day, with_pictures=layout == "html")
    parts = [_part(read, repo) for repo in dict.fromkeys(repos)] or [read("")]
    pictures = {name: data for part in parts for name, data in part.pictures.items()}
    _show(add_up(parts, first_day), pictures, layout, file)
    if unread := [part.repo for part in parts if part.error]:
        raise ServiceError(f"The report lacks {in_a_row(unread)}, and says why.")


def _part(read: Callable[[str], Part], repo: str) -> Part:
    try:
        return read(repo)
    except LoopbotError as error:
        return Part(repo, error=mask(str(error), job_secrets(os.environ)).replace("LOOPBOT_REPO", "--repo"))


def _show(figures: Report, pictures: Mapping[str, bytes], layout: str, file: Path | None) -> None:
    if layout == "json" and not file:
        return output.show_json(figures)
    if layout == "json":
        text = msgspec.json.format(msgspec.json.encode(figures)).decode()
    elif layout == "html":
        text = page.as_html(figures, pictures)
    else:
        text = plain.as_text(figures) if layout == "table" else plain.as_markdown(figures)
    if not file:
        return output.show(text)
    file.write_text(text + "\n", encoding="utf-8")
    return output.tell(f"Wrote {file}.")
