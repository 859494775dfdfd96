"""A pull request's life after it is opened."""

import pytest

from loopbot.git.origin import Origin
from tests.rig.model import call
from tests.rig.world import bash, finish, honest


@pytest.fixture
def pull(world):
    world.start("alpha")
    world.run()
    return world.site.pulls()[0]


@pytest.mark.parametrize("forge", ["local", "github", "gitlab", "gitea"])
@pytest.mark.sampled
@pytest.mark.long
def test_three_neighbouring_ticks_merge_in_turn_with_no_model(open_world, forge):
    world = open_world(forge).start("alpha", "beta", "gamma", journal="JOURNAL.md")
    world.run("--until-idle")
    asked = len(world.model.requests)
    for pull in world.site.pulls():
        world.site.merge(pull.ref)
        world.run("--until-idle")
    assert world.read(".loop/BACKLOG.md").count("- [x]") == 3
    assert world.read("JOURNAL.md").count("V2-verified") == 3
    assert len(world.model.requests) == asked


def test_a_persons_commit_stays_and_is_proved(world, pull):
    theirs = world.push({"notes.txt": "mine\n", ".loop/MEMORY.md": "- Mine too.\n"}, pull.branch)
    asked = len(world.model.requests)
    assert world.run()["step"] == "refresh"
    assert world.site.pulls()[0].body.startswith(f"**V2-verified** at `{theirs[:7]}`")
    assert len(world.model.requests) == asked

    world.site.say("operator", pull.ref, "One more line.")
    world.run()
    assert [world.read(path, pull.branch) for path in ("notes.txt", ".loop/MEMORY.md")] == [
        "mine",
        "- Mine too.",
    ]
    assert world.git("rev-parse", f"origin/{pull.branch}^") == theirs


@pytest.mark.long
def test_a_persons_breaking_commit_voids_the_tier_until_it_is_mended(world, pull):
    theirs = world.push({"src/old.txt": "no\n"}, pull.branch)
    world.run(code=1)
    assert world.site.pulls()[0].body.startswith("**Not verified**") and world.site.pulls()[0].draft
    assert world.site.status(theirs)[0] == "failure"
    world.model.script(builder=[bash("echo ok > src/old.txt"), finish()])
    assert world.run()["tier"] == "V2"
    assert "FAILED tests/test_old.sh" in world.model.asked("builder")[-1].brief


@pytest.mark.long
def test_a_push_during_the_fix_is_built_on(world, pull):
    def meanwhile(request):
        world.push({"notes.txt": "mine\n"}, pull.branch)
        return honest(request)

    world.model.script(evaluator=[meanwhile])
    world.site.say("operator", pull.ref, "One more line.")
    world.run("--until-idle")
    assert [world.read(path, pull.branch) for path in ("notes.txt", "src/alpha.txt")] == [
        "mine",
        "ok\nrevised",
    ]
    assert len(world.model.asked("builder")) == 4


def test_a_conflict_in_the_code_goes_to_the_builder(world, pull):
    world.push({"src/alpha.txt": "theirs\n"})
    world.model.script(
        builder=[bash("grep -c '^<<<<<<<' src/alpha.txt; printf 'theirs\\nok\\n' > src/alpha.txt"), finish()]
    )
    receipt = world.run()
    assert (receipt["step"], receipt["tier"], world.model.asked("builder")[-1].results) == (
        "refresh",
        "V2",
        ["1\n"],
    )
    world.site.merge(pull.ref)
    assert world.read("src/alpha.txt") == "theirs\nok"


def test_a_fix_on_a_moved_base_is_a_commit_of_its_own(world, pull):
    world.push({"elsewhere.txt": "x\n"})
    world.site.say("operator", pull.ref, "One more line.")
    world.run()
    world.fetch()
    changed = world.git("show", "--name-only", "--format=", f"origin/{pull.branch}").splitlines()
    assert "src/alpha.txt" in changed and "elsewhere.txt" not in changed


def test_feedback_may_widen_the_scope_by_naming_a_file(world, pull):
    world.site.say("operator", pull.ref, "Mention it in README.md too.")
    world.model.script(builder=[bash("echo alpha > README.md"), finish()])
    assert "README.md" in world.run()["files"]


def test_a_question_in_review_gets_a_reply_and_no_commit(world, pull):
    head = world.heads()[pull.branch]
    world.site.say("operator", pull.ref, "Why?")
    world.model.script(builder=[call("close_item", reason="Because.")])
    world.run()
    assert "> Because." in world.bot_said(pull.ref)[0]
    assert (world.heads()[pull.branch], world.site.pulls()[0].state, world.run()["outcome"]) == (
        head,
        "open",
        "idle",
    )


@pytest.mark.long
def test_failing_checks_reach_the_builder_for_a_bounded_number_of_rounds(world, pull):
    steps = []
    for _ in range(5):
        world.site.set_check(world.heads()[pull.branch], "lint", "failed", log="line 3: too long")
        steps.append(world.run()["step"])
    assert steps == ["revise"] * 3 + ["idle"] * 2
    assert "line 3: too long" in world.model.asked("builder")[-1].brief
    assert sum("### Stuck" in body for body in world.bot_said(pull.ref)) == 1


