import json

import pytest

from tests.backlog.samples import (
    GORMES,
    HERMES,
    PRD,
    actionable,
    by_title,
    changes,
    contracted,
    dump,
    edit,
    gormes,
    read,
)

STYLES = {
    "plain": dump,
    "escaped, no final newline": lambda value: dump(value, ensure_ascii=True).rstrip(),
    "tabs, CRLF, BOM": lambda value: "\ufeff" + dump(value, indent="\t").replace("\n", "\r\n"),
    "one line": lambda value: dump(value, indent=None),
    "compact": lambda value: dump(value, indent=None, separators=(",", ":")),
}


def test_ralph_takes_the_lowest_priority_number():
    assert actionable(PRD) == ["Take an order", "Print a bill"]
    task = by_title(PRD)["Take an order"]
    assert task.id.startswith("us-003-")
    assert (task.body, task.accept) == ("At the table.", ("The kitchen sees it",))


def test_hermes_resumes_work_in_progress():
    assert actionable(HERMES) == ["Count rams", "Count lambs"]
    task = by_title(HERMES)["Count rams"]
    assert (task.accept, task.verify) == (("None is missed",), ("make test",))


def test_gormes_gives_contract_scope_commands_and_blockers():
    tasks = by_title(GORMES)
    assert actionable(GORMES) == ["Connect"]
    assert (tasks["Dream"].held, tasks["Send"].held) == ("no contract", 'after "Connect"')
    assert (tasks["Connect"].scope, tasks["Connect"].verify) == (("net/**", "go.mod"), ("go test ./net",))
    assert [problem.advice for problem in read(GORMES).problems()] == [True]


def test_gormes_keeps_its_own_order_and_holds():
    plan = gormes(
        contracted("Draft", priority="P2"),
        contracted("Better draft", priority="P1"),
        contracted("Unblocks", unblocks=["Draft"]),
        contracted("Ready", contract_status="fixture_ready"),
        contracted("Begun", status="in_progress"),
        contracted("Urgent", priority="P0"),
        contracted("Umbrella", slice_size="umbrella"),
        contracted("Quarantined", health={"quarantine": {"reason": "fails"}}),
    )
    assert actionable(plan) == ["Urgent", "Begun", "Ready", "Unblocks", "Better draft", "Draft"]


def test_gormes_without_contracts_needs_none():
    assert actionable(gormes({"name": "Boot", "status": "planned"})) == ["Boot"]


@pytest.mark.parametrize(
    ("plan", "title", "added"),
    [
        (PRD, "Take an order", ['"passes": true']),
        (HERMES, "Count rams", ['"status": "done"']),
        (GORMES, "Connect", ['"status": "complete",', '"contract_status": "validated",']),
    ],
)
def test_a_tick_changes_only_the_state(plan, title, added):
    diff = changes(dump(plan), edit(plan, "tick", title))
    assert [line[1:].strip() for line in diff if line[0] == "+"] == added
    assert len(diff) == 2 * len(added)


def test_layout_that_no_serialiser_would_write_survives():
    before = '{ "userStories" : [\n {"passes":false , "title":"caf\\u00E9 \\/ ]}", "priority":1.50} ] }'
    assert edit(before, "tick", "café / ]}") == before.replace("false", "true")


@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
@pytest.mark.parametrize("arguments", [("tick",), ("tag", "blocked:hw"), ("split", ["Thé", "Tea", "Çay"])])
def test_edits_keep_the_style_found(style, arguments):
    after = edit(style(PRD), arguments[0], "Take an order", *arguments[1:])
    assert after != style(PRD)
    assert after == style(json.loads(after.encode()))


def test_a_split_story_keeps_its_id_and_criteria_for_the_last_part():
    after = edit(PRD, "split", "Take an order", ["Menu", "Pad [human]", "Send"])
    assert [story["id"] for story in json.loads(after)["userStories"]][2:] == [
        "US-003.1",
        "US-003.2",
        "US-003",
    ]
    assert actionable(after) == ["Pad (human)", "Print a bill"]
    assert by_title(after)["Send"].accept == ("The kitchen sees it",)


def test_what_waited_for_a_split_item_waits_for_its_last_part():
    after = edit(GORMES, "split", "Connect", ["Resolve", "Dial", "Greet"])
    tasks = by_title(after)
    assert actionable(after) == ["Dial"]
    assert (tasks["Greet"].held, tasks["Send"].held) == ('after "Dial"', 'after "Greet"')
    assert tasks["Dial"].scope == tasks["Greet"].scope == ("net/**", "go.mod")


def test_json_has_no_place_for_proposals():
    assert read(PRD).propose(["More"]) is None
