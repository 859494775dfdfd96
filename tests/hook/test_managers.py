"""The hook beside a shared hooks folder, and beside the tools that write hooks."""

import json
import shutil
from pathlib import Path

import pytest

from loopbot.check.hook.folders import HooksFolder
from tests.hook.clone import Clone, settings
from tests.rig import needs


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def hook_line(clone):
    said = clone.loopbot("doctor", "--json").stdout
    checks = json.loads(said[said.index("{") :])["checks"]  # after its progress
    return next((check for check in checks if check["name"] == "hook"), None)


def is_checked_once(clone):
    return clone.pushed("--dry-run", "HEAD:refs/heads/probe").count("passed V0") == 1


@pytest.fixture
def home(unhooked, tmp_path):
    """A home of the test's own, whose hooks log their calls."""
    home = Clone(tmp_path / "home")
    for name in ("pre-commit", "commit-msg", "post-checkout"):
        home.script(f"hooks/{name}", f'echo "{name} $#" >> ~/../log')
    home.script("hooks/pre-push", '. "$(dirname "$0")/lib"')
    home.write({"hooks/lib": 'echo "pre-push $1 $(cat)" >> ~/../log\n'})
    home.write({"gitconfig": "[core]\nhooksPath = ~/hooks\n"})
    unhooked.env |= {"HOME": str(home.root), "GIT_CONFIG_GLOBAL": str(home.root / "gitconfig")}
    return home


@pytest.mark.parametrize("scope", ["global", "system", "included", "local", "worktree"])
def test_a_shared_folder_is_left_alone_and_its_hooks_still_run(unhooked, home, tmp_path, scope):
    clone, log = unhooked, tmp_path / "log"
    if scope != "global":
        (home.root / "gitconfig").rename(home.root / "other")
        home.write({"gitconfig": "[include]\npath = other\n" if scope == "included" else ""})
    if scope == "system":
        clone.env |= {"GIT_CONFIG_SYSTEM": str(home.root / "other"), "GIT_CONFIG_NOSYSTEM": "0"}
    if scope in ("local", "worktree"):
        clone.git("config", "extensions.worktreeConfig", "true")
        clone.git("config", f"--{scope}", "core.hooksPath", "~/hooks")
    before, own = contents(home.root), clone.git("config", "--list", "--show-origin")

    for _ in range(2):
        assert "this repository only" in clone.loopbot("hook", "install").stdout
    assert contents(home.root) == before
    head = clone.commit({"a": ""})
    clone.git("switch", "-c", "topic")
    assert "passed V0" in clone.pushed("topic")
    pushed = f"pre-push origin refs/heads/topic {head} refs/heads/topic {'0' * 40}"
    assert log.read_text().splitlines() == ["pre-commit 0", "commit-msg 1", "post-checkout 3", pushed]

    (tmp_path / "second").mkdir()
    other = Clone.create(tmp_path / "second")
    other.env = clone.env
    other.commit({".loop/config.yml": settings("false")})
    assert "loopbot" not in other.pushed().replace(str(tmp_path), "")

    assert "Removed" in clone.loopbot("hook", "uninstall").stdout
    assert contents(home.root) == before and clone.git("config", "--list", "--show-origin") == own
    assert not list(clone.root.glob(".git/loopbot*"))


def test_a_global_hook_that_comes_later_can_refuse(unhooked, home):
    unhooked.loopbot("hook", "install")
    home.script("hooks/prepare-commit-msg", "echo not today; exit 1")
    assert "not today" in unhooked.run("git", "commit", "--allow-empty", "-m", "x").stdout
    home.script("hooks/pre-push", "echo nor this; exit 1")
    assert "nor this" in unhooked.refused("main:other")


def test_a_linked_worktree_is_covered_and_a_move_costs_none_of_the_users_hooks(unhooked, home, tmp_path):
    clone = Clone(unhooked.root.rename(tmp_path / "odd [name]*"))
    linked, moved = Clone(tmp_path / "linked"), Clone(tmp_path / "moved")
    clone.env = linked.env = moved.env = unhooked.env
    clone.loopbot("hook", "install")
    clone.git("worktree", "add", linked.root)
    assert is_checked_once(clone) and is_checked_once(linked)
    clone.root.rename(moved.root)
    (tmp_path / "log").unlink()
    moved.commit({"a": ""})
    assert "pre-commit" in (tmp_path / "log").read_text()
    assert hook_line(moved)["state"] == "warning"
    moved.loopbot("hook", "install")
    assert is_checked_once(moved) and "odd" not in moved.git("config", "--local", "--list")


def test_a_hooks_folder_that_is_a_link_to_a_shared_one(unhooked, home):
    home.write({"gitconfig": ""})
    shutil.rmtree(unhooked.root / ".git/hooks")
    (unhooked.root / ".git/hooks").symlink_to(home.root / "hooks")
    before = contents(home.root)
    unhooked.loopbot("hook", "install")
    assert is_checked_once(unhooked) and contents(home.root) == before


