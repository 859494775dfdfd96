"""The evaluator's checks, findings and veto, survivors in a run, and feedback as criteria."""

import pytest

from loopbot.proof import evaluator_checks
from tests.rig import needs
from tests.rig.model import Fault, call
from tests.rig.projects import MUTANTS
from tests.rig.world import approve, bash, finish, make, restate

HAS_ALPHA, NO_ALPHA = "grep -q ok src/alpha.txt", "[ ! -e src/alpha.txt ]"
ONE_ATTEMPT = {"attempts": 1}


@pytest.fixture
def world(open_world):
    return open_world("local")


def verdict(*findings, **rulings):
    """Passes all, but for what `_1={…}` and its like say of a criterion."""

    def answer(request):
        given = approve(request)["input"]["criteria"]
        criteria = [each | rulings.get(f"_{each['number']}", {}) for each in given]
        return call("verdict", criteria=criteria, findings=list(findings))

    return answer


def finding(text, check="", blocking=False):
    return {"text": text, "blocking": blocking, "check": check}


def unfolded(world):
    return world.site.pulls()[0].body.partition("<details>")[0]


def test_checked_criteria_are_counted_apart_and_each_check_has_a_clean_tree(world):
    spoils = {"check": f"{HAS_ALPHA} && rm src/alpha.txt"}
    world.start("alpha").model.script(
        evaluator=[bash("rm src/alpha.txt"), verdict(_1=spoils, _2={"check": HAS_ALPHA})]
    )
    assert world.run()["tier"] == "V2"
    assert "Criteria: 2 checked by a command, 1 on the model's word." in unfolded(world)
    assert "Its check fails on `main`, and passes here." in world.site.pulls()[0].body


def test_the_evaluator_can_run_the_base_beside_the_change(world):
    world.start("alpha").model.script(
        evaluator=[bash("touch mine"), call("on_both", command="ls src mine"), bash("ls mine")]
    )
    world.run()
    both, own = (request.results[0] for request in world.model.asked("evaluator")[2:4])
    base, change = both.split("On the change")
    assert "alpha.txt" in change and "alpha.txt" not in base and "old.txt" in base
    assert "On the base, as a check, it fails" in base and own.strip() == "mine"


def test_a_check_at_fault_can_be_mended_once(world):
    world.start("alpha").model.script(
        evaluator=[verdict(_2={"check": "echo typo; false"}), verdict(_2={"check": HAS_ALPHA})]
    )
    assert world.run()["tier"] == "V2" and len(world.model.asked("builder")) == 2
    assert "1 check failed and then had to be rewritten" in unfolded(world)
    assert "Criterion 2: its check fails on the change.\ntypo" in world.model.asked("evaluator")[1].results[0]


@pytest.mark.parametrize("second", [{"check": NO_ALPHA}, {}], ids=["insists", "drops the check"])
def test_a_criterion_whose_check_fails_has_failed_whatever_the_model_says(world, second):
    world.start("alpha", limits=ONE_ATTEMPT).model.script(
        evaluator=[verdict(_2={"check": NO_ALPHA}), verdict(_2=second)]
    )
    assert "The evaluator failed: src/alpha.txt says ok" in world.run(code=1)["detail"]
    assert not world.site.pulls()


