"""The task files of Kiro, spec-kit, OpenSpec, Task Master and Backlog.md."""

import json

import pytest

from loopbot.core.task import task_id
from tests.backlog.samples import (
    BOARD,
    KIRO,
    OPENSPEC,
    SPEC_KIT,
    TASK_MASTER,
    actionable,
    by_title,
    card,
    changes,
    dump,
    edit,
    master_task,
    read,
    several,
)

READINGS = {
    "Kiro": (
        {"tasks.md": KIRO},
        {
            "1. Set up the shop": "done",
            "2. Sell drinks": "after 2.2",
            "2.1 List them": "done",
            "2.2 Price them": "",
            "2.3 Test the prices": "optional",
            "3. Print a bill": "after 3.2",
            "3.1 Test the bill": "optional",
            "3.2 Round it": "after 2",
        },
    ),
    "spec-kit": (
        {"tasks.md": SPEC_KIT},
        {
            "T001 Create the project": "done",
            "T002 [P] [US1] Model an order": "",
            "T003 [P] [US1] Model a table": "",
            "T004 [P] [US1] Seat an order (depends on T002, T003)": "after T003",
            "T005 [P] Polish": "after T004",
        },
    ),
    "spec-kit's headings": (
        {"tasks.md": "## T001: A\n- [x] a\n## T002: B ✅\n## T003: C [P]\n- [ ] c\n## T004: D\n- [ ] d\n"},
        {"T001: A": "done", "T002: B ✅": "done", "T003: C [P]": "", "T004: D": "after T003"},
    ),
    "OpenSpec": ({"tasks.md": OPENSPEC}, {"1.1 Brew": "done", "1.2 Pour": "", "2.1 Serve": "after 1.2"}),
    "Task Master": (
        {"tasks.json": dump({"tasks": TASK_MASTER["master"]["tasks"]})},
        {
            "Brew": "",
            "Serve": "after task 3",
            "Boil": "done",
            "Sweep": 'its status is "deferred"',
            "Grind": "",
        },
    ),
    "Backlog.md": (
        BOARD,
        {
            "Brew": "after TASK-3.1",
            "Weigh": "",
            "Boil": "done",
            "Grind": "",
            "Serve": 'its status is "In Progress", and it is assigned',
            "Sweep": 'its status is "Review"',
            "Open": "done",
        },
    ),
}


def states(backlog):
    return [(task.title, "done" if task.done else task.held) for task in backlog.tasks]


def named(backlog, title):
    return next(task for task in backlog.tasks if task.title == title)


@pytest.mark.parametrize("tool", READINGS)
@pytest.mark.parametrize("start_and_end", [("", "\n"), ("\ufeff", "\r\n")], ids=["lf", "bom-crlf"])
def test_each_is_read_as_its_tool_means_it_and_can_be_finished(tool, start_and_end):
    (files, expected), (start, end) = READINGS[tool], start_and_end
    backlog = several({path: start + text.replace("\n", end) for path, text in files.items()})
    assert (states(backlog), backlog.problems()) == (list(expected.items()), [])
    first = next(task for task in backlog.tasks if task.actionable)
    backlog = backlog.split(first.id, ["1. One: a", "[human] Two", "✅ Three (blocked: no)"])
    assert len(backlog.tasks) == len(expected) + 2
    while task := next((task for task in backlog.tasks if task.actionable), None):
        backlog = backlog.tag(task.id, "blocked:hw").tick(task.id)
        assert named(backlog, task.title).done
    left = {state for _, state in states(backlog)} - {"done", "optional"}
    assert all(state.startswith("its status") for state in left) and not backlog.problems()
    assert all(data.count(b"\n") == data.count(end.encode()) for data in backlog.files.values())


@pytest.mark.parametrize(
    ("item", "title", "done", "held"),
    [
        ("[ ]* 1.1 Test", "1.1 Test", False, "optional"),
        ("[ ] *Test* it", "*Test* it", False, ""),
        ("[ ] Export (Blocked: a release)", "Export (Blocked: a release)", False, "Blocked: a release"),
        ("Show `(blocked: x)` for (blocked users)", "Show `(blocked: x)` for (blocked users)", False, ""),
        ("✅ Cache", "Cache", True, ""),
        ("Show ✅ in the list", "Show ✅ in the list", False, ""),
    ],
)
def test_marks_in_plain_markdown_change_no_id(item, title, done, held):
    (task,) = read(f"## NOW\n- {item}\n").tasks
    assert (task.title, task.done, task.held) == (title, done, held)
    assert task.id == task_id(item.removeprefix("[ ]"))


def test_numbers_alone_make_no_spec_list():
    assert actionable("- [ ] 1. Go\n  - [ ] 1.1 Walk\n- [ ] 2. Stop\n") == ["1. Go", "2. Stop"]


@pytest.mark.parametrize(
    ("lines", "ready"),
    [
        ("- [x] 1. A\n  - [ ] 1.1 B", ["1.1 B"]),
        ("- [ ] 1. A\n  - [x] 1.1 B\n- [ ] 2. C", ["2. C"]),
        ("- [ ] 1. A\n  - [ ]* 1.1 B", ["1. A"]),
        ("- [ ] 1. A [human]\n  - [ ] 1.1 B\n- [ ] 2. C", []),
        ("- [ ] ~~1. A~~\n- [ ] 2. C", ["2. C"]),
        ("- [ ] A\n- [ ] B", ["A"]),
    ],
)
def test_what_is_ready_in_a_spec_list(lines, ready):
    assert [task.title for task in several({".kiro/a/tasks.md": lines}).tasks if task.actionable] == ready


