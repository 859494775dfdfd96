"""What one command builds, and which others may see it."""

import pytest

from tests.rig.projects import SHELL, append, rules, said

SUITE = SHELL.settings["gates"]["v1"][0]
NOTHING = {"clamp.sh": append("# nothing\n")}


def build(folder, files="clamp.sh"):
    return f"mkdir -p {folder}; for file in {files}; do cp $file {folder}; done"


@pytest.mark.parametrize("folder", ["built", "~/.cache/built"])
@pytest.mark.parametrize("is_warm", [False, True])
@pytest.mark.sampled
def test_tests_that_need_a_quick_gates_build_are_a_fault_of_the_set_up(start, tmp_path, folder, is_warm):
    cache = {"LOOPBOT_CACHE": str(tmp_path / "cache")}
    repo = start(
        {"tests/test_built.sh": f"test -f {folder}/clamp.sh\n"}, gates={"v0": [build(folder)], "v1": [SUITE]}
    )
    if is_warm:
        assert repo.loopbot("verify", "--warm", **cache).returncode == 2
    done = repo.commit("fix: low", SHELL.fix, SHELL.test).verify(**cache)
    assert done.returncode == 2 and "from `gates` to `setup`" in done.stderr


def test_what_a_quick_gate_writes_is_thrown_away(fixed):
    spoils = "echo false > clamp.sh; touch ~/planted /tmp/planted"
    gates = {"v0": [spoils], "v1": [f"test ! -e ~/planted -a ! -e /tmp/planted && {SUITE}"]}
    assert fixed(gates=gates).proof()["tier"] == "V2"


@pytest.mark.parametrize(("fix", "example", "tier"), [(NOTHING, "6 6", "V1"), (SHELL.fix, "-1 0", "V2")])
@pytest.mark.parametrize(
    "settings",
    [
        {"setup": [build("built")]},
        {"install": [build("built")]},
        {"gates": {"v1": [build("built"), SUITE]}, "focused": None},
    ],
    ids=["setup", "install", "an earlier test gate"],
)
@pytest.mark.sampled
def test_each_tree_is_built_from_its_own_source(start, fix, example, tier, settings):
    test = {"tests/test_new.sh": f". built/clamp.sh; expect {example}\n"}
    assert start(**settings).commit("fix: low", fix, test).proof()["tier"] == tier


@pytest.mark.parametrize("since", ["main", "origin/main", "HEAD~1"])
@pytest.mark.parametrize("where", ["setup", "install", "gate"])
@pytest.mark.sampled
def test_no_red_comes_of_building_only_what_git_says_has_changed(start, since, where):
    command = build("built", f"$(git diff --name-only {since} -- '*.sh' || true)")
    settings = (
        {"gates": {"v1": [f"{command}; {SUITE}"]}, "focused": None} if where == "gate" else {where: [command]}
    )
    proof = (
        start(**settings)
        .commit("fix: low", NOTHING, {"tests/test_new.sh": "test -f built/clamp.sh\n"})
        .proof()
    )
    assert proof["tier"] != "V2"


def test_a_build_of_the_changed_files_still_meets_them(start):
    repo = start(setup=["! git diff main | grep unbuildable"])
    assert repo.commit("fix: low", SHELL.fix, SHELL.test).proof()["tier"] == "V2"
    assert rules(repo.commit("fix: more", {"clamp.sh": append("# unbuildable\n")}).proof(), "fails") == [
        "setup"
    ]


def test_the_gates_run_after_a_setup_that_saw_no_difference(fixed):
    assert fixed(setup=["git diff --quiet main", "git diff --quiet HEAD~1"]).proof()["tier"] == "V2"


def test_nor_of_an_install_that_builds_from_the_tests(start):
    repo = start({"tests/cases.txt": "old\n"}, install=[build("built", "tests/cases.txt")])
    edits = {"tests/cases.txt": "new\n", "tests/test_new.sh": "grep -q new built/cases.txt\n"}
    assert rules(repo.commit("fix: low", NOTHING, edits).proof(), "holds") == ["red-green"]


@pytest.mark.parametrize(
    "settings",
    [
        {"setup": ["cp clamp.sh copy.txt"]},
        {"install": ["cp clamp.sh copy.txt"]},
        {"install": ["cp clamp.sh copy.txt"], "install_from": ["/clamp.sh"]},
        {"gates": {"v1": [f"rm copy.txt; {SUITE}"]}},
    ],
    ids=["setup", "install", "install_from", "a gate removes it"],
)
@pytest.mark.long
def test_a_tracked_file_that_is_rewritten_is_named_until_a_person_vouches_for_it(fixed, settings):
    repo = fixed({"copy.txt": SHELL.files["clamp.sh"]}, **settings)
    proof = repo.proof()
    assert (proof["tier"], [each["path"] for each in proof["findings"] if each["rule"] == "rewritten"]) == (
        "V0",
        ["copy.txt"],
    )
    assert repo.proof("--allow", "copy.txt")["tier"] == "V2"


def test_make_sees_the_same_times_with_the_old_tests_as_with_the_new(start):
    files = {"a.txt": "1\n", "made.txt": "5\n", "Makefile": "made.txt: a.txt\n\tcp a.txt made.txt\n"}
    gates = {"v1": ["make -s made.txt && sh run.sh {report} tests/test_*.sh"]}
    repo = start(files | {"tests/test_made.sh": "grep -q 5 made.txt\n"}, gates=gates)
    change = SHELL.fix | {"a.txt": "2\n", "tests/test_high.sh": append("expect -1 0\n")}
    assert repo.commit("fix: low", change).proof()["tier"] == "V2"


def test_one_that_is_written_as_it_was_committed_holds_nothing(start):
    repo = start({"copy.txt": SHELL.files["clamp.sh"]}, setup=["rm copy.txt; cp clamp.sh copy.txt"])
    copy = {"copy.txt": SHELL.fix["clamp.sh"]}
    assert repo.commit("fix: low", SHELL.fix, SHELL.test, copy).proof()["tier"] == "V2"


RENAME = 'perl -e \'rename("data", "moved") or die $!\''


@pytest.mark.parametrize(("fix", "example", "tier"), [(NOTHING, "6 6", "V1"), (SHELL.fix, "-1 0", "V2")])
def test_a_test_may_rename_a_folder_as_in_any_checkout(start, fix, example, tier):
    test = {"tests/test_new.sh": f"{RENAME} && expect {example}\n"}
    proof = start({"data/a": ""}).commit("fix: low", fix, test).proof("--allow", "data/a")
    assert (proof["tier"], said(proof, "flaky")) == (tier, "")


def test_and_so_may_setup(fixed):
    assert fixed({"data/a": ""}, setup=[RENAME + "; mv moved data"]).proof()["tier"] == "V2"