def test_findings_are_unfolded_and_say_whether_they_were_proven(world, monkeypatch, pipe):
    pipe.feed("false", "true")
    monkeypatch.setattr(evaluator_checks, "LEAST_SECONDS", 1)
    findings = {
        "a hunch": ("", "**Not proven.** It has no check."),
        "alpha appears": (NO_ALPHA, "**Proven regression.** Its check passes on `main`, and fails here."),
        "both": ("false", "**Not proven.** Its check fails here and on `main`, so it proves nothing."),
        "neither": ("true", "**Not proven.** Its check passes here and on `main`, so it proves nothing."),
        "only words": (
            f"{NO_ALPHA} || {{ echo Could not resolve host; false; }}",
            "**Proven regression.** Its check passes on `main`, and fails here.",
        ),
        "flaky": (
            f"{NO_ALPHA} || {{ read next < {pipe}; $next; }}",
            "**Not proven.** Its check is flaky, so it proves nothing.",
        ),
        "hangs": (
            f"{NO_ALPHA} || sleep 99",
            "**Not proven.** Its check does not finish, so it proves nothing.",
        ),
        "floods": (
            f"{NO_ALPHA} || yes",
            "**Not proven.** Its check floods its output, so it proves nothing.",
        ),
        "online": (
            "echo Could not resolve host; false",
            "**Not proven.** Its check fails here and on `main`, so it proves nothing.",
        ),
    }
    world.start("alpha", sandbox=pipe.in_sight).model.script(
        evaluator=[verdict(*(finding(text, check) for text, (check, _) in findings.items()))]
    )
    assert world.run()["tier"] == "V2"
    shown = [line for line in unfolded(world).splitlines() if "The model says" in line]
    assert shown[0].endswith("alpha appears")
    assert set(shown) == {f"- {said} The model says: {text}" for text, (_, said) in findings.items()}


def test_a_criterions_check_that_proves_nothing_is_shown_so(world):
    floods = verdict(_1={"check": "yes"})
    world.start("alpha").model.script(evaluator=[floods, floods])
    world.run()
    assert "Criteria: 3 on the model's word (a check proves nothing)." in unfolded(world)


def test_a_check_is_offline_even_where_gates_are_not(world):
    needs.sandbox()
    port = world.model.env["ANTHROPIC_BASE_URL"].rpartition(":")[2]
    reach = f"(exec 3<>/dev/tcp/127.0.0.1/{port}) && echo reached"
    world.start("alpha", sandbox={"mode": "bubblewrap", "network": True})
    world.model.script(evaluator=[bash(reach), call("on_both", command=reach)])
    world.run()
    own, check = (request.results[0] for request in world.model.asked("evaluator")[1:3])
    assert own.strip() == "reached" and "the change alike, as a check, it fails" in check


@pytest.mark.parametrize(
    "veto",
    [
        verdict(finding("an aside"), _2={"passed": False, "evidence": "no full stop"}),
        verdict(finding("an aside"), finding("no full stop", blocking=True)),
    ],
    ids=["a criterion", "a blocking finding"],
)
def test_a_veto_is_mended_in_place(world, veto):
    mend = [bash("cat src/alpha.txt; echo . >> src/alpha.txt"), finish()]
    world.start("alpha", limits=ONE_ATTEMPT).model.script(builder=[make(), finish(), *mend], evaluator=[veto])
    assert world.run()["tier"] == "V2"
    objection, seen = (request.results[0] for request in world.model.asked("builder")[2:4])
    assert "no full stop" in objection and "an aside" in objection and seen.strip() == "ok"
    last, since = (
        world.model.asked("evaluator")[1].brief.split("# The last verdict")[1].split("# What changed")
    )
    assert "no full stop" in last and "\n ok\n+.\n" in since and "test_alpha" not in since
    assert world.read("src/alpha.txt", world.site.pulls()[0].branch) == "ok\n."


def test_after_a_second_veto_the_next_builder_is_told_of_the_reset_and_what_was_found_is_kept(world):
    veto = verdict(_1={"passed": False})
    first = finish(hazards=["Saving wipes the file"], proposals=["Mend a typo"])
    builder = [
        make(),
        first,
        bash("echo . >> src/alpha.txt"),
        finish(),
        make(),
        finish(proposals=["Rename it"]),
    ]
    world.start("alpha").model.script(builder=builder, evaluator=[veto, veto])
    world.run()
    assert "The tree was reset" in world.model.asked("builder")[4].brief
    assert "- Saving wipes the file" in unfolded(world) and "typo" not in unfolded(world)
    proposed = world.read(".loop/BACKLOG.md", world.site.pulls()[0].branch)
    assert 0 < proposed.index("Saving wipes") < proposed.index("Mend a typo") < proposed.index("Rename it")


