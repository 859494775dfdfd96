"""`loopbot report` on a ledger that real runs wrote."""

import json
from collections import Counter

import pytest

from tests.rig.world import bash, finish, make


@pytest.mark.parametrize("forge", ["local", "github"])
@pytest.mark.long
def test_the_totals_are_the_model_servers_own(open_world, forge):
    world = open_world(forge).start("alpha", "beta")
    world.model.script(builder=[bash("true"), finish(summary="All tests pass."), make(), finish()])
    receipts = [world.run(), world.run()]
    first, second = world.site.pulls()
    world.site.merge(first.ref)
    world.site.close("operator", second.ref)
    world.run()
    heads = world.heads()

    report = json.loads(world.loopbot("report", "--json", ANTHROPIC_API_KEY="").out)

    assert report["totals"]["usage"] == sum(world.model.billed.values(), Counter())
    assert report["totals"]["usd"] == pytest.approx(sum(receipt["usd"] for receipt in receipts))
    assert (report["totals"]["runs"], report["changes"]["merge_rate"], report["tiers"]["V2"]) == (2, 0.5, 2)
    assert [(item["title"], item["state"]) for item in report["items"]] == [
        ("Add beta", "abandoned"),
        ("Add alpha", "done"),
    ]
    table = world.loopbot("report").out
    assert all(said in table for said in ("50%", "Add alpha", "All tests pass."))
    assert (
        "No runs are on the ledger since 2999-01-01" in world.loopbot("report", "--since", "2999-01-01").out
    )
    assert world.heads() == heads


@pytest.mark.parametrize(
    ("layout", "suffix", "start"),
    [
        ("table", "txt", "loopbot report: No runs"),
        ("markdown", "md", "# loopbot report"),
        ("json", "json", "{"),
        ("html", "html", "<!doctype html>"),
    ],
)
def test_each_format_needs_neither_a_ledger_nor_settings(open_world, tmp_path, layout, suffix, start):
    world, file = open_world("local").start(), tmp_path / f"report.{suffix}"
    world.push({".loop/config.yml": None})
    shown = world.loopbot("report", "--format", layout)
    written = world.loopbot("report", "--output", str(file))
    assert (shown.code, written.code, written.out) == (0, 0, "")
    assert shown.out.startswith(start) and file.read_text(encoding="utf-8") == shown.out


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--since", "last week"], "--since"),
        (["--json", "--format", "html"], "disagree"),
        (["--output", "no/such/folder.md"], "no/such/folder.md"),
    ],
)
def test_wrong_usage_is_named(open_world, arguments, named):
    ran = open_world("local").start().loopbot("report", *arguments)
    assert (ran.code, ran.out) == (2, "") and named in ran.err


@pytest.mark.long
def test_several_repositories_add_up_and_one_that_cannot_be_read_is_named(world):
    world.start("alpha").run()
    repo = world.env["LOOPBOT_REPO"]
    ran = world.loopbot("report", "--json", "--repo", repo, "--repo", "operator/gone")
    report = json.loads(ran.out)
    assert ran.code == 3 and "The report lacks operator/gone" in ran.err
    assert [(each["repo"], each["runs"], bool(each["error"])) for each in report["repositories"]] == [
        (repo, 1, False),
        ("operator/gone", 0, True),
    ]
    assert [(each["repo"], each["title"]) for each in report["items"]] == [(repo, "Add alpha")]
    assert f"{repo}: add-alpha" in world.loopbot("report", "--repo", repo).out
