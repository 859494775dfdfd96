"""The report as one HTML page that needs nothing else, and may load nothing else."""

from base64 import b64encode
from collections.abc import Mapping
from html import escape
from importlib.resources import files

from loopbot.core.text import one_line
from loopbot.render.report import charts, tables
from loopbot.render.report.figures import Pictured, Report
from loopbot.render.report.tables import TITLE, Cell, Headline, Link, Table


def as_html(report: Report, pictures: Mapping[str, bytes] = {}) -> str:
    parts = [_charts(report) if report.days else "", *map(table, tables.tables(report))]
    parts += [
        _figure(each, pictures[each.view.picture]) for each in report.views if each.view.picture in pictures
    ]
    return whole(TITLE, tables.period(report), tables.headlines(report), parts)


def whole(title: str, subtitle: str, headlines: list[Headline], parts: list[str]) -> str:
    """`parts` are HTML already."""
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{files(__package__).joinpath("page.css").read_text(encoding="utf-8")}</style>
</head>
<body>
<header><h1>{title}</h1><p>{escape(subtitle)}</p></header>
<main>
<dl class="cards">{"".join(map(_headline, headlines))}</dl>
{"".join(parts)}
</main>
</body>
</html>"""


def _figure(each: Pictured, picture: bytes) -> str:
    source = f"data:image/png;base64,{b64encode(picture).decode()}"
    title = one_line(f"{each.repo} {each.item}: {each.view.label}")
    return card(title, f'<img alt="Before and after" src="{source}">')


def _headline(headline: Headline) -> str:
    label, value, note = escape(headline.label), escape(headline.value), escape(headline.note)
    return f'<div class="card"><dt>{label}</dt><dd class="figure">{value}</dd><dd>{note}</dd></div>'


def _charts(report: Report) -> str:
    changes = report.changes
    fates = [("merged", changes.merged), ("closed", changes.closed), ("open", changes.open)]
    if changes.pushed:
        fates.append(("pushed", changes.pushed))
    rows: dict[str, list[tuple[str, int]]] = {
        "Tiers reached": tables.tiers(report),
        "Published changes": fates,
        "Runs by outcome": [*report.outcomes.items()],
    }
    daily = f'<div class="wide">{charts.cost_per_day(report.days)}</div>'
    if report.totals["usd"] is None:
        daily += '<p><b class="unknown">?</b> That day also had a run whose cost is unknown.</p>'
    small = "".join(card(title, charts.shares(title, numbers)) for title, numbers in rows.items())
    return f'{card("Spending", daily)}<div class="cards">{small}</div>'


def card(title: str, body: str) -> str:
    return f'<section class="card"><h2>{escape(title)}</h2>{body}</section>\n'


def table(table: Table) -> str:
    styles = ["number" if column.numeric else column.title.lower() for column in table.columns]

    def row(tag: str, cells: tuple[Cell, ...]) -> str:
        pairs = zip(styles, map(_cell, cells), strict=True)
        return "<tr>" + "".join(f'<{tag} class="{style}">{html}</{tag}>' for style, html in pairs) + "</tr>\n"

    head = row("th", tuple(column.title for column in table.columns))
    body = "".join(row("td", cells) for cells in table.rows)
    html = f'<div class="wide"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>'
    return card(table.title, html)


def _cell(cell: Cell) -> str:
    if isinstance(cell, Link):
        return f'<a href="{escape(cell.url)}" rel="noreferrer">{escape(cell.text)}</a>'
    return escape(cell)
