"""The page's charts, as inline SVG. They draw only figures and dates, and take their colours from the page."""

import math
from collections.abc import Sequence
from datetime import date

from loopbot.core.text import count
from loopbot.render.report.figures import Day
from loopbot.render.report.tables import cost

WIDTH, HEIGHT = 960, 240
LEFT, TOP, FLOOR = 64, 24, 212
MOST_DATES = 8


def cost_per_day(days: Sequence[Day]) -> str:
    """A column a day, on a true time axis. A question mark tops each day whose cost is not all known."""
    first = _ordinal(days[0])
    span = _ordinal(days[-1]) - first + 1
    slot = (WIDTH - LEFT) / span
    highest = max(0.01, *(day["usd_known"] for day in days))
    step = _round_step(highest / 4)
    steps = math.ceil(highest / step)
    scale = (FLOOR - TOP) / (steps * step)

    shapes = []
    for usd in (n * step for n in range(steps + 1)):
        y = FLOOR - usd * scale
        shapes.append(f'<path class="grid" d="M{LEFT} {y:.1f}H{WIDTH}"/>')
        shapes.append(_text(LEFT - 10, y + 4, f"${usd:,.{2 if step < 1 else 0}f}", "end"))
    for offset in range(0, span, math.ceil(span / MOST_DATES)):
        x = min(LEFT + (offset + 0.5) * slot, WIDTH - 40)
        shapes.append(_text(x, HEIGHT - 8, date.fromordinal(first + offset).isoformat(), "middle"))
    for day in days:
        x, height = LEFT + (_ordinal(day) - first + 0.5) * slot, day["usd_known"] * scale
        width = min(max(slot * 0.7, 1), 56)
        tip = f"{day['day']}: {cost(day)}, {count(day['runs'], 'run')}"
        shapes.append(_bar(x - width / 2, FLOOR - height, width, height, "cost", tip))
        if day["usd"] is None:
            shapes.append(_text(x, FLOOR - height - 6, "?", "middle", "unknown"))
    return _svg(WIDTH, HEIGHT, "Cost per day", shapes)


def shares(label: str, numbers: Sequence[tuple[str, int]]) -> str:
    """A row for each name, which is also its bar's class."""
    width, left, row = 290, 64, 28
    scale = (width - left - 52) / max(1, *(number for _, number in numbers))
    shapes = []
    for index, (name, number) in enumerate(numbers):
        y = index * row
        shapes.append(_text(0, y + 18, name))
        shapes.append(_bar(left, y + 5, number * scale, 18, name, f"{name}: {number:,}"))
        shapes.append(_text(left + number * scale + 6, y + 18, f"{number:,}", style="value"))
    return _svg(width, row * len(numbers), label, shapes)


def _ordinal(day: Day) -> int:
    return date.fromisoformat(day["day"]).toordinal()


def _round_step(least: float) -> float:
    """The first of 1, 2, 5, 10, 20 … cents that is at least this."""
    power = 10.0 ** max(math.floor(math.log10(least)), -2)
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def _text(x: float, y: float, words: str, anchor: str = "start", style: str = "label") -> str:
    return f'<text class="{style}" x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{words}</text>'


def _bar(x: float, y: float, width: float, height: float, style: str, tip: str) -> str:
    box = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"'
    return f'<rect class="{style}" {box} rx="3"><title>{tip}</title></rect>'


def _svg(width: int, height: int, label: str, shapes: list[str]) -> str:
    return f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{label}">{"".join(shapes)}</svg>'
