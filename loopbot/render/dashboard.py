"""The dashboard: one issue that says what was merged, what waits and what was spent."""

from collections.abc import Mapping

from loopbot.core import clock
from loopbot.core.events.item import Item
from loopbot.core.events.state import State
from loopbot.core.merging import Reason
from loopbot.core.text import some_lines
from loopbot.render.text import fit, inline, money

TITLE = "loopbot dashboard"
KEY = "dashboard"
MOST_ROWS = 30
NO_TASK = "This issue only shows what loopbot does. Merging is not paused."


def body(state: State, unmerged: Mapping[str, list[Reason]]) -> str:
    """It has nothing that passes by itself, so that it is seldom edited."""
    waiting, stuck, coming = list[str](), list[str](), list[str]()
    for item in state.open_items:
        reasons = unmerged.get(item.id, [])
        lasting = [each.text for each in reasons if each.about == "change" or each.rule == "no checks"]
        lasting += item.held_by
        if item.is_stuck:
            stuck.append(_row(item, item.why))
        elif item.id in unmerged:
            (waiting if lasting else coming).append(_row(item, " ".join(lasting)))
        elif item.state == "waiting":
            waiting.append(_row(item, item.why))
    merged = [
        f"- {clock.day(each.at)} {inline(each.title, 200)}: {each.url}" for each in reversed(state.merges)
    ]
    spent = [f"- {day}: {money(sum(runs.values()))}" for day, runs in reversed(state.charges.items())]
    lists = {
        "Waiting for you": waiting,
        "Stuck": stuck,
        "To be merged": coming,
        "Merged by loopbot": merged,
        "Spent": spent,
    }
    parts = [f"### {title}\n\n{some_lines(rows, MOST_ROWS)}" for title, rows in lists.items() if rows]
    brake = (
        f"**Merging is paused.** {inline(state.brake.why)} `/loop go` here ends that." if state.brake else ""
    )
    return fit("loopbot edits this issue at the start of each run.", [brake, *parts])


def _row(item: Item, why: str) -> str:
    place = item.url or (f"#{item.issue.number}" if item.issue else "")
    return "- " + " · ".join(filter(None, [inline(item.label, 200), place, inline(why, 1000)]))
