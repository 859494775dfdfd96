"""The body of the rolling pull request."""

from collections.abc import Sequence

from loopbot.core.events import Delivery
from loopbot.core.events.entry import Entry
from loopbot.core.text import count, some_lines
from loopbot.render.text import inline

HEADLINE = "Records only"
LAST_LINE = "These count already. Merge it when you like; until then each further merge is added to it."
MOST_LISTED = 100


def body(delivery: Delivery, entries: Sequence[Entry], outlook: str) -> str:
    head = f"**{HEADLINE}** at `{delivery.head[:7]}` · {count(len(delivery.entries), 'merged change')}"
    about = "It writes their ticks, lessons and journal entries into the files. It changes no code, and no gate was run."
    listed = [f"- {inline(entry.title, 200)}: {entry.url}" for entry in entries]
    return "\n\n".join(filter(None, [head, about, outlook, some_lines(listed, MOST_LISTED), LAST_LINE]))
