"""What a person does that could mean several things leads to a question, and never to a loss or a second bill."""

import pytest

from tests.rig.world import backlog_of

FORGES = ["github", "gitlab", "gitea"]


def paid_for(world):
    return len(world.model.asked("evaluator"))


def states(world):
    return [pull.state for pull in world.site.pulls()]


def runs(world, count=2, **env):
    return [world.run(**env)["step"] for _ in range(count)]


@pytest.mark.long
def test_a_rewritten_main_makes_its_pull_request_wait(world):
    world.start("alpha", "beta").run()
    (pull,) = world.site.pulls()
    world.rewrite_main()

    assert world.run()["title"] == "Add beta" and world.loopbot("status").code == 0
    assert runs(world) == ["idle", "idle"]
    assert sum("was rewritten" in body for body in world.bot_said(pull.ref)) == 1
    world.site.say("operator", pull.ref, "/loop go")
    runs(world)
    assert states(world) == ["closed", "open", "open"] and paid_for(world) == 3


def test_abandon_is_heard_after_a_rewrite_and_deletes_the_branch(world):
    branch = world.start("alpha").run()["branch"]
    world.rewrite_main()
    world.site.say("operator", world.site.pulls()[0].ref, "/loop abandon")
    assert runs(world) == ["idle", "idle"]
    assert states(world) == ["closed"] and branch not in world.heads()


@pytest.mark.long
def test_a_branch_with_a_persons_commit_outlives_its_item(world):
    branch = world.start("alpha").run()["branch"]
    world.push({"src/mine.txt": "mine"}, branch)
    world.run()
    world.site.say("operator", world.site.pulls()[0].ref, "/loop abandon")
    runs(world)
    assert states(world) == ["closed"] and world.read("src/mine.txt", branch) == "mine"


def test_a_closed_pull_requests_branch_goes_after_a_day(world, later):
    branch = world.start("alpha").run()["branch"]
    world.site.close("operator", world.site.pulls()[0].ref)
    runs(world)
    assert branch in world.heads()
    later(86_500)
    runs(world)
    assert branch not in world.heads() and paid_for(world) == 1


def test_a_secret_that_is_part_of_a_tasks_id_leaves_the_id_alone(world):
    world.start(files={".loop/BACKLOG.md": "## NOW\n- [ ] Add alpha, not the test secret\n"})
    receipt = world.run(JWT_SECRET="test-secret")
    assert "test-secret" in receipt["item"]
    assert runs(world, JWT_SECRET="test-secret") == ["idle", "idle"]
    assert states(world) == ["open"] and paid_for(world) == 1


@pytest.mark.parametrize("forge", FORGES)
@pytest.mark.parametrize("with_branches", [False, True])
@pytest.mark.sampled
@pytest.mark.long
def test_a_copied_ledger_touches_nothing_of_a_persons(open_world, forge, with_branches):
    first = open_world("github").start("alpha")
    first.run()
    issue = first.site.open_issue("operator", "Add beta")
    first.site.label("operator", issue)
    first.run()

    second = open_world(forge).start("alpha")
    second.push({"src/mine.txt": "mine"}, "mine")
    theirs = [second.site.open_pull("writer", "mine", "Mine"), second.site.open_issue("writer", "My own")]
    theirs.append(second.site.open_issue("writer", "My other"))
    before = [*second.site.pulls(), *second.site.issues()]
    first.fetch()
    for name in [
        name for name in first.heads() if name == "loopbot-ledger" or (with_branches and "/" in name)
    ]:
        first.git("push", second.site.clone_url, f"origin/{name}:refs/heads/{name}")
    runs(second, 3)
    second.push({".loop/BACKLOG.md": backlog_of()})
    runs(second)

    assert [each for each in (*second.site.pulls(), *second.site.issues()) if each.ref in theirs] == before
    assert not any(second.site.comments(ref) for ref in theirs)


@pytest.mark.parametrize("deliver", ["push", "pr"])
@pytest.mark.parametrize("looks_between", [False, True])
@pytest.mark.sampled
def test_a_revert_leads_to_a_question(world, deliver, looks_between):
    world.start("alpha", deliver=deliver).run()
    if deliver == "pr":
        world.site.merge(world.site.pulls()[0].ref, "squash")
    if looks_between:
        world.run()
    tip = world.revert()

    assert runs(world) == ["idle", "idle"]
    assert world.heads()["main"] == tip and paid_for(world) == 1
    (asked,) = [
        each.ref
        for each in (*world.site.issues(), *world.site.pulls())
        for body in world.bot_said(each.ref)
        if "taken back" in body
    ]
    world.site.say("operator", asked, "/loop go")
    assert world.run()["tier"] == "V2"


@pytest.mark.parametrize("hidden_by", ["a broken backlog", "a rewrite", "both"])
@pytest.mark.sampled
def test_a_merge_and_its_revert_between_two_runs_still_lead_to_a_question(world, hidden_by):
    world.start("alpha").run()
    world.site.merge(world.site.pulls()[0].ref, "squash")
    world.revert()
    if hidden_by != "a rewrite":
        world.push({".loop/BACKLOG.md": b"\xff\xfe\x00"})
    if hidden_by != "a broken backlog":
        world.rewrite_main()
    world.loopbot("run")
    if hidden_by != "a rewrite":
        world.push({".loop/BACKLOG.md": backlog_of("alpha")})

    assert runs(world) == ["idle", "idle"] and paid_for(world) == 1
    (issue,) = world.site.issues()
    assert "taken back" in world.bot_said(issue.ref)[0]


