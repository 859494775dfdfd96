"""One iteration, from a backlog task to a pull request."""

import pytest

from tests.rig.model import call, say
from tests.rig.world import approve, bash, finish, make, restate

EVERY = ["local", "github", "gitlab", "gitea"]


@pytest.mark.parametrize("forge", EVERY)
def test_the_top_task_becomes_one_proved_pull_request(open_world, forge):
    world = open_world(forge).start("alpha", "beta")
    receipt = world.run()

    (pull,) = world.site.pulls()
    head = world.heads()[pull.branch]
    assert (pull.title, pull.draft, pull.base) == ("feat: add alpha", False, "main")
    assert pull.body.startswith(f"**V2-verified** at `{head[:7]}`")
    assert "| V2 | `tests/test_alpha.sh` | failed on `main`, passes here |" in pull.body
    assert world.site.status(head) == ("success", "V2-verified")
    assert "- [x] Add alpha\n- [ ] Add beta" in world.read(".loop/BACKLOG.md", pull.branch)
    assert world.git("rev-list", "--count", f"origin/main..{head}") == "1"
    trailers = world.git("log", "-1", "--format=%(trailers)", head).splitlines()
    assert trailers == [f"Loop-Item: {receipt['item']}", "Loop-Tier: V2", f"Loop-Run: {receipt['run']}"]
    assert (receipt["outcome"], receipt["tier"], receipt["commit"]) == ("shipped", "V2", head)
    assert receipt["files"] == ["src/alpha.txt", "tests/test_alpha.sh"]
    assert world.events("receipt")[-1]["pull_request"] == receipt["pull_request"] is not None


@pytest.mark.parametrize("forge", EVERY)
@pytest.mark.sampled
def test_an_idle_run_loads_no_sdk_and_writes_nothing(open_world, forge):
    world = open_world(forge).start("alpha")
    world.run()
    heads, asked = world.heads(), len(world.model.requests)

    job = world.spawn("run", python=["-X", "importtime"])
    out, err = job.communicate()

    assert (job.returncode, out.split(":")[0]) == (0, "idle")
    assert " loopbot.loop.decide" in err and " anthropic" not in err
    assert (world.heads(), len(world.model.requests), len(world.site.pulls())) == (heads, asked, 1)


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
@pytest.mark.parametrize("forge", ["local", "github"])
@pytest.mark.sampled
def test_a_merged_task_is_done_however_it_was_merged(open_world, forge, method):
    world = open_world(forge).start("alpha")
    world.run()
    world.site.merge(world.site.pulls()[0].ref, method, delete_branch=True)

    assert world.run()["outcome"] == "idle"
    assert "[done]" in world.loopbot("status").out


@pytest.mark.parametrize("work", ["true", "echo no > src/old.txt"])
def test_a_claim_of_success_publishes_no_code(world, work):
    world.start("alpha", limits={"attempts": 1})
    claim = finish(summary="Done, all tests pass.")
    world.model.script(builder=[bash(work), claim, finish(summary="Really.")])

    receipt = world.run(code=1)

    assert (receipt["outcome"], receipt["tier"], world.site.pulls()) == ("stuck", None, [])
    assert set(world.heads()) == {"main", "loopbot-ledger"}
    assert "Done, all tests pass." in receipt["caught"][0]
    assert ("FAILED tests/test_old.sh" in str(receipt["commands"])) == (work != "true")
    assert not world.model.asked("evaluator")
    (issue,) = world.site.issues()
    assert "### Stuck" in world.bot_said(issue.ref)[0]
    assert "[stuck]" in world.loopbot("status").out
    assert world.run()["outcome"] == "idle"


def test_a_fresh_attempt_has_the_evidence_and_not_the_code(world):
    world.start("alpha")
    wrong = [bash("echo no > src/old.txt; touch src/leftover"), finish(), finish()]
    world.model.script(builder=[*wrong, bash("ls src"), make(), finish()])

    assert world.run()["tier"] == "V2"
    second = world.model.asked("builder")[4]
    assert "FAILED tests/test_old.sh" in second.brief
    assert second.results == ["old.txt\n"]
    assert "Attempt 2" in world.site.pulls()[0].body
    assert any("/attempt-" in path for path in world.ledger_files())


def test_the_builder_gets_one_chance_to_fix_a_red_ladder(world):
    world.start("alpha")
    world.model.script(
        builder=[[make(), bash("echo no > src/old.txt")], finish(), bash("echo ok > src/old.txt"), finish()]
    )
    assert world.run()["tier"] == "V2"
    assert "FAILED tests/test_old.sh" in world.model.asked("builder")[2].results[0]
    assert not world.events("attemptfailed")


