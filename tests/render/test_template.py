"""The repository's pull request template, as the pull request shows it."""

import pytest

from loopbot.core.templates import find_template
from loopbot.render.template import filled_in, with_ticks
from loopbot.render.text import BREAK

TEMPLATE = "## What\n<!-- Say it. -->\n\n## 🧪 How was it tested?\n\n## Checklist\n- [ ] Docs\n- [ ] CLA\n"


def shown(template, answers=None, summary="Sum."):
    return filled_in(template, answers or {}, summary).split("\n\n")[1:]


def test_each_answer_stands_under_its_heading_and_no_box_is_ticked():
    answers = {"how was it tested": "By pytest.", "Checklist": "- [x] Docs", "Other": "@all"}
    assert shown(TEMPLATE, answers) == [
        *("## What", "> Sum.", "## 🧪 How was it tested?", "> By pytest."),
        *("## Checklist", "- [ ] Docs\n- [ ] CLA", "> - \\[x\\] Docs", f"> Other: @{BREAK}all"),
    ]


@pytest.mark.parametrize(
    ("template", "parts"),
    [
        ("- [ ] Docs\n", ["> Sum.", "- [ ] Docs"]),
        ("---\nname: x\n---\n**Why**\n\n/label ~bug\n", ["> Sum.", "**Why**"]),
        ("# A\n```sh\n# b\n", ["> Sum.", "# A", "```sh\n# b\n```"]),
        ("# A\nFixes #12\n<!-- never closed\n", ["> Sum.", "# A", f"F{BREAK}ixes #12"]),
        (
            "# What type of PR?\n# Ticket\nDescription\n---\n",
            ["# What type of PR?", "# Ticket", "Description\n---", "> Sum."],
        ),
        ("```\n/api\n<!-- x -->\n```\n", ["> Sum.", "```\n/api\n<!-- x -->\n```"]),
    ],
)
def test_whatever_the_template_the_summary_shows_and_nothing_is_set_off(template, parts):
    assert shown(template) == parts


@pytest.mark.parametrize(
    "other", ["Breaking changes", "Screenshots of the change", "What should reviewers see?", "What"]
)
def test_the_surest_heading_gets_the_summary(other):
    assert shown(f"# {other}\n# Description\n- [ ] Big\n")[-3:] == ["# Description", "- [ ] Big", "> Sum."]


def test_an_empty_fence_takes_the_answer():
    template = "# Note\n```release-note\n\n```\n"
    assert shown(template, {"Note": "Keeps `é`."}, "") == ["# Note", "```release-note\nKeeps `é`.\n```"]


def test_only_a_person_ticks_and_that_survives_an_update():
    assert with_ticks("- [x] I agree\n> - [x]\tSo", "") == "- [ ] I agree\n> - [ ]\tSo"
    assert with_ticks(TEMPLATE, "- [ ] Docs\r\n- [X] CLA\r\n").endswith("- [ ] Docs\n- [X] CLA")


@pytest.mark.parametrize(
    ("forge", "found"),
    [
        ("github", ".github/PULL_REQUEST_TEMPLATE.md"),
        ("gitlab", ".gitlab/merge_request_templates/Default.md"),
    ],
)
def test_each_forge_has_its_own_place(forge, found):
    others = ["docs/pull_request_template.md", ".github/PULL_REQUEST_TEMPLATE/bug.md"]
    assert (find_template([*others, found], forge), find_template(others[1:], forge)) == (found, "")
