"""Keeping the dashboard's issue current."""

from loopbot.core.events import Event
from loopbot.core.events.state import State
from loopbot.loop import transitions
from loopbot.loop.facts import Facts
from loopbot.render import dashboard


def news(state: State, facts: Facts) -> list[Event]:
    """One write at a time, so that two jobs cannot each open one."""
    text = dashboard.body(state, facts.unmerged)
    is_under_way = any(each.action == "dashboard" for each in state.intents.values())
    if is_under_way or text == state.dashboard_says or not state.items:
        return []
    return [transitions.promise("dashboard", None, state.dashboard, text)]