def test_what_was_found_is_told_when_the_item_is_stuck(world):
    builder = [bash("echo no > src/old.txt"), finish(hazards=["Saving wipes the file"]), finish()]
    world.start("alpha", limits=ONE_ATTEMPT).model.script(builder=builder)
    world.run(code=1)
    assert "- Saving wipes the file" in world.bot_said(world.site.issues()[0].ref)[-1]


def test_a_proven_regression_stands_until_its_check_passes(world):
    blocking = verdict(finding("alpha appears", NO_ALPHA, blocking=True))
    builder = [make(), finish(), bash("echo . >> src/alpha.txt"), finish()]
    world.start("alpha", limits=ONE_ATTEMPT).model.script(builder=builder, evaluator=[blocking, verdict()])
    assert "regression, proven: alpha appears" in world.run(code=1)["detail"]


@pytest.mark.parametrize(
    "again", [finding("alpha appears"), finding("alpha appears", "true")], ids=["no check", "another"]
)
@pytest.mark.long
def test_a_regression_that_the_pull_request_shows_stays_proven_in_a_later_round(world, again):
    world.start("alpha").model.script(evaluator=[verdict(finding("alpha appears", NO_ALPHA)), verdict(again)])
    world.run()
    world.site.say("operator", world.site.pulls()[0].ref, "One more line.")
    world.run()
    assert unfolded(world).count("alpha appears") == unfolded(world).count("Proven regression") == 1


@pytest.mark.parametrize("role", ["builder", "evaluator"])
@pytest.mark.long
def test_an_interrupted_run_does_not_forget_the_veto(world, role):
    blocking = verdict(finding("alpha appears", NO_ALPHA, blocking=True))
    mend = [bash("echo . >> src/alpha.txt"), finish()] if role == "evaluator" else []
    world.start("alpha").model.script(builder=[make(), finish(), *mend], evaluator=[blocking])
    world.model.script(**{role: [Fault(401, "authentication_error")]})
    world.loopbot("run")
    assert not world.events("attemptfailed")
    world.model.script(
        builder=[finish(), finish(), Fault(401, "authentication_error")][role == "evaluator" :]
    )
    world.loopbot("run")
    assert "regression, proven: alpha appears" in world.events("attemptfailed")[0]["evidence"]


def test_a_regression_outlives_a_failed_attempt_and_a_check_that_floods(world):
    check = f"! grep -q loud src/alpha.txt || yes; {NO_ALPHA}"
    builder = [make(), finish(), bash("echo loud >> src/alpha.txt"), finish(), make(), finish(), finish()]
    world.start("alpha", limits={"attempts": 2})
    world.model.script(builder=builder, evaluator=[verdict(finding("alpha appears", check, blocking=True))])
    assert "regression, proven: alpha appears" in world.run(code=1)["detail"]


def test_a_proven_regression_is_not_pushed_to_the_default_branch(world):
    world.start("alpha", deliver="push").model.script(evaluator=[verdict(finding("alpha appears", NO_ALPHA))])
    assert world.run()["branch"] != "main" and "Proven regression" in unfolded(world)


def test_an_outside_builder_that_crashes_on_the_survivors_costs_nothing(world):
    first = f"{make()['input']['command']}; echo extra > src/extra.txt; echo Adds alpha."
    command = f"if [ -e src/alpha.txt ]; then echo Overloaded; false; else {first}; fi"
    world.start("alpha", limits=MUTANTS, builder={"command": command}).run()
    assert "> Adds alpha." in unfolded(world) and "Overloaded" not in world.site.pulls()[0].body


def test_an_assertion_that_quotes_a_network_error_still_fails(world):
    fails = verdict(_1={"check": "echo AssertionError: expected ENOTFOUND; false"})
    world.start("alpha", limits=ONE_ATTEMPT).model.script(evaluator=[fails, fails])
    assert world.run(code=1)["outcome"] == "stuck"


def test_a_veto_that_is_argued_away_is_shown_with_the_argument(world):
    builder = [make(), finish(), finish(reply="The loss is intended.")]
    world.start("alpha").model.script(
        builder=builder,
        evaluator=[
            verdict(finding("data loss", blocking=True), _1={"passed": False, "evidence": "it is empty"})
        ],
    )
    world.run()
    assert "The model says: data loss" in unfolded(world) and "> The loss is intended." in unfolded(world)
    assert "it is empty (of the criterion “src/alpha.txt exists”" in unfolded(world)


