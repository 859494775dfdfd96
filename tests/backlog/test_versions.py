"""Which task is which in two versions of a backlog."""

import pytest

from loopbot.backlog.files import Backlogs
from loopbot.backlog.versions import Versions
from loopbot.core.wording import says_the_same


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Add teh index", "Add the index"),
        ("Add a cache", "add cache."),
        ("Recieve mail", "Receive mail"),
        ("Fix `slugify` for acents", "Fix slugify for accents"),
        ("Seperate the log-in", "Separate the log in"),
        ("T001 [P] Dont e-mail it", "T012 Don't email it"),
        ("Instal it", "Install it"),
    ],
)
def test_a_slip_of_the_finger_says_the_same(one, other):
    assert says_the_same(one, other) and says_the_same(other, one)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Add alpha to the list", "Add beta to the list"),
        ("Add get", "Add set"),
        ("Serve http", "Serve https"),
        ("Support v1", "Support v2"),
        ("Encode names", "Decode names"),
        ("Do cache it", "Do not cache it"),
        ("Parse C", "Parse C++"),
        ("Refuse n < 0", "Refuse n <= 0"),
        ("Try plan A", "Try plan"),
        ("Fill the cart", "Fill the chart"),
        ("3.12 support", "3.13 support"),
        ("404 page", "500 page"),
        ("Draw a cat", "Draw a cot"),
    ],
)
def test_another_word_does_not(one, other):
    assert not says_the_same(one, other) and not says_the_same(other, one)


def lines_followed(before, after):
    """For each task of the one, the line that it has in the other."""
    old, new = (Backlogs({"plan": text.replace("|", "\n").encode()}).tasks for text in (before, after))
    names, lines = Versions(old, new).names, {task.id: task.line for task in new}
    return [lines.get(names.get(task.id)) for task in sorted(old, key=lambda task: task.line)]


@pytest.mark.parametrize(
    ("before", "after", "lines"),
    [
        ("- [x] T|- [ ] T", "- [ ] T", [None, 1]),
        ("- [ ] T", "- [x] T|- [ ] T", [2]),
        ("- [ ] T", "- [ ] T [human]|- [ ] T", [2]),
        ("- [x] T|- [ ] T", "- [ ] T|- [x] T", [2, 1]),
        ("- [ ] A|- [ ] T", "- [ ] T|- [ ] A|- [ ] T", [2, 3]),
        ("- [ ] T|- [ ] T|- [ ] T|- [ ] T", "- [ ] T|- [x] T|- [ ] T|- [ ] T", [1, 2, 3, 4]),
        ("## One|- [ ] T|## Two|- [ ] T", "## One|## Two|- [ ] T", [None, 3]),
        ("- [ ] T|  - for cats|- [ ] T|  - for dogs", "- [ ] T|  - for dogs", [None, 1]),
        ("## NOW|- Add teh log|## LATER", "## NOW|## LATER|- Add the log", [3]),
    ],
)
def test_twins_are_told_apart_by_what_they_keep(before, after, lines):
    assert lines_followed(before, after) == lines


def kiro(*groups):
    text = "".join(f"- [ ] {n}. {group}\n  - [ ] {n}.1 Write tests\n" for n, group in enumerate(groups, 1))
    return Backlogs({".kiro/specs/a/tasks.md": text.encode()}).tasks


@pytest.mark.parametrize(("groups", "line"), [(["Bills", "Log-in"], 4), (["Help", "Bills"], None)])
def test_a_renumbered_subtask_goes_with_its_group(groups, line):
    old, new = kiro("Help", "Menu", "Log-in"), kiro(*groups)
    name = Versions(old, new).names.get(old[-1].id)
    assert next((task.line for task in new if task.id == name), None) == line


def test_namesakes_in_two_files_stay_apart_when_both_are_renamed():
    def tasks(first, second):
        files = {
            f"{first}.md": b"- [ ] Cats\n- [ ] Test it\n",
            f"{second}.md": b"- [ ] Dogs\n- [ ] Test it\n",
        }
        return Backlogs(files, "*.md").tasks

    old, new = tasks("a", "b"), tasks("z", "y")
    names, paths = Versions(old, new).names, {task.id: task.path for task in new}
    assert [paths[names[task.id]] for task in old] == ["z.md", "z.md", "y.md", "y.md"]


def test_a_title_is_the_same_as_its_masked_copy_on_the_ledger():
    assert says_the_same("Rename *** [now]", "Rename shop-deployer [now]")
    assert not says_the_same("Rename *** [now]", "Delete shop-deployer [now]")
