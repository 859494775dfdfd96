"""What the merge policy would have merged, and what became of that."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core import events as e
from loopbot.core.contract import Contract
from loopbot.core.merging import Hindsight, Offer
from loopbot.core.settings.config import Config
from loopbot.git.origin import Origin
from loopbot.loop.policy import lines_in, reasons_against
from loopbot.loop.presence import is_still_there


class _Story(Struct):
    at: float
    offer: Offer  # as it was first published
    last: e.Delivery
    end: e.Merged | e.Closed | None = None

    @property
    def was_changed(self) -> bool:
        """On a reviewer's word, or by their own hand."""
        merged = self.end.change if isinstance(self.end, e.Merged) else None
        has_their_commit = self.last.proof and self.last.proof.digest != self.last.judged_digest
        was_pushed_to = merged and merged.head not in (self.last.head, *self.last.superseded)
        return bool(has_their_commit or was_pushed_to or any(each.is_feedback for each in self.last.judged))


def hindsight(
    history: Iterable[e.Event], start: float, config: Config, origin: Origin, tip: str
) -> Hindsight:
    """Of the changes published since `start`. The forge's checks and the wait are not on the ledger, and do not count."""
    stories = [each for each in _stories(history) if each.at >= start]
    rules = [
        {reason.rule for reason in reasons_against(_sized(each.offer, origin), config)} for each in stories
    ]
    allowed = [story for story, against in zip(stories, rules, strict=True) if not against]
    ends = [(each.end, each.last) for each in allowed if isinstance(each.end, e.Merged)]
    landed = [end.change or e.Landed(last.base, last.head) for end, last in ends]
    still_there = [is_still_there(origin, change, tip, config) for change in landed]
    return Hindsight(
        changes=len(stories),
        would_merge=len(allowed),
        merged_by_policy=sum(isinstance(each.end, e.Merged) and each.end.by_policy for each in stories),
        closed=sum(isinstance(each.end, e.Closed) for each in allowed),
        changed_by_a_reviewer=sum(each.was_changed for each in allowed),
        reverted=still_there.count(False),
        reverted_unknown=still_there.count(None),
        held_by=dict(Counter(rule for against in rules for rule in sorted(against)).most_common()),
    )


def _stories(history: Iterable[e.Event]) -> Iterator[_Story]:
    kinds: dict[str | None, e.ItemKind] = {}
    contracts: dict[str | None, Contract] = {}
    out: dict[str | None, _Story] = {}
    for event in history:
        match event:
            case e.Queued():
                kinds[event.item] = event.kind
            case e.Planned():
                contracts[event.item] = event.contract
            case e.Published(delivery=delivery) if delivery.proof and kinds.get(event.item) not in (
                None,
                "sweep",
            ):
                offer = Offer(kinds[event.item], contracts.get(event.item), delivery)
                out.setdefault(event.item, _Story(event.at, offer, delivery)).last = delivery
            case e.Merged() | e.Closed() if event.item in out:
                yield replace(out.pop(event.item), end=event)
    yield from out.values()


def _sized(offer: Offer, origin: Origin) -> Offer:
    """For a change of an earlier release, if git still has it."""
    delivery, proof = offer.delivery, offer.delivery.proof
    if (
        not proof
        or proof.lines is not None
        or not all(map(origin.can_fetch_alone, (delivery.base, delivery.head)))
    ):
        return offer
    lines = lines_in(origin.store.lines_changed(delivery.base, delivery.head), proof.files)
    return replace(offer, delivery=replace(delivery, proof=replace(proof, lines=lines)))