def test_a_task_that_is_only_unticked_is_new_work(world):
    world.start("alpha", deliver="push").run()
    world.push({".loop/BACKLOG.md": backlog_of("alpha")})
    assert world.loopbot("run", "--json").receipt["step"] != "idle"


@pytest.mark.parametrize(
    "broken",
    [
        "# Backlog\n\n```\n## NOW\n\n- [ ] Add alpha\n",
        "# Backlog\n\n<!--\n## NOW\n\n- [ ] Add alpha\n",
        "# Backlog\n\n## NOW\n\n-[ ] Add alpha\n",
        b"\xff\xfe\x00",
        None,
    ],
    ids=["fence", "comment", "typo", "no text", "no file"],
)
@pytest.mark.sampled
@pytest.mark.long
def test_a_task_that_a_broken_backlog_hides_is_kept(world, broken):
    world.start("alpha").run()
    world.push({".loop/BACKLOG.md": broken})
    for _ in range(2):
        assert "Traceback" not in world.loopbot("run").err
    assert states(world) == ["open"]
    world.push({".loop/BACKLOG.md": backlog_of("alpha")})
    runs(world)
    assert states(world) == ["open"] and paid_for(world) == 1


@pytest.mark.parametrize("forge", FORGES)
@pytest.mark.parametrize("says_go", [False, True])
@pytest.mark.sampled
@pytest.mark.long
def test_a_reopened_pull_request_goes_on(open_world, forge, says_go):
    world = open_world(forge).start("alpha")
    world.run()
    ref = world.site.pulls()[0].ref
    world.site.close("operator", ref)
    world.run()
    world.site.reopen(ref)
    if says_go:
        world.site.say("operator", ref, "/loop go")
    runs(world)
    assert states(world) == ["open"] and paid_for(world) == 1

    world.site.merge(ref)
    runs(world)
    assert world.events("merged")


def test_a_pull_request_that_was_replaced_is_the_persons_when_reopened(world):
    branch = world.start("alpha").run()["branch"]
    world.fetch()
    ref, head = world.site.pulls()[0].ref, world.heads()[branch]
    world.site.close("operator", ref)
    world.run()
    world.site.say("operator", ref, "/loop go")
    runs(world)
    world.git("push", "origin", f"{head}:refs/heads/{branch}")  # "Restore branch"
    world.site.reopen(ref)
    runs(world)
    assert states(world) == ["open", "open"] and paid_for(world) == 2
    assert "it is yours now" in world.bot_said(ref)[-1]


@pytest.mark.parametrize("forge", FORGES)
@pytest.mark.sampled
@pytest.mark.long
def test_a_retargeted_pull_request_waits_for_a_go_ahead(open_world, forge):
    world = open_world(forge).start("alpha")
    world.push({"src/release.txt": "1"}, "release")
    branch = world.run()["branch"]
    ref, head = world.site.pulls()[0].ref, world.heads()[branch]
    world.site.retarget(ref, "release")
    assert runs(world) == ["idle", "idle"] and world.heads()[branch] == head
    assert sum("now goes into release" in body for body in world.bot_said(ref)) == 1

    world.site.say("operator", ref, "/loop go")
    assert runs(world) == ["refresh", "idle"]
    assert world.read("src/release.txt", branch) == "1" and world.site.pulls()[0].base == "release"


def test_a_pull_request_that_is_merged_elsewhere_is_said_to_be(world):
    world.start("alpha").push({}, "release")
    world.run()
    ref = world.site.pulls()[0].ref
    world.site.retarget(ref, "release")
    world.site.merge(ref)
    assert runs(world) == ["idle", "idle"]
    assert sum("merged into release, and main lacks it" in body for body in world.bot_said(ref)) == 1

    world.fetch()
    world.git("push", "origin", "origin/release:main")
    runs(world)
    assert world.events("merged") and paid_for(world) == 1


@pytest.mark.parametrize("forge", FORGES)
@pytest.mark.sampled
def test_a_deleted_plan_is_posted_again_for_nothing(open_world, forge):
    world = open_world(forge).start()
    ref = world.site.open_issue("operator", "Add alpha")
    world.site.label("operator", ref)
    world.run()
    world.site.delete_comment(ref, -1)
    runs(world)
    assert sum("src/alpha.txt says ok" in body for body in world.bot_said(ref)) == 1
    world.site.say("operator", ref, "/loop go")
    assert world.run()["tier"] == "V2" and len(world.model.asked("planner")) == 1


@pytest.mark.long
def test_a_branch_in_the_merge_queue_is_left_alone(world, later):
    branch = world.start("alpha").run()["branch"]
    ref, head = world.site.pulls()[0].ref, world.heads()[branch]
    world.site.enqueue(ref)
    world.site.say("operator", ref, "Make it nicer.")
    assert "merge queue" in world.run()["detail"] and runs(world) == ["idle", "idle"]
    assert world.heads()[branch] == head

    world.site.dequeue(ref)
    later(3600)
    assert world.run()["outcome"] == "shipped" and paid_for(world) == 2
