"""One item's trouble never stops another, or silences a command."""

import shutil

import pytest

from loopbot.agent import driver
from tests.rig.crash import Killer
from tests.rig.model import Fault
from tests.rig.world import bash, finish, honest, make


def labelled(world, title):
    ref = world.site.open_issue("operator", title)
    world.site.label("operator", ref)
    return ref


def until_idle(world, most=12):
    """The exit codes of the runs that it took."""
    codes = []
    for _ in range(most):
        ran = world.loopbot("run", "--json")
        assert "Traceback" not in ran.err
        if ran.code == 0 and ran.receipt["step"] == "idle":
            return codes
        codes.append(ran.code)
    raise AssertionError(f"never idle: {codes}\n{ran.err}")


def titles(world, state="open"):
    return [pull.title for pull in world.site.pulls() if pull.state == state]


@pytest.mark.parametrize("forge", ["github", "gitlab", "gitea"])
@pytest.mark.parametrize("runs_before", [1, 2], ids=["queued", "planned"])
@pytest.mark.sampled
@pytest.mark.long
def test_a_deleted_issue_is_abandoned(open_world, forge, runs_before):
    world = open_world(forge).start()
    first, second = labelled(world, "Add alpha"), labelled(world, "Add beta")
    for _ in range(runs_before):
        world.run()
    world.site.delete_issue(second)
    world.site.say("operator", first, "/loop go")

    assert set(until_idle(world)) == {0}
    assert titles(world) == ["feat: add alpha"]
    assert [(each["item"], each["state"]) for each in world.events("closed")] == [("issue-2", "abandoned")]


@pytest.mark.parametrize("refusals_first", [0, 1])
def test_killed_and_refused_runs_draw_on_the_same_attempts(world, later, refusals_first):
    world.start("alpha", limits={"attempts": 2})
    world.model.otherwise = lambda request: Fault(400, "invalid_request_error")
    for _ in range(refusals_first):
        world.loopbot("run")
    claims = len(world.events("claimed"))
    assert Killer(world, at=1).run() is None and len(world.events("claimed")) == claims + 1
    later(86_400)

    until_idle(world)
    assert len(world.events("claimed")) == 2
    assert "2 runs in a row ended early" in world.bot_said(world.site.issues()[0].ref)[0]


@pytest.mark.parametrize("status", [400, 413, 500])
@pytest.mark.sampled
@pytest.mark.long
def test_a_task_that_the_model_always_refuses_gets_stuck(world, status, monkeypatch):
    monkeypatch.setattr(driver, "PAUSES_SECONDS", [0])
    refusal = Fault(status, "invalid_request_error")
    world.start("alpha", "beta", "gamma", limits={"attempts": 2})
    world.model.otherwise = lambda request: refusal if "Add alpha" in request.brief else honest(request)

    until_idle(world)
    assert titles(world) == ["feat: add beta", "feat: add gamma"]
    (issue,) = world.site.issues()
    assert [body.count("### Stuck") for body in world.bot_said(issue.ref)] == [1]


@pytest.mark.long
def test_a_key_that_is_refused_blames_no_item(world):
    world.start("alpha", "beta", limits={"attempts": 2})
    world.model.otherwise = lambda request: Fault(401, "authentication_error")
    assert all(world.loopbot("run").code for _ in range(4))
    world.model.otherwise = honest
    until_idle(world)
    assert len(titles(world)) == 2 and not world.site.issues()


@pytest.mark.long
def test_a_pull_request_that_cannot_be_read_holds_up_nothing(world):
    world.start("alpha", "beta", limits={"attempts": 2}).run()
    world.site.server.fail("GET", r"/pulls/1$", 422, times=999)
    for _ in range(4):
        world.loopbot("run")
    first = world.site.pulls()[0].ref
    assert titles(world) == ["feat: add alpha", "feat: add beta"]
    assert sum("could not read it" in body for body in world.bot_said(first)) == 1
    assert world.loopbot("status").code == 0

    world.site.server.recover()
    world.site.merge(first)
    until_idle(world)
    assert len(world.events("merged")) == 1


