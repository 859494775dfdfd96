"""Bad input, refusals, outages and signals: a clear end, and nothing lost."""

import signal
import time

import pytest

from loopbot.forge import http
from tests.rig.model import Fault, call, say
from tests.rig.world import approve, bash, finish, honest, make, restate


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(http, "PAUSES_SECONDS", (0, 0, 0))


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({".loop/config.yml": None}, ".loop/config.yml is not on main"),
        ({".loop/config.yml": "sweep: true\n"}, "names no gates"),
        (
            {".loop/config.yml": "gates: {v1: [true]}\nlimts: {}\n"},
            "config.yml:2: unknown key `limts`. Did you mean `limits`?",
        ),
        ({".loop/config.yml": "gates:\n  v1: [a\n"}, "not valid YAML"),
        ({".loop/config.yml": "gates: {v1: [true]}\nbacklog: gone.md\n"}, "gone.md is not on main"),
        ({".loop/config.yml": "gates: {v1: [true]}\nmodels: {builder: mine}\n"}, "mine has no known price"),
        ({".loop/BACKLOG.md": b"\xff\xfe\x00"}, ".loop/BACKLOG.md"),
        ({".loop/BACKLOG.md": "Some thoughts, and no list.\n"}, ".loop/BACKLOG.md"),
    ],
)
def test_bad_settings_exit_2_before_any_money_is_spent(world, files, said):
    world.start("alpha").push(files)
    ran = world.loopbot("run")
    assert ran.code == 2 and said in ran.err
    assert not world.model.requests and set(world.heads()) == {"main"}


def test_no_key_exits_2_before_a_claim(world):
    ran = world.start("alpha").loopbot("run", ANTHROPIC_API_KEY=" ")
    assert (ran.code, ran.err) == (
        2,
        "loopbot: ANTHROPIC_API_KEY is not set. Export it, or in CI add it as a secret.\n",
    )
    assert set(world.heads()) == {"main"}


def test_no_repository_no_commits_and_uncommitted_settings(open_world, tmp_path):
    world = open_world("local")
    assert "has no commits" in world.loopbot("run").err
    world.start().push({".loop/config.yml": None})
    (world.checkout / ".loop/config.yml").write_text("gates: {v1: [true]}\n")
    assert "not committed there yet" in world.loopbot("run").err
    world.checkout = tmp_path
    ran = world.loopbot("run")
    assert ran.code == 2 and "is not in a git checkout" in ran.err


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('{"v": 1, "ty', "is damaged (Input data was truncated). Restore that line"),
        ('{"v": 2, "type": "new"}', "has format 2, newer than 1. Upgrade loopbot."),
        ('{"v": 1, "type": "flaked"}', "has the event 'flaked', from a later release. Upgrade loopbot.\n"),
        ('{"v": 1, "type": "waiting", "on": "tide", "why": ""}', "is damaged, or from a later release"),
    ],
)
@pytest.mark.sampled
def test_a_bad_ledger_line_stops_the_run_and_is_named(world, line, said):
    world.start("alpha", "beta").run()
    month = next(path for path in world.ledger_files() if path.startswith("events/"))
    text = world.read(month, "loopbot-ledger")
    tip = world.push({month: f"{text}\n{line}\n"}, "loopbot-ledger")
    ran = world.loopbot("run")
    assert ran.code == 2 and f"loopbot-ledger:{month}:{len(text.splitlines()) + 1} {said}" in ran.err
    assert world.heads()["loopbot-ledger"] == tip


def test_a_rejected_push_is_never_reported_and_its_work_is_not_paid_for_twice(open_world):
    world = open_world("local").start("alpha")
    hook = world.checkout / ".git/hooks/pre-receive"
    hook.write_text("#!/bin/sh\n! grep -q refs/heads/loopbot/ || { echo 'branch rule'; exit 1; }\n")
    hook.chmod(0o755)
    ran = world.loopbot("run", "--json")
    assert (ran.code, ran.receipt["outcome"], ran.receipt["commit"]) == (3, "failed", None)
    assert "branch rule" in ran.err and "Pushed" not in ran.err and not world.site.pulls()

    hook.unlink()
    asked = len(world.model.requests)
    assert world.run()["tier"] == "V2"
    assert len(world.model.requests) == asked and not world.events("attemptfailed")