@pytest.mark.parametrize("installed_again", [False, True])
def test_a_hook_in_a_shared_folder_is_reported_and_can_be_removed(unhooked, home, installed_again):
    before = contents(home.root)
    HooksFolder(home.root / "hooks").install()
    if installed_again:
        assert "checks every repository" in unhooked.loopbot("hook", "install").stdout
    else:
        assert "checks every repository" in hook_line(unhooked)["detail"]
    assert "back at" in unhooked.loopbot("hook", "uninstall").stdout
    for folder in home.root.glob(".*/"):  # of a version manager that `doctor` asked
        shutil.rmtree(folder)
    assert contents(home.root) == before and "V0" not in unhooked.pushed("main:other")


def test_what_another_tool_wrote_in_loopbots_folder_is_not_lost(unhooked, home):
    unhooked.loopbot("hook", "install")
    theirs = unhooked.script(".git/loopbot-hooks/pre-commit", "echo theirs")
    assert "Another tool" in unhooked.loopbot("hook", "install").stdout
    unhooked.loopbot("hook", "uninstall")
    assert "theirs" in theirs.read_text()


def from_npm(name):
    needs.program("node")
    package = needs.npm_package(name) or needs.missing(f"needs {name} from npm")
    return Path(package.parent, ".bin", name)


@pytest.fixture
def husky(unhooked, tmp_path):
    """Adopts husky. The function that this returns runs `prepare`."""
    program = from_npm("husky")
    unhooked.env |= {"HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}

    def adopt(folder=".husky"):
        scripts = json.dumps({"scripts": {"prepare": f"husky {folder}"}}) + "\n"
        own = '{ echo "$1"; cat; } > ../seen\ntest ! -e ../veto\n'
        unhooked.commit({str(Path(folder).with_name("package.json")): scripts, f"{folder}/pre-push": own})
        return lambda: unhooked.run(program, folder).check_returncode()

    return adopt


@pytest.mark.parametrize(
    ("folder", "ran_before"), [(".husky", True), (".husky", False), ("web/.husky", False)]
)
def test_huskys_prepare_leaves_the_hook_in_place(unhooked, husky, tmp_path, folder, ran_before):
    clone, prepare = unhooked, husky(folder)
    if ran_before:
        prepare()
    clone.loopbot("hook", "install")
    prepare()
    head = clone.git("rev-parse", "HEAD")
    assert clone.pushed("main:other").count("passed V0") == 1
    assert (tmp_path / "seen").read_text() == f"origin\nrefs/heads/main {head} refs/heads/other {'0' * 40}\n"
    assert clone.git("status", "--porcelain") == ""
    (tmp_path / "veto").touch()
    assert "husky - pre-push script failed" in clone.refused()
    clone.loopbot("hook", "uninstall")
    assert clone.git("config", "core.hooksPath") == f"{folder}/_"
    assert "husky - pre-push script failed" in clone.refused()


def test_husky_adopted_later_is_foretold_and_found_out(unhooked, husky):
    assert hook_line(unhooked) is None
    assert "husky" in unhooked.loopbot("hook", "install").stdout.splitlines()[-1]
    prepare = husky()
    prepare()
    assert "hook install" in hook_line(unhooked)["remedy"]
    unhooked.loopbot("hook", "install")
    prepare()
    assert is_checked_once(unhooked) and hook_line(unhooked)["state"] == "ok"


def test_a_hook_in_huskys_folder_moves_out_of_it(unhooked, husky):
    husky()()
    HooksFolder(unhooked.root / ".husky/_").install()
    unhooked.loopbot("hook", "install")
    assert is_checked_once(unhooked) and not list(unhooked.root.glob(".husky/*before-loopbot"))


def test_lefthook_displaces_the_hook_unless_it_runs_it_itself(unhooked):
    clone, lefthook = unhooked, from_npm("lefthook")
    jobs = {"theirs": {"run": "echo their job ran"}}
    clone.commit({"lefthook.yml": json.dumps({"pre-push": {"commands": jobs}}) + "\n"})
    assert "use_stdin" in clone.loopbot("hook", "install").stdout
    for _ in range(2):
        clone.run(lefthook, "install").check_returncode()
        assert hook_line(clone)["state"] == "warning"
        clone.loopbot("hook", "install")
        said = clone.pushed("--dry-run", "main")
        assert said.count("their job ran") == said.count("passed V0") == 1

    clone.loopbot("hook", "uninstall")
    jobs = {"loopbot": {"run": "loopbot hook pre-push {1}", "use_stdin": True}}
    clone.write({"lefthook-local.yml": json.dumps({"pre-push": {"commands": jobs}})})
    clone.run(lefthook, "install").check_returncode()
    clone.commit({"broken": ""})
    assert "failed V0" in clone.refused()
