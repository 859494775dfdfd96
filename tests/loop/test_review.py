"""`loopbot review` and `/loop review`."""

import json

import pytest

from tests.loop.test_evaluation import finding, verdict
from tests.rig import needs
from tests.rig.model import Turn, say
from tests.rig.world import approve, bash, restate

THEIRS = {
    "src/alpha.txt": "ok\n",
    "tests/test_alpha.sh": "grep -q ok src/alpha.txt\n",
    "src/old.txt": "ok\nand a slip\n",
}
NO_SLIP = "! grep slip src/old.txt"
SLIP = finding("It adds a slip, @someone.", NO_SLIP, blocking=True) | {"path": "src/old.txt", "line": 2}


@pytest.fixture
def branch(open_world):
    """A checkout in which `theirs` differs from `main`."""

    def make(files=THEIRS, message="feat: add alpha\n\nIt should say ok.", **settings):
        world = open_world("local").start(**settings)
        world.push(files, "theirs", message)
        world.model.otherwise = lambda request: restate() if request.role == "planner" else verdict()(request)
        return world

    return make


def review(world, *options):
    return world.loopbot("review", "--base", "main", "--head", "theirs", *options)


def test_it_proves_a_regression_and_changes_nothing(branch):
    world = branch()
    before = world.heads()
    world.model.script(
        evaluator=[bash("echo mine > src/old.txt"), verdict(SLIP, _1={"check": "test -e src/alpha.txt"})]
    )
    ran = review(world, "--json")
    found = json.loads(ran.out)
    assert (ran.code, found["clear"], found["passed"], found["tier"]) == (1, False, True, "V2")
    (slip,) = [each for each in found["findings"] if each["rule"] == "evaluator"]
    assert (slip["path"], slip["line"], slip["proven"], slip["effect"]) == ("src/old.txt", 2, True, "fails")
    assert [each["passed"] for each in found["criteria"]] == [True] * 3
    assert "It should say ok." in world.model.asked("planner")[0].brief
    assert world.heads() == before and not world.model.asked("builder")


def test_a_sound_change_exits_0(branch):
    ran = review(branch())
    assert ran.code == 0 and "V2-verified" in ran.out and "Review: nothing found" in ran.out


def test_a_claim_that_does_not_hold_is_shown_with_its_check(branch):
    world = branch()
    world.model.script(evaluator=[verdict(_2={"passed": False, "check": "echo it says no; false"})])
    ran = review(world)
    assert ran.code == 1 and "FAIL: src/alpha.txt says ok" in ran.out and "it says no" in ran.out


def test_the_contract_can_ask_for_more_than_the_commits_claim(branch):
    ran = review(branch({"src/alpha.txt": "ok\n"}, "Add alpha"), "--json")
    assert json.loads(ran.out)["pending"] == ["V2"]


def test_a_hold_is_not_nothing_found(branch):
    assert "Review: 1 hold" in review(branch({"src/alpha.txt": "ok\n"})).out


def test_a_red_ladder_is_reported_with_no_evaluator_and_a_secret_reaches_no_model(branch):
    world = branch({"src/old.txt": "no\n"})
    ran = review(world)
    assert ran.code == 1 and "tests/test_old.sh failed" in ran.out and not world.model.asked("evaluator")
    world.push({"src/key.txt": "ghp_" + "a1B2c3D4e5" * 3 + "x9Y8z7\n"}, "theirs")
    assert review(world).code == 1 and len(world.model.requests) == 1


def test_with_no_verdict_the_proof_is_still_given(branch):
    world = branch()
    world.model.script(evaluator=[Turn([say("Hm.")], "end_turn")] * 2)
    ran = review(world)
    assert ran.code == 1 and "V2-verified" in ran.out and "The evaluator gave no verdict" in ran.out


def test_with_no_key_or_no_change_it_says_so_before_any_gate(branch):
    world = branch()
    ran = world.loopbot("review", "--base", "main", "--head", "theirs", ANTHROPIC_API_KEY="")
    assert ran.code == 2 and "ANTHROPIC_API_KEY" in ran.err and "gate:" not in ran.err
    ran = world.loopbot("review", "--base", "main", "--head", "main")
    assert ran.code == 2 and "changes nothing" in ran.err
    ran = world.loopbot("review", "--base", "main..theirs")
    assert ran.code == 2 and "names no commit" in ran.err


def test_a_huge_diff_stays_within_its_limit_and_names_what_it_left_out(branch):
    huge = {f"data/{name}.txt": "".join(f"{name} {n}\n" for n in range(9000)) for name in ("a", "b", "c d")}
    world = branch(THEIRS | huge)
    found = json.loads(review(world, "--json").out)
    assert found["left_out"] == ["data/b.txt", "data/c d.txt"] and found["clear"]
    brief = world.model.asked("evaluator")[0].brief
    assert len(brief) < 135_000 and "+and a slip" in brief and "- data/c d.txt" in brief