def test_a_refused_pull_request_keeps_its_branch_and_is_opened_later(world):
    world.start("alpha", "beta").site.server.fail("POST", r"/pulls$", 403, times=2)
    receipt = world.run(code=3)
    assert receipt["outcome"] == "failed" and world.heads()[receipt["branch"]] == receipt["commit"]
    asked = len(world.model.requests)
    assert world.loopbot("run").code == 3 and len(world.model.requests) == asked
    world.run()
    assert [pull.title for pull in world.site.pulls()] == ["feat: add alpha", "feat: add beta"]


@pytest.mark.parametrize("forge", ["github", "gitlab"])
@pytest.mark.parametrize("write", [r"/(comments|notes)$", r"/issues$", r"/(pulls|merge_requests)$"])
@pytest.mark.sampled
def test_a_write_that_answers_502_but_took_effect_is_not_repeated(open_world, forge, write):
    world = open_world(forge).start("alpha", approval="always")
    world.site.server.fail("POST", write, 502, after_effect=True)
    codes = [world.loopbot("run").code for _ in range(2)]
    (issue,) = world.site.issues()
    world.site.say("operator", issue.ref, "/loop go")
    codes += [world.loopbot("run").code for _ in range(2)]
    assert sorted(codes) == [0, 0, 0, 3]
    assert (len(world.bot_said(issue.ref)), len(world.site.pulls())) == (2, 1)


def test_a_long_rate_limit_exits_3(world):
    world.start("alpha").site.server.fail("GET", r"/issues", 429, times=99, headers={"Retry-After": "3000"})
    assert world.loopbot("run").code == 3


@pytest.mark.parametrize(("forge", "for_each_pull"), [("github", 3), ("gitlab", 2)])
@pytest.mark.long
def test_an_idle_run_costs_the_same_however_much_was_said(open_world, later, forge, for_each_pull):
    world = open_world(forge).start("alpha", "beta")
    (world.site.seed if forge == "github" else world.site.seed_history)(5000)
    world.run("--until-idle")
    later(600)
    world.run()
    heads = world.heads()
    world.site.server.requests.clear()
    assert world.run()["outcome"] == "idle"
    assert len(world.site.server.requests) <= 6 + 2 * for_each_pull and world.heads() == heads


def test_a_job_that_lost_its_claim_publishes_nothing(world, later):
    world.start("alpha")

    def overtaken(request):
        (claim,) = world.events("claimed")
        month = next(path for path in world.ledger_files() if path.startswith("events/"))
        expired = f'{{"v":1,"type":"expired","item":"{claim["item"]}","run":"{claim["run"]}"}}'
        world.push({month: f"{world.read(month, 'loopbot-ledger')}\n{expired}\n"}, "loopbot-ledger")
        return honest(request)

    world.model.script(evaluator=[overtaken])
    assert "its claim expired" in world.run()["detail"]
    assert set(world.heads()) == {"main", "loopbot-ledger"}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("number", "ledger_is_up"),
    [
        (signal.SIGINT, True),
        (signal.SIGHUP, True),
        (signal.SIGTERM, True),
        (signal.SIGTERM, False),
    ],
)
@pytest.mark.sampled
def test_a_signal_keeps_the_work(world, pipe, number, ledger_is_up):
    world.start("alpha", sandbox=pipe.in_sight)
    world.model.script(builder=[make(), bash(f"echo > {pipe}; sleep 600")])
    job = world.spawn("run")
    wait_for(pipe.lines)
    if not ledger_is_up:
        world.site.server.fail("POST", "git-receive-pack", 500, times=99)
    job.send_signal(number)
    err = job.communicate(timeout=120)[1]

    assert job.returncode == 1 and f"interrupted by {number.name}" in err and "Traceback" not in err
    (patch,) = (world.folder / "trace").glob("*/*.patch")
    assert "+ok" in patch.read_text()
    assert any(path.endswith(".patch") for path in world.ledger_files()) == ledger_is_up
    if ledger_is_up:
        assert world.run()["tier"] == "V2" and "Attempt 2" in world.site.pulls()[0].body
        assert "echo ok > src/alpha.txt" in world.model.asked("builder")[-1].brief


