import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from loopbot.render import text
from loopbot.render.bookkeeping import MOST_LESSONS, curate
from loopbot.render.commits import subject

PIECES = [
    "`",
    "``",
    "\n",
    "\n\n",
    "\\",
    "|",
    " ",
    "@who",
    "![x](//h/p)",
    "<img src=x>",
    "&#64;who",
    "# H",
    "===",
    "- ",
    "a",
    "://h/",
    "<b>",
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_words_render_with_no_image_html_heading_or_mention(words):
    for render in (text.prose, text.quoted, text.inline, text.block, text.code):
        html = MarkdownIt("commonmark").enable("table").render(render(words))
        outside_code = re.sub(r"(?s)<code.*?</code>", "", html)
        assert not re.search(r"<img|<h\d|<a |<table|(?<![A-Za-z0-9])@who", outside_code)


@pytest.mark.parametrize(
    "words", ["Fixes #1", "closed: a/b#2", "RESOLVES https://h/a/b/issues/3", "implements issue #4"]
)
def test_closing_keywords_are_broken_and_still_read_the_same(words):
    for shown in (text.prose(words), text.plain(words)):
        assert shown != words == shown.replace(text.BREAK, "")


def test_a_commit_message_cannot_switch_ci_off():
    assert not re.search(r"\[skip ci\]|\[ci skip\]", text.plain("a [skip ci] b [ci skip]"))


def test_a_log_line_is_no_workflow_command():
    assert (
        text.for_log("  ::error::x\r::add-mask::y\na ##[group]\x1b[2J")
        == "  : :error::x::add-mask::y\na ## [group]"
    )


@pytest.mark.parametrize(
    ("proposed", "made"),
    [("mend it", "fix: mend it"), ("chore(cli)!: mend\nit", "fix(cli)!: mend it"), ("Fix: x", "fix: x")],
)
def test_the_subject_has_the_agreed_type(proposed, made):
    assert subject(proposed, "fix") == made


def test_memory_has_no_duplicates_no_stale_lessons_and_a_bound():
    memory = "# Memory\n\nKeep this.\n\n- Tests live in the tests folder.\n- Builds use make.\n  Always.\n"
    curated = curate(
        memory, ["Tests live in the tests folder!", "Builds use cargo."], ["builds use make always"]
    )
    assert curated == "# Memory\n\nKeep this.\n\n- Tests live in the tests folder!\n- Builds use cargo.\n"
    assert curate(curated, ["Builds use cargo."], []) == curated
    assert curate("- Module a lives at the root\n", ["Module b lives at the root"], []).count("Module") == 2
    many = curate(memory, [f"lesson{n}" for n in range(60)], [])
    assert many.count("\n- ") == MOST_LESSONS and many.endswith("- lesson59\n") and "Keep this." in many


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("`a < b` and `c`", "<code>a &lt; b</code> and <code>c</code>"),
        ("`a  b|c`", "<code>a  b|c</code>"),
        ("``a`b``", "<code>a`b</code>"),
        ("__init__ of 2*3*4", "__init__ of 2*3*4"),
        ("http://h/`<img src=x>`", "http://h/`&lt;img src=x&gt;`"),
    ],
)
def test_an_example_is_shown_as_written(written, shown):
    assert MarkdownIt("commonmark").renderInline(text.literal(written)) == shown
    assert text.for_terminal(text.literal(written), unfolded=True) == written
