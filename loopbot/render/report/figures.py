"""Events in, figures out. These values are also the report's JSON."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypedDict

from msgspec import Struct
from msgspec.structs import asdict, astuple

from loopbot.core import clock
from loopbot.core import events as e
from loopbot.core.events.entry import ROLLING, SETUP
from loopbot.core.events.item import ItemState, Milestones
from loopbot.core.events.state import State
from loopbot.core.evidence import Compared
from loopbot.core.merging import Hindsight
from loopbot.core.tier import TIERS, Tier

MOST_VIEWS = 20


class Bill(TypedDict):
    runs: int
    seconds: float
    usd: float | None  # None if any run's cost is unknown
    usd_known: float
    runs_of_unknown_cost: int
    usage: e.Tokens


class Day(Bill):
    day: str


class Repository(Bill):
    repo: str
    merged: int
    error: str | None


class Feature(Bill):
    repo: str  # empty in the report of one
    item: str
    title: str
    state: ItemState | None
    milestones: Milestones | None
    tier: Tier | None
    required: Tier | None
    pull_request: str | None


class Changes(Struct, frozen=True):
    """What became of each published change."""

    merged: int
    closed: int
    open: int
    pushed: int  # straight to the default branch: nobody chose to merge these, so the rate leaves them out
    merge_rate: float | None


class Caught(Struct, frozen=True):
    day: str
    item: str | None
    run: str
    claim: str
    repo: str = ""


class Pictured(Struct, frozen=True):
    """A view that an item's last proof did not find the same."""

    repo: str
    item: str
    at: float
    view: Compared


class Report(Struct, frozen=True):
    since: str | None
    totals: Bill
    outcomes: dict[e.Outcome, int]
    changes: Changes
    tiers: dict[Tier, int]  # items, by the tier that they last reached
    items: list[Feature]  # the latest first
    days: list[Day]  # the earliest first
    caught: list[Caught]  # the latest first
    merging: Hindsight
    repositories: list[Repository]
    views: list[Pictured]  # the latest first


class Part(Struct, frozen=True):
    """What one repository adds."""

    repo: str  # empty if it is the only one
    receipts: list[e.Receipt] = []
    items: list[Feature] = []
    fates: dict[str, int] = {}
    merging: Hindsight = Hindsight()
    error: str = ""  # why it could not be read
    views: list[Pictured] = []
    pictures: dict[str, bytes] = {}  # by id


def start_of(since: str | None) -> float:
    return clock.parse(f"{since}T00:00:00Z") if since else -math.inf


def part_of(
    repo: str, history: Iterable[e.Event], state: State, since: str | None, merging: Hindsight
) -> Part:
    """From the UTC day `since` on. A run dates from its start, a change from its publication."""
    start = start_of(since)
    by_run: dict[str, e.Receipt] = {}
    deliveries: list[e.Event] = []
    for event in history:
        match event:
            case (e.Receipt() as receipt) | e.Concluded(receipt=receipt):
                by_run[receipt.run] = receipt
            case e.Published() | e.Merged() | e.Closed() if event.item not in (ROLLING, SETUP):
                deliveries.append(event)
    receipts = sorted((r for r in by_run.values() if r.at >= start), key=lambda r: r.at)
    by_item = _grouped(reversed(receipts), lambda r: r.item or "")
    features = [_feature(repo, name, runs, state) for name, runs in by_item.items() if name]
    return Part(
        repo, receipts, features, _fates(deliveries, start), merging, views=_views(repo, deliveries, start)
    )


def _views(repo: str, deliveries: Iterable[e.Event], start: float) -> list[Pictured]:
    last = {each.item: each for each in deliveries if isinstance(each, e.Published) and each.at >= start}
    found = [
        Pictured(repo, item or "", each.at, view)
        for item, each in last.items()
        for view in (each.delivery.proof.views if each.delivery.proof else ())
        if view.changed is not False
    ]
    return _the_latest(found)


def _the_latest(views: Iterable[Pictured]) -> list[Pictured]:
    return sorted(views, key=lambda each: -each.at)[:MOST_VIEWS]