def test_the_last_subtask_ticks_its_checklist_and_its_group():
    added = [line for line in changes(KIRO, edit(KIRO, "tick", "2.2 Price them")) if line[0] == "+"]
    assert added == ["+ - [x] 2. Sell drinks\n", "+   - [x] 2.2 Price them\n", "+     - [x] in cents\n"]


def test_a_task_that_fell_out_of_its_list_is_a_fault():
    (problem,) = read(KIRO.replace("- [ ] 3.2", "\n-\n\n  [ ] 3.2") + "```\n- [ ] 9. Shown\n```").problems()
    assert problem.message.startswith("plan:19: this task is not a list item")


@pytest.mark.parametrize(("state", "ready"), [("{", ["Brew", "Grind"]), ('{"currentTag": "tea"}', ["Boil"])])
def test_task_master_works_its_current_tag(state, ready):
    path = ".taskmaster/tasks/tasks.json"
    backlog = several({path: dump(TASK_MASTER), ".taskmaster/state.json": state}, ".taskmaster")
    assert [task.title for task in backlog.tasks if task.actionable] == ready
    assert {task.id for task in backlog.tasks} == {task.id for task in read(TASK_MASTER).tasks}
    assert (len({task.id for task in backlog.tasks}), backlog.problems()) == (6, [])


def test_task_master_goes_on_with_a_begun_task():
    begun = master_task("2", "Begun", "in-progress", details=["a", "b"], subtasks=[master_task(1, "Step")])
    assert actionable({"tasks": [master_task("1", "New", priority="high"), begun]}) == ["Begun", "New"]


def test_task_master_names_a_status_that_it_does_not_know():
    backlog = read({"tasks": [master_task(1.0, "Go", "todo")]})
    assert backlog.tasks[0].id.startswith("task-1-") and 'the status "todo"' in backlog.problems()[0].message


def test_task_master_is_edited_in_its_own_way():
    def tasks(*action):
        return json.loads(edit(TASK_MASTER, *action))["master"]["tasks"]

    brew = by_title(TASK_MASTER)["Brew"]
    assert brew.accept == ("It is hot",) and "18 g" in brew.body
    ticked, tagged = tasks("tick", "Brew")[2], tasks("tag", "Brew", "blocked:hw")[2]
    assert [each["status"] for each in (ticked, *ticked["subtasks"])] == ["done", "done", "cancelled"]
    assert (tagged["title"], tagged["status"]) == ("Brew [blocked:hw]", "review")
    split = [(t["id"], t["title"], t["status"], t["dependencies"]) for t in tasks("split", "Grind", "ABC")]
    assert split[1:4] == [(6, "A", "done", [1]), (7, "B", "pending", [6]), (2, "C", "pending", [7])]


@pytest.mark.parametrize(
    ("action", "added"),
    [
        (("tick",), ["status: Shipped", "- [x] #1 It works"]),
        (("tag", "blocked:hw"), ["labels: [beans, blocked:hw]"]),
        (("split", ["A", "B: c"]), ["title: 'B: c'", "  - TASK-2.1"]),
    ],
)
def test_backlog_md_is_edited_in_its_own_way(action, added):
    before = several(BOARD)
    task = named(before, "Grind")
    after = getattr(before, action[0])(task.id, *action[1:])
    lines = changes(BOARD[task.path], after.files[task.path].decode())
    assert [line[2:-1] for line in lines if line[0] == "+"] == added
    assert after.files.keys() - BOARD.keys() <= {"backlog/tasks/task-2.1 - A.md"}
    assert getattr(after, action[0])(task.id, *action[1:]).files == after.files
    assert task.accept == ("It works",)


def test_a_backlog_md_task_keeps_its_id_when_it_is_moved():
    (open_,), (done,) = (
        several(card(1, "Go", folder=each), "backlog").tasks for each in ("tasks", "completed")
    )
    assert (open_.id, done.done) == (done.id, True)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("- [ ] A criterion", ":1: this Backlog.md task has no front matter"),
        ("---\nid: task-9\n---\n", ":1: this Backlog.md task has no `title`"),
        ("---\nid: task-9\ntitle: A: b\n---\n", ":3: `title` is not a YAML text"),
        ("---\nid: task-9\ntitle: A\nTitle: B\n---\n", ":4: `title` stands twice"),
        ("---\nid: task-9\ntitle: A\ndependencies: [task-8]\n---\n", ': "A" waits for an unknown blocker'),
    ],
)
def test_a_bad_backlog_md_task_is_a_fault(text, fault):
    backlog = several({**BOARD, "backlog/tasks/task-9.md": text})
    (problem,) = backlog.problems()
    assert problem.message.startswith(f"backlog/tasks/task-9.md{fault}")
    assert [task.title for task in backlog.tasks if task.actionable] == ["Weigh", "Grind"]
