"""The report for a terminal, and as Markdown."""

from urllib.parse import quote

from loopbot.render.report import tables
from loopbot.render.report.figures import Report
from loopbot.render.report.tables import TITLE, Cell, Headline, Link, Table
from loopbot.render.text import cell as in_a_cell
from loopbot.render.text import inline


def as_text(report: Report) -> str:
    summary = "\n".join(f"  {each.label:13}{each.value:20} {each.note}".rstrip() for each in _summary(report))
    parts = [f"{TITLE}: {tables.period(report)}", summary, *map(aligned, tables.tables(report))]
    return "\n\n".join(filter(None, parts))


def as_markdown(report: Report) -> str:
    summary = "\n".join(f"- {each.label}: **{each.value}** ({each.note})" for each in _summary(report))
    parts = [f"# {TITLE}", tables.period(report), summary, *map(_piped, tables.tables(report))]
    return "\n\n".join(filter(None, parts))


def _summary(report: Report) -> list[Headline]:
    """The headlines, and the tiers that the page shows as a chart."""
    if not report.items:
        return tables.headlines(report)
    reached = ", ".join(f"{tier}: {number:,}" for tier, number in tables.tiers(report))
    proved = f"{sum(report.tiers.values()):,} of {len(report.items):,} items"
    return [*tables.headlines(report), Headline("Tiers", proved, reached)]


def aligned(table: Table) -> str:
    padded = []
    for index, column in enumerate(table.columns):
        cells = [column.title, *(str(row[index]) for row in table.rows)]
        width = max(map(len, cells))
        padded.append([cell.rjust(width) if column.numeric else cell.ljust(width) for cell in cells])
    lines = ("  " + "  ".join(row).rstrip() for row in zip(*padded, strict=True))
    return "\n".join([table.title.upper(), *lines])


def _piped(table: Table) -> str:
    rules = ["--:" if column.numeric else "---" for column in table.columns]
    titles = [column.title for column in table.columns]
    rows = [titles, rules, *(map(_markdown, row) for row in table.rows)]
    return f"## {table.title}\n\n" + "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _markdown(cell: Cell) -> str:
    if isinstance(cell, Link):
        return f"[{in_a_cell(inline(cell.text))}]({quote(cell.url, safe=':/%#?=')})"
    return in_a_cell(inline(cell))
