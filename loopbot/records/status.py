"""Items, for a terminal."""

from loopbot.core.config import Config
from loopbot.core.item import Item
from loopbot.core.markers import unmarked
from loopbot.core.text import one_line
from loopbot.core.threads import Comment

CLOSED_SHOWN = 5


def as_json(item: Item) -> dict[str, object]:
    proof = item.delivery.proof if item.delivery else None
    return {
        "id": item.id,
        "kind": item.kind,
        "title": item.title,
        "state": item.state,
        "why": item.why,
        "rev": item.rev,
        "attempts": len(item.failures),
        "tier": proof.tier if proof else None,
        "branch": item.delivery.branch if item.delivery else None,
        "pull_request": item.url or None,
        "usd": item.usd,
    }


def _row(item: Item) -> str:
    proof = item.delivery.proof if item.delivery else None
    where = f" ({proof.headline}, on {item.delivery.branch})" if proof and item.delivery else ""
    return (
        f"  {f'[{item.state}]':11} {item.id}: {one_line(item.title, 80)}\n{'':14}{one_line(item.why)}{where}"
    )


def overview(items: list[Item], spent_today: float, config: Config, upcoming: str) -> str:
    asking = [item for item in items if not item.closed and item.waiting and item.waiting.on == "answer"]
    groups = {
        "DECISIONS": asking,
        "OPEN": [item for item in items if not item.closed and item not in asking],
        "LATELY CLOSED": [item for item in items if item.closed][-CLOSED_SHOWN:],
    }
    parts = ["\n".join([title, *map(_row, group)]) for title, group in groups.items() if group]
    limit = f" of ${config.limits.usd_per_day:g}" if config.limits.usd_per_day else ""
    return "\n\n".join([*parts, f"Next: {upcoming}\nToday: ${spent_today:.2f}{limit}"])


def one_item(item: Item, pull_body: str, thread: list[Comment]) -> str:
    said = [f"--- {comment.author}\n{unmarked(comment.body)}" for comment in thread]
    return "\n\n".join(filter(None, [_row(item), unmarked(pull_body), *said]))