def test_no_finding_is_lost_to_a_mended_check_or_to_their_number(world):
    first = verdict(*(finding(f"hunch {n}") for n in range(20)), _1={"check": "false"})
    second = verdict(finding("alpha appears", NO_ALPHA), _1={"check": HAS_ALPHA})
    world.start("alpha").model.script(evaluator=[first, second])
    world.run()
    assert all(each in unfolded(world) for each in ("alpha appears", "hunch 0", "And 1 more"))


def test_a_builder_that_shrugs_at_a_veto_does_not_close_the_task(world):
    builder = [make(), finish(), call("close_item", reason="It is fine.")]
    world.start("alpha", limits=ONE_ATTEMPT).model.script(
        builder=builder, evaluator=[verdict(_1={"passed": False})]
    )
    assert world.run(code=1)["outcome"] == "stuck"


def test_trying_the_guards_uses_up_no_chance(world):
    tries = [bash("touch stray"), call("try_guards"), bash("rm stray"), make(), call("try_guards")]
    fails = [bash("echo no > src/old.txt"), finish(), bash("echo ok > src/old.txt"), finish()]
    world.start("alpha", limits=ONE_ATTEMPT).model.script(builder=tries + fails)
    assert world.run()["tier"] == "V2"
    asked = world.model.asked("builder")
    assert asked[2].results[0].startswith("scope: stray") and asked[5].results[0].startswith(
        "The guards pass"
    )


@pytest.mark.parametrize(
    ("answer", "left"),
    [
        ([bash("rm src/extra.txt"), finish()], 0),
        ([finish()], 1),
        ([bash("echo no > src/old.txt"), finish()], 1),
        ([call("close_item", reason="They are harmless.")], 1),
    ],
    ids=["drops the code", "leaves it", "breaks a test", "shrugs"],
)
@pytest.mark.sampled
def test_the_builder_gets_the_survivors_once_and_they_cost_no_tier(world, answer, left):
    builder = [make(), bash("echo extra > src/extra.txt"), finish(), *answer]
    world.start("alpha", limits=MUTANTS | ONE_ATTEMPT).model.script(builder=builder)
    receipt = world.run()
    assert "- src/extra.txt:1 " in world.model.asked("builder")[3].results[0]
    assert (receipt["tier"], receipt["mutants"]["caught"], len(receipt["mutants"]["survived"])) == (
        "V2",
        1,
        left,
    )
    assert ("- `src/extra.txt:1` " in unfolded(world)) == bool(left)
    assert len(world.model.asked("builder")) == len(builder)


def test_a_person_lifts_the_hold_of_a_pinned_survivor(world):
    builder = [make(), bash("echo extra > src/extra.txt"), finish(), finish()]
    world.start("alpha", limits=MUTANTS, pinned=["src/"]).model.script(builder=builder)
    assert world.run()["tier"] == "V1" and "`/loop verified`" in unfolded(world)
    world.site.say("operator", world.site.pulls()[0].ref, "/loop verified")
    assert world.run()["tier"] == "V2"


@pytest.fixture
def reviewed(world):
    world.start("alpha", limits=ONE_ATTEMPT).run()
    world.site.say(
        "operator", world.site.pulls()[0].ref, "Please make it say OK too, loudly. Why a text file?"
    )
    answer = finish(summary="It shouts.", reply="A text file is simplest.")
    world.model.script(builder=[bash("echo OK >> src/alpha.txt"), answer])
    return world


