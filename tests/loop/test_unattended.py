"""Repair, sweeps, splitting, memory, other backlogs, `deliver: push` and an outside builder."""

import json

import pytest

from tests.rig.model import KEY, call
from tests.rig.world import backlog_of, bash, finish, honest, make, restate


@pytest.mark.parametrize("is_named", [True, False], ids=["a named test", "a gate"])
@pytest.mark.sampled
def test_a_red_default_branch_is_repaired_first_and_only_a_nameless_failure_holds_builds(world, is_named):
    settings = {} if is_named else {"gates": {"v0": ["sh tests/test_old.sh"], "v1": ["true"]}}
    world.start("alpha", **settings).break_it()
    world.model.script(
        planner=[restate(kind="fix")], builder=[bash("echo ok > src/old.txt"), finish(subject="mend it")]
    )
    receipt = world.run()
    assert (receipt["step"], receipt["tier"]) == ("repair", "V2")
    assert "tests/test_old.sh" in world.model.asked("planner")[0].brief
    if not is_named:
        waiting = world.run()
        assert waiting["decision"].endswith("the default branch is red") and waiting["usd"] == 0
        world.site.merge(world.site.pulls()[0].ref)
    assert world.run()["title"] == "Add alpha"


def test_a_repair_of_a_lint_gate_has_that_gate_as_its_red(world):
    world.start("alpha", files={"src/tidy": ""}, gates={"v0": ["test -f src/tidy"], "v1": ["true"]})
    world.break_it({"src/tidy": None})
    world.model.script(planner=[restate(kind="fix")], builder=[bash("touch src/tidy"), finish()])
    assert world.run()["tier"] == "V2"


@pytest.mark.long
def test_a_repair_is_dropped_when_a_person_mends_the_branch(world):
    world.start("alpha").break_it()
    world.model.script(planner=[call("ask_human", question="How?")])
    world.run()
    world.push({"src/old.txt": "ok\n"})
    assert world.run()["title"] == "Add alpha"
    assert world.site.issues()[0].state == "closed"


@pytest.mark.parametrize("words", ["Connection refused", "expected 1, got 2"])
@pytest.mark.parametrize("has_passed", [True, False])
@pytest.mark.long
def test_what_a_failure_says_does_not_decide_whether_it_is_repaired(world, words, has_passed):
    failing = {"tests/test_old.sh": f"echo {words}; false\n"}
    world.start("alpha").break_it(failing) if has_passed else world.start("alpha", files=failing)
    world.model.script(planner=[call("ask_human", question="How?")])
    assert (world.loopbot("run").code, world.model.was_given_work) == (0 if has_passed else 2, has_passed)


def test_a_flake_is_not_a_red_branch(world, pipe):
    pipe.feed("false", *["true"] * 50)
    flake = f"read next < {pipe}; $next && sh run.sh {{report}} tests/test_*.sh"
    world.start("alpha", gates={"v1": [flake]}, sandbox=pipe.in_sight)
    receipt = world.run()
    assert (receipt["title"], receipt["tier"], world.site.issues()) == ("Add alpha", "V2", [])


@pytest.mark.parametrize("fault", ["setup", "command", "checks"])
@pytest.mark.sampled
def test_a_broken_set_up_is_said_once_and_starts_no_task(world, fault):
    broken = {
        "setup": {"setup": ["false"]},
        "command": {"gates": {"v1": ["no-such-program"]}},
        "checks": {"gates": {"v1": ["false"]}},
    }
    world.start("alpha", **broken[fault])
    if fault == "checks":
        world.site.set_check(world.heads()["main"], "ci", "passed")
    for _ in range(2):
        ran = world.loopbot("run")
        assert ran.code == 2 and "loopbot doctor" in ran.err
    (issue,) = world.site.issues()
    fault, attempt = world.bot_said(issue.ref)
    assert "cannot judge" in fault and "could not mend" in attempt and not world.model.was_given_work


def test_a_sweep_proposes_once_per_state_of_the_code(world):
    world.start(sweep=True)
    world.model.script(sweeper=[bash("touch src/sneaky"), call("propose", proposals=["Document old"])])
    assert world.run()["step"] == "sweep"
    (pull,) = world.site.pulls()
    assert "## PROPOSED\n\n- [ ] Document old" in world.read(".loop/BACKLOG.md", pull.branch)
    assert world.git("diff", "--name-only", f"origin/main..origin/{pull.branch}") == ".loop/BACKLOG.md"
    assert world.model.requests[0].body["model"] == "claude-sonnet-5-6"
    world.site.merge(pull.ref)
    assert world.run()["step"] == "idle"

    world.push({"src/new.txt": "x\n"})
    world.model.script(sweeper=[call("propose", proposals=["document OLD"])])
    assert [world.run()["step"] for _ in range(2)] == ["sweep", "idle"]
    assert len(world.site.pulls()) == 1


