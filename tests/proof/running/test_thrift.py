"""What a proof does not run, and what it runs side by side."""

import re

import pytest

from tests.rig import needs
from tests.rig.projects import GO, PYTEST, SHELL, rules, swap, times

SUITE = SHELL.settings["gates"]["v1"][0]


@pytest.mark.parametrize(("tests", "suites"), [(SHELL.test, 2), ({}, 1)])
def test_a_warm_cache_leaves_at_most_two_whole_runs_of_the_suite(start, tmp_path, tests, suites):
    repo, cache = start(), {"LOOPBOT_CACHE": str(tmp_path / "cache")}
    assert "nothing was run" in repo.loopbot("verify", "--warm").stdout
    assert repo.loopbot("verify", "--warm", **cache).returncode == 0
    proof = repo.commit("Clamp low", SHELL.fix, tests).proof(**cache)
    assert (
        proof["passed"]
        and sum(ran["run"] == SUITE and not ran["reused"] for ran in proof["commands"]) == suites
    )


def test_a_test_that_was_rewritten_to_fail_is_run_twice_on_the_base(start):
    stricter = {"tests/test_clamp.py": swap("== 5\n", "== 5\n    assert clamp(-1) == 0\n")}
    done = start(project=PYTEST, limits={"jobs": 1}).commit("fix: low", PYTEST.fix, stricter).verify()
    assert done.stdout.startswith("V2")
    assert times(done, "gate: ") == 3 + 4  # the suites; then once on the change, and once with a canary


@pytest.mark.long
def test_a_compiled_base_is_built_first_so_that_every_tree_can_use_its_cache(start):
    unknown = {"doc.go": "// Package clamp has a base that no other test has cached.\npackage clamp\n"}
    log = start(unknown, project=GO).commit("fix: low", GO.fix, GO.test).verify().stderr
    assert re.findall(r"gate: go test -json (\S+)", log)[0] == "./..."


@pytest.mark.parametrize(
    ("settings", "is_early"),
    [
        ({"sandbox": {"mode": "bubblewrap"}}, True),
        ({"sandbox": {"mode": "user"}}, True),
        ({"sandbox": {"mode": "bubblewrap"}, "limits": {"jobs": 1}}, False),
        ({"sandbox": {"mode": "bubblewrap", "network": True}}, False),
        ({"sandbox": {"mode": "none"}}, False),
    ],
)
@pytest.mark.long
def test_trees_run_side_by_side_only_where_they_are_kept_apart(fixed, settings, is_early):
    if settings["sandbox"]["mode"] != "none":
        needs.sandbox(settings["sandbox"]["mode"])
    # As an installer does, this writes down the tree's and the home's absolute paths.
    install = ['mkdir built; echo "test $PWD -ef . && test $HOME -ef ~" > built/same']
    gates = {"v0": ["sleep 2"], "v1": [f"sh built/same && git status -s && {SUITE}"]}
    done = fixed(install=install, install_from=["README.md"], gates=gates, **settings).verify()
    assert done.stdout.startswith("V2-verified"), done.stdout
    assert (done.stderr.index("gate: sh built/same") < done.stderr.index("V0 sleep 2")) == is_early


def test_a_tree_that_ran_alongside_judges_as_any_other(start):
    needs.sandbox()
    repo = start(sandbox={"mode": "bubblewrap"}, gates={"v0": ["sleep 1"], "v1": [SUITE]})
    broken = {"clamp.sh": swap("? 10", "? 11"), "tests/test_high.sh": "expect 15 11\n"}
    assert rules(repo.commit("fix: low", SHELL.fix, SHELL.test, broken).proof(), "holds") == [
        "changed-expectation"
    ]


def test_a_failure_ends_what_was_begun_alongside(fixed):
    needs.sandbox()
    gates = {"v0": ["sleep 1; ! test -f tests/test_low.sh"], "v1": [f"sleep 9876.7654; {SUITE}"]}
    repo = fixed(sandbox={"mode": "bubblewrap"}, gates=gates)
    assert rules(repo.proof(), "fails") == ["gate"]
    assert not repo.run("sh", "-c", "grep -ls '9876.765[4]' /proc/[0-9]*/cmdline").stdout


def test_another_toolchain_finds_no_results_in_the_cache(start, tmp_path):
    repo, tool = start(gates={"v1": [f"mytool && {SUITE}"]}), tmp_path / "bin/mytool"
    env = {"LOOPBOT_CACHE": str(tmp_path / "cache"), "PATH": f"{tool.parent}:{repo.env['PATH']}"}
    tool.parent.mkdir()
    tool.touch(0o755)
    assert "passed" in repo.loopbot("verify", "--warm", **env).stderr
    tool.write_text("exit 1\n")
    assert "exited 1" in repo.loopbot("verify", "--warm", **env).stderr


def test_another_version_behind_the_same_shim_finds_none_either(start, tmp_path):
    repo, shim, version = start(), tmp_path / "bin/ruby", tmp_path / "version"
    env = {"LOOPBOT_CACHE": str(tmp_path / "cache"), "PATH": f"{shim.parent}:{repo.env['PATH']}"}
    shim.parent.mkdir()
    shim.write_text(f"#!/bin/sh\ncat {version}\n")
    shim.chmod(0o755)

    def runs_the_gates(number):
        version.write_text(number)
        return "gate:" in repo.loopbot("verify", "--warm", **env).stderr

    assert [runs_the_gates(number) for number in ("3.3", "3.3", "3.4")] == [True, False, True]