def test_a_pull_request_that_the_forge_always_refuses_ends_in_stuck(world):
    world.start("alpha", "beta").site.server.fail("POST", r"/pulls$", 422, times=3)
    until_idle(world)
    assert len(world.model.asked("planner")) == 2


def test_commands_are_answered_while_the_backlog_is_broken(world):
    world.start("alpha", backlog="tasks.json", files={"tasks.json": "{not json"})
    ref = labelled(world, "Add beta")
    world.loopbot("run")
    world.site.say("operator", ref, "/loop go")
    ran = world.loopbot("run")
    assert titles(world) == ["feat: add beta"] and "tasks.json" in ran.err


def test_a_branch_called_loopbot_is_named_before_any_money_is_spent(world):
    world.start("alpha").push({}, "loopbot")
    for command in ("run", "doctor"):
        ran = world.loopbot(command)
        assert ran.code and "called `loopbot`" in ran.out + ran.err
    assert not world.model.requests
    world.git("push", "origin", ":loopbot")
    assert world.run()["tier"] == "V2"


@pytest.mark.long
def test_a_huge_backlog_is_refused_by_its_size(world):
    world.start(files={".loop/BACKLOG.md": "- [ ] Add alpha\n" * 3_000_000})
    for command in (["run"], ["doctor"], ["backlog", "validate"]):
        ran = world.loopbot(*command)
        assert ran.code and ".loop/BACKLOG.md is larger than" in ran.out + ran.err


@pytest.mark.parametrize("name", [".loop/config.yaml", ".loop/Config.yml", "loop/config.yml"])
def test_settings_under_another_name_are_pointed_out(world, name):
    world.start("alpha").push({".loop/config.yml": None, name: "gates: {v1: [make]}"})
    assert f"Rename {name} to .loop/config.yml" in world.loopbot("run").err


def test_a_ledger_that_is_deleted_during_a_run_loses_no_work(world):
    def delete_the_ledger(request):
        world.git("push", "origin", ":loopbot-ledger")
        return finish()

    world.start("alpha").model.script(builder=[make(), delete_the_ledger])
    ran = world.loopbot("run")
    assert "Traceback" not in ran.err and "the ledger was deleted" in ran.out
    assert titles(world) or any("+ok" in patch.read_text() for patch in world.folder.glob("trace/*/*.patch"))
    until_idle(world)
    assert titles(world) == ["feat: add alpha"]


def test_a_full_disk_leaves_a_receipt_and_no_claim(world, monkeypatch):
    from loopbot.sandbox.workspace import Workspace

    def no_room(self):
        raise OSError(28, "No space left on device")

    world.start("alpha")
    with monkeypatch.context() as full:
        full.setattr(Workspace, "snapshot", no_room)
        ran = world.loopbot("run")
    assert ran.code and "No space left" in ran.err and "Traceback" not in ran.err
    assert "No space left" in world.events("receipt")[-1]["detail"]
    assert world.run()["tier"] == "V2"


def test_a_trace_folder_that_cannot_be_written_stops_nothing(world):
    shutil.copy(__file__, world.start("alpha").folder / "trace")
    assert world.run()["tier"] == "V2"


def test_a_file_too_large_to_scan_stays_off_the_ledger(world):
    secret = "dummy-Secret-0123"
    log = f"{{ head -c 24000000 /dev/zero | tr '\\0' x; echo {secret[:6]}''{secret[6:]}; }} > build.log"
    world.start("alpha", limits={"turns": 2, "attempts": 1}).model.script(builder=[make(), bash(log)])
    world.loopbot("run", DEPLOY_TOKEN=secret)

    (patch,) = [
        world.read(path, "loopbot-ledger") for path in world.ledger_files() if path.endswith(".patch")
    ]
    assert "src/alpha.txt" in patch and "build.log" not in patch
    assert world.events("receipt")
