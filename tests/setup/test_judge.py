"""`doctor` is hard to fool."""

import pytest

from tests.rig import needs
from tests.rig.projects import PYTEST, PYTHON, rules, said
from tests.setup import weak
from tests.setup.weak import FILES, NEEDS_A_DATABASE, SUITE, WEAK


@pytest.mark.sampled
@pytest.mark.parametrize("name", WEAK)
def test_weak_settings_are_refused(start, troubles, name):
    needs.program("node")
    files, settings, check, words = WEAK[name]
    found = troubles(start(FILES, files, focused=None, **settings))[check]
    assert found["state"] == "failed"
    assert words in found["detail"]


@pytest.mark.parametrize("option", ["", pytest.param(" -x", marks=pytest.mark.long)])
def test_sound_settings_pass(start, troubles, option):
    assert troubles(start(FILES, gates={"v1": [SUITE + option]})) == {}


@pytest.mark.long
def test_a_few_files_that_no_gate_runs_are_listed_and_those_for_docker_named(start, troubles):
    apart = {"tests/slow/test_box.py": "import testcontainers\n" + weak.source_of_tests("box", 1)}
    found = troubles(start(FILES, apart, gates={"v1": [f"{SUITE} --ignore tests/slow"]}))
    assert [(name, each["state"]) for name, each in found.items()] == [("test files", "warning")]
    assert "1 of 3 test files: tests/slow/test_box.py (needs Docker)" in found["test files"]["detail"]


@pytest.mark.long
def test_a_person_can_say_that_tests_fail_and_that_a_part_is_not_loopbots(start, troubles):
    swift = {f"ios/View{n}.swift": "" for n in range(5)}
    repo = start(FILES, NEEDS_A_DATABASE, swift, quarantine=["*test_db*"], protected=["ios/"])
    assert troubles(repo) == {}


@pytest.mark.long
def test_a_main_language_that_loopbot_does_not_know_needs_a_gate_too(start, troubles):
    found = troubles(start({f"ios/View{n}.swift": "" for n in range(5)}))["source"]
    assert (found["state"], found["detail"]) == ("failed", "no gate reads the Swift source (5 files)")


@pytest.mark.long
def test_failures_are_shown_before_they_are_run_again_and_docker_is_named(start):
    failing = {
        "tests/test_box.py": weak.source_of_tests("box", 1, "raise OSError('docker: command not found')")
    }
    log = start(FILES, failing).loopbot("doctor").stderr
    said_at = log.index(
        "1 test failed, and will be run again: for want of Docker, tests.test_box::test_box_0"
    )
    assert log[:said_at].count("] gate: ") == 1


@pytest.mark.long
def test_too_many_failures_are_not_excused_in_a_proof(start):
    repo = start(FILES, NEEDS_A_DATABASE)
    repo.git("switch", "-q", "work")
    proof = repo.commit("fix: low", PYTEST.fix, PYTEST.test).proof()
    assert (proof["tier"], rules(proof, "holds")) == ("V0", ["unexcused"])
    assert "4 of 13 tests fail already" in said(proof, "unexcused")


@pytest.mark.parametrize(
    "install", [[], pytest.param(["git config --global user.name Own"], marks=pytest.mark.long)]
)
def test_tests_can_commit_and_what_install_tells_git_is_kept(start, troubles, install):
    commits = "git init -q /tmp/r && git -C /tmp/r commit -q --allow-empty -m a"
    as_whom = f"[ $(git config user.name) = {'Own' if install else 'loopbot'} ]"
    gates = {"v0": [f"{commits} && {as_whom}"], "v1": [f"{PYTHON} -c 0"]}
    assert "v0" not in troubles(start(install=install, gates=gates, focused=None))


@pytest.mark.long
def test_a_focused_command_that_runs_everything_is_noticed(start, troubles):
    found = troubles(start(FILES, focused=f"{SUITE} tests {{tests}}"))
    assert list(found) == ["focused"] and "runs the whole suite" in found["focused"]["detail"]


@pytest.mark.long
def test_a_stray_script_does_not_speak_for_an_installed_package(start, troubles):
    package = {f"src/shop/{name}.py": "" for name in ("__init__", "cart", "till", "tax")}
    found = troubles(start(package))["source"]
    assert found["detail"].startswith("no test loads the Python in src/, which has 4 of")


@pytest.mark.long
def test_scripts_that_deploy_it_need_no_gate(start, troubles):
    assert troubles(start({"deploy/up.sh": "true\n", "docker/entry.sh": "true\n"})) == {}


@pytest.mark.long
def test_a_further_gate_need_be_no_suite_but_is_named_if_it_notices_nothing(start, troubles):
    parses = f"{PYTHON} -c 'import ast; ast.parse(open(\"clamp.py\").read())'"
    found = troubles(start(gates={"v1": [SUITE], "v2": [parses, "grep -q pyc .gitignore"]}))
    assert [(each["state"], each["detail"]) for each in found.values()] == [
        ("warning", "`grep -q pyc .gitignore` passes when all the code is rubbish")
    ]
