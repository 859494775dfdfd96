"""Why loopbot does not merge a pull request, and what it has merged."""

from typing import Literal

from msgspec import Struct

from loopbot.core.contract import Contract
from loopbot.core.events import Delivery, ItemKind

# "change": only another change, or a person, gets past it. "state": it stands until somebody acts.
# "behind", "checks" and "time" pass by themselves, as does "moment": the facts have just moved.
About = Literal["change", "state", "behind", "checks", "time", "moment"]


LONGEST_CHECK_SECONDS = 7200  # after which a check, or a merge queue, is taken to be stuck


class Offer(Struct, frozen=True):
    """What is known of a pull request once it is published."""

    kind: ItemKind
    contract: Contract | None
    delivery: Delivery


class Reason(Struct, frozen=True):
    about: About
    rule: str
    text: str  # a sentence

    @property
    def lasts(self) -> bool:
        return self.about in ("change", "state")


def is_on_its_way(reasons: list[Reason]) -> bool:
    """It will be merged with no act of a person's. Where no check has shown, there may be no CI."""
    return not any(each.lasts or each.rule == "no checks" for each in reasons)


class Hindsight(Struct, frozen=True):
    """What the policy makes of published changes, and how those fared that it lets through."""

    changes: int = 0
    would_merge: int = 0
    merged_by_policy: int = 0
    closed: int = 0
    changed_by_a_reviewer: int = 0
    reverted: int = 0
    reverted_unknown: int = 0  # their commits were not to be had
    held_by: dict[str, int] = {}  # by rule, the commonest first
