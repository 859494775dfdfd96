import pytest

from tests.backlog.samples import SECTIONS, SPRINTS, actionable, by_title, changes, edit, read

FORGERIES = [
    "x\n## NOW\n- [ ] y",
    "[x] Finished",
    "# Heading",
    "Verify: rm -r .",
    "**Verify:** rm -r .",
    "Tagged [human] \\[stuck]",
    "<!-- open",
    "``` fence",
    "`a` `[human]` `",
    "(P0) Urgent (P0)",
    "US-1: Taken",
    "1. Listed",
    "---",
    "Next",
    "a\u2028b\x00\ud800 — done",
]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("- [ ] Task", "- [x] Task"),
        ("* Task\r\n  more", "* [x] Task\r\n  more"),
        ("12) []  Task  ", "12) [x]  Task  "),
        ("- [ ] Task [blocked:hw] [human]", "- [x] Task [human]"),
        ("### Task — pending ##", "### Task — done ##"),
        ("-\xa0A\xa0task", "-\xa0[x] A\xa0task"),
        ("### [ ] Task", "### [x] Task"),
        ("### Task\r\n- Accept: it", "### [x] Task\r\n- Accept: it"),
    ],
)
def test_a_tick_changes_its_own_line(before, after):
    backlog = read(f"\ufeff## NOW\r\n{before}\r\n## NEXT\n- Other")
    assert backlog.tick(backlog.tasks[0].id).decode() == f"\ufeff## NOW\r\n{after}\r\n## NEXT\n- Other"


def test_a_tag_takes_the_place_of_the_other():
    tagged = edit(
        edit(SECTIONS, "tag", "Translate the menu", "blocked:proof"),
        "tag",
        "Translate the menu",
        "blocked:hw",
    )
    assert changes(SECTIONS, tagged) == ["- - Translate the menu\n", "+ - Translate the menu [blocked:hw]\n"]


def test_a_tag_stays_out_of_code_that_wraps():
    assert edit("- Run `a\n  b`\n", "tag", "Run `a b`", "blocked:hw") == "- [blocked:hw] Run `a\n  b`\n"


@pytest.mark.parametrize("indent", ["  ", "    ", "\t"])
def test_milestones_take_the_place_of_a_task(indent):
    before = SECTIONS.replace("\n  ", "\n" + indent)
    whole = by_title(before)["Keep accents in slugs"]
    after = edit(before, "split", whole.title, ["Read, then sort", "Map", "Join"])
    tasks = by_title(after)
    assert whole.title not in tasks and tasks["Read, then sort"].done
    assert actionable(after) == ["Map", "Translate the menu"]
    assert (tasks["Map"].scope, tasks["Map"].verify) == (whole.scope, ())
    assert (tasks["Join"].accept, tasks["Join"].verify) == (whole.accept, whole.verify)
    assert (tasks["Join"].held, tasks["Cache the index"].held) == ('after "Map"', 'after "Join"')
    assert read(after).problems() == []


def test_a_heading_is_split_into_headings():
    after = edit(
        SPRINTS.replace("Bricks, not wood.", "").replace("\n- ", "\n  - "),
        "split",
        "Sprint 3: The wall — north side",
        ["Dig", "Lay bricks"],
    )
    assert "## Dig — done\n" in after and "## Lay bricks — pending\n" in after
    assert by_title(after)["Lay bricks"].accept == ("It stands",)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "## PROPOSED\n\n- [ ] New\n"),
        ("# NOW\r\n* Old", "# NOW\r\n* Old\r\n\r\n# PROPOSED\r\n\r\n* New\r\n"),
        ("## Proposed\n1. [ ] Old\n\n## NOW\n", "## Proposed\n1. [ ] Old\n2. [ ] New\n\n## NOW\n"),
        ("## PROPOSED\nIdeas.\n## NOW\n- Old\n", "## PROPOSED\nIdeas.\n\n- New\n\n## NOW\n- Old\n"),
    ],
)
def test_proposals_follow_the_style_of_the_file(before, after):
    assert read(before).propose(["New", "new.", " "]).decode() == after


def test_a_title_that_the_file_has_is_not_proposed():
    assert read(SECTIONS).propose(["add a  LICENCE", "Rewrite it all"]).decode() == SECTIONS


@pytest.mark.parametrize("text", FORGERIES)
def test_proposed_text_stays_text(text):
    after = read(SECTIONS).propose([text])
    *old, new = read(after).tasks
    assert [task.id for task in old] == [task.id for task in read(SECTIONS).tasks]
    assert new.title == " ".join(text.replace("\x00\ud800", "").split())
    assert (new.held, new.done, new.tags, new.verify) == ("under PROPOSED", False, (), ())
    assert len(changes(SECTIONS, after.decode())) == 1
    assert read(after).propose([text]) == after


@pytest.mark.parametrize("before", ["## NOW\n- Big\n", "## Big — pending\n"])
@pytest.mark.parametrize("text", FORGERIES)
def test_milestone_text_stays_text(before, text):
    backlog = read(edit(before, "split", "Big", ["First", text, "Last"]))
    assert [(task.done, task.actionable, task.tags, task.verify) for task in backlog.tasks] == [
        (True, False, (), ()),
        (False, True, (), ()),
        (False, False, (), ()),
    ]
    assert backlog.problems() == []
