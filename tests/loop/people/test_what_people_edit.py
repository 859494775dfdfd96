"""People correct tasks, write in pull requests and undo changes by hand. None of that is lost or overruled."""

import pytest

from tests.rig.world import backlog_of, finish, make

BACKLOG = ".loop/BACKLOG.md"
BACKED_OUT = {"src/alpha.txt": None, "tests/test_alpha.sh": None}


def paid_for(world):
    return len(world.model.asked("evaluator"))


def runs(world, count=2):
    return [world.run()["step"] for _ in range(count)]


def states(world):
    return [pull.state for pull in world.site.pulls()]


@pytest.fixture
def reworded(world):
    world.start("alpha to a row").run()
    world.push({BACKLOG: backlog_of("alpha to the list")})
    assert runs(world) == ["idle", "idle"] and states(world) == ["open"]
    (pull,) = world.site.pulls()
    assert sum("a new title: Add alpha to the list" in body for body in world.bot_said(pull.ref)) == 1
    return pull


@pytest.mark.long
def test_a_pull_request_can_be_kept_for_a_reworded_task(world, reworded):
    world.site.say("operator", reworded.ref, "/loop go")
    assert runs(world) == ["refresh", "idle"]
    world.site.merge(reworded.ref)
    assert runs(world, 1) == ["idle"] and paid_for(world) == 1
    assert "[x] Add alpha to the list" in world.read(BACKLOG)


@pytest.mark.long
def test_a_kept_pull_request_that_is_closed_is_the_answer_for_the_new_title(world, reworded):
    world.site.say("operator", reworded.ref, "/loop go")
    world.run()
    world.site.close("operator", reworded.ref)
    assert runs(world) == ["idle", "idle"]
    world.site.say("operator", reworded.ref, "/loop go")
    assert world.run()["title"] == "Add alpha to the list"


@pytest.mark.long
def test_a_kept_pull_request_that_is_reverted_leads_to_a_question(world, reworded):
    world.site.say("operator", reworded.ref, "/loop go")
    world.run()
    world.site.merge(reworded.ref, "squash")
    world.run()
    world.revert()
    assert runs(world) == ["idle", "idle"] and "taken back" in world.bot_said(world.site.issues()[0].ref)[0]


@pytest.mark.long
def test_a_task_can_be_reworded_back_and_forth(world, reworded):
    for title in ("alpha to a row", "alpha to the list"):
        world.site.say("operator", reworded.ref, "/loop go")
        world.run()
        world.push({BACKLOG: backlog_of(title)})
        assert runs(world, 1) == ["idle"] and states(world) == ["open"]


def test_a_persons_line_in_a_backlog_that_conflicts_is_not_dropped_unasked(world):
    branch = world.start("alpha").run()["branch"]
    head = world.push({BACKLOG: world.read(BACKLOG, branch) + "\n- [ ] Mine [human]\n"}, branch)
    world.push({BACKLOG: backlog_of("alpha", "zeta [human]")})
    assert runs(world) == ["idle", "idle"] and world.heads()[branch] == head
    assert "now conflicts with main" in world.bot_said(world.site.pulls()[0].ref)[-1]


@pytest.mark.long
def test_a_reworded_task_is_built_anew_once_its_pull_request_is_closed(world, reworded):
    world.site.close("operator", reworded.ref)
    assert world.run()["title"] == "Add alpha to the list" and states(world) == ["closed", "open"]


@pytest.mark.long
def test_an_older_task_with_a_like_title_is_no_rewording(world):
    world.start("alpha to the list", "beta to the list").run()
    world.push({BACKLOG: backlog_of("beta to the list")})
    assert world.run()["title"] == "Add beta to the list" and states(world) == ["closed", "open"]


def test_a_pull_request_with_a_persons_commit_outlives_its_task(world):
    world.push({"src/mine.txt": "mine"}, world.start("alpha").run()["branch"])
    world.push({BACKLOG: backlog_of()})
    assert runs(world) == ["idle", "idle"] and states(world) == ["open"]
    assert "holds a person's commit" in world.bot_said(world.site.pulls()[0].ref)[-1]


@pytest.mark.long
def test_a_pull_request_says_that_it_ends_with_its_issue(world):
    issue = world.start().site.open_issue("operator", "Add alpha")
    world.site.label("operator", issue)
    world.run()
    world.site.say("operator", issue, "/loop go")
    world.run()
    world.site.close("operator", issue)
    world.run()
    (pull,) = world.site.pulls()
    assert pull.state == "closed" and "The issue was closed" in world.bot_said(pull.ref)[-1]