def test_deleting_the_branch_of_a_refused_pull_request_frees_the_queue(world):
    world.start("alpha", "beta").site.server.fail("POST", r"/pulls$", 403)
    world.git("push", "origin", f":{world.run(code=3)['branch']}")
    assert world.run()["title"] == "Add beta"


def test_a_refused_comment_makes_the_job_red_and_holds_up_nothing(world):
    world.start("alpha", "beta").site.server.fail("POST", r"/issues$", 403, times=99)
    world.model.script(planner=[call("ask_human", question="Which?")])
    world.run(code=3)
    assert world.run(code=3)["tier"] == "V2"


def test_a_fault_on_one_items_branch_makes_that_item_stuck(world):
    world.start("alpha", setup=["test ! -e poison"], limits={"attempts": 2})
    world.push({"poison": ""}, "mine")
    ref = world.site.open_pull("writer", "mine", "mine")
    world.site.say("writer", ref, "/loop go Add beta")
    assert [world.loopbot("run").code for _ in range(3)] == [1, 0, 0]
    assert "### Stuck" in world.bot_said(ref)[-1] and world.site.pulls()[-1].title == "feat: add alpha"


def test_an_outage_of_setup_spends_no_attempt(world, tmp_path):
    (service := tmp_path / "service").mkdir()
    world.start("alpha", setup=[f"test ! -e {service}/down"], sandbox={"read": [str(service)]})
    world.model.script(builder=[make(), lambda request: (service / "down").touch() or finish()])
    world.run(code=2)
    (service / "down").unlink()
    assert world.run()["tier"] == "V2" and not world.events("attemptfailed")


def test_kept_work_keeps_the_kind_that_the_evaluator_found(world):
    def then_the_push_fails(request):
        world.site.server.fail("POST", "git-receive-pack", 403, times=2)
        return approve(request, kind="fix")

    world.start("alpha").model.script(
        planner=[restate(kind="chore")],
        builder=[bash("touch src/x"), finish()],
        evaluator=[then_the_push_fails],
    )
    world.run(code=3)
    assert world.run()["required"] == "V2" and world.site.pulls()[0].draft


def test_long_criteria_and_odd_file_names_leave_a_readable_ledger(world):
    world.start(files={".loop/BACKLOG.md": "## NOW\n- [ ] Add alpha\n" + f"  - Accept: {'long ' * 300}\n"})
    world.model.script(builder=[[make(), bash(r"echo true > tests/test_$'\351'.sh")], finish()])
    assert [world.run()["outcome"] for _ in range(2)] == ["shipped", "idle"]


def test_a_detached_checkout_is_not_what_is_built_on(world):
    world.start("alpha").push({"src/theirs.txt": ""}, "theirs")
    world.git("-C", str(world.checkout), "fetch", "--depth=1", "origin", "theirs")
    world.git("-C", str(world.checkout), "checkout", "--detach", "FETCH_HEAD")
    commit = world.run()["commit"]
    world.fetch()
    assert world.git("rev-parse", f"{commit}^") == world.heads()["main"]


def test_an_odd_tree_and_odd_words_still_ship(world):
    deep = "(mkdir -p ~/$(printf 'a/%.0s' $(seq 1100)))"
    odd = f"rm src/pipe; mkfifo src/pipe; git init -q src/sub; touch src/sub/a; {deep}"
    world.start("alpha", files={"src/pipe": ""}).model.script(
        planner=[restate(scope=["src/**", "tests/**", "src/pipe", "*a" * 30 + "b"])],
        builder=[[say("hi \ud800"), make(), bash(odd)], finish(subject=" ")],
    )
    assert world.run()["files"] == ["src/alpha.txt", "src/pipe", "src/sub/a", "tests/test_alpha.sh"]
    assert world.site.pulls()[0].title == "feat: Add alpha"


def test_a_refusal_that_comes_after_paid_turns_does_not_come_for_ever(world):
    world.start("alpha", limits={"attempts": 2})
    world.model.script(planner=[bash("true"), Fault(400, "invalid_request_error")] * 2)
    assert [world.run(code=3)["outcome"] for _ in range(2)] == ["failed", "stuck"]
    assert world.run()["outcome"] == "idle"


def test_a_closed_log_does_not_stop_the_work(world):
    job = world.start("alpha").spawn("run")
    job.stderr.close()
    assert job.stdout.read().startswith("shipped") and job.wait() in (0, 120)
