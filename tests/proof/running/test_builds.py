"""A `v0` gate that builds what the tests use, wherever it puts that."""

import pytest

from loopbot.proof.placeholders import names_the_base
from tests.rig import needs
from tests.rig.projects import PYTEST, SHELL, append, rules, swap

SUITE, FOCUSED = SHELL.settings["gates"]["v1"][0], SHELL.settings["focused"]
NOTHING = {"clamp.sh": append("# nothing\n")}
UNSEEN = "~/.cache/built"  # taken for a cache


def building(folder, files="clamp.sh"):
    return {"v0": [f"mkdir -p {folder}; cp {files} {folder}"], "v1": [SUITE]}


@pytest.mark.parametrize(("fix", "example", "tier"), [(NOTHING, "6 6", "V1"), (SHELL.fix, "-1 0", "V2")])
@pytest.mark.parametrize(
    ("folder", "files", "mode"),
    [
        (UNSEEN, "clamp.sh", "bubblewrap"),
        ("built", "{files}", "none"),
        ("built", "clamp.sh", "bubblewrap"),
    ],
)
def test_a_new_test_is_not_red_for_lack_of_the_build(start, fix, example, tier, folder, files, mode):
    if mode != "none":
        needs.sandbox()
    repo = start(gates=building(folder, files), sandbox={"mode": mode})
    test = {"tests/test_new.sh": f". {folder}/clamp.sh; expect {example}\n"}
    assert repo.commit("fix: low", fix, test).proof()["tier"] == tier


@pytest.mark.parametrize("tests", [{}, {"tests/test_new.sh": "expect 6 6\n"}], ids=["alone", "with a test"])
@pytest.mark.parametrize("folder", ["built", ".cache"])
def test_nor_is_an_old_one(start, folder, tests):
    repo = start({"tests/test_built.sh": f"test -f {folder}/clamp.sh\n"}, gates=building(folder))
    proof = repo.commit("fix: low", NOTHING, tests).proof()
    assert (proof["tier"], rules(proof, "holds")) == ("V1", ["red-green"])
    assert not {"failing-already", "flaky"} & {*rules(proof, "note")}


@pytest.mark.parametrize("folder", ["~/built", "~/.local/bin", "target/debug", UNSEEN])
def test_the_old_tests_do_not_get_the_bases_build_from_the_cache(start, tmp_path, folder):
    cache, test = {"LOOPBOT_CACHE": str(tmp_path / "cache")}, f". {folder}/clamp.sh; expect 15 10\n"
    gates = building(folder)
    gates["v0"] += ["mkdir -p target; touch target/CACHEDIR.TAG"]
    repo = start({"tests/test_high.sh": test}, gates=gates)
    assert repo.loopbot("verify", "--warm", **cache).returncode == 0
    broken = {"clamp.sh": swap("? 10", "? 11"), "tests/test_high.sh": swap("15 10", "15 11")}
    assert rules(repo.commit("fix: high", broken).proof(**cache), "holds") == ["changed-expectation"]


def test_a_build_of_the_changed_files_is_not_given_one_that_the_base_lacks(start):
    build = "mkdir -p built; for file in {files}; do cp $file built || exit 1; done"
    edits = {"added.sh": "# nothing\n", "tests/test_new.sh": ". built/clamp.sh; expect 6 6\n"}
    repo = start(gates={"v0": [build], "v1": [SUITE]})
    assert repo.commit("fix: low", NOTHING, edits).proof()["tier"] == "V1"


def test_a_build_gets_what_an_earlier_gate_put_in_a_cache(start):
    steps = [*building(".cache")["v0"], *building("built", ".cache/clamp.sh")["v0"]]
    repo = start({"tests/test_built.sh": "test -f built/clamp.sh\n"}, gates={"v0": steps, "v1": [SUITE]})
    proof = repo.commit("fix: low", SHELL.fix, SHELL.test).proof()
    assert proof["tier"] == "V2" and "failing-already" not in rules(proof, "note")


def test_a_focused_that_lacks_the_suites_build_does_not_hide_why_nothing_was_red(start):
    repo = start(gates={"v1": [f"cp clamp.sh built.sh; {SUITE}"]}, focused=f"test -f built.sh && {FOCUSED}")
    proof = repo.commit("fix: low", NOTHING, {"tests/test_new.sh": "expect 6 6\n"}).proof()
    (hold,) = [each for each in proof["findings"] if each["rule"] == "red-green"]
    assert "pass on the base too" in hold["message"]


def test_a_flake_is_not_taken_for_a_missing_build(start, tmp_path):
    mark = tmp_path / "has-failed"
    once = f"test -f tests/test_low.sh || grep -q '< 0' clamp.sh || test -f {mark} || ! touch {mark}\n"
    repo = start({"tests/test_once.sh": once}, gates={"v0": ["true"], "v1": [SUITE]})
    commands = repo.commit("fix: low", SHELL.fix, SHELL.test).proof()["commands"]
    assert [ran["ok"] for ran in commands if ran["on"] == "base"] == [False]


def test_a_linter_runs_again_only_where_a_red_is_sought(fixed):
    lint = (
        "touch .eslintcache; mkdir -p .ruff_cache target/debug/deps; touch .ruff_cache/a target/debug/deps/a"
    )
    done = fixed(gates={"v0": [lint], "v1": [SUITE]}).verify()
    assert done.stdout.startswith("V2") and done.stderr.count("gate: touch") == 2


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_build_that_is_current_on_both_sides_still_runs_on_a_mix_of_them(start, tmp_path, jobs):
    needs.sandbox()
    cache = {"LOOPBOT_CACHE": str(tmp_path / "cache")}
    gates = {"v0": ["cmp -s tests/cases.txt cases.gen || cp tests/cases.txt cases.gen"], "v1": [SUITE]}
    files = {"tests/cases.txt": "old\n", "cases.gen": "old\n"}
    repo = start(files, gates=gates, sandbox={"mode": "bubblewrap"}, limits={"jobs": jobs})
    assert repo.loopbot("verify", "--warm", **cache).returncode == 0
    edits = dict.fromkeys(files, "old\nnew\n") | {"tests/test_new.sh": "grep -q new cases.gen\n"}
    assert repo.commit("fix: low", NOTHING, edits).proof(**cache)["tier"] == "V1"


