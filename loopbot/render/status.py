"""Items, for a terminal."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from loopbot.core.events.item import Item
from loopbot.core.events.state import State
from loopbot.core.markers import unmarked
from loopbot.core.merging import Reason, is_on_its_way
from loopbot.core.settings.config import Config
from loopbot.core.task import Task
from loopbot.core.text import one_line
from loopbot.core.threads import Comment
from loopbot.render import comments
from loopbot.render.text import inline

CLOSED_SHOWN = 5

Unmerged = Mapping[str, list[Reason]]


def as_json(item: Item, state: State, unmerged: Unmerged) -> dict[str, object]:
    proof = item.delivery.proof if item.delivery else None
    return {
        "id": item.id,
        "kind": item.kind,
        "title": item.title,
        "state": item.state,
        "why": item.why,
        "milestones": state.progress(item),
        "rev": item.rev,
        "attempts": len(item.failures),
        "tier": proof.tier if proof else None,
        "branch": item.delivery.branch if item.delivery else None,
        "pull_request": item.url or None,
        "usd": item.usd,
        "not_merged": _why_unmerged(item, unmerged) if item.id in unmerged else None,
    }


def _why_unmerged(item: Item, unmerged: Unmerged) -> list[str]:
    """With what the last try found, which stands until the next."""
    reasons = [*(each.text for each in unmerged[item.id]), *item.held_by] if item.id in unmerged else []
    return list(dict.fromkeys(reasons))


def with_state(task: Task, state: State) -> Task:
    """The task, held if its item is under way or waiting."""
    item = state.items.get(task.id)
    if item is None or state.is_unstarted(task.id) or not task.actionable or item.state == "queued":
        return task
    section = "DECISIONS" if item.waiting and item.waiting.on == "answer" else task.section
    return replace(task, held=f"[{item.state}] {item.why}", section=section)


def _row(item: Item, state: State, moved: Collection[str], unmerged: Unmerged) -> str:
    facts, label = [one_line(item.why)], str(item.state)
    reasons = [one_line(each, 300) for each in _why_unmerged(item, unmerged)]
    if item.id in unmerged and is_on_its_way(unmerged[item.id]) and not item.held_by:
        facts = [f"is to be merged: {item.url}"]
    if progress := state.progress(item):
        label = str(progress) if item.state == "done" else label
        facts.append(f"{progress} milestones")
    if item.delivery and item.delivery.proof:
        facts.append("changed since its proof" if item.id in moved else item.delivery.proof.headline)
    if item.home:
        facts.append(f"{item.home.kind} #{item.home.number}")
    lines = [f"  {f'[{label}]':11} {item.id}: {one_line(item.label, 160)}", " · ".join(facts), *reasons]
    return f"\n{'':14}".join(lines)


def overview(
    state: State,
    moved: Collection[str],
    unmerged: Unmerged,
    spent_today: float,
    config: Config,
    upcoming: str,
) -> str:
    items = list(state.items.values())
    asking = [item for item in items if not item.closed and item.waiting and item.waiting.on == "answer"]
    groups = {
        "DECISIONS": asking,
        "OPEN": [item for item in items if not item.closed and item not in asking],
        "LATELY CLOSED": [item for item in items if item.closed][-CLOSED_SHOWN:],
    }
    rows = {
        title: "\n".join(_row(item, state, moved, unmerged) for item in group)
        for title, group in groups.items()
    }
    parts = [f"{title}\n{text}" for title, text in rows.items() if text]
    if state.brake:
        parts.append(f"Merging is paused. {one_line(state.brake.why, 300)}")
    limit = f" of ${config.limits.usd_per_day:g}" if config.limits.usd_per_day else ""
    today = f"Today: ${spent_today:.2f}{limit}, counting what running jobs reserve"
    return "\n\n".join([*parts, f"Next: {upcoming}\n{today}"])


def one_item(item: Item, state: State, pull_body: str, thread: list[Comment]) -> str:
    """As Markdown."""
    said = [f"---\n\n**{inline(comment.author)}**\n\n{unmarked(comment.body)}" for comment in thread]
    return "\n\n".join(filter(None, [comments.status(item, state), unmarked(pull_body), *said]))


def local_hints(item: Item) -> str:
    hints = [f'Answer: loopbot say {item.id} "TEXT"']
    if delivery := item.delivery:
        hints.append(f"Read:   git diff {delivery.target}...{delivery.branch}")
        hints.append(f"Accept: git merge {delivery.branch}")
    return "\n".join(hints)
