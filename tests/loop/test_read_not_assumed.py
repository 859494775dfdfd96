"""Whether a change is on the base, a step was checked, or a check ran these tests; and work that must not be dropped."""

import pytest

from tests.rig.model import call
from tests.rig.world import backlog_of, bash, finish, make, restate

BACKLOG, QUEUE = ".loop/BACKLOG.md", ".loop/HARDWARE-QUEUE.md"
LINES = "".join(f"line {number}\n" for number in range(12))
FIX = "sed -i 's/line 1$/ok/' src/shared.txt; echo 'grep -qx ok src/shared.txt' > tests/test_alpha.sh"


@pytest.fixture
def merged(world):
    """A change of one line, which is not yet ticked, and a colleague's to the same file."""
    world.start("alpha", files={"src/shared.txt": LINES}, bookkeeping="separate")
    world.model.script(builder=[bash(FIX)])
    world.run()
    world.site.merge(world.site.pulls()[0].ref, "squash")
    commit = world.heads()["main"]
    world.push({"src/shared.txt": world.read("src/shared.txt") + "\ntheirs\n"})
    return commit


def rolling(world):
    return [each for each in world.site.pulls() if "bookkeeping" in each.branch and each.state == "open"]


def revert(world, commit):
    world.git("revert", "--no-commit", commit)
    world.git("commit", "-m", "Not like this")
    world.git("push", "origin", "HEAD:main")


def test_a_revert_after_a_colleagues_edit_is_asked_about_and_not_ticked(world, merged):
    world.run()
    assert rolling(world) and not world.site.issues()
    revert(world, merged)
    assert (world.run()["step"], rolling(world)) == ("idle", [])
    assert "taken back" in world.bot_said(world.site.issues()[0].ref)[0]


@pytest.mark.long
def test_records_that_are_merged_just_after_a_revert_are_pointed_out(world, merged):
    world.run()
    revert(world, merged)
    world.site.merge(rolling(world)[0].ref)
    world.run()
    assert "Untick its task" in world.bot_said(world.site.pulls()[0].ref)[-1]


@pytest.mark.long
def test_old_ticks_do_not_count_for_a_task_that_is_worked_again(world):
    item = "add-alpha-2b68c1"
    world.start(
        "alpha", files={QUEUE: f"# Checks\n\n## Add alpha (`{item}`)\n\n- [x] Press the old button\n"}
    )
    world.model.script(planner=[restate(human_checks=["Press the new button"])])
    branch = world.run()["branch"]
    assert "- [ ] Add alpha [blocked:hw]" in world.read(BACKLOG, branch)
    assert world.read(QUEUE, branch).endswith("- [ ] Press the new button")


@pytest.mark.parametrize(("log", "step"), [("Built 12 pages.", "repair"), ("ok tests/test_bad.sh", None)])
@pytest.mark.long
def test_a_green_check_speaks_only_for_the_tests_that_it_ran(world, log, step):
    world.start("alpha", files={"tests/test_bad.sh": "false\n"})
    world.site.set_check(world.heads()["main"], "docs / preview", "passed", log)
    world.model.script(planner=[call("ask_human", question="Is it wanted?")])
    ran = world.loopbot("run", "--json")
    assert (
        (ran.code, ran.receipt["step"]) == (0, step)
        if step
        else ran.code == 2 and "docs / preview" in ran.err
    )


@pytest.mark.long
def test_work_that_waited_for_an_answer_comes_back_with_its_conflict(world):
    world.start("alpha", files={"src/shared.txt": LINES})
    world.model.script(builder=[make(), bash(FIX), call("ask_human", question="Which colour?")])
    world.run()
    world.push({"src/shared.txt": LINES.replace("line 1\n", "theirs\n")})
    world.site.say("operator", world.site.issues()[0].ref, "Blue.")
    world.model.script(builder=[bash("cat src/alpha.txt"), make(), finish()])
    world.run()
    first, second, _ = world.model.asked("builder")[-3:]
    assert "in conflict" in first.brief and "-line 1\n+ok" in first.brief and second.results == ["ok\n"]


def test_a_push_puts_decisions_in_its_commit_and_a_hazard_in_an_issue(world):
    world.start("alpha", deliver="push")
    hazard = "The export deletes the backups"
    world.model.script(
        planner=[restate(decisions=["Keep it plain"])], builder=[make(), finish(hazards=[hazard])]
    )
    world.run("--until-idle")
    world.fetch()
    assert "The planner decided:\n- Keep it plain" in world.git("log", "-1", "--format=%B", "origin/main")
    assert [(issue.title, issue.state) for issue in world.site.issues()] == [(hazard, "open")]


@pytest.mark.long
def test_an_item_that_cannot_be_installed_says_why_once_and_steps_aside(world):
    world.start("alpha", setup=["sh setup.sh"], files={"setup.sh": "true\n"})
    world.push({"setup.sh": "echo no such package; false\n"}, "theirs")
    theirs = world.site.open_pull("writer", "theirs", "Update it")
    world.site.say("operator", theirs, "/loop go Add beta")
    ran = world.loopbot("run", "--until-idle")
    _, told = world.bot_said(theirs)
    assert ran.code == 1 and "no such package" in told and "Push a fix" in told
    assert world.site.pulls()[-1].title == "feat: add alpha" and backlog_of("alpha").strip() == world.read(
        BACKLOG
    )


def test_the_editor_shows_a_binary_file_in_one_line(world):
    world.start("alpha", files={"font.woff": bytes(range(256)) * 40})
    world.model.script(
        builder=[call("str_replace_based_edit_tool", command="view", path="font.woff"), make()]
    )
    world.run()
    assert world.model.asked("builder")[1].results == ["This is a binary file of 10,240 bytes."]


@pytest.mark.long
@pytest.mark.parametrize(
    ("fixed", "then", "is_asked"),
    [
        ("b = 2\na = 1\n", "a = 1\nb = 2\n", True),
        ("a = 1\n  b = 2\n", "a = 1\nb = 2\n", True),
        ("a = 1\nb = 2\nc=f('x')\n", 'a = 1\nb = 2\nc = f(\n  "x",\n)\n', False),
    ],
    ids=["an order is undone", "an indent is undone", "a formatter runs"],
)
def test_layout_counts_only_where_it_was_the_change(world, fixed, then, is_asked):
    world.start("alpha", files={"src/code.txt": "a = 1\nb = 2\n"}, bookkeeping="separate")
    edit = call("str_replace_based_edit_tool", command="create", path="src/code.txt", file_text=fixed)
    world.model.script(planner=[restate(kind="chore")], builder=[edit])
    world.run()
    world.site.thread(world.site.pulls()[0].ref).change(draft=False)
    world.site.merge(world.site.pulls()[0].ref)
    world.push({"src/code.txt": then})
    world.run()
    assert (bool(world.site.issues()), bool(rolling(world))) == (is_asked, not is_asked)


@pytest.mark.long
def test_a_revert_is_seen_though_a_colleague_wrote_the_same_line_elsewhere(world, merged):
    world.push({"src/shared.txt": world.read("src/shared.txt") + "\nline 0\nok\nline 2\n"})
    world.git("revert", "--no-edit", merged)
    world.git("push", "origin", "HEAD:main")
    assert (world.run()["step"], rolling(world), len(world.site.issues())) == ("idle", [], 1)
