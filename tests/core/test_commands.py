import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopbot.core.commands import Command, read_comment
from loopbot.core.markers import mark, marker_of
from loopbot.render import comments, text

GO = [Command("go")]


@pytest.mark.parametrize(
    ("body", "commands"),
    [
        ("/loop go", GO),
        ("\ufeff/Loop\xa0GO\r\n", GO),
        ("/loop approve.", GO),
        ("Looks right.\n  /loop go\n\n-- \nA signature\n\nOn Monday, loopbot wrote:\n> /loop stop", GO),
        ("go\r\n\r\nSent from my phone", GO),
        ("/loop go Rev-12, but small", [Command("go", 12, "but small")]),
        ("/loop stop\n/loop status", [Command("stop"), Command("status")]),
        ("/loop", [Command("help")]),
        ("go ahead and think again", []),
        ("please /loop go", []),
        ("/loopy go", []),
        ("> /loop go", []),
        ("`/loop go`", []),
        ("`a\n/loop go\nb`", []),
        ("```\n/loop go\n```", []),
        ("~~~\n/loop go", []),
        ("text\n\n    /loop go", []),
        ("<!--\n/loop go\n-->", []),
        ("<blockquote>\n/loop go\n</blockquote>", []),
        (comments.HELP, []),
    ],
)
def test_commands_start_a_line_outside_quotes_and_code(body, commands):
    assert read_comment(body, in_item_thread=True).commands == commands


def test_a_bare_word_counts_only_in_an_items_thread():
    assert read_comment("go", in_item_thread=False).commands == []


PIECES = ["/loop go", "\n", "\r", "`", "```", "~~~", " ", "\t", "\\", "<!-- loopbot:1:x -->", "> ", "a"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_quoted_words_forge_no_command_and_no_marker(words):
    for render in (text.prose, text.inline, text.quoted, text.block, text.code):
        shown = render(words)
        assert not read_comment(shown, in_item_thread=False).commands
        assert "<!--" not in shown and marker_of(mark(shown, "real")) == "real"
