"""The merge policy, with no process."""

import pytest
from msgspec.structs import replace

from loopbot.core.contract import Contract, Finish
from loopbot.core.events import Delivery
from loopbot.core.evidence import Finding, Line, Mutants, Proof, Survivor
from loopbot.core.merging import Offer, is_on_its_way
from loopbot.core.settings.config import Config, MergePolicy
from loopbot.core.threads import Check
from loopbot.core.verdict import Assessed, Raised
from loopbot.core.verdict import Check as Command
from loopbot.loop.policy import Moment, lines_in, reasons_against

CHECKED = Assessed("It works", True, "ran it", Command("true", "fails", "passes"))
GREEN = Check(name="ci", state="passed")
ONE = Survivor("a.py", 1, "without it")


def rules(**facts):
    return [each.rule for each in reasons(**facts)]


def reasons(kind="task", proof=None, delivery=None, contract=None, policy=None, moment=None, **settings):
    proved = Proof(required="V2", tier="V2", base="b", head="h", digest="d", files=["src/a.py"], lines=10)
    sent = Delivery(
        branch="loopbot/a", target="main", base="b", head="h", day="", finish=Finish("", ""), proof=None
    )
    sent = replace(sent, proof=replace(proved, **proof or {}), judged=[CHECKED], judged_digest="d")
    agreed = Contract("Do it", "fix", ["src"], ["It works"], **contract or {})
    now = Moment(
        now=3600,
        shown_at=0,
        pushed_at=0,
        head="h",
        goes_into="main",
        base_branch="main",
        base="b",
        checks=[GREEN],
    )
    offer, config = (
        Offer(kind, agreed, replace(sent, **delivery or {})),
        Config(merge=MergePolicy(**policy or {}), **settings),
    )
    return reasons_against(offer, config, replace(now, **moment or {}))


MANIFEST = {"files": ["package.json"], "steering": ["package.json"]}


@pytest.mark.parametrize(
    "facts",
    [
        {},
        {"proof": {"files": ["README.md"], "tier": "V0", "required": "V0"}},
        {"proof": {"tier": "V1", "required": "V1"}, "policy": {"tier": "V1"}},
        {"proof": MANIFEST, "policy": {"paths": ("package.json",)}},
        {"proof": {"lines": 300, "mutants": Mutants(survived=[ONE])}, "policy": {"survivors": 1}},
        {"moment": {"checks": None, "merged_today": 9}},
        {"kind": "bookkeeping", "delivery": {"proof": None}, "moment": {"base": "moved", "merged_today": 10}},
    ],
)
def test_it_merges(facts):
    assert rules(**facts) == []


@pytest.mark.parametrize(
    ("facts", "rule"),
    [
        *(({"kind": kind}, "kind") for kind in ("setup", "sweep", "revert", "request")),
        *(
            (
                {"proof": {"files": [path]}, "policy": {"paths": ("**",)}, "protected": ("/keys/",)},
                "protected",
            )
            for path in (
                ".loop/config.yml",
                ".github/workflows/ci.yml",
                ".gitlab-ci.yml",
                "keys/a",
                "AGENTS.md",
            )
        ),
        ({"policy": {"paths": ("lib/**",)}}, "paths"),
        ({"proof": MANIFEST}, "paths"),
        ({"proof": MANIFEST, "policy": {"paths": ("**",)}}, "paths"),
        ({"moment": {"checks": [replace(GREEN, is_idle=True)]}}, "no checks"),
        ({"proof": {"lines": 301}}, "max_lines"),
        ({"proof": {"lines": None}}, "max_lines"),
        ({"delivery": {"proof": None}}, "tier"),
        ({"proof": {"tier": "V1", "required": "V1"}}, "tier"),
        ({"proof": {"tier": "V1"}, "policy": {"tier": "V1"}}, "hold"),
        ({"proof": {"findings": [Finding("flaky", "", "", "holds")]}}, "hold"),
        ({"proof": {"findings": [Finding("gate", "", "")]}}, "hold"),
        ({"proof": {"mutants": Mutants(survived=[replace(ONE, equivalent=True)])}}, "survivors"),
        ({"proof": {"mutants": Mutants(not_tried=1)}}, "survivors"),
        ({"proof": {"not_run": [Line("a.py", 1)]}}, "survivors"),
        ({"delivery": {"judged": [CHECKED, replace(CHECKED, check=None)]}}, "criteria"),
        ({"delivery": {"judged": [replace(CHECKED, passed=False, untested=True)]}}, "criteria"),
        ({"delivery": {"judged": []}}, "criteria"),
        ({"proof": {"digest": "amended"}}, "criteria"),
        ({"delivery": {"raised": [Raised("Odd")]}}, "finding"),
        ({"contract": {"decisions": ["Round down"]}}, "decision"),
        ({"delivery": {"finish": Finish("", "", amends={"1": "Round up"})}}, "decision"),
        ({"delivery": {"finish": Finish("", "", hazards=["A hole"])}}, "hazard"),
        ({"moment": {"checks": []}}, "no checks"),
        ({"moment": {"checks": [GREEN, replace(GREEN, state="pending")]}}, "checks"),
        ({"moment": {"checks": [GREEN, replace(GREEN, state="failed")]}}, "checks"),
        ({"moment": {"head": "pushed"}}, "work"),
        ({"moment": {"is_busy": True}}, "work"),
        ({"moment": {"base": "moved"}}, "base"),
        ({"moment": {"goes_into": "release"}}, "base"),
        ({"moment": {"goes_into": "loopbot/first", "stacked_on": "its address"}}, "stack"),
        ({"moment": {"has_its_update_moved": True}}, "update"),
        ({"moment": {"is_draft": True}}, "draft"),
        ({"moment": {"waits_for": "/loop retry"}}, "waiting"),
        ({"moment": {"has_commits_by_people": True}}, "commits"),
        ({"moment": {"objections": ["No."]}}, "objection"),
        ({"moment": {"merged_today": 10}}, "per_day"),
        ({"moment": {"brake": "It is red."}}, "paused"),
        ({"moment": {"now": 3599}}, "wait_minutes"),
    ],
)
def test_one_fact_is_enough_to_hold_it(facts, rule):
    assert rules(**facts) == [rule]


@pytest.mark.parametrize(
    ("passing", "lasting"),
    [
        ({"checks": [replace(GREEN, state="pending")]}, {"now": 3 * 3600}),
        ({"goes_into": "loopbot/first", "stacked_on": "its address"}, {"is_that_held": True}),
    ],
)
def test_a_wait_that_will_not_end_by_itself_is_for_a_person(passing, lasting):
    assert is_on_its_way(reasons(moment=passing)) and not is_on_its_way(reasons(moment=passing | lasting))


def test_lock_files_and_records_have_no_lines():
    changed = {"a.py": 3, "web/package-lock.json": 900, ".loop/BACKLOG.md": 2}
    assert lines_in(changed, ["a.py", "web/package-lock.json"]) == 3
