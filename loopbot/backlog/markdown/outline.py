"""A Markdown file as headings with nested list items, each tied to its lines and in raw source."""

import re

from markdown_it import MarkdownIt
from markdown_it.token import Token
from msgspec import Struct

from loopbot.backlog.source import Source
from loopbot.core.errors import UsageError

# A file past a limit is refused, never read in part.
MAX_MARKDOWN_LINES = 200_000
MAX_LIST_DEPTH = 20
_MAX_LEVEL = 2 * MAX_LIST_DEPTH  # a list and its item are a level each
_FRONT_MATTER = re.compile(r"---\n\w[\w-]*:.*\n(?:(?:[\w ].*|- [^\[\n].*)\n)*---\n")


class Block(Struct):
    """A heading with what stands directly under it, or a list item."""

    start: int  # lines count from 0, and ends are exclusive
    end: int
    level: int = 0  # of a heading
    text: str = ""  # the heading, or the item's first paragraph
    text_start: int = 0
    text_end: int = 0
    items: list["Block"] = []
    leaves: list[Token] = []  # further paragraphs, code and HTML


def split_lines(source: Source) -> list[str]:
    """Lines with their ends, broken only where Markdown breaks them."""
    if max(source.text.count("\n"), source.text.count("\r")) > MAX_MARKDOWN_LINES:
        reason = f"{source.path} has more than {MAX_MARKDOWN_LINES:,} lines."
        raise UsageError(reason, "Move finished tasks to another file.")
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", source.text)


def outline(source: Source) -> list[Block]:
    """The file's headings in order, after a block of level 0 for whatever precedes the first."""
    headings = [Block(0, 0)]
    inside = [headings[0]]
    quotes = 0
    for token in _tokens(source):
        if token.type.startswith("blockquote"):
            quotes += token.nesting
        elif token.type == "list_item_close" and not quotes:
            inside.pop()
        elif token.map and not quotes:
            start, end = token.map
            block = inside[-1]
            if token.type == "heading_open" and token.level == 0:
                headings.append(Block(start, end, level=int(token.tag[1])))
                inside = [headings[-1]]
            elif token.type == "list_item_open":
                block.items.append(Block(start, end))
                inside.append(block.items[-1])
            elif token.type == "inline" and block is not headings[0] and _is_blank(block):
                block.text, block.text_start, block.text_end = token.content, start, end
            elif token.content:
                block.leaves.append(token)
            headings[-1].end = max(headings[-1].end, end)
    return headings


def plain_spaces(text: str) -> str:
    """Pasted text brings no-break spaces, after which "-" and "##" would start nothing."""
    return text.replace("\xa0", " ")


def _is_blank(block: Block) -> bool:
    return not (block.text_end or block.items or block.leaves)


def _tokens(source: Source) -> list[Token]:
    text = plain_spaces(re.sub(r"\r\n?", "\n", source.text))
    if front := _FRONT_MATTER.match(text):
        text = "\n" * front[0].count("\n") + text[front.end() :]
    # Past maxNesting the parser drops text in silence, so the limit that is enforced lies below it.
    parser = MarkdownIt("commonmark", {"maxNesting": _MAX_LEVEL + 4})
    tokens = parser.disable(["inline", "text_join", "reference"]).parse(text)
    for token in tokens:
        if token.map and token.level > _MAX_LEVEL + 1:
            reason = f"lists and quotes nest more than {MAX_LIST_DEPTH} deep."
            raise UsageError(f"{source.path}:{token.map[0] + 1}: {reason}", "Flatten them.")
    return tokens
