"""The open pull requests that may be doing a task already."""

import re
from contextlib import suppress

from loopbot.core.errors import ServiceError
from loopbot.core.text import one_line
from loopbot.core.threads import Pull
from loopbot.core.wording import words_of
from loopbot.loop.decide import needs_go_ahead
from loopbot.loop.work.context import Context
from loopbot.render import briefs

MOST_SHOWN = 10
SHORTEST_WORD = 4


def rivals(context: Context) -> str:
    """Those that name its issue, then those with most of its words. The planner judges."""
    item, listed = context.item, []
    with suppress(ServiceError):  # at worst a person closes a duplicate
        listed = context.services.forge.open_pulls() if item.kind in ("task", "issue") else []
    words = {word for word in words_of(item.title) if len(word) >= SHORTEST_WORD}

    def likeness(pull: Pull) -> tuple[bool, int]:
        names_it = item.issue and re.search(rf"#{item.issue.number}\b", f"{pull.title} {pull.body}")
        return bool(names_it), len(
            words.intersection(words_of(f"{pull.title} {pull.branch.replace('-', ' ')}"))
        )

    # With no go-ahead, nobody would catch a plan that a stranger's words had misled.
    heeded = [each for each in listed if not each.fork or needs_go_ahead(item, context.config)]
    own_stack = {each.pull for each in context.services.ledger.state.below(item)}
    heeded = [each for each in heeded if each.number not in own_stack]
    alike = sorted((each for each in heeded if any(likeness(each))), key=likeness, reverse=True)
    lines = [
        f"{each.number}: {one_line(each.title)} — {one_line(each.body, 600)}" for each in alike[:MOST_SHOWN]
    ]
    return (
        briefs.data("pull requests, by number", context.services.as_prose("\n".join(lines))) if lines else ""
    )