@pytest.mark.long
def test_findings_are_proposed_once_and_lessons_are_kept(world):
    world.start("alpha", "beta")
    notes = {"proposals": ["Tidy the runner"], "lessons": ["Tests are shell scripts."]}
    world.model.script(builder=[make(), finish(**notes), make("beta"), finish("beta", **notes)])
    for index in range(2):
        world.run()
        world.site.merge(world.site.pulls()[index].ref)
    assert world.read(".loop/BACKLOG.md").count("Tidy the runner") == 1
    assert world.read(".loop/MEMORY.md") == "# Memory\n\n- Tests are shell scripts."
    assert world.run()["outcome"] == "idle"


def test_a_big_task_is_split_in_its_place(world):
    world.start("alpha", "omega")
    world.model.script(planner=[restate(milestones=["Add first", "Add second"])])
    world.run()
    world.site.merge(world.site.pulls()[0].ref)
    assert world.run()["title"] == "Add second"


def test_a_vague_contract_is_pushed_back_once(world):
    world.start("alpha")
    world.model.script(
        planner=[restate(criteria=["It works correctly"]), restate(criteria=["src/alpha.txt says ok"])]
    )
    world.run()
    assert "No check could prove these false" in world.model.asked("planner")[1].results[0]
    (contract,) = (path for path in world.ledger_files() if path.endswith("contract.md"))
    assert "1. src/alpha.txt says ok" in world.read(contract, "loopbot-ledger")


def test_another_backlog_an_agent_folder_and_a_roadmap(world):
    story = {
        "id": "US-001",
        "title": "Add alpha",
        "acceptanceCriteria": ["It is short"],
        "priority": 1,
        "passes": False,
    }
    files = {
        "prd.json": json.dumps({"userStories": [story]}, indent=2),
        "agent/JOURNAL.md": "# Journal\r\n",
        "agent/GOALS.md": "Be kind.",
    }
    world.start(
        files=files, dir="agent", journal="agent/JOURNAL.md", backlog="prd.json", roadmap="ROADMAP.md"
    )
    world.model.script(builder=[make(), finish(proposals=["Tidy up"])])
    branch = world.run()["branch"]
    assert world.read("prd.json", branch) == files["prd.json"].replace("false", "true")
    assert world.read("agent/JOURNAL.md", branch).startswith("# Journal\r\n\r\n## ")
    assert "Tidy up" in world.read("agent/PROPOSED.md", branch) and "Add alpha" in world.read(
        "ROADMAP.md", branch
    )
    assert "Be kind." in world.model.requests[0].brief


def test_the_check_that_the_pull_request_offers_agrees_with_it(open_world):
    world = open_world("local").start("alpha", roadmap="ROADMAP.md")
    ran = world.loopbot("verify", "--base", "main", "--head", world.run()["branch"], "--strict")
    assert ran.code == 0 and ran.out.startswith("V2-verified")


def test_a_person_ticking_the_queue_ticks_the_task(world):
    world.start("alpha", "beta", require={"src/alpha.txt": "V3"})
    branch = world.run()["branch"]
    world.fetch()
    world.git("push", "origin", f"origin/{branch}:refs/heads/main")
    world.push(
        {".loop/HARDWARE-QUEUE.md": world.read(".loop/HARDWARE-QUEUE.md").replace("[ ]", "[x]") + "\n"}
    )
    assert (
        world.read(".loop/BACKLOG.md", world.run()["branch"])
        == backlog_of("alpha", "beta").replace("[ ]", "[x]").strip()
    )


def test_deliver_push_lands_on_a_branch_that_moved(world):
    world.start("alpha", deliver="push")

    def meanwhile(request):
        world.push({"elsewhere.txt": "x\n"})
        return honest(request)

    world.model.script(evaluator=[meanwhile])
    receipt = world.run()
    assert (receipt["commit"], world.site.pulls()) == (world.heads()["main"], [])
    assert [world.read(path) for path in ("src/alpha.txt", "elsewhere.txt")] == ["ok", "x"]
    assert "- [x] Add alpha" in world.read(".loop/BACKLOG.md") and world.run()["outcome"] == "idle"


def test_deliver_push_lands_on_a_branch_that_moves_as_it_pushes(world):
    world.start("alpha", deliver="push")
    serve, moved = world.site.server.serve, []

    def move_first(request):
        if (
            world.model.asked("evaluator")
            and request.query.get("service") == "git-receive-pack"
            and not moved
        ):
            moved.append(True)
            world.push({"elsewhere.txt": "x\n"})
        return serve(request)

    world.site.server.serve = move_first
    receipt = world.run()
    assert (moved, receipt["commit"], world.site.pulls()) == ([True], world.heads()["main"], [])


def test_work_that_was_pushed_is_shipped_though_the_token_then_fails(world):
    world.start("alpha").site.server.fail("POST", "/pulls$", 401)
    assert world.run(code=2)["outcome"] == "shipped"