@pytest.mark.parametrize(
    ("work", "rule"),
    [
        ("echo 'gates: {v0: [true]}' > .loop/config.yml", "protected: .loop/config.yml"),
        ("sed -i 's/\\[ \\]/[x]/' .loop/BACKLOG.md", "protected: .loop/BACKLOG.md"),
        ("mkdir -p .github/workflows; touch .github/workflows/x.yml", "protected: .github/workflows/x.yml"),
        ("echo 'exit 0' > run.sh", "steers-gates: run.sh"),
        ("touch tests/conftest.py", "steers-gates: tests/conftest.py"),
        ("touch elsewhere.txt", "scope: elsewhere.txt"),
        ("rm tests/test_old.sh", "deleted: tests/test_old.sh"),
        ("ln -s /etc/passwd src/link", "symlink: src/link"),
        ("echo sk-ant-$(printf 'a%.0s' $(seq 30)) > src/key.txt", "secret: src/key.txt"),
        ("echo alpha.txt > src/.gitignore", "test_alpha.sh failed"),
    ],
)
@pytest.mark.sampled
def test_a_refused_change_names_its_file(world, work, rule):
    world.start("alpha", limits={"attempts": 1})
    world.model.script(builder=[[make(), bash(work)], finish(), finish()])
    assert rule in world.run(code=1)["detail"]
    assert not world.site.pulls()
    assert any("/attempt-" in path for path in world.ledger_files()) != rule.startswith("secret")


def test_a_test_that_passes_on_the_base_gives_a_draft(world):
    world.start("alpha")
    world.model.script(builder=[bash("echo ok > src/alpha.txt; echo true > tests/test_alpha.sh"), finish()])
    world.run()
    (pull,) = world.site.pulls()
    assert pull.draft and pull.body.startswith("**V1-verified, V2 pending**")
    assert "pass on the base too" in world.read(".loop/HARDWARE-QUEUE.md", pull.branch)
    assert "- [ ] Add alpha [blocked:proof]" in world.read(".loop/BACKLOG.md", pull.branch)
    assert world.site.status(world.heads()[pull.branch])[0] == "pending"


@pytest.mark.parametrize(
    "numbers", [{1: True, 2: False, 3: True}, {1: True, 3: True}], ids=["failed", "left out"]
)
def test_code_computes_the_verdict(world, numbers):
    world.start("alpha", limits={"attempts": 1})
    rulings = [{"number": n, "passed": passed, "evidence": "x"} for n, passed in numbers.items()]
    world.model.script(evaluator=[[say("All pass!"), call("verdict", criteria=rulings)]])
    assert "src/alpha.txt says ok" in world.run(code=1)["detail"]
    assert not world.site.pulls()


def test_the_evaluator_sees_no_reasoning_and_its_edits_are_lost(world):
    world.start("alpha")
    world.model.script(
        builder=[[say("private musing"), make()], finish(summary="trust me")],
        evaluator=[bash("cat src/alpha.txt; echo spoiled > src/alpha.txt"), approve],
    )
    world.run()
    seen = world.model.asked("evaluator")[1]
    assert seen.results == ["ok\n"] and "+ok" in seen.brief
    assert "private musing" not in seen.brief and "trust me" not in seen.brief
    assert world.read("src/alpha.txt", world.site.pulls()[0].branch) == "ok"


def test_calling_a_fix_a_chore_does_not_dodge_v2(world):
    world.start("alpha")
    world.model.script(
        planner=[restate(kind="chore")],
        builder=[bash("echo ok > src/alpha.txt"), finish()],
        evaluator=[lambda request: approve(request, kind="fix")],
    )
    world.run()
    (pull,) = world.site.pulls()
    assert pull.title == "fix: add alpha" and pull.body.startswith("**V1-verified, V2 pending**")


def test_a_task_keeps_its_own_scope_criteria_and_commands(world):
    task = "## NOW\n- [ ] Add alpha\n  - Accept: it is brief\n  - Scope: src/alpha.txt\n"
    task += "  - Verify: `test -s src/alpha.txt`\n"
    world.start(files={".loop/BACKLOG.md": task})
    world.model.script(
        builder=[[make(), bash("touch src/more.txt")], finish(), bash("rm src/more.txt"), finish()]
    )
    receipt = world.run()
    assert "scope: src/more.txt" in receipt["caught"][0]
    assert "4. it is brief" in world.model.asked("evaluator")[0].brief
    assert "`test -s src/alpha.txt`" in world.site.pulls()[0].body