def test_feedback_is_a_criterion_and_can_supersede_one(reviewed):
    world, overruled = reviewed, {"superseded_by": "make it say OK too"}
    world.model.script(evaluator=[verdict(_2=overruled)])
    world.run()
    brief, (pull,) = world.model.asked("evaluator")[-1].brief, world.site.pulls()
    assert (
        "4. Feedback from operator is acted on or answered: Please make it" in brief
        and "is simplest" in brief
    )
    assert "Criteria: 3 on the model's word, 1 superseded." in unfolded(world)
    assert (
        "**Superseded:** src/alpha.txt says ok  \n  @operator said: “Please make it say OK too, loudly. Why a text file?”"
        in unfolded(world)
    )
    assert pull.body.count("src/alpha.txt says ok") == 1 and "simplest" not in pull.body
    assert "The builder replies:\n\n> A text file is simplest." in world.bot_said(pull.ref)[-1]

    world.site.say("operator", pull.ref, "One more line.")
    world.run()
    assert "Criteria: 4 on the model's word, 1 superseded." in unfolded(world)


@pytest.mark.parametrize(
    "rulings",
    [
        {"_2": {"superseded_by": "it need not say ok"}},
        {"_2": {"superseded_by": "it"}},
        {"_4": {"superseded_by": "say OK too"}},
    ],
    ids=["never said", "one word", "by itself"],
)
@pytest.mark.sampled
def test_only_an_operators_own_words_supersede(reviewed, rulings):
    reviewed.model.script(
        evaluator=[verdict(**rulings)] * 2, builder=[finish(reply="A text file is simplest.")]
    )
    assert "No operator said the words" in reviewed.run(code=1)["detail"]


def test_the_pull_request_answers_a_reviewers_questions_in_order(world):
    criteria = ["`a < b` gives `x  y`", "`a < b` gives `x y`", "``a`|b`` keeps __init__ and 2*3*4"]
    planner = [restate(criteria=criteria, decisions=["Lower case, not upper."], context="Look in src.")]
    builder = [make(), bash("echo extra > src/extra.txt"), finish(), finish()]
    world.start("alpha", limits=MUTANTS)
    world.model.script(
        planner=planner, builder=builder, evaluator=[verdict(finding("alpha appears", NO_ALPHA))]
    )
    world.run()
    body = world.site.pulls()[0].body
    marks = ["**V2-verified**", "Lower case, not upper.", "alpha appears", "src/extra.txt:1", "<details>"]
    assert sorted(marks, key=body.index) == marks
    assert [body.count(each) for each in (*criteria[:2], r"``a`|b`` keeps \_\_init\_\_ and 2\*3\*4")] == [
        1,
        1,
        1,
    ]
    assert "Look in src." in world.model.asked("builder")[0].brief
    shown = world.loopbot("status", "add-alpha").out
    assert all(each in shown for each in criteria) and not any(
        tag in shown for tag in ("<details", "</", "&lt;")
    )


def test_a_clean_fix_is_short_and_gives_the_true_count_and_the_first_failure(world):
    tests = "for n in $(seq 40); do echo 'echo no alpha; grep -q ok src/alpha.txt' > tests/test_$n.sh; done"
    world.start("alpha").model.script(builder=[bash(f"echo ok > src/alpha.txt; {tests}"), finish()])
    world.run()
    body = world.site.pulls()[0].body
    assert "In all, 40 tests went from red to green." in unfolded(world) and "(and 37 more)" in body
    assert len(unfolded(world).splitlines()) <= 12 and body.count("####") == 1 and len(body.splitlines()) < 80


def test_a_repair_of_a_lint_gate_says_what_went_from_red_to_green(world):
    gates = {"v0": ["[ ! -e src/lint.txt ]"], "v1": ["sh run.sh {report} tests/test_*.sh"]}
    world.start("alpha", gates=gates).break_it({"src/lint.txt": "x\n"})
    plan = restate(kind="fix", scope=["src/lint.txt"])
    world.model.script(planner=[plan], builder=[bash("rm src/lint.txt"), finish()], evaluator=[approve])
    world.run()
    assert "- The gate `[ ! -e src/lint.txt ]` exited non-zero on `main`, and passes here." in unfolded(world)
    assert "a test that fails" not in world.site.pulls()[0].body


def test_every_role_is_told_its_limits(world):
    world.start("alpha", limits={"gate_minutes": 7}).run()
    for request in world.model.requests:
        prompt = request.body["system"][0]["text"]
        assert "40,000 bytes" in prompt and "after 7 minutes" in prompt and 'commands under "Gates"' in prompt