def test_deliver_push_opens_a_pull_request_for_a_change_short_of_its_tier(world):
    world.start("alpha", deliver="push")
    main = world.heads()["main"]
    world.model.script(builder=[bash("echo ok > src/alpha.txt"), finish()])
    world.run()
    assert world.heads()["main"] == main and world.site.pulls()[0].draft


def test_an_outside_builder_gets_the_contract_and_only_the_listed_variables(world):
    work = "grep -q 'src/alpha.txt says ok' && env | grep -c -e ^MINE= -e ^OTHER= -e KEY= -e TOKEN= > src/seen.txt; "
    world.start("alpha", builder={"command": work + make()["input"]["command"], "env": ["MINE"]})
    receipt = world.run(MINE="1", OTHER="2")
    assert (receipt["tier"], receipt["usd"], world.model.asked("builder")) == ("V2", None, [])
    assert world.read("src/seen.txt", receipt["branch"]) == "1"
    assert "cost unknown" in world.site.pulls()[0].body


def test_an_outside_builder_cannot_publish_the_key_that_it_was_given(world):
    builder = {"command": "echo $ANTHROPIC_API_KEY | tee src/alpha.txt", "env": ["ANTHROPIC_API_KEY"]}
    world.start("alpha", builder=builder, limits={"attempts": 1})
    assert "own secrets" in world.run(code=1)["detail"]
    world.fetch()
    assert KEY not in world.git("log", "-p", "--all") + str(world.site.comments(world.site.issues()[0].ref))
    traces = {path.name: path.read_text() for path in (world.folder / "trace").glob("*/*")}
    assert any(name.endswith(".patch") and "src/alpha.txt" in text for name, text in traces.items())
    assert [name for name, text in traces.items() if KEY in text] == []


def test_setup_runs_again_for_a_manifest_that_the_builder_may_change(world):
    files = {"requirements.txt": "one\n", ".gitignore": "installed\n"}
    world.start("alpha", files=files, setup=["cp requirements.txt installed; touch not-ignored"])
    world.model.script(
        planner=[restate(scope=["src/**", "tests/**", "requirements.txt"])],
        builder=[bash("echo two >> requirements.txt"), bash("cat installed"), make(), finish()],
    )
    assert "not-ignored" not in world.run()["files"]
    assert world.model.asked("builder")[2].results[0].endswith("setup ran again]\none\ntwo\n")
    assert "--allow requirements.txt" in world.site.pulls()[0].body


def test_waiting_work_asks_ci_for_the_next_job(open_world):
    world = open_world("github").start("alpha", "beta")
    for expected in (1, 1):
        world.run(LOOPBOT_WORKFLOW="loopbot.yml")
        assert len(world.site.server.dispatches) == expected


def test_feedback_on_a_sweep_cannot_change_code(world):
    world.start(sweep=True, limits={"attempts": 1}).model.script(sweeper=[call("propose", proposals=["One"])])
    head = world.run()["commit"]
    world.site.say("operator", world.site.pulls()[0].ref, "Reword that.")
    world.model.script(builder=[bash("echo no > src/old.txt"), finish(), finish()])
    assert "scope: src/old.txt" in world.run(code=1)["detail"] and head in world.heads().values()


@pytest.mark.parametrize(
    ("builder", "said"), [({"builder": {"command": "exit 1"}}, "exited 1"), ({}, "still fails")]
)
@pytest.mark.long
def test_a_builder_that_does_nothing_about_a_repair_is_stuck(world, builder, said):
    world.start("alpha", limits={"attempts": 1}, **builder).break_it()
    world.model.script(builder=[call("close_item", reason="Looks fine.")])
    receipt = world.run(code=1)
    assert receipt["outcome"] == "stuck" and said in receipt["detail"]


def test_a_mended_set_up_closes_its_issue(world):
    assert world.start(sweep=True, setup=["test -e needed"]).loopbot("run").code == 2
    world.push({"needed": ""})
    world.model.script(sweeper=[call("propose", proposals=[])])
    assert world.run()["step"] == "sweep" and world.site.issues()[0].state == "closed"


def test_a_task_that_needs_no_change_is_left_to_a_person(world):
    world.start("alpha").model.script(builder=[call("close_item", reason="It is there.")])
    world.run()
    (issue,) = world.site.issues()
    assert issue.state == "closed" and "left unticked" in world.bot_said(issue.ref)[0]
    assert world.run()["outcome"] == "idle"


def test_what_setup_rewrites_is_no_part_of_the_change(world):
    world.start(
        "alpha", files={"package-lock.json": "{}\n"}, setup=["echo >> package-lock.json; touch src/alpha.txt"]
    )
    assert world.run()["files"] == ["src/alpha.txt", "tests/test_alpha.sh"]
