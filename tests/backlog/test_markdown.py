import re

import pytest

from tests.backlog.samples import SECTIONS, SPRINTS, actionable, by_title, read


def test_now_goes_before_next_and_later_wherever_they_stand():
    assert [(task.section, task.title, task.done, task.held) for task in read(SECTIONS).tasks] == [
        ("NOW", "Keep accents in slugs", False, ""),
        ("NOW", "Add a licence", True, ""),
        ("NOW", "Rotate the keys", False, "tagged [human]"),
        ("NEXT", "Cache the index", False, 'after "Keep accents in slugs"'),
        ("LATER", "Translate the menu", False, ""),
        ("PROPOSED", "Rewrite it all", False, "under PROPOSED"),
    ]
    assert read(SECTIONS).problems() == []


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.rstrip(),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.replace("\n", "  \n"),
        lambda text: text.replace("- ", "* ").replace("[x]", "[X]"),
        lambda text: re.sub(r"(?m)^- ", "1. ", text).replace("\n  ", "\n   "),
        lambda text: text.replace("\n  ", "\n\t"),
        lambda text: text.replace("## NOW", "## 🔥 Now 🔥 (this week)").replace(
            "## NEXT", "## **next** (soon):"
        ),
        lambda text: re.sub(r"(?m)^## (.*)", r"\1\n---", text),
        lambda text: text.replace("## NOW", "## NOW — in progress\n### Slugs"),
        lambda text: "---\ntitle: Plan\ntags:\n- one\n---\n" + text,
    ],
)
def test_other_ways_of_typing_give_the_same_tasks(retype):
    def facts(text):
        return [(t.id, t.section, t.done, t.held, t.accept, t.scope, t.verify) for t in read(text).tasks]

    assert facts(retype(SECTIONS)) == facts(SECTIONS)


@pytest.mark.parametrize(
    "heading",
    [
        *("PROPOSED", "Decisions", "Blocked (vendor)", "Blocked on the vendor", "Optional", "Nice to Have"),
        *("Notes", "Done", "Hardware [human]", "Phase 2 — blocked", "PROPOSED\n### Now", "NOW\n### Blocked"),
    ],
)
def test_nothing_is_picked_from_a_held_section(heading):
    assert not by_title(f"## {heading}\n- [ ] Wait\n")["Wait"].actionable


@pytest.mark.parametrize(
    "item", ["Wait [human]", "[ ] [Blocked: the vendor] Wait", "Wait\n  [STUCK]", "[-] Wait", "~~Wait~~"]
)
def test_a_marked_task_is_held(item):
    assert actionable(f"## NOW\n- {item}\n- Go\n") == ["Go"]


@pytest.mark.parametrize("title", ["Explain `[human]`", "See [human](a.md)", "Index a[0]", "Glob **/*.py"])
def test_what_only_looks_like_markup_stays_in_the_title(title):
    assert actionable(f"## NOW\n- {title}\n") == [title]


def test_fences_comments_and_quotes_hold_no_tasks():
    text = "## NOW\n```\n- [ ] a\n## LATER\n```\n<!--\n- [ ] b\n\n- [ ] c\n-->\n"
    text += "> - [ ] d\n\n- Real <!-- [stuck] -->\n"
    assert [(task.title, task.section, task.held) for task in read(text).tasks] == [("Real", "NOW", "")]


def test_priorities_order_a_section_but_never_cross_one():
    text = "## Low Priority\n- (P0) d\n## High Priority\n- [ ] (P3, S) c\n- [ ] b\n- [ ] [P1] a\n"
    assert actionable(text) == ["a", "b", "c", "d"]


def test_under_other_headings_only_checkboxes_are_tasks():
    assert actionable("# Plan\n## Phase 1\n- a remark\n- Parser\n  - [ ] Lex\n- [ ] Run\n") == ["Lex", "Run"]


def test_a_bare_list_is_a_backlog():
    assert actionable("# To do\n- One\n- Two\n  - a detail\n## Notes\n- a remark\n") == ["One", "Two"]


def test_a_long_paragraph_is_a_title_and_a_body():
    prose = "every table and every index is written out " * 3
    (task,) = read(f"- [ ] (P1, M) Storage — the schema slice — {prose}\n      and more").tasks
    assert task.title == "Storage — the schema slice"
    assert prose.strip() in task.body and task.body.endswith("and more")


def test_headings_with_a_status_are_tasks():
    door, roof, wall = read(SPRINTS).tasks
    assert (door.done, roof.held, wall.actionable) == (True, "skipped", True)
    assert (wall.title, wall.accept, wall.verify) == (
        "Sprint 3: The wall — north side",
        ("It stands",),
        ("make wall",),
    )
    assert "Bricks" in wall.body


def test_a_heading_with_an_unknown_status_is_not_dropped_in_silence():
    (problem,) = read(SPRINTS.replace("— pending", "— planned")).problems()
    assert "planned" in problem.message and "no known status" in problem.message


def test_a_heading_with_fields_is_a_task():
    (task,) = read("## NOW\n### Fix login\n- Accept: it works\n").tasks
    assert (task.title, task.section, task.accept) == ("Fix login", "NOW", ("it works",))


@pytest.mark.parametrize(
    ("lines", "field", "values"),
    [
        ("- Verify: pytest -k '_a_ or *b*' x/**/y\\.z", "verify", ("pytest -k '_a_ or *b*' x/**/y\\.z",)),
        ("- **Verify:** `make a`, `make b` print `ok`", "verify", ("make a", "make b")),
        ("- verify: `` echo `date` ``", "verify", ("echo `date`",)),
        ("- Verify:\n    ```sh\n    cd x\n    make\n    ```", "verify", ("cd x\nmake",)),
        ("Verify: make <!-- slow -->", "verify", ("make",)),
        ("- Scope: **/a_b_c/*, src/__init__.py docs/", "scope", ("**/a_b_c/*", "src/__init__.py", "docs/")),
        ("- Scope: `my docs/**` and `Makefile`", "scope", ("my docs/**", "Makefile")),
        ("- Accept:\n    - one\n    - two\n  - Accept: three", "accept", ("one", "two", "three")),
    ],
)
def test_fields_come_from_the_raw_source(lines, field, values):
    assert getattr(by_title(f"## NOW\n- Task\n  {lines}\n")["Task"], field) == values


@pytest.mark.parametrize(
    ("text", "start", "is_advice"),
    [
        (
            "## Next steps\n### Big\n- Other",
            'plan:4: it is ambiguous whether the list without checkboxes under "Next',
            True,
        ),
        ("### Fix login\nIt fails.", 'plan:3: it is ambiguous whether the heading "Fix login"', True),
        ("  Depends on: #1", "plan:2: a dependency in prose", True),
        ("- Verify: make", "plan:3: This line belongs to no task", False),
        ("```\n- Hidden", "plan:3: This code fence or comment never ends", False),
        ("<!--\n- Hidden\n", "plan:3: This code fence or comment never ends", False),
    ],
)
def test_what_is_left_out_is_named(text, start, is_advice):
    (problem,) = read(f"## NOW\n- Task\n{text}").problems()
    assert problem.message.startswith(start)
    assert problem.advice == is_advice