@pytest.fixture
def asked(open_world):
    """A pull request on which an operator has asked for a review."""

    def ask(forge, fork=False, by="operator", **settings):
        world = open_world(forge).start(**settings)
        world.site.push_to_fork("stranger", "theirs", THEIRS) if fork else world.push(THEIRS, "theirs")
        pull = world.site.open_pull("stranger" if fork else "operator", "theirs", "feat: add alpha", fork)
        world.site.say(by, pull, "/loop review Mind the old file.")
        world.model.otherwise = lambda request: (
            restate() if request.role == "planner" else verdict(SLIP)(request)
        )
        return world, pull

    return ask


@pytest.mark.parametrize("forge", ["github", "gitlab", "gitea", "local"])
@pytest.mark.sampled
def test_findings_are_inline_where_they_have_a_line_of_the_diff(asked, forge):
    world, pull = asked(forge)
    elsewhere = finding("The runner is slow.") | {"path": "run.sh", "line": 1}
    world.model.script(evaluator=[verdict(SLIP, elsewhere)])
    assert world.run()["step"] == "review"
    comment = next(
        each for each in world.bot_said(pull) if "**Review: 1 proven regression, 1 unproven" in each
    )
    assert comment.startswith("**V2-verified**") and "The runner is slow." in comment
    ((author, path, line, body),) = world.site.inline_notes(pull)
    assert (author, path, line) == (world.site.bot, "src/old.txt", 2)
    assert "**Proven regression.**" in body and NO_SLIP in body and "@someone" not in body
    assert "Mind the old file." in world.model.asked("evaluator")[0].brief
    assert world.run()["step"] == "idle"


def test_a_claim_that_does_not_hold_is_inline_too(asked):
    world, pull = asked("github")
    refuted = {"passed": False, "check": NO_SLIP, "path": "./src/old.txt", "line": 2}
    world.model.script(evaluator=[verdict(_3=refuted)])
    world.run()
    ((_, path, line, body),) = world.site.inline_notes(pull)
    assert (path, line) == ("src/old.txt", 2) and "src/old.txt still says ok" in body and NO_SLIP in body


def test_a_second_review_does_not_repeat_a_note(asked):
    world, pull = asked("github")
    world.run()
    world.site.say("operator", pull, "/loop review")
    assert world.run()["step"] == "review" and len(world.site.inline_notes(pull)) == 1
    assert sum("**Review: " in each for each in world.bot_said(pull)) == 2


@pytest.mark.parametrize("forge", ["github", "gitlab", "gitea"])
@pytest.mark.sampled
def test_a_fork_is_reviewed_with_nothing_that_the_settings_open(asked, forge, listen):
    needs.sandbox()
    server = listen({"/": "hello"})
    world, pull = asked(forge, fork=True, sandbox={"env": ["TEAM_VALUE"], "network": True})
    world.model.script(
        evaluator=[bash(f"echo ${{TEAM_VALUE:-unset}}; curl -sm 2 {server.url} || echo closed")]
    )
    receipt = world.run(TEAM_VALUE="dummy-team-value")
    assert receipt["step"] == "review" and "network open" not in receipt["sandbox"]
    assert world.model.asked("evaluator")[1].results[0].split() == ["unset", "closed"]
    assert "runs as untrusted code" in world.bot_said(pull)[0] and len(world.site.inline_notes(pull)) == 1


def test_a_fork_is_not_reviewed_on_its_authors_word_nor_without_a_sandbox(asked):
    world, pull = asked("github", fork=True, by="stranger", sandbox={"mode": "none"})
    assert world.run()["step"] == "idle"
    world.site.say("operator", pull, "/loop review")
    world.run()
    assert "cannot keep a stranger's code" in world.bot_said(pull)[-1] and not world.model.requests


def test_on_an_issue_or_its_own_pull_request_it_says_why_not(open_world):
    world = open_world("github").start("alpha")
    world.run()
    own, issue = world.site.pulls()[0].ref, world.site.open_issue("operator", "A question")
    for ref in (own, issue):
        world.site.say("operator", ref, "/loop review")
    assert world.run()["step"] == "idle"
    assert "loopbot's own" in world.bot_said(own)[-1] and "open pull request" in world.bot_said(issue)[-1]


def test_a_change_that_breaks_setup_gets_that_for_its_review(branch):
    world = branch(setup=["! ls src/alpha.txt"])
    world.model.script(planner=[bash("ls")])
    ran = review(world, "--json")
    assert ran.code == 1 and [each["rule"] for each in json.loads(ran.out)["findings"]] == ["setup"]


def test_neither_a_blocking_finding_nor_a_misread_change_is_lost(branch):
    world = branch()
    minor = [finding(f"Slip {number}.") for number in range(25)]
    findings = [*minor, finding("A grave fault.", blocking=True)]
    world.model.script(
        evaluator=[lambda request: approve(request, findings=findings, contract_wrong="It is a revert.")]
    )
    ran = review(world)
    assert ran.code == 1 and "A grave fault." in ran.out and "It is a revert." in ran.out
