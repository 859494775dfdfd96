"""The hook is a guest among other hooks."""

import json
import shutil

import pytest
import yaml

from loopbot.system.shipped import shipped
from tests.hook.clone import SECRET, settings
from tests.rig import needs


@pytest.mark.parametrize("folder", [".git/hooks", ".githooks"])
def test_an_earlier_hook_gets_the_same_call_can_refuse_and_is_restored(unhooked, tmp_path, folder):
    clone = unhooked
    if folder == ".githooks":
        clone.git("config", "core.hooksPath", folder)
    hook = clone.script(f"{folder}/pre-push", '{ echo "$@"; cat; } > ../seen; test ! -e ../veto')
    original = hook.read_bytes()
    clone.commit({"a": ""})
    clone.pushed("--dry-run", "main", "main:other")
    alone = (tmp_path / "seen").read_text()
    (tmp_path / "seen").unlink()

    for _ in range(2):
        assert "earlier hook runs first" in clone.loopbot("hook", "install").stdout
    assert "passed V0" in clone.pushed("main", "main:other")
    assert (tmp_path / "seen").read_text() == alone
    clone.commit({"b": ""})
    (tmp_path / "veto").touch()
    clone.refused()

    assert ("back at" if folder == ".git/hooks" else "Removed") in clone.loopbot("hook", "uninstall").stdout
    assert hook.read_bytes() == original and not list(tmp_path.rglob("*before-loopbot"))
    clone.refused()


def test_a_dispatcher_still_finds_its_work_by_its_own_path(unhooked):
    clone = unhooked
    clone.git("config", "core.hooksPath", ".tool/_")
    clone.script(".tool/_/pre-push", '. "$(dirname "$0")/dispatch"')
    clone.write({".tool/_/dispatch": 'sh "$(dirname "$(dirname "$0")")/$(basename "$0")"\n'})
    clone.write({".tool/_/.gitignore": "*\n"})
    clone.commit({".tool/pre-push": "echo the team says no; exit 1\n"})
    clone.loopbot("hook", "install")
    assert "the team says no" in clone.refused()
    assert clone.git("status", "--porcelain") == ""


def test_a_linked_hook_is_not_written_through(unhooked):
    target = unhooked.script("scripts/check", "echo linked hook; exit 1")
    hook = unhooked.root / ".git/hooks/pre-push"
    hook.symlink_to("../../scripts/check")
    unhooked.loopbot("hook", "install")
    assert "linked hook" in unhooked.refused("main:other")
    unhooked.loopbot("hook", "uninstall")
    assert hook.resolve() == target and "linked hook" in target.read_text()


def test_a_disabled_hook_stays_disabled(unhooked):
    unhooked.script(".git/hooks/pre-push", "exit 1").chmod(0o644)
    unhooked.loopbot("hook", "install")
    assert "passed V0" in unhooked.pushed("main:other")


def test_no_other_hook_is_ever_lost(unhooked):
    unhooked.script(".git/hooks/pre-push", "echo first")
    unhooked.loopbot("hook", "install")
    second = unhooked.script(".git/hooks/pre-push", "echo second")
    assert "Nothing was changed" in unhooked.loopbot("hook", "uninstall").stdout
    done = unhooked.loopbot("hook", "install")
    assert done.returncode == 2 and "Merge the two" in done.stdout
    assert "second" in second.read_text()
    assert "first" in (unhooked.root / ".git/hooks.before-loopbot/pre-push").read_text()


def test_installing_from_a_linked_worktree_covers_the_whole_repository(unhooked, tmp_path):
    unhooked.git("worktree", "add", tmp_path / "linked")
    linked = type(unhooked)(tmp_path / "linked")
    linked.loopbot("hook", "install")
    unhooked.commit({"broken": ""})
    unhooked.refused()
    assert "Removed" in linked.loopbot("hook", "uninstall").stdout
    unhooked.pushed()


def test_hooks_that_are_switched_off(unhooked):
    unhooked.git("config", "core.hooksPath", "/dev/null")
    done = unhooked.loopbot("hook", "install")
    assert done.returncode == 2 and "core.hooksPath" in done.stdout


def test_the_installed_hook_needs_no_path_and_imports_nothing_from_the_repository(clone):
    clone.env["PATH"] = "/usr/bin:/bin"
    clone.commit({"click.py": "raise SystemExit('shadowed')\n"})
    assert "passed V0" in clone.pushed()


def test_the_shipped_script_works_when_copied(unhooked):
    shutil.copy(shipped("hooks") / "pre-push", unhooked.root / ".git/hooks")
    unhooked.commit({"broken": ""})
    assert "failed V0" in unhooked.refused()


@pytest.fixture
def pre_commit(empty, tmp_path):
    """Sets pre-commit up with these hooks."""
    program = needs.program("pre-commit")
    empty.env["PRE_COMMIT_HOME"] = str(tmp_path / "pre-commit")

    def install(hooks):
        config = json.dumps({"repos": [{"repo": "local", "hooks": hooks}]})
        empty.write({".pre-commit-config.yaml": config + "\n"})
        empty.git("add", ".pre-commit-config.yaml")
        assert empty.run(program, "install", "-t", "pre-push").returncode == 0

    return install


def test_under_pre_commit(empty, pre_commit):
    pre_commit(yaml.safe_load((shipped("hooks").parent / ".pre-commit-hooks.yaml").read_text()))
    empty.commit({".loop/config.yml": settings("test ! -e broken")})
    empty.git("switch", "-c", "leak")
    empty.commit({"a.py": SECRET})
    empty.commit({"a.py": None})
    empty.git("switch", "main")
    assert "secret: a.py" in empty.refused("leak")  # with the root commit, so pre-commit names no range
    assert "Passed" in empty.pushed("main")
    assert "secret: a.py" in empty.refused("leak")
    empty.commit({"broken": ""})
    assert "exited 1" in empty.refused()


def test_beside_pre_commit_whichever_was_installed_last(empty, pre_commit):
    theirs = [{"id": "theirs", "name": "theirs", "entry": "true", "language": "system"}]
    pre_commit(theirs)
    empty.loopbot("hook", "install")
    for name in ("one", "two"):
        empty.commit({".loop/config.yml": settings("true"), name: ""})
        said = empty.pushed()
        assert said.count("theirs...") == 1 and said.count("passed V0") == 1
        pre_commit(theirs)
    assert empty.loopbot("hook", "install").returncode == 0
    empty.commit({"three": ""})
    assert empty.pushed().count("passed V0") == 1

    pre_commit(theirs)
    assert "Removed" in empty.loopbot("hook", "uninstall").stdout
    empty.commit({"four": ""})
    said = empty.pushed()
    assert said.count("theirs...") == 1 and "V0" not in said