def add_up(parts: Sequence[Part], since: str | None) -> Report:
    runs = sorted(((part.repo, r) for part in parts for r in part.receipts), key=lambda pair: pair[1].at)
    receipts = [receipt for _, receipt in runs]
    features = [feature for part in parts for feature in part.items]
    by_day = _grouped(receipts, lambda r: clock.day(r.at))
    tiers = Counter(feature["tier"] for feature in features)
    caught = [Caught(clock.day(r.at), r.item, r.run, claim, repo) for repo, r in runs for claim in r.caught]
    return Report(
        since=since,
        totals=_bill(receipts),
        outcomes=dict(Counter(r.outcome for r in receipts).most_common()),
        changes=_changes(_total(part.fates for part in parts)),
        tiers={tier: tiers[tier] for tier in TIERS},
        items=features,
        days=[{"day": day, **_bill(runs)} for day, runs in by_day.items()],
        caught=caught[::-1],
        merging=_all_hindsight([part.merging for part in parts]),
        repositories=[_repository(part) for part in parts if part.repo],
        views=_the_latest(each for part in parts for each in part.views),
    )


def _total(counts: Iterable[Mapping[str, int]]) -> Counter[str]:
    total = Counter[str]()
    for each in counts:
        total.update(each)
    return total


def _all_hindsight(parts: list[Hindsight]) -> Hindsight:
    numbers = _total({name: n for name, n in asdict(each).items() if name != "held_by"} for each in parts)
    return Hindsight(**numbers, held_by=dict(_total(each.held_by for each in parts).most_common()))


def _repository(part: Part) -> Repository:
    merged = part.fates.get("merged", 0)
    return {"repo": part.repo, "merged": merged, "error": part.error or None, **_bill(part.receipts)}


def _grouped(receipts: Iterable[e.Receipt], key: Callable[[e.Receipt], str]) -> dict[str, list[e.Receipt]]:
    groups = defaultdict(list)
    for receipt in receipts:
        groups[key(receipt)].append(receipt)
    return groups


def _known_cost(receipt: e.Receipt) -> float:
    if receipt.usd is not None:
        return receipt.usd
    # A job that died metered nothing. Its receipt holds its reserve, which is a limit and not a cost.
    return receipt.usd_metered if receipt.usage.requests else 0


def _bill(receipts: Sequence[e.Receipt]) -> Bill:
    known = round(math.fsum(map(_known_cost, receipts)), 8)
    unknown = sum(r.usd is None for r in receipts)
    return Bill(
        runs=len(receipts),
        seconds=round(math.fsum(r.seconds for r in receipts), 1),
        usd=None if unknown else known,
        usd_known=known,
        runs_of_unknown_cost=unknown,
        usage=e.Tokens(*map(sum, zip(*(astuple(r.usage) for r in receipts), strict=True))),
    )


def _feature(repo: str, name: str, latest_first: Sequence[e.Receipt], state: State) -> Feature:
    item = state.items.get(name)
    # A commit with no tier counts too: the tier of an earlier commit says nothing about it.
    proved = next((r for r in latest_first if r.tier or r.commit), latest_first[0])
    return {
        "repo": repo,
        "item": name,
        "title": item.title if item else latest_first[0].title,
        "state": item.state if item else None,
        "milestones": state.progress(item) if item else None,
        "tier": proved.tier,
        "required": proved.required,
        "pull_request": next((r.pull_request for r in latest_first if r.pull_request), None),
        **_bill(latest_first),
    }


def _fates(deliveries: Iterable[e.Event], start: float) -> dict[str, int]:
    """Counts changes by their fate. An item has one out at a time, so publishing again only updates it."""
    out: dict[str | None, e.Published] = {}
    fates: Counter[str] = Counter()
    for event in deliveries:
        if isinstance(event, e.Published):
            out.setdefault(event.item, event)
        elif (first := out.pop(event.item, None)) and first.at >= start:
            if isinstance(event, e.Closed):
                fates["closed"] += 1
            else:
                fates["pushed" if first.delivery.branch == first.delivery.target else "merged"] += 1
    return {**fates, "open": sum(first.at >= start for first in out.values())}


def _changes(fates: Counter[str]) -> Changes:
    merged, closed = fates["merged"], fates["closed"]
    rate = merged / (merged + closed) if merged or closed else None
    return Changes(merged=merged, closed=closed, open=fates["open"], pushed=fates["pushed"], merge_rate=rate)
