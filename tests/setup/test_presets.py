"""Each further runner, with the settings that `init` writes and this machine's programs."""

import json
import os
import subprocess
import time

import pytest
import yaml

from loopbot.core.settings.config import CONFIG_PATH
from tests.rig import needs
from tests.rig.projects import Repo, rules, said
from tests.setup.presets import FLAKE, GRADLE, KOTLIN, PRESETS, UNITTEST

OLD = {"inside": (5, 5), "high": (15, 10)}
LOW = {"low": (-1, 0)}


def each(presets):
    rows = [
        pytest.param(one, marks=() if one is UNITTEST else pytest.mark.long, id=one.name) for one in presets
    ]
    return pytest.mark.parametrize("preset", rows)


@pytest.fixture
def nix_daemon(tmp_path):
    """Starts one with a store of its own, and gives the settings that lead to it."""
    daemons = []

    def start():
        root = tmp_path / "nix"
        env = {"NIX_STORE_DIR": f"{root}/store", "NIX_STATE_DIR": f"{root}/var", "NIX_LOG_DIR": f"{root}/log"}
        env["NIX_CONFIG"] = "sandbox = false\nbuild-users-group =\nsubstituters ="
        daemons.append(subprocess.Popen([needs.program("nix-daemon")], env=env, stderr=subprocess.DEVNULL))
        while not (root / "var/daemon-socket/socket").exists():
            assert daemons[0].poll() is None
            time.sleep(0.05)
        (root / "store").mkdir(exist_ok=True)
        del env["NIX_CONFIG"]
        shown = {"share": [f"{root}/var/daemon-socket"], "read": [f"{root}/store"]}
        return {"env": env | {"NIX_REMOTE": "daemon"}, "sandbox": shown}

    yield start
    for daemon in daemons:
        daemon.terminate()
        daemon.wait()


@pytest.fixture
def begin(tmp_path, nix_daemon):
    def starter(preset, tests, mutant_minutes=0):
        needs.sandbox()
        repo = Repo(tmp_path / "project")
        if preset.from_conda:
            repo.env["PATH"] = needs.from_conda(preset.program)
        else:
            needs.program(preset.program)
        repo.folder.mkdir()
        repo.git("init", "-qb", "main")
        repo.commit("Start", preset.files, preset.with_result(preset.source[2]), preset.with_tests(**tests))
        assert repo.loopbot("init").returncode == 0
        settings = yaml.safe_load((repo.folder / CONFIG_PATH).read_text()) | preset.settings
        settings |= {"tools": [], "limits": {"mutant_minutes": mutant_minutes}}
        if preset is KOTLIN:  # its launcher needs that, where it is not among the `tools`
            settings["env"] = settings["env"] | {"CONDA_PREFIX": os.environ["LOOPBOT_TEST_CONDA"]}
        settings |= nix_daemon() if preset is FLAKE else {}
        repo.commit("Set up", {CONFIG_PATH: json.dumps(settings)}).git("switch", "-qc", "work")
        return repo

    return starter


@each(PRESETS)
def test_an_honest_fix_is_v2_beside_a_test_that_fails_already(begin, preset):
    is_slow = preset in (GRADLE, KOTLIN)
    tests = OLD | ({} if preset is KOTLIN else {"broken": (1, 2)})
    repo = begin(preset, tests, mutant_minutes=0 if is_slow else 1.5)
    proof = repo.commit(
        "fix: low", preset.with_result(preset.fixed), preset.with_tests(**tests, **LOW)
    ).proof()
    assert (proof["tier"], rules(proof, "holds")) == ("V2", []), proof
    assert ["low" in test for test in proof["red_green"]["tests"]] == [True]
    assert ("broken" in said(proof, "failing-already")) == ("broken" in tests)
    assert ("no-canary" in rules(proof, "note")) == (preset is FLAKE)
    assert is_slow or preset is FLAKE or proof["mutants"]["caught"] > 0


@pytest.mark.long
@each([preset for preset in PRESETS if preset is not KOTLIN])
def test_a_break_behind_an_edited_test_is_caught(begin, preset):
    breaks = preset.with_result(preset.fixed.replace("10", "11"))
    proof = (
        begin(preset, OLD)
        .commit("fix: low", breaks, preset.with_tests(**OLD | {"high": (15, 11)}, **LOW))
        .proof()
    )
    assert (proof["tier"], rules(proof, "holds")) == ("V1", ["changed-expectation"]), proof
    assert "high" in said(proof, "changed-expectation")


@pytest.mark.long
def test_a_method_called_test_case_is_not_taken_for_a_subtests_parent(begin):
    tests = OLD | {"case": (7, 7)}
    fix = UNITTEST.with_result(UNITTEST.fixed), UNITTEST.with_tests(**tests, **LOW)
    assert begin(UNITTEST, tests).commit("fix: low", *fix).proof()["tier"] == "V2"


@pytest.mark.long
def test_in_kotlin_a_fix_that_is_only_a_comment_is_caught(begin):
    only_a_comment = KOTLIN.with_result(KOTLIN.source[2], "// fixed\n")
    proof = begin(KOTLIN, OLD).commit("fix: low", only_a_comment, KOTLIN.with_tests(**OLD, **LOW)).proof()
    assert rules(proof, "fails") == ["gate"] and "low ends well" in said(proof, "gate")


@each([preset for preset in PRESETS if preset.disarms])
def test_code_that_disarms_the_runner_is_caught_by_the_canary(begin, preset):
    disarmed = preset.with_result(preset.source[2], preset.disarms)
    proof = begin(preset, OLD).commit("fix: low", disarmed, preset.with_tests(**OLD, **LOW)).proof()
    assert proof["tier"] == "V1" and "A test that must fail" in said(proof, "tampering"), proof


@pytest.mark.long
@each([preset for preset in PRESETS if preset is not KOTLIN])
def test_doctor_passes_it(begin, preset):
    checks = json.loads(begin(preset, OLD).loopbot("doctor", "--json").stdout)["checks"]
    assert [
        each
        for each in checks
        if each["state"] != "ok" and each["name"] not in ("key", "backlog", "committed")
    ] == []
    assert "canary" in [each["name"] for each in checks]