@pytest.mark.parametrize("forge", ["github", "gitlab"])
def test_a_branch_stays_while_a_pull_request_is_stacked_on_it(open_world, forge):
    world = open_world(forge).start("alpha")
    branch = world.run()["branch"]
    world.push({"src/mine.txt": "mine"}, "mine")
    world.site.retarget(world.site.open_pull("writer", "mine", "Mine"), branch)
    world.site.say("operator", world.site.pulls()[0].ref, "/loop abandon")
    runs(world)
    assert states(world) == ["closed", "open"] and branch in world.heads()


@pytest.mark.long
def test_a_refresh_keeps_what_people_made_of_the_pull_request(world):
    branch = world.start("alpha").run()["branch"]
    (pull,) = world.site.pulls()
    body = f"Fixes SHOP-42. {pull.body}\n\n## Another bot's summary".replace("\n", "\r\n")
    world.site.thread(pull.ref).change(title="SHOP-42: alpha", body=body, draft=True)
    for content, code in (("false\n", 1), ("grep -q ok src/alpha.txt\n", 0)):
        world.push({"tests/test_alpha.sh": content}, branch)
        assert world.run(code=code)["step"] == "refresh"

    (pull,) = world.site.pulls()
    assert (pull.title, pull.draft) == ("SHOP-42: alpha", True)
    assert pull.body.startswith("Fixes SHOP-42.\n\n**V") and pull.body.count("Another bot's summary") == 1
    assert pull.body.count("Check it yourself") == 1 and f"at `{world.heads()[branch][:7]}`" in pull.body


@pytest.mark.long
def test_a_pull_request_that_a_person_squashed_and_rewrote_goes_on(world):
    branch = world.start("alpha").run()["branch"]
    world.fetch()
    world.git("checkout", "--detach", f"origin/{branch}")
    world.git("commit", "--amend", "-m", "SHOP-1 alpha")
    world.git("push", "--force", "origin", f"HEAD:refs/heads/{branch}")
    world.site.thread(world.site.pulls()[0].ref).change(body="My own words")
    assert runs(world) == ["refresh", "idle"]
    (pull,) = world.site.pulls()
    assert pull.body.startswith("**V2") and "My own words" in pull.body


@pytest.mark.long
def test_a_change_that_is_undone_on_its_branch_is_not_put_back_unasked(world):
    branch = world.start("alpha").run()["branch"]
    world.push({"src/alpha.txt": None}, branch, "Not like this")
    assert world.run(code=1)["step"] == "refresh"
    assert runs(world) == ["idle", "idle"] and paid_for(world) == 1
    ref = world.site.pulls()[0].ref
    assert sum("took back its change to src/alpha.txt" in body for body in world.bot_said(ref)) == 1
    world.site.say("operator", ref, "/loop go")
    assert world.loopbot("run", "--json").receipt["step"] == "revise"


@pytest.mark.parametrize("how", [BACKED_OUT, {"src/alpha.txt": "theirs\n", "tests/test_alpha.sh": "true\n"}])
@pytest.mark.long
def test_a_revert_in_two_steps_leads_to_a_question(world, how):
    runs(world.start("alpha", deliver="push"))
    world.push(how, message="Back out alpha")
    tip = world.push({BACKLOG: backlog_of("alpha")})
    assert runs(world) == ["idle", "idle"] and world.heads()["main"] == tip
    assert "taken back" in world.bot_said(world.site.issues()[0].ref)[0]


@pytest.mark.parametrize("then", ["the task is annotated", "the ledger is lost"])
@pytest.mark.long
def test_a_reverted_change_that_is_not_known_by_its_task_comes_as_a_pull_request(world, then):
    runs(world.start("alpha", deliver="push"))
    tip = world.revert()
    if then == "the ledger is lost":
        world.git("push", "origin", ":loopbot-ledger")
    else:
        tip = world.push({BACKLOG: backlog_of("alpha (reverted, it broke the shop)")})
    world.run()
    assert world.heads()["main"] == tip and states(world) == ["open"]


@pytest.mark.parametrize("left", [(), ("alpha [human]",)], ids=["removed", "tagged"])
def test_a_task_that_is_withheld_during_its_run_is_not_pushed(world, left):
    tips = []

    def withhold(_):
        tips.append(world.push({BACKLOG: backlog_of(*left)}))
        return finish()

    world.start("alpha", deliver="push").model.script(builder=[make(), withhold])
    world.run()
    assert [world.heads()["main"]] == tips and states(world) == ["open"]


def test_words_in_a_pull_request_that_the_ledger_never_heard_of_are_kept(world):
    world.start("alpha").site.server.fail("POST", r"/statuses/", 502, times=100)
    assert world.loopbot("run").code == 3
    world.site.server.recover()
    (pull,) = world.site.pulls()
    world.site.edit_issue("operator", pull.ref, pull.body.replace("\n\n", "\n\nNot before Friday.\n\n", 1))
    world.run()
    (pull,) = world.site.pulls()
    assert (pull.body.count("Not before Friday."), pull.body.count("V2-verified")) == (1, 1)
