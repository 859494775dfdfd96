"""The gates judge the pushed tips, not the working tree."""

import re

import pytest

from tests.hook.clone import SECRET, Clone, settings

CONFIG = ".loop/config.yml"


def test_a_failure_shows_the_output_and_a_command_that_reruns_it(clone):
    clone.commit({CONFIG: settings("echo line $((6 * 7)) is wrong; exit 3")})
    said = clone.refused()
    assert "exited 3" in said and "line 42 is wrong" in said and "--no-verify" in said
    again = clone.run("sh", "-c", re.search("Run it again: (.*)", said)[1])
    assert again.returncode == 1 and "line 42 is wrong" in again.stdout


def test_a_clean_head_is_checked_in_place_with_the_users_environment(clone):
    clone.env |= {"COLOUR": "teal", "GIT_AUTHOR_NAME": "me"}
    gate = 'echo "$PWD $COLOUR $GIT_AUTHOR_NAME" > ../seen && touch {report}'
    clone.commit({CONFIG: settings(gate, setup=["false"])})
    assert "passed V0" in clone.pushed()
    assert (clone.root.parent / "seen").read_text() == f"{clone.root} teal me\n"


@pytest.mark.parametrize("hidden", [False, True])
def test_an_uncommitted_fix_does_not_count(clone, hidden):
    clone.commit({CONFIG: settings("grep -q fixed app.py")})
    clone.write({"app.py": "fixed\n"})
    if hidden:
        clone.git("update-index", "--assume-unchanged", "app.py")
    assert "exited 1" in clone.refused()


def test_a_file_that_was_never_added_does_not_count(clone):
    clone.git("config", "status.showUntrackedFiles", "no")
    clone.commit({CONFIG: settings("test -e new.py")})
    clone.write({"new.py": ""})
    assert "exited 1" in clone.refused()


def test_uncommitted_damage_is_left_alone_and_setup_prepares_a_temporary_tree(clone, tmp_path):
    clone.commit({CONFIG: settings("test ! -e broken", "test -e ready", setup=["touch ready"])})
    clone.script(".git/hooks/post-checkout", "exit 1")
    clone.write({"broken": SECRET})
    (tmp_path / "temp").mkdir()
    clone.env["TMPDIR"] = str(tmp_path / "temp")
    assert "temporary tree" in clone.pushed()
    assert clone.git("status", "--porcelain") == "?? broken"
    assert len(clone.git("worktree", "list").splitlines()) == 1
    assert not list((tmp_path / "temp").iterdir())


def test_each_tip_of_one_push_is_checked(clone):
    clone.git("push", "--no-verify", "origin", "main:old")
    clone.commit({"broken": ""})
    clone.git("tag", "-a", "v1", "-m", "One")
    clone.commit({"broken": None})
    said = clone.refused("main", ":old", "v1")
    assert "main at" in said and "passed V0" in said and re.search(r"v1 at \w+ failed", said)
    assert "failed V0" in clone.refused("HEAD~1:refs/heads/earlier")
    clone.pushed("main", ":old")


def test_with_no_commit_to_push_nothing_runs(clone):
    clone.git("tag", "blob", "HEAD:app.py")
    clone.git("push", "--no-verify", "origin", "main:old")
    clone.commit({"broken": ""})
    for ref in (":old", "blob", "HEAD~1:main"):
        assert "loopbot" not in clone.pushed(ref).replace(str(clone.root.parent), "")


def test_a_forced_push_over_commits_that_were_never_fetched(clone, tmp_path):
    clone.git("clone", tmp_path / "remote.git", tmp_path / "other")
    other = Clone(tmp_path / "other")
    other.commit({"theirs": ""})
    other.pushed()
    clone.commit({"ours": ""})
    assert "passed V0" in clone.pushed("+main")


def test_a_gate_that_runs_git_init_leaves_a_linked_worktrees_repository_alone(clone, tmp_path):
    clone.git("worktree", "add", "-b", "topic", tmp_path / "linked")
    linked = Clone(tmp_path / "linked")
    linked.commit({CONFIG: settings("mkdir ../fresh && cd ../fresh && git init -q && test -d .git")})
    assert "passed V0" in linked.pushed()
    assert clone.git("config", "core.bare") == "false"


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        (settings("sleep 60", limits={"gate_minutes": 0.002}), "`limits.gate_minutes`"),
        (settings("true", setup=["exit 4"]), "setup: `exit 4` exited 4"),
        (settings("false | cat"), "exited 1"),
        ("gatez: {}\n", "Did you mean `gates`?"),
    ],
)
def test_what_stops_a_gate_is_named(clone, config, complaint):
    clone.commit({CONFIG: config})
    clone.write({"untracked": ""})
    assert complaint in clone.refused()


@pytest.mark.parametrize(
    ("args", "stdin", "complaint"),
    [
        (["--head", "nowhere"], "", "nowhere names no commit"),
        (["origin", "url"], "nonsense\n", "Line 1 of the input is not"),
        (["origin", "url"], f"a {'1' * 40} b {'0' * 40}\n", "which is not here"),
    ],
)
def test_bad_input(unhooked, args, stdin, complaint):
    done = unhooked.loopbot("hook", "pre-push", *args, stdin=stdin)
    assert done.returncode == 2 and complaint in done.stdout


def test_only_the_packages_that_a_push_affects_are_checked(clone):
    gate = {"v0": ['echo "$MODE ${PWD##*/}" >> ../../seen']}
    packages = {"core": {"gates": gate}, "web": {"gates": gate, "needs": ["core"]}, "cli": {"gates": gate}}
    files = {f"{name}/a.py": "" for name in packages}
    clone.commit(files | {CONFIG: settings(packages=packages, env={"MODE": "test"})})
    clone.pushed()
    (clone.root.parent / "seen").unlink()
    clone.commit({"core/a.py": "A = 1\n"})
    clone.pushed()
    assert (clone.root.parent / "seen").read_text() == "test core\ntest web\n"