def test_a_closed_pull_request_is_the_answer_until_go_reopens_it(world, pull):
    world.site.close("operator", pull.ref)
    assert [world.run()["outcome"] for _ in range(2)] == ["idle", "idle"]
    world.site.say("operator", pull.ref, "/loop go")
    assert world.run()["branch"] == pull.branch + "--2"


@pytest.mark.parametrize("forge", ["github", "local"])
@pytest.mark.long
def test_a_fix_that_loses_the_race_to_a_merge_is_a_new_pull_request(open_world, forge):
    world = open_world(forge).start("alpha")
    world.run()
    (pull,) = world.site.pulls()

    def meanwhile(request):
        world.site.merge(pull.ref, "squash", delete_branch=True)
        return honest(request)

    world.model.script(evaluator=[meanwhile])
    world.site.say("operator", pull.ref, "One more line.")
    world.run()
    assert [each.state for each in world.site.pulls()] == ["merged", "open"]
    assert world.read("src/alpha.txt", pull.branch + "--2") == "ok\nrevised"
    assert world.run()["outcome"] == "idle" and world.site.pulls()[1].state == "open"


def test_a_merge_just_before_the_push_loses_no_fix(world, pull, monkeypatch):
    push = Origin.push

    def merge_first(origin, updates):
        if pull.branch in updates:
            monkeypatch.setattr(Origin, "push", push)
            world.site.merge(pull.ref)
        return push(origin, updates)

    monkeypatch.setattr(Origin, "push", merge_first)
    world.site.say("operator", pull.ref, "One more line.")
    world.run("--until-idle")
    assert world.read("src/alpha.txt", pull.branch + "--2") == "ok\nrevised"


def test_an_open_pull_request_is_adopted_when_the_ledger_is_lost(world, pull):
    world.git("push", "origin", ":loopbot-ledger")
    asked = len(world.model.requests)
    assert world.run()["tier"] == "V2"
    assert (len(world.site.pulls()), len(world.model.requests)) == (1, asked)


def test_a_task_that_leaves_the_backlog_is_withdrawn(world, pull):
    world.push({".loop/BACKLOG.md": "## NOW\n"})
    world.run()
    assert world.site.pulls()[0].state == "closed" and "withdrawn" in world.bot_said(pull.ref)[0]


@pytest.fixture
def theirs(world):
    world.start()
    world.push(
        {"src/mine.txt": "ok\n", "tests/test_mine.sh": "grep -q ok src/mine.txt\n"}, "mine", "feat: mine"
    )


def test_go_with_text_on_a_persons_pull_request_stacks_one(world, theirs):
    ref = world.site.open_pull("writer", "mine", "feat: mine")
    world.site.say("writer", ref, "/loop go Add alpha")
    head = world.heads()["mine"]
    world.run()
    stacked = world.site.pulls()[1]
    assert (stacked.base, stacked.branch, world.heads()["mine"]) == ("mine", f"loopbot/pr-{ref.number}", head)
    assert stacked.body.startswith("**V2-verified**") and f"stacked on #{ref.number}" in stacked.body


def test_go_alone_on_a_persons_pull_request_reports_its_tier(world, theirs):
    ref = world.site.open_pull("writer", "mine", "feat: mine")
    world.site.say("writer", ref, "/loop go")
    world.run(ANTHROPIC_API_KEY="")
    assert world.bot_said(ref)[-1].startswith("**V2-verified**")


@pytest.mark.parametrize("forge", ["github", "gitlab", "gitea"])
def test_a_forks_pull_request_is_refused(open_world, forge):
    world = open_world(forge).start()
    world.push({"src/x.txt": "x\n"}, "theirs")
    ref = world.site.open_pull("stranger", "theirs", "feat: x", fork=True)
    world.site.say("operator", ref, "/loop go Add alpha")
    receipt = world.run()
    assert (receipt["outcome"], receipt["commands"]) == ("idle", [])
    assert "in a fork" in world.bot_said(ref)[0]


@pytest.mark.parametrize(
    ("words", "code"), [("Do not touch run.sh", 1), ("> Scope: run.sh", 1), ("Scope: run.sh", 0)]
)
@pytest.mark.long
def test_only_a_scope_line_unlocks_a_gates_file(world, words, code):
    world.start("alpha", limits={"attempts": 1}).run()
    world.site.say("operator", world.site.pulls()[0].ref, words)
    world.model.script(builder=[bash("echo '# more' >> run.sh"), finish(), finish()])
    assert ("steers-gates: run.sh" in world.run(code=code)["detail"]) == bool(code)


@pytest.mark.long
def test_a_persons_fix_frees_a_stuck_pull_request(world):
    world.start("alpha", limits={"attempts": 1}).run()
    (pull,) = world.site.pulls()
    for _ in range(2):
        world.site.set_check(world.heads()[pull.branch], "lint", "failed")
        world.run()
    assert "[stuck]" in world.loopbot("status").out
    world.push({"src/alpha.txt": "ok\n"}, pull.branch)
    world.run()
    assert "[waiting]" in world.loopbot("status").out


def test_a_squash_by_hand_ends_the_item_and_its_pull_request(world, pull):
    world.fetch()
    world.git("merge", "--squash", f"origin/{pull.branch}")
    world.git("commit", "--no-edit")
    world.git("push", "origin", "HEAD:main")
    world.run()
    assert "[done]" in world.loopbot("status").out and world.site.pulls()[0].state == "closed"
