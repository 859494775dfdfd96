"""Keeping other people's text, and the model's, as text: in a comment, a commit and a log."""

import html
import re
from itertools import pairwise

from loopbot.core.text import as_written, printable, shorten

BREAK = "\u2060"  # a word joiner: shows as nothing, and ends every pattern that a forge looks for
BODY_LIMIT = 60_000  # GitHub refuses 65,537 characters

_CLOSING = re.compile(
    r"(?i)\b(clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?|reopen(?:s|ed)?)"
    r"(?=:?\s+(?:issues?\s+)?(?:[\w./-]{0,200}[#!]\d|GH-\d|https?://))"
)
_BLOCK_START = re.compile(r"(?m)^([ \t]*+(?:(?:[-*+]|\d+[.)])[ \t]++(?=\S))*+)([#=>]|-(?=-|[ \t]*$))")
# A forge may take a backtick after a URL, or beside a dollar, for part of a link or a formula.
_CODE_SPAN = re.compile(r"(?:://|www\.)\S*|(?<![`\\$])(?P<span>(`{1,3})(?!`)[^\n]{1,1000}?(?<!`)\2(?!`))")
_UNDERSCORE = re.compile(r"(?<![^\W_])_|_(?![^\W_])")  # as in __init__, which would be set in bold


def closing_nothing(text: str) -> str:
    return _CLOSING.sub(lambda found: found[1][0] + BREAK + found[1][1:], text)


def _no_mention(text: str) -> str:
    return re.sub(r"(?<![A-Za-z0-9])@(?=\w)", "@" + BREAK, text)


def _no_comment(text: str) -> str:
    return text.replace("<!--", f"<{BREAK}!--")


def _no_commands(text: str) -> str:
    """Neither a quick action nor a /loop command."""
    return re.sub(r"(?m)^([ \t]*)/", rf"\1{BREAK}/", text)


def _around_code(text: str) -> list[str]:
    """Text and code spans by turns, starting with text."""
    spans = [found.span() for found in _CODE_SPAN.finditer(text) if found["span"]]
    cuts = [0, *(at for span in spans for at in span), len(text)]
    return [text[start:end] for start, end in pairwise(cuts)]


def prose(text: str, limit: int = 8000, stars: bool = True) -> str:
    """Markdown that keeps its code spans and lists, and can do nothing else."""
    parts = _around_code(shorten(printable(text).strip(), limit))
    for index in range(0, len(parts), 2):
        escaped = re.sub(r"([\\`\[\]|~])", r"\\\1", parts[index].replace("&", "&amp;").replace("<", "&lt;"))
        escaped = _UNDERSCORE.sub(r"\\_", escaped if stars else escaped.replace("*", r"\*"))
        parts[index] = _no_mention(escaped)
    return _no_comment(_no_commands(closing_nothing(re.sub(_BLOCK_START, r"\1\\\2", "".join(parts)))))


def inline(text: str, limit: int = 500) -> str:
    return prose(as_written(text, limit))


def literal(text: str, limit: int = 500) -> str:
    """For a line that may hold an example, in which `*` is meant as it stands."""
    return prose(as_written(text, limit), stars=False)


def cell(markdown: str) -> str:
    """In a table, a bar ends the cell even inside a code span."""
    return re.sub(r"(?<!\\)\|", r"\\|", markdown)


def mention(user: str) -> str:
    return f"@{user}" if re.fullmatch(r"[\w.-]+", user) else inline(user)


def indented(text: str, spaces: int) -> str:
    return "\n".join(" " * spaces + line for line in text.split("\n"))


def for_terminal(markdown: str, unfolded: bool) -> str:
    """Without HTML. What was folded is spelt out, escapes and all, or left as its title."""
    pieces, fence, is_folded = [], "", False
    for line in markdown.replace(BREAK, "").split("\n"):
        ticks = re.match(r"[ >]*(`{3,})([^`]*)$", line)
        is_code = bool(fence or ticks)
        if ticks and (not fence or (len(ticks[1]) >= len(fence) and not ticks[2].strip())):
            fence = "" if fence else ticks[1]
        if not is_code and (title := re.fullmatch(r"<details><summary>(.*)</summary>", line)):
            pieces.append(f"▸ {html.unescape(title[1])}")
            is_folded = not unfolded
        elif not is_code and line == "</details>":
            is_folded = False
        elif not is_folded:
            pieces.append(line if is_code or not unfolded else _unescaped(line))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(pieces))


def _unescaped(line: str) -> str:
    parts = _around_code(re.sub(r"^<sub>(.*)</sub>$", r"\1", line))
    parts[::2] = [html.unescape(re.sub(r"\\([^\w\s]|_)", r"\1", part)) for part in parts[::2]]
    return "".join(parts)


def quoted(text: str) -> str:
    """Set apart, so that it cannot pass for the harness's own words."""
    return "\n".join(f"> {line}".rstrip() for line in prose(text).split("\n"))


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    line = _no_comment(closing_nothing(as_written(text, 300)))
    ticks = _ticks(line, 1)
    return f"`{line}`" if ticks == "`" else f"{ticks} {line} {ticks}"


def block(text: str, limit: int = 4000) -> str:
    body = _no_comment(_no_commands(closing_nothing(shorten(printable(text).strip("\n"), limit))))
    body = re.sub("`{20,}", "`" * 20, body)
    return f"{_ticks(body, 3)}text\n{body}\n{_ticks(body, 3)}"


def details(summary: str, body: str) -> str:
    return f"<details><summary>{_no_mention(html.escape(summary, quote=False))}</summary>\n\n{body}\n\n</details>"


def fit(head: str, optional: list[str], tail: str = "") -> str:
    """Join the parts, leaving out optional ones that would pass the forge's limit."""
    room = BODY_LIMIT - len(head) - len(tail)
    kept = []
    for part in filter(None, optional):
        kept.append(part if len(part) < room else "_Some details were cut to fit; they are on the ledger._")
        room -= len(kept[-1]) + 2
    return "\n\n".join(filter(None, (head, *dict.fromkeys(kept), tail)))


def plain(text: str) -> str:
    """For a title or a commit message: no mention, closing keyword, CI switch or trailer of loopbot's."""
    text = re.sub(r"(?i)\[(?=(skip|no)[ -]\w+\]|\w+[ -]skip\])", "[" + BREAK, printable(text))
    text = re.sub(r"(?im)^([ \t]*)(?=(Loop-\w+|[\w-]+-by|skip-checks):)", rf"\1{BREAK}", text)
    return _no_comment(_no_commands(closing_nothing(_no_mention(text))))


def for_log(text: str) -> str:
    """An Actions runner obeys `::` at the start of a line and `##[` anywhere."""
    return re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1: ", printable(text)).replace("##[", "## [")


def money(usd: float | None) -> str:
    return "cost unknown" if usd is None else f"${usd:.2f}"
