import subprocess
import sys

import pytest

from loopbot.backlog.markdown.outline import MAX_LIST_DEPTH, MAX_MARKDOWN_LINES
from loopbot.backlog.read import parse
from loopbot.backlog.roadmap import render
from loopbot.core.errors import UsageError
from loopbot.core.settings.backlog_paths import MOST_BYTES
from tests.backlog.samples import EVERY_FORMAT, actionable, gormes, read


def nested(depth):
    return "".join("  " * level + "- deep\n" for level in range(depth)) + "- last\n"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "\ufeff \n",
        "# Backlog\n<!-- - [ ] an example -->\n",
        "# Backlog\nRules:\n- be brief\n## NOW\nNothing yet.\n## NEXT\n## PROPOSED\n## Notes\n- a remark\n",
        "## About\nProse.\n## NOW\n### Slugs\n- [ ]\n",
        '{"userStories": []}',
    ],
)
def test_an_empty_backlog_is_valid(text):
    assert (read(text).tasks, read(text).problems()) == ([], [])


REFUSED = {
    "plan:2: this is not UTF-8 text. Save": b"# Plan\n- caf\xe9\n",
    "plan:1: this is not UTF-8": "- Task".encode("utf-16-le"),
    "plan:1: no task can be recognised. Write each task": "We should fix the login.",
    "plan:2: no task can be recognised": "# Plan\n## Bugs\n- Login fails\n",
    "plan:3: no task can be recognised": "## NOW\n\n| Task |\n|---|\n| Login |\n",
    "plan:2: no task can be recognised. Write": "## NOW\n• Login\n",
    "plan:2: no task can be recognised. This code fence": "## NOW\n```\n- [ ] Login\n",
    "plan:2:1: broken JSON": '{"userStories": [\n',
    'the key "items" stands twice': '{"items": [], "items": []}',
    "NaN is not a JSON value": '{"userStories": [{"priority": NaN}]}',
    "half a character": '{"items": ["\\ud83d"]}',
    "userStories[0]: Expected `bool`, got `str` - at `passes`": {
        "userStories": [{"title": "A", "passes": "no"}]
    },
    "(pending, in_progress, done or blocked)": {"items": [{"title": "A", "status": "wip"}]},
    "1.A.items[0]: Object missing required field `name`": gormes({"status": "planned"}),
    "subphases.1.A: no task can be recognised": {"phases": {"1": {"subphases": {"1.A": {"rows": []}}}}},
    "tasks[0]: Object missing required field `title`. In Task": {"tasks": [{"id": 1, "dependencies": []}]},
    'another schema (with "version", "tasks")': {"version": "2.0.0", "tasks": [{"label": "build"}]},
    "is an export of Beads": '{"id":"bd-1","title":"A","issue_type":"bug"}\n' * 2,
    'another schema (with "name", "version")': {"name": "app", "version": "1"},
    "is a JSON list": '[{"title": "A"}]',
    "JSON nests more than 64 deep": '{"a":' * 65 + "1" + "}" * 65,
    "JSON nests more than": '{"a":' * 100_000,
    "plan:21: lists and quotes nest more than 20 deep": nested(MAX_LIST_DEPTH + 10),
    "more than 200,000 lines": "\n" * (MAX_MARKDOWN_LINES + 1),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_read_is_refused_with_its_place(message):
    with pytest.raises(UsageError) as refusal:
        read(REFUSED[message])
    assert message in str(refusal.value)


def test_the_size_is_limited():
    with pytest.raises(UsageError, match="larger than 32 MB"):
        read(bytes(MOST_BYTES + 1))


def test_nothing_is_lost_at_the_deepest_nesting_allowed():
    assert actionable(nested(MAX_LIST_DEPTH)) == ["deep", "last"]


@pytest.mark.parametrize("name", ["BACKLOG.md", "tasks.json"])
@pytest.mark.parametrize("text", EVERY_FORMAT.values(), ids=EVERY_FORMAT)
def test_the_content_tells_the_format(text, name):
    assert [task.id for task in parse(text.encode(), name).tasks] == [task.id for task in read(text).tasks]


def test_an_empty_json_file_takes_no_markdown():
    backlog = parse(b"", "prd.json")
    assert (backlog.tasks, backlog.propose(["More"])) == ([], None)


def test_markdown_may_open_with_a_bracket():
    assert actionable("[![CI](badge.svg)](ci)\n\n- [ ] Task\n") == ["Task"]


def test_json_is_read_without_the_markdown_parser():
    script = """
import sys
from loopbot.backlog.read import parse
parse(b'{"items": []}', "tasks.json")
print(*sys.modules)
"""
    modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert "loopbot.backlog.json.hermes" in modules and "markdown_it" not in modules


def test_the_roadmap_shows_progress_and_keeps_titles_as_text():
    assert render(read("## LATER\n- Show <b>\n## NOW\n- [x] Boot\n- Sign [human]\n")).splitlines()[4:] == [
        "1 of 3 done.",
        "",
        "Next: Show \\<b>",
        "",
        "## NOW (1 of 2 done)",
        "",
        "- [x] Boot",
        "- [ ] Sign (held: tagged \\[human\\])",
        "",
        "## LATER (0 of 1 done)",
        "",
        "- [ ] Show \\<b>",
    ]
