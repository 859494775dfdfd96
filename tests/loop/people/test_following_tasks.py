"""A task keeps its item through whatever people do to the backlog, and nothing is paid for twice."""

import json

import pytest
import yaml

from tests.rig.projects import NO_MUTANTS
from tests.rig.world import SETTINGS, approve, backlog_of, finish, make, restate

BACKLOG = ".loop/BACKLOG.md"
EITHER = pytest.mark.parametrize("bookkeeping", ["commit", "separate"])


def settle(world):
    world.run("--until-idle")


def merge_all(world):
    settle(world)
    while still_open := [each for each in world.site.pulls() if each.state == "open"]:
        world.site.merge(still_open[0].ref)
        settle(world)


def plans(world):
    return len(world.model.asked("planner"))


def listed(*lines):
    return "# Backlog\n\n## NOW\n\n" + "".join(f"- {line}\n" for line in lines)


@pytest.mark.long
def test_a_typo_that_is_mended_between_the_merge_and_the_tick_is_ticked(world):
    world.start("alpha to teh list", bookkeeping="separate").run()
    world.site.merge(world.site.pulls()[0].ref)
    world.run()
    world.push({BACKLOG: backlog_of("alpha to the list")})
    merge_all(world)
    assert plans(world) == 1 and world.read(BACKLOG).endswith("- [x] Add alpha to the list")


@pytest.mark.long
def test_other_words_between_the_merge_and_the_tick_lead_to_a_question(world):
    world.start("alpha to the list", bookkeeping="separate").run()
    world.site.merge(world.site.pulls()[0].ref)
    world.push({BACKLOG: backlog_of("beta to the list")})
    merge_all(world)
    (issue,) = world.site.issues()
    assert plans(world) == 1 and "[x]" not in world.read(BACKLOG)
    assert "is now “Add beta to the list”" in world.bot_said(issue.ref)[0]
    world.site.say("operator", issue.ref, "/loop go")
    merge_all(world)
    assert world.read("src/beta.txt") == "ok" and "[x] Add beta" in world.read(BACKLOG)


EDITS = {
    "a done twin is cleared": (["[x] Add alpha", "[ ] Add alpha"], [["[ ] Add alpha"]], ["[x] Add alpha"]),
    "a done twin comes": (["[ ] Add alpha"], [["[x] Add alpha", "[ ] Add alpha"]], ["[x] Add alpha"] * 2),
    "its own line of two is struck": (
        ["[ ] Add alpha", "[x] B", "[ ] Add alpha"],
        [["[x] B", "[ ] Add alpha"]],
        ["[x] B", "[x] Add alpha"],
    ),
    "a typo, then a move": (
        ["[ ] Add alpha to teh list", "[x] B"],
        [["[ ] Add alpha to the list", "[x] B"], ["[x] B", "[x] C", "[ ] Add alpha to the list"]],
        ["[x] B", "[x] C", "[x] Add alpha to the list"],
    ),
}


@pytest.mark.sampled
@EITHER
@pytest.mark.parametrize("case", EDITS)
@pytest.mark.long
def test_an_open_pull_request_goes_on(world, bookkeeping, case):
    first, edits, last = EDITS[case]
    world.start(files={BACKLOG: listed(*first)}, bookkeeping=bookkeeping).run()
    for lines in edits:
        world.push({BACKLOG: listed(*lines)})
    merge_all(world)
    assert plans(world) == 1 and world.read(BACKLOG) == listed(*last).strip()


@pytest.mark.long
@EITHER
def test_it_goes_on_when_the_file_and_the_setting_change(world, bookkeeping):
    item = world.start("alpha", bookkeeping=bookkeeping).run()["item"]
    settings = SETTINGS | {"backlog": "plans/*.md", "bookkeeping": bookkeeping, "limits": NO_MUTANTS}
    world.push(
        {BACKLOG: None, "plans/a.md": backlog_of("alpha"), ".loop/config.yml": yaml.safe_dump(settings)}
    )
    merge_all(world)
    assert plans(world) == 1 and "[x] Add alpha" in world.read("plans/a.md")
    world.git("checkout", "-f", "--detach", "origin/main")
    world.checkout = world.clone
    assert [task["id"] for task in json.loads(world.loopbot("backlog", "list", "--json").out)] == [item]


def test_the_commits_in_between_tell_a_new_twin_from_the_merged_task(world):
    world.start("alpha").run()
    world.site.merge(world.site.pulls()[0].ref)
    world.push({BACKLOG: listed("[ ] Add alpha", "[x] Add alpha")})
    assert "would plan add-alpha-2b68c1-3" in world.run("--dry-run")["detail"]


@pytest.mark.long
def test_they_show_a_rewording_in_place_that_has_since_moved(world):
    world.start("alpha", "beta [human]").run()
    world.push({BACKLOG: listed("[ ] Offer the first letter", "[ ] Add beta [human]")})
    world.push({BACKLOG: listed("[ ] Add beta [human]", "[x] C", "[ ] Offer the first letter")})
    settle(world)
    (pull,) = world.site.pulls()
    assert pull.state == "open" and "new title: Offer the first letter" in world.bot_said(pull.ref)[0]