def test_the_change_is_published_byte_for_byte(world):
    files = {
        ".gitattributes": "*.txt text=auto\n*.bin filter=lfs\n",
        "src/from.txt": "moved\n",
        "a.bin": "pointer\n",
    }
    world.start("alpha", files=files)
    work = r"""mv src/from.txt 'src/é "to".txt'; chmod +x src/old.txt; printf 'caf\351\r\n' > src/latin.csv"""
    world.model.script(
        planner=[restate(scope=["src/**", "tests/**", "src/from.txt"])],
        builder=[[make(), bash(work)], finish()],
    )
    world.run()
    branch = world.site.pulls()[0].branch
    assert world.read('src/é "to".txt', branch) == "moved"
    assert world.git("cat-file", "-s", f"origin/{branch}:src/latin.csv") == "6"
    assert world.read("src/latin.csv", branch) == "caf\udce9"
    assert world.git("ls-tree", f"origin/{branch}", "src/old.txt").startswith("100755")
    assert world.read("a.bin", branch) == "pointer"


def test_a_private_submodule_is_left_as_it_is(world):
    world.start("alpha")
    (world.clone / "vendor").mkdir()
    world.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    world.git("commit", "-m", "chore: add a submodule")
    world.git("push", "origin", "HEAD:main")
    assert world.run()["files"] == ["src/alpha.txt", "tests/test_alpha.sh"]


@pytest.mark.parametrize("branch", ["master", "release/2.x"])
def test_the_default_branch_comes_from_the_forge(open_world, branch):
    world = open_world("github", default_branch=branch).start("alpha")
    world.run()
    assert world.site.pulls()[0].base == branch


@pytest.mark.long
def test_odd_titles_give_valid_and_distinct_branches(world):
    titles = ["日本語", "中文", "-x $(touch pwned) .. #1 'q'"]
    world.start(files={".loop/BACKLOG.md": "## NOW\n" + "".join(f"- [ ] {title}\n" for title in titles)})
    for name in "abc":
        world.model.script(planner=[restate(name)], builder=[make(name), finish(name)], evaluator=[approve])
    world.run("--until-idle")
    assert len({pull.branch for pull in world.site.pulls()}) == 3


def test_a_dry_run_writes_nothing_and_item_picks_a_task(world):
    world.start("alpha", "beta")
    heads = world.heads()
    assert world.run("--dry-run", ANTHROPIC_API_KEY="")["item"].startswith("add-alpha-")
    assert (world.heads(), world.model.requests) == (heads, [])
    assert world.run("--item", "add-beta")["title"] == "Add beta"
    assert "gamma names no item" in world.loopbot("run", "--item", "gamma").err


def test_until_idle_stops_at_the_limit_of_open_pull_requests(world):
    world.start("alpha", "beta", "gamma", limits={"open_prs": 2})
    assert "limits.open_prs" in world.run("--until-idle")["decision"]
    assert [pull.title for pull in world.site.pulls()] == ["feat: add alpha", "feat: add beta"]


def test_uncommitted_work_is_reported_and_left_alone(open_world):
    world = open_world("local").start("alpha")
    (world.checkout / "src/old.txt").write_text("half done\n")
    ran = world.loopbot("run")
    assert ran.code == 0 and "uncommitted work" in ran.err
    assert (world.checkout / "src/old.txt").read_text() == "half done\n"


def test_roles_start_from_the_guides_and_not_from_the_backlog(world):
    guides = {".loop/GOALS.md": "Be small.", "AGENTS.md": "Use tabs.", ".loop/MEMORY.md": "- Ask twice.\n"}
    world.start("alpha", "beta", files=guides)
    world.run()
    assert {request.role for request in world.model.requests} == {"planner", "builder", "evaluator"}
    for request in world.model.requests:
        assert all(text in request.brief for text in ("Be small.", "Use tabs.", "Ask twice.", "chore: start"))
        assert "beta" not in request.brief


def test_the_bases_results_come_from_the_ledger(world, pipe):
    world.start(
        "alpha",
        "beta",
        gates={"v1": [f"ls src tests | xargs > {pipe}; sh run.sh {{report}} tests/test_*.sh"]},
        sandbox=pipe.in_sight,
    )
    world.run()
    world.site.merge(world.site.pulls()[0].ref)
    world.run()
    trees = pipe.lines()
    assert len(trees) == len(set(trees)) == 5
