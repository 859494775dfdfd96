"""What `init` sees of a team's ways."""

import json

import pytest

from loopbot.core.settings.config import CommitSettings

MAKE = {"Makefile": "test:\n\ttrue\n"}
SIGNED_OFF = "\n\nSigned-off-by: Ann <ann@example.invalid>"
BOT = "dependabot[bot] <support@example.invalid>"
TASKS = "# Tasks\n\n- [ ] 1. Add alpha\n"
TASK_MASTER = {
    "master": {"tasks": [{"id": 1, "title": "Add alpha", "status": "pending", "dependencies": []}]}
}
BACKLOG_MD = "---\nid: task-1\ntitle: Add alpha\nstatus: To Do\n---\n\n## Description\n\nDo it.\n"


def test_a_teams_ways_are_set_and_explained(folder):
    folder.commit(MAKE | {".github/PULL_REQUEST_TEMPLATE.md": "## Why\n"})
    folder.log([f"SHOP-{number}: Mend it{SIGNED_OFF}" for number in range(11)], signed=True)
    folder.log(["chore(deps): bump"] * 60, author=BOT)
    said = folder.init("--forge", "gitea")
    config = folder.config
    assert config.commit == CommitSettings(signoff=True, subject="plain")
    assert config.pull_request.template == ".github/PULL_REQUEST_TEMPLATE.md"
    assert (config.forge, config.bookkeeping) == ("gitea", "separate")
    assert "Set `commit.signoff: true`: 11 of the last 12 commits by people are signed off." in said
    assert "LOOPBOT_SIGNING_KEY" in said


@pytest.mark.parametrize(
    ("messages", "how"),
    [
        ([f"Start{SIGNED_OFF}"] * 3, {"signed": True}),
        ([f"Bump{SIGNED_OFF}"] * 20, {"author": BOT, "signed": True}),
        (
            ["fix(a)!: mend", f"Mend{SIGNED_OFF}"] * 10,
            {"committer": "Forge <x@example.invalid>", "signed": True},
        ),
    ],
    ids=["too little history", "a bot's", "mixed, and signed by the forge"],
)
def test_what_is_not_clear_is_left_at_its_default(folder, messages, how):
    folder.commit(MAKE).log(messages, **how)
    said = folder.init()
    assert "Set `" not in said and "SIGNING_KEY" not in said
    assert (folder.config.commit, folder.config.bookkeeping) == (CommitSettings(), "commit")


def test_the_projects_stated_rules_outrank_its_history(folder):
    folder.commit(MAKE | {".github/dco.yml": "", "commitlint.config.js": ""}).log(["Mend it"] * 20)
    assert ".github/dco.yml asks for a sign-off" in folder.init()
    assert folder.config.commit == CommitSettings(signoff=True)


@pytest.mark.parametrize(("later_on_main", "is_noted"), [(1, True), (9, False)])
def test_a_develop_branch_is_noted_while_it_takes_the_merges(folder, later_on_main, is_noted):
    folder.commit(MAKE).git("branch", "develop")
    folder.log(["Merge pull request #1 from a/b", "fix: mend (#2)", "fix: more (#3)"], "develop")
    folder.log(["fix: other (#4)"] * later_on_main)
    assert ("add `base: develop`" in folder.init()) == is_noted
    assert not folder.config.base


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("path", "text", "setting"),
    [
        (".kiro/specs/cart/tasks.md", TASKS, ".kiro/specs/*/tasks.md"),
        ("specs/001-cart/tasks.md", "- [ ] T001 Add alpha\n", "specs/*/tasks.md"),
        ("openspec/changes/cart/tasks.md", TASKS, "openspec/changes/*/tasks.md"),
        (".taskmaster/tasks/tasks.json", json.dumps(TASK_MASTER), ".taskmaster/tasks/tasks.json"),
        ("backlog/tasks/task-1 - Add-alpha.md", BACKLOG_MD, "backlog/tasks"),
    ],
)
def test_an_agents_task_files_are_the_backlog(folder, path, text, setting):
    folder.commit(MAKE | {path: text})
    assert f"Set `backlog: {setting}`: it has 1 task, 1 ready." in folder.init()
    assert "Add alpha" in folder.loopbot("backlog", "next").out
    assert not (folder.checkout / ".loop/BACKLOG.md").exists()


def test_of_several_the_one_in_use_is_taken_and_the_others_are_named(folder):
    done = {".kiro/specs/old/tasks.md": "- [x] 1. Done\n"}
    ignored = {".gitignore": "/specs\n", "specs/a/tasks.md": TASKS}
    folder.commit(MAKE | done | ignored | {"openspec/changes/cart/tasks.md": TASKS})
    said = folder.init()
    assert folder.config.backlog == "openspec/changes/*/tasks.md"
    assert "also tasks in .kiro/specs/*/tasks.md (1 task, 0 ready)" in said
    assert "specs/*/tasks.md is not used as the backlog: git ignores it" in said


def test_doctor_asks_for_the_forge_that_init_was_told(folder, doctor):
    folder.commit(MAKE | {".github/workflows/ci.yml": ""})
    folder.git("remote", "add", "origin", "http://127.0.0.1:1/acme/project")
    folder.init("--forge", "gitea")
    folder.write({".loop/config.yml": folder.read(".loop/config.yml") + "sandbox: {mode: none}\n"})
    assert "so gitea was not asked" in doctor(folder)["forge"]["detail"]
    assert "Put `forge: github` in .loop/config.yml" in folder.init("--forge", "github")


def test_a_forge_that_was_only_guessed_is_not_written(folder):
    folder.commit(MAKE | {".github/workflows/ci.yml": ""}).init()
    assert (folder.config.forge, folder.config.bookkeeping) == ("auto", "separate")
