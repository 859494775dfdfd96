"""What is counted, and what is not."""

import cProfile
import pstats

import pytest

from loopbot.core import events as e
from loopbot.render.report.figures import Changes
from loopbot.render.report.page import as_html
from loopbot.render.report.plain import as_markdown, as_text
from tests.report.ledgers import busy, closed, published, queued, receipt, report_of
from tests.rig import needs

LAYOUTS = [as_text, as_markdown, as_html]


def test_runs_add_up_by_item_and_by_day():
    report = report_of(
        [
            receipt("1", "a", usd=0.1, seconds=10, usage=e.Tokens(1, 2, 3, 4, 5)),
            receipt("2", "b", usd=0.2, seconds=20),
            receipt("3", "a", day=2, usd=0.4, seconds=40, usage=e.Tokens(10, 20, 30, 40, 50)),
        ]
    )
    assert (report.totals["usd"], report.totals["usage"]) == (0.7, e.Tokens(11, 22, 33, 44, 55))
    assert [(f["item"], f["runs"], f["usd"], f["seconds"]) for f in report.items] == [
        ("a", 2, 0.5, 50),
        ("b", 1, 0.2, 20),
    ]
    assert [(day["day"], day["usd"]) for day in report.days] == [("2026-03-01", 0.3), ("2026-03-03", 0.4)]


def test_the_last_receipt_of_a_run_counts_and_a_conclusion_stands_in():
    report = report_of(
        [
            receipt("late", usd=None, usd_metered=5),
            receipt("late", usd=1),
            e.Concluded(receipt=receipt("whole", usd=10)),
            receipt("whole", usd=20),
            e.Concluded(receipt=receipt("died", usd=300)),
        ]
    )
    assert (report.totals["runs"], report.totals["usd"]) == (3, 321)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_unknown_cost_is_neither_invented_nor_hidden(layout):
    partly = receipt("2", "b", usd=None, usd_metered=0.25, usage=e.Tokens(requests=1), tier="V2")
    died_with_its_reserve = receipt("3", "c", day=1, usd=None, usd_metered=5)
    report = report_of([receipt("1", usd=1), partly, died_with_its_reserve])

    assert (report.totals["usd"], report.totals["usd_known"]) == (None, 1.25)
    assert [f["usd"] for f in report.items] == [None, None, 1]
    text = layout(report)
    assert all(said in text for said in ("$1.25 + unknown", "$0.25 + unknown", "2 runs of unknown cost"))
    assert "$5.00" not in text


def test_the_merge_rate_is_of_changes_that_got_an_answer():
    revised = [published("a"), published("a"), e.Merged(item="a")]
    reopened = [published("b"), closed("b"), published("b"), e.Merged(item="b")]
    two_milestones = [published("c"), e.Merged(item="c"), published("c")]
    pushed = [published("d", branch="main"), e.Merged(item="d")]
    report = report_of([*revised, *reopened, *two_milestones, *pushed, closed("never-published")])
    assert report.changes == Changes(merged=3, closed=1, open=1, pushed=1, merge_rate=0.75)
    assert report_of([published("a")]).changes.merge_rate is None


def test_an_item_has_the_tier_of_its_last_commit():
    report = report_of(
        [
            receipt("1", "raised", tier="V1", commit="1"),
            receipt("2", "raised", tier="V2", commit="2"),
            receipt("3", "raised", outcome="failed"),
            receipt("4", "voided", tier="V2", commit="3"),
            receipt("5", "voided", commit="4"),
            receipt("6", "draft", tier="V1", required="V2", commit="5"),
        ]
    )
    assert report.tiers == {"V0": 0, "V1": 1, "V2": 1, "V3": 0}
    assert "V1, V2 pending" in as_text(report)


def test_since_starts_at_midnight_utc():
    before = [receipt("1", day=0.999, usd=1, caught=["old"]), published("a"), e.Merged(item="a")]
    after = [receipt("2", "b", day=1, usd=2, caught=["new"]), published("b", day=1), closed("b")]
    report = report_of([*before, *after], since="2026-03-02")
    assert (report.totals["usd"], report.changes.merge_rate) == (2, 0)
    assert [each.claim for each in report.caught] == ["new"]


def test_a_title_stays_in_its_markdown_cell():
    from markdown_it import MarkdownIt

    title = "a | b\n<img src=x> ![x](http://forge.invalid/x) `c|d` @all \x1b[31m"
    report = report_of(
        [queued("a", title), receipt("1", caught=[title], pull_request="https://x.invalid/)<b>")]
    )
    html = MarkdownIt("commonmark").enable("table").render(as_markdown(report))
    assert "<img" not in html and "<b>" not in html and "@all" not in html
    assert html.count("a | b &lt;img src=x&gt;") == 2
    assert "\x1b" not in as_text(report)


@pytest.mark.long
def test_the_work_grows_linearly():
    def calls(events):
        history = busy(events // 5)
        with cProfile.Profile() as profile:
            report = report_of(history)
            for layout in LAYOUTS:
                layout(report)
        assert report.totals["runs"] == events // 5 * 2
        return pstats.Stats(profile).total_calls

    large = 100_000 if needs.FULL else 5_000
    assert calls(large) <= 11 * calls(large // 10)