@pytest.mark.long
def test_a_typo_does_not_bring_back_what_was_declined_and_other_words_do(world):
    world.start("alpha to teh list").run()
    world.site.close("operator", world.site.pulls()[0].ref)
    world.run()
    world.push({BACKLOG: backlog_of("alpha to the list")})
    assert world.run()["step"] == "idle"
    world.push({BACKLOG: backlog_of("alpha to the other list")})
    assert world.run()["item"].startswith("add-alpha-to-the-other-list")


@pytest.mark.long
def test_a_task_that_is_put_under_another_goes_on_and_that_one_waits(world):
    world.start("alpha", bookkeeping="separate").run()
    world.push({BACKLOG: listed("[x] B", "[ ] Add gamma\n  - [ ] Add alpha").replace("NOW", "NEXT")})
    assert world.run()["step"] == "idle" and world.site.pulls()[0].state == "open"


@pytest.mark.long
def test_one_milestone_of_four_is_not_the_whole_task(world):
    world.start("alpha").model.script(
        planner=[restate(milestones=["Add alpha first", "Add b", "Add c", "Add d"])]
    )
    item = world.run()["item"]
    world.site.merge(world.site.pulls()[0].ref)
    assert world.run()["title"] == "Add b"
    for command in (["status"], ["status", item], ["report"]):
        (line, *_) = [line for line in world.loopbot(*command).out.split("\n") if item in line]
        assert "1 of 4" in line and "done" not in line
    world.site.merge(world.site.pulls()[1].ref)
    assert json.loads(world.loopbot("status", item, "--json").out)[0]["milestones"] == {"merged": 2, "of": 4}


def spec(*tasks):
    return "# Plan\n\n" + "".join(f"- [ ] {number}. {task}\n" for number, task in enumerate(tasks, 1))


@pytest.fixture
def merged_in_a_spec(world):
    files = {".kiro/specs/a/tasks.md": spec("Add alpha\n  - For the log-in")}
    world.start(files=files, backlog=".kiro/specs", bookkeeping="separate")
    world.model.script(planner=[restate()], builder=[make(), finish()], evaluator=[approve])
    world.run()
    world.site.merge(world.site.pulls()[0].ref)


@pytest.mark.long
def test_a_new_number_is_no_new_task(world, merged_in_a_spec):
    world.push({".kiro/specs/a/tasks.md": spec("Decide [human]", "Add alpha\n  - For the log-in")})
    merge_all(world)
    assert "[x] 2. Add alpha" in world.read(".kiro/specs/a/tasks.md") and not world.site.issues()


@pytest.mark.long
def test_a_task_that_is_cut_and_later_pasted_into_another_file_is_the_same(world, merged_in_a_spec):
    world.push({".kiro/specs/a/tasks.md": spec("Decide [human]")})
    world.push({".kiro/specs/b/tasks.md": spec("Add alpha\n  - For the log-in")})
    merge_all(world)
    assert "[x] 1. Add alpha" in world.read(".kiro/specs/b/tasks.md") and plans(world) == 1


@pytest.mark.long
def test_the_next_features_namesake_is_another_task(world, merged_in_a_spec):
    world.push(
        {".kiro/specs/a/tasks.md": None, ".kiro/specs/b/tasks.md": spec("Add alpha\n  - For the bill")}
    )
    assert "would plan b-1-add-alpha" in world.run("--dry-run")["detail"]


@pytest.mark.long
@EITHER
def test_a_new_criterion_is_acted_on(world, bookkeeping):
    world.start("alpha", bookkeeping=bookkeeping).run()
    world.push({BACKLOG: backlog_of("alpha") + "  - Accept: it is purple\n"})
    merge_all(world)
    assert "[x]" in world.read(BACKLOG) and "it is purple" in world.model.asked("evaluator")[-1].brief


@pytest.mark.parametrize(
    "damage", [lambda text: b"\xff\xfe\x00", lambda text: text.replace("## NOW", "<!--\n## NOW")]
)
@pytest.mark.long
def test_a_pull_request_that_is_refreshed_while_the_backlog_is_unreadable_still_gets_its_tick(world, damage):
    path = ".loop/BACKLOG.md"
    world.start("alpha", sweep=False).run()
    (pull,), whole = world.site.pulls(), world.read(path) + "\n"
    world.push({path: damage(whole)})
    world.loopbot("run")
    world.site.say("operator", pull.ref, "/loop go")
    world.push({"src/note.txt": "ok"}, pull.branch)
    assert world.loopbot("run", "--json").receipt["step"] == "refresh"
    world.push({path: whole})
    world.site.merge(pull.ref)
    world.run()
    world.site.merge(world.site.pulls()[-1].ref)
    assert "- [x] Add alpha" in world.read(path)
