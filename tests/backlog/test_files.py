import json

import pytest
from click.testing import CliRunner

from loopbot.backlog import parts
from loopbot.backlog.files import Backlogs
from loopbot.backlog.roadmap import render
from loopbot.backlog.working_tree import backlogs_in_tree
from loopbot.cli.main import cli
from loopbot.core.errors import UsageError
from loopbot.core.settings import backlog_paths
from tests.backlog.samples import BOARD, EVERY_FORMAT, KIRO, OPENSPEC, SPEC_KIT, read, several

GLOB = "specs/*/tasks.md"


@pytest.mark.parametrize(
    ("setting", "named", "others"),
    [
        ("docs/README.md", "docs/README.md", "docs/a.md"),
        (GLOB, "specs/a/tasks.md", "specs/tasks.md specs/a/b/tasks.md specs/a/plan.md"),
        ("specs/*", "specs/a/tasks.md", "specs/a/plan.md specs/logo.png specs/README.md"),
        ("specs/**", "specs/a/b/TASKS.md", "specs/a/checklists/ux.md"),
        ("**/tasks.md", "tasks.md a/tasks.md", "node_modules/a/tasks.md"),
        ("apps/*/README.md", "apps/a/README.md", "apps/archive/README.md"),
        (".kiro/specs/a", ".kiro/specs/a/tasks.md", ".kiro/specs/a/design.md"),
        (
            "openspec",
            "openspec/changes/a/tasks.md",
            "openspec/project.md openspec/changes/archive/a/tasks.md",
        ),
        ("todo", "todo/bugs.md", "todo/README.md todo/config.yml todo/a.py todos/a.md"),
        (
            "backlog",
            "backlog/tasks/a.md backlog/config.yml",
            "backlog/drafts/a.md backlog/archive/tasks/a.md",
        ),
        ("backlog/tasks", "backlog/completed/a.md backlog/config.yml", "backlog/a.md"),
        (".taskmaster/tasks/tasks.json", ".taskmaster/state.json", ".taskmaster/config.json"),
    ],
)
def test_what_a_setting_names(setting, named, others):
    assert [
        path for path in f"{named} {others}".split() if backlog_paths.names(setting, path)
    ] == named.split()


def test_an_id_depends_on_no_other_file():
    def ids(*specs):
        found = several({f"specs/{spec}/tasks.md": SPEC_KIT for spec in specs}, GLOB)
        return [(task.id, task.path) for task in found.tasks]

    assert ids("10-pay", "2-Order", "2-order") == ids("2-Order") + ids("2-order") + ids("10-pay")
    assert len(dict(ids("10-pay", "2-Order", "2-order"))) == 15
    assert ids("2-order")[1][0].startswith("2-order-t002-")


@pytest.mark.parametrize("text", EVERY_FORMAT.values(), ids=EVERY_FORMAT)
def test_one_file_keeps_its_own_ids(text):
    assert [task.id for task in several({"plan": text}, "plan").tasks] == [
        task.id for task in read(text).tasks
    ]


@pytest.mark.parametrize("text", [*EVERY_FORMAT.values(), KIRO, SPEC_KIT], ids=[*EVERY_FORMAT, "kiro", "kit"])
@pytest.mark.parametrize("edit", [("tick",), ("tag", "blocked:hw"), ("split", ["One", "Two"])], ids=str)
def test_an_edit_reads_and_writes_one_file_once(text, edit, monkeypatch):
    before = several({"a/tasks.md": text, "b/tasks.md": text}, "*/tasks.md")
    task = [task for task in before.tasks if task.actionable][-1]
    parsed, parse = [], parts.parse
    monkeypatch.setattr(
        parts, "parse", lambda data, path, *rest: parsed.append(path) or parse(data, path, *rest)
    )
    after = getattr(before, edit[0])(task.id, *edit[1:])
    assert (
        [path for path in after.files if after.files[path] != before.files[path]] == parsed == ["b/tasks.md"]
    )
    assert after.tasks == Backlogs(after.files, "*/tasks.md").tasks
    for task_id in (task.id, "no-such-task"):
        assert getattr(after, edit[0])(task_id, *edit[1:]).files == after.files


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("\ufeff\n", "a/tasks.md: the file is empty."),
        ("To be written.", "a/tasks.md:1: no task can be recognised."),
        ('{"items": [', "a/tasks.md:1:12: broken JSON"),
        ("{}", "a/tasks.md: it is an empty JSON object"),
    ],
)
def test_a_bad_file_among_others_is_a_fault(text, fault):
    found = several({"a/tasks.md": text, "b/tasks.md": OPENSPEC}, "*/tasks.md")
    (problem,) = found.problems()
    assert (len(found.tasks), problem.advice) == (3, False)
    assert problem.message.startswith(fault)


def test_when_no_file_can_be_read_the_first_is_named():
    with pytest.raises(UsageError, match=r"a/tasks\.md:1: no task"):
        several({"b/tasks.md": "Prose.", "a/tasks.md": "Prose."}, "*/tasks.md")


def test_the_documents_of_a_spec_hold_no_tasks():
    files = {
        "a/tasks.md": KIRO,
        "a/design.md": "Prose.",
        "a/checks/ux.md": "- [ ] Clear?",
        "b.md": "- [ ] Go",
    }
    found = several(files, "**/*.md")
    assert ({task.path for task in found.tasks}, found.problems()) == ({"a/tasks.md", "b.md"}, [])


def test_only_one_plain_file_takes_proposals():
    assert b"More" in several({"a.md": "- [ ] Go\n"}, "a.md").propose(["More"]).files["a.md"]
    for files, setting in [
        ({"a.md": "- Go"}, "*.md"),
        ({"a.md": KIRO}, "a.md"),
        (BOARD, "backlog"),
        ({}, ""),
    ]:
        assert several(files, setting).propose(["More"]) is None


def test_the_roadmap_keeps_the_files_apart():
    page = render(several({"a.md": "## NOW\n- Go", "b.md": "## NOW\n- [x] Go"}, "*.md"))
    assert "## a.md: NOW (0 of 1 done)" in page and "## b.md: NOW (1 of 1 done)" in page


@pytest.fixture
def tree(tmp_path, monkeypatch):
    for path, text in {**BOARD, "specs/a/tasks.md": SPEC_KIT, "specs/b/plan.md": "Prose."}.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "title"),
    [
        *((name, "T002") for name in (GLOB, "./specs/", "{}/specs/*", "specs/a/tasks.md")),
        *((name, "Weigh") for name in ("backlog/tasks/", "{}/backlog", "backlog/tasks/*.md")),
    ],
)
def test_the_command_takes_a_file_a_glob_or_a_folder(tree, name, title):
    done = CliRunner().invoke(cli, ["backlog", "next", "--json", "--file", name.format(tree)])
    task = json.loads(done.output)
    assert task["title"].startswith(title) and (tree / task["path"]).is_file()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("spec/*/tasks.md", "matches no task file. Add one"),
        ("specs/b", "matches no task file"),
        ("gone.md", "gone.md cannot be read"),
        ("backlog", "names over 5 files"),
    ],
)
def test_what_names_nothing_or_too_much_is_refused(tree, setting, message, monkeypatch):
    monkeypatch.setattr(backlog_paths, "MOST_FILES", 5)
    with pytest.raises(UsageError, match=message):
        backlogs_in_tree(tree, setting)
