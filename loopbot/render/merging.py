"""What a pull request says of the merge policy, and the body of a revert."""

from collections.abc import Sequence

from loopbot.core import clock
from loopbot.core.events import Delivery
from loopbot.core.events.item import Item
from loopbot.core.events.state import OwnMerge
from loopbot.core.merging import Reason
from loopbot.core.settings.config import MergePolicy
from loopbot.render.text import block, inline

HOW_TO_GO_ON = "loopbot merges nothing more until you say `/loop go` here."
REVERT_HEADLINE = "A revert, with which the gates pass"


def outlook(item: Item, reasons: Sequence[Reason], policy: MergePolicy | None) -> str:
    """`reasons` are those of the change itself."""
    against = [
        inline(text, 800) for text in (*(each.text for each in reasons), *(item.held_by if policy else ()))
    ]
    if policy is None:
        would = (
            f"would leave this to you. {' '.join(against)}"
            if against
            else "would merge this once its checks pass."
        )
        return f"With `merge` set, loopbot {would}"
    if against:
        return "**loopbot is not merging this.**\n\n" + "\n".join(f"- {each}" for each in against)
    is_timed = policy.wait_minutes and item.shown_at
    when = f", and not before {clock.iso(item.shown_at + policy.wait_minutes * 60)}" if is_timed else ""
    first = "the one before it is merged and " if item.parent else ""
    return f"**loopbot will merge this** once {first}the forge's checks pass{when}. Any comment keeps it from that."


def revert_summary(merged: OwnMerge, evidence: str, is_partial: bool) -> str:
    left = " Files that have since changed in the same places are left as they are." if is_partial else ""
    return f"The gates fail since loopbot merged {merged.url}, and they pass without it.{left}\n\n{block(evidence)}"


def revert_body(delivery: Delivery) -> str:
    choice = "Merge this, or close it to have the failure repaired instead."
    head = f"**{REVERT_HEADLINE}**, at `{delivery.head[:7]}`"
    return "\n\n".join([head, delivery.finish.summary, f"{choice} Either way, {HOW_TO_GO_ON}"])
