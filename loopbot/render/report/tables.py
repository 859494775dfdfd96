"""The figures in words, once for every layout. Nothing here is escaped yet."""

from collections.abc import Sequence
from statistics import median

from msgspec import Struct

from loopbot.core.evidence import Compared
from loopbot.core.merging import Hindsight
from loopbot.core.text import count, one_line
from loopbot.render.report.figures import Bill, Feature, Report
from loopbot.render.text import money
from loopbot.render.views import state

TITLE = "loopbot report"


class Headline(Struct, frozen=True):
    label: str
    value: str
    note: str


class Link(Struct, frozen=True):
    text: str
    url: str

    def __str__(self) -> str:
        return self.text


Cell = str | Link


class Column(Struct, frozen=True):
    title: str
    numeric: bool = False  # aligned to the right


class Table(Struct, frozen=True):
    title: str
    columns: tuple[Column, ...]
    rows: Sequence[tuple[Cell, ...]]


def cost(bill: Bill) -> str:
    if bill["usd"] is not None:
        return money(bill["usd"])
    return f"{money(bill['usd_known'])} + unknown" if bill["usd_known"] else "unknown"


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60:,} h {minutes % 60} min"


def period(report: Report) -> str:
    if not report.days:
        return f"No runs are on the ledger {f'since {report.since}' if report.since else 'yet'}."
    first, last = report.since or report.days[0]["day"], report.days[-1]["day"]
    days = first if first == last else f"{first} to {last}"
    return f"{days} (UTC) · {count(len(report.items), 'item')} · from the ledger's receipts"


def headlines(report: Report) -> list[Headline]:
    if not report.days:
        return []
    totals, changes, usage = report.totals, report.changes, report.totals["usage"]
    unknown = totals["runs_of_unknown_cost"]
    prompts = usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens
    fates = f"{changes.merged:,} merged, {changes.closed:,} closed unmerged, {changes.open:,} open"
    source = f"{count(unknown, 'run')} of unknown cost" if unknown else "from the API's own usage"
    outcomes = ", ".join(f"{number:,} {outcome}" for outcome, number in report.outcomes.items())
    pushed = f"; {changes.pushed:,} pushed directly" if changes.pushed else ""
    rate = "none yet" if changes.merge_rate is None else f"{changes.merge_rate:.0%}"
    tokens_in = f"{prompts:,} tokens in ({usage.cache_read_input_tokens:,} from the cache)"
    return [
        Headline("Cost", cost(totals), source),
        Headline("Runs", f"{totals['runs']:,} in {duration(totals['seconds'])}", outcomes),
        _per_feature([feature for feature in report.items if feature["tier"]]),
        Headline("Merge rate", rate, fates + pushed),
        *_of_the_policy(report.merging),
        Headline("Caught", count(len(report.caught), "claim"), "the model said done, and the ladder said no"),
        Headline("Model", count(usage.requests, "request"), f"{tokens_in}, {usage.output_tokens:,} out"),
    ]


def _of_the_policy(seen: Hindsight) -> list[Headline]:
    fates = f"{seen.reverted:,} reverted, {seen.changed_by_a_reviewer:,} changed by a reviewer, {seen.closed:,} closed"
    notes = [
        f"of those, {fates}" if seen.would_merge else "",
        f"{seen.reverted_unknown:,} could not be followed" if seen.reverted_unknown else "",
        f"loopbot merged {seen.merged_by_policy:,} itself" if seen.merged_by_policy else "",
        "held by " + ", ".join(f"{rule} ({n:,})" for rule, n in seen.held_by.items()) if seen.held_by else "",
    ]
    share = f"{seen.would_merge:,} of {seen.changes:,}"
    return [Headline("Would merge", share, "; ".join(filter(None, notes)))] if seen.changes else []


def _per_feature(proved: list[Feature]) -> Headline:
    if not proved:
        return Headline("Per feature", "none yet", "no item has reached a tier")
    costs = [feature["usd"] for feature in proved if feature["usd"] is not None]
    runs, seconds = median(f["runs"] for f in proved), median(f["seconds"] for f in proved)
    noun = "run" if runs == 1 else "runs"
    note = f"{runs:g} {noun}, {duration(seconds)}: the median of {count(len(proved), 'item')} with a tier"
    if unknown := len(proved) - len(costs):
        note += f", {unknown:,} of unknown cost"
    return Headline("Per feature", money(median(costs)) if costs else "unknown", note)


def tiers(report: Report) -> list[tuple[str, int]]:
    return [*reversed(report.tiers.items()), ("none", len(report.items) - sum(report.tiers.values()))]


def tables(report: Report) -> list[Table]:
    """The tables that have rows. Free text comes last, where its width upsets nothing."""
    spent = [Column(title, numeric=True) for title in ("Runs", "Time", "Cost")]
    items = [(_name(f["repo"], f["item"]), _state(f), _tier(f), *_spent(f), _title(f)) for f in report.items]
    caught = [
        (each.day, _name(each.repo, each.item or ""), one_line(each.claim, 400)) for each in report.caught
    ]
    days = [(day["day"], *_spent(day), f"{day['usage'].requests:,}") for day in report.days]
    repositories = [
        (one_line(each["repo"]), *_spent(each), f"{each['merged']:,}", one_line(each["error"] or "", 300))
        for each in report.repositories
    ]
    views = [
        (_name(each.repo, each.item), _view(each.view), state(each.view).partition(":")[0])
        for each in report.views
    ]
    every = (
        Table(
            "Repositories",
            (Column("Repository"), *spent, Column("Merged", numeric=True), Column("Not read")),
            repositories,
        ),
        Table("Items", (Column("Item"), Column("State"), Column("Tier"), *spent, Column("Title")), items),
        Table("Views", (Column("Item"), Column("View"), Column("Result")), views),
        Table("Claims that the ladder caught", (Column("Day"), Column("Item"), Column("Claim")), caught),
        Table("Cost per day", (Column("Day"), *spent, Column("Requests", numeric=True)), days),
    )
    return [table for table in every if table.rows]


def _name(repo: str, item: str) -> str:
    return one_line(f"{repo}: {item}" if repo else item)


def _view(each: Compared) -> Cell:
    label = one_line(each.label)
    return Link(label, each.url) if each.url.startswith(("https://", "http://")) else label


def _spent(bill: Bill) -> tuple[str, str, str]:
    return f"{bill['runs']:,}", duration(bill["seconds"]), cost(bill)


def _state(feature: Feature) -> str:
    state, milestones = feature["state"] or "", feature["milestones"]
    return state if not milestones else str(milestones) if state == "done" else f"{state}, {milestones}"


def _tier(feature: Feature) -> str:
    tier, required = feature["tier"], feature["required"]
    return f"{tier}, {required} pending" if tier and required and tier < required else tier or "none"


def _title(feature: Feature) -> Cell:
    title, url = one_line(feature["title"]), feature["pull_request"] or ""
    return Link(title, url) if url.startswith(("https://", "http://")) else title
