"""The repository's pull request template, as the pull request shows it."""

import pytest

from loopbot.core.templates import find_template
from loopbot.records.template import filled_in, with_ticks
from loopbot.records.text import BREAK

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
        ("---\nname: x\n---\n**Why**\n\n/label ~bug\n", ["**Why**", "> Sum."]),
        ("# A\n```sh\n# b\n", ["# A", "```sh\n# b\n```", "> Sum."]),
        ("# A\nFixes #12\n<!-- never closed\n", ["# A", f"F{BREAK}ixes #12", "> Sum."]),
    ],
)
def test_whatever_the_template_the_summary_shows_and_nothing_is_set_off(template, parts):
    assert shown(template) == parts


def test_a_persons_tick_survives_an_update():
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
