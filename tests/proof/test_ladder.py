"""What each rung makes of a change that falls short."""

import pytest

from tests.rig.projects import PYTEST, SHELL, append, rules, swap, times

V1 = SHELL.settings["gates"]["v1"]
BREAK = {"clamp.sh": swap("$1 > 10 ? 10", "$1 < 0 ? 0")}  # mends the lower bound and drops the upper


def messages(proof):
    return "\n".join(finding["message"] for finding in proof["findings"])


def test_a_broken_test_fails_the_change_with_its_output(start):
    done = start().commit("fix: all tests pass", BREAK, SHELL.test).verify()
    assert done.returncode == 1
    assert done.stdout.startswith("Not verified")
    assert "tests/test_high.sh failed" in done.stdout and "clamp 15: expected 10" in done.stdout


def test_the_first_failure_stops_the_climb(fixed):
    proof = fixed(gates={"v0": ["false", "true"], "v1": V1}).proof()
    assert (proof["passed"], proof["tier"]) == (False, None)
    assert [ran["run"] for ran in proof["commands"]] == ["false"]


@pytest.mark.parametrize(("gate", "tier"), [("true", "V2"), ("false", None)])
def test_v2_needs_its_own_gates(fixed, gate, tier):
    assert fixed(gates={"v1": V1, "v2": [gate]}).proof()["tier"] == tier


@pytest.mark.parametrize(
    ("test", "why"),
    [({"tests/test_more.sh": "expect 6 6\n"}, "pass on the base too"), ({}, "adds or edits no test")],
)
def test_with_nothing_red_v2_is_pending(start, test, why):
    done = start().commit("fix: low", SHELL.fix, test).verify()
    assert done.returncode == 0
    assert done.stdout.startswith("V1-verified, V2 pending") and why in done.stdout


@pytest.mark.parametrize(
    ("subject", "edit", "required"),
    [
        ("docs: say more", {"README.md": append("More.\n")}, "V0"),
        ("refactor: tidy", {"clamp.sh": append("# tidy\n")}, "V1"),
        ("Feat(api): more", {"README.md": append("More.\n")}, "V2"),
    ],
)
def test_the_required_tier_follows_the_subject_and_the_files(start, subject, edit, required):
    assert start().commit(subject, edit).proof()["required"] == required


def test_require_queues_steps_for_a_person(fixed):
    proof = fixed(require={"clamp.*": "V3", "firmware/**": "V1"}).proof()
    assert (proof["tier"], proof["pending"]) == ("V2", ["V3"])
    assert proof["human_checks"] == ["Try the change to clamp.sh by hand."]


def test_require_leaves_other_paths_alone(fixed):
    assert fixed(require={"firmware/**": "V3"}).proof()["required"] == "V2"


@pytest.mark.parametrize("content", [None, "expect 15 15\n"], ids=["deleted", "edited"])
def test_a_changed_expectation_is_named_and_holds_v2_whatever_the_subject(start, content):
    proof = start().commit("chore: tidy", BREAK, SHELL.test, {"tests/test_high.sh": content}).proof()
    assert (proof["tier"], proof["pending"]) == ("V1", ["V2"])
    assert proof["changed_expectations"] == ["tests/test_high.sh"]


def test_a_new_test_cannot_cover_for_an_old_one(start):
    covers = {"tests/test_a.sh": "echo 'expect() { :; }' >> clamp.sh\n"}
    proof = start().commit("fix: low", BREAK, covers).proof()
    assert rules(proof, "fails") == ["old-tests"]
    assert "tests/test_high.sh fails on the new code" in messages(proof)


def test_the_gates_never_see_an_ignored_or_uncommitted_file(start):
    repo = start({"clamp.sh": append("[ ! -f local_fix ] || . ./local_fix\n")})
    repo.commit("fix: low", SHELL.test, {"local_fix": SHELL.fix["clamp.sh"](SHELL.files["clamp.sh"])})
    repo.write(SHELL.fix)
    done = repo.verify()
    assert done.returncode == 1 and "clamp -1: expected 0" in done.stdout
    assert "Uncommitted work is not part of the proof." in done.stderr


def test_the_bases_settings_judge(start):
    repo = start(gates={"v0": ["test ! -f litter"], "v1": V1})
    proof = repo.commit("chore: drop a gate", {".loop/config.yml": "gates: {}\n", "litter": "x\n"}).proof()
    assert (rules(proof, "fails"), rules(proof, "holds")) == (["gate"], ["protected"])


def test_a_missing_plugin_is_not_red(start):
    """The plugin arrives with the change, so on the base the runner cannot start."""
    repo = start(project=PYTEST, focused=PYTEST.settings["focused"] + " -p extra")
    passes_anyway = {"tests/test_clamp.py": append("\n\ndef test_six():\n    assert clamp(6) == 6\n")}
    proof = repo.commit("fix: low", {"extra.py": ""}, passes_anyway).proof()
    assert (proof["tier"], proof["red_green"]) == ("V1", None)


def test_where_focused_runs_no_test_the_whole_suite_speaks(fixed):
    proof = fixed(focused="sh run.sh {report}").proof()
    assert (proof["tier"], proof["red_green"]["tests"]) == ("V2", ["tests/test_low.sh"])


@pytest.mark.parametrize("gates", [[], ["sh run.sh {report}"]], ids=["no gate", "no test"])
def test_v1_needs_a_test_to_run(fixed, gates):
    proof = fixed(gates={"v0": ["true"], "v1": gates}).proof()
    assert (proof["tier"], rules(proof, "holds")) == ("V0", ["no-tests", "not-in-suite"])


def test_a_missing_command_is_not_red(start):
    repo = start(focused="./helper && sh run.sh {report} {tests}")
    repo.write({"helper": "#!/bin/sh\n"})
    (repo.folder / "helper").chmod(0o755)
    proof = repo.commit("fix: low", {"tests/test_more.sh": "expect 6 6\n"}).proof("--allow", "helper")
    assert (proof["tier"], proof["red_green"]) == ("V1", None)


def test_a_failed_setup_fails_the_change(fixed):
    proof = fixed(setup=["echo no such package; false"]).proof()
    assert rules(proof, "fails") == ["setup"] and "no such package" in messages(proof)


def test_a_new_flaky_test_is_reported_and_held(start, pipe):
    pipe.feed(*["fail", "pass"] * 50)
    every_other_run = {"tests/test_luck.sh": f"read turn < {pipe}; [ $turn = pass ]\n"}
    done = (
        start(sandbox=pipe.in_sight, limits={"jobs": 1})
        .commit("fix: low", SHELL.fix, SHELL.test, every_other_run)
        .verify()
    )
    assert done.stdout.startswith("V0-verified, V1 and V2 pending"), done.stdout
    assert "is flaky here and was not on the base" in done.stdout


def test_a_gate_that_is_listed_twice_runs_once_on_a_tree(fixed):
    done = fixed(gates={"v1": [*V1, *V1], "v2": V1}).verify()
    assert (
        done.stdout.startswith("V2") and times(done, f"gate: {V1[0]}") == 3
    )  # the change, the base, the old tests


def test_a_gate_has_a_shell_to_name_as_in_any_job(fixed):
    gates = SHELL.settings["gates"] | {"v0": ['"$(printenv SHELL)" -c true']}
    assert fixed(gates=gates).proof()["tier"] == "V2"
