"""Work is only what is plainly work, and what is passed over is named."""

import pytest

from tests.backlog.samples import actionable, read

MARKED = [
    *(
        "[x ] A",
        "[ x] A",
        r"\[x\] A",
        "(x) A",
        "[✓ ] A",
        "☒ A",
        "A (done)",
        "A ✅ shipped in v2",
        "A. Done.",
        "A ✅",
        "A ✔️ 2026-12-01",
        r"A \[human\]",
    ),
    *("[ ] A (DONE)", "[ ] A — done in #12", "[ ] **Done:** A", "A - won't fix", "DONE A", "[ ] [SHELVED] A"),
    *(
        "A :white_check_mark:",
        "<del>A</del>",
        "**~~A~~**",
        "A (duplicate of B)",
        "A\n  - Status: done",
        "🚫 A",
    ),
    *("A *(no longer needed)*", "A (human)", "Rejected:\n  - A"),
]
PLAIN = [
    *(
        "[ ] Show done tasks",
        "[UI] Fix it",
        "[S] Small",
        "Draw it (fixed width)",
        "Sort it (see #12)",
        "Keep it (fixed at the top)",
        "Complete: the flow",
        "🐛 Fix it",
    ),
    *("Ship it 🚀", "[ ] ❌ Log-in fails", "[ ] ✅ Log-in works", "Call complete(done)", "Explain `(done)`"),
    *(
        "Set it to DONE",
        "Parser: skip blank lines",
        "Return them (sorted)",
        "Orders — closed ones stay hidden",
    ),
    *("A (done) <!-- open -->", "[ ] [PLANNED] A", "(a) First"),
]
OVER = [
    *(
        "Rejected",
        "Won't fix",
        "WONTFIX",
        "Non-goals",
        "🗑️ Dropped ideas",
        "Not planned",
        "Explicitly out of scope",
        "Rejected approaches",
        "Parked",
        "Phase 1 ✅",
    ),
    *("Phase 2 (cancelled)", "~~Phase 3~~", "Rejected / deferred", "Considered and rejected", "Deprecated"),
]
OPEN = [
    *(
        "Parser",
        "Planned",
        "Not started",
        "Discovered issues",
        "Next (UPDATED)",
        "TODO ✅",
        "Non-functional",
        "Advanced",
        "Speed",
        "Deprecated calls to remove",
    ),
    *("Phase 1 (in progress)", "Fixed-width fonts", "Rejected <!-- open -->", "Unsorted", "Closed captions"),
]


def passed_over(text):
    return [problem.place for problem in read(text).problems() if problem.passes_over]


@pytest.mark.parametrize("item", MARKED)
def test_a_task_with_a_doubtful_mark_is_named_and_not_picked(item):
    text = f"## NOW\n- {item}\n- Go\n"
    assert (actionable(text), passed_over(text)) == (["Go"], ["plan:2"])


@pytest.mark.parametrize("item", PLAIN)
def test_other_asides_and_signs_lose_no_task(item):
    assert len(actionable(f"## NOW\n- {item}\n")) == 1


@pytest.mark.parametrize("heading", OVER)
@pytest.mark.parametrize(
    "layout", ["## {}\n- [ ] A", "### {}\n- A", "\n**{}**\n\n- A", "## Other\n- {}\n  - [ ] A"]
)
def test_what_stands_under_a_doubtful_heading_is_not_picked(heading, layout):
    text = f"## NOW\n- Go\n{layout.format(heading)}\n"
    assert actionable(text) == ["Go"] and passed_over(text)


@pytest.mark.parametrize("heading", OPEN)
def test_checkboxes_under_any_other_heading_are_work(heading):
    assert actionable(f"# Plan\n## {heading}\n- [ ] A\n") == ["A"]


def test_validate_and_doctor_name_it(world):
    world.start("alpha (done)", "beta")
    for command in (["backlog", "validate"], ["doctor"]):
        ran = world.loopbot(*command)
        assert ran.code == 0 and 'BACKLOG.md:5: "Add alpha (done)" is not picked' in " ".join(ran.out.split())