NEEDS_THE_BUILD = "import pathlib\n\n\ndef test_built():\n    assert pathlib.Path('{}/lib.py').read_text()\n"
IDLE_TEST = {"tests/test_built.py": append("\n\ndef test_idle():\n    assert True\n")}
COMMENT, CHANGED = {"lib.py": append("# nothing\n")}, "$(git diff --name-only {base})"


def building_from(changed, folder):
    build = f"mkdir -p {folder}; for file in {changed}; do case $file in lib*) cp $file {folder}/lib.py;; esac; done"
    return PYTEST.settings["gates"] | {"v0": [build]}


@pytest.mark.parametrize(
    ("changed", "folder", "edits"),
    [
        ("{files}", "built", COMMENT),
        ("{files}", ".cache", COMMENT),
        ("{files}", "built", {"lib2.py": "LOW = 1\n"} | IDLE_TEST),
        (CHANGED, "built", COMMENT),
        (CHANGED, "built", COMMENT | IDLE_TEST),
        ("$(git diff --name-only origin/main)", "built", COMMENT),
        ("$(git diff main --name-only)", "built", COMMENT | IDLE_TEST),
    ],
)
def test_no_red_comes_of_a_build_that_had_fewer_changed_files(start, changed, folder, edits):
    files = {"lib.py": "LOW = 1\n", "tests/test_built.py": NEEDS_THE_BUILD.format(folder)}
    repo = start(files, project=PYTEST, gates=building_from(changed, folder))
    proof = repo.commit("fix: low", edits).proof()
    assert (proof["tier"], rules(proof, "holds")) == ("V1", ["red-green"])


BUNDLE = "mkdir -p built; git diff --name-only {base} -- lib.py | xargs -r cat > built/lib.py"
USES_THE_BUNDLE = "def test_low():\n    from built import lib\n\n    assert lib.LOW == 1\n"


@pytest.mark.parametrize("setup", [[], ["mkdir -p built; cp lib.py built"]], ids=["alone", "over setup's"])
@pytest.mark.parametrize("is_new", [True, False])
def test_nor_of_one_that_is_there_but_empty(start, setup, is_new):
    test = {"tests/test_lib.py": USES_THE_BUNDLE}
    files = {"lib.py": "LOW = 1\n"} | ({} if is_new else test)
    repo = start(files, project=PYTEST, setup=setup, gates=PYTEST.settings["gates"] | {"v0": [BUNDLE]})
    proof = repo.commit("fix: low", COMMENT, test).proof()
    assert (proof["tier"], rules(proof, "holds")) == ("V1", ["red-green"])


@pytest.mark.parametrize(("fix", "example", "tier"), [(NOTHING, "6 6", "V1"), (SHELL.fix, "-1 0", "V2")])
def test_the_same_holds_for_a_command_with_no_report(start, fix, example, tier):
    bundle = "git diff --name-only {base} -- clamp.sh | xargs -r cat > built.sh"
    gates = {"v0": [bundle], "v1": [SUITE.replace("{report}", "/dev/null")]}
    repo = start(
        setup=["cp clamp.sh built.sh"], gates=gates, focused=FOCUSED.replace("{report}", "/dev/null")
    )
    test = {"tests/test_new.sh": f"test -s built.sh || exit 1; expect {example}\n"}
    assert repo.commit("fix: low", fix, test).proof()["tier"] == tier


@pytest.mark.parametrize("changed", ["{files}", CHANGED])
@pytest.mark.parametrize("is_new", [True, False])
def test_but_a_red_that_owes_nothing_to_such_a_gate_stands(start, changed, is_new):
    test = {"tests/test_lib.py": "import lib\n\n\ndef test_low():\n    assert lib.LOW == 0\n"}
    files = {"lib.py": "LOW = 1\n"} | ({} if is_new else test)
    repo = start(files, project=PYTEST, gates=building_from(changed, "built"))
    assert repo.commit("fix: low", {"lib.py": "LOW = 0\n"}, test).proof()["tier"] == "V2"


@pytest.mark.parametrize("changed", ["{files}", CHANGED])
def test_also_where_an_earlier_suite_gate_is_the_build(start, changed):
    gates = {
        "v0": [f"ls {changed}"],
        "v1": ["mkdir -p built; cp lib.py built", *PYTEST.settings["gates"]["v1"]],
    }
    repo = start({"lib.py": "LOW = 0\n", "tests/test_lib.py": USES_THE_BUNDLE}, project=PYTEST, gates=gates)
    assert repo.commit("fix: low", {"lib.py": "LOW = 1\n"}).proof()["tier"] == "V2"


@pytest.mark.parametrize(
    ("command", "does"),
    [
        ("lint --since {base}", True),
        ("git diff --name-only origin/main...HEAD | xargs lint", True),
        ("lint $(git diff --name-only 'main')", True),
        ("make generate && git diff --exit-code main.go main/", False),
        ("git status && make main", False),
        ("echo ${base}", False),
    ],
)
def test_which_commands_name_the_base(command, does):
    assert names_the_base(command, "main") == does
