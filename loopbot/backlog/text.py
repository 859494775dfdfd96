"""Tags in a line of text, and text made safe to stand in a line."""

import re

_ESCAPE = r"\\(?P<escaped>[!-/:-@\[-`{-~])"
_CODE = r"``(?:[^`]|`(?!`))+``|`[^`]+`"
_COMMENT = r"(?P<comment><!--(?:(?!<!--).)*?-->)"
_TAG = r"\[(?P<tag>human|stuck|blocked(?: ?:[^\[\]]*)?)\](?!\()"
# Escapes and code come first, so that what they hold is never taken for a comment or a tag.
_MARKS = re.compile(rf"{_ESCAPE}|{_CODE}|{_COMMENT}|[ \t]?{_TAG}", re.I | re.S)
_STYLE = re.compile(rf"{_ESCAPE}|{_CODE}|(?<![^\s(])\*\*(?P<bold>[^\s*][^*]*)\*\*")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_UNSAFE = re.compile(r"(?P<code>(?<!`)`[^`\[\]<]+`(?!`))|[\\`\[\]<*|]|^[#>+=~_(-]")


def tags_in(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_tag(mark) for mark in _MARKS.finditer(text) if mark["tag"]))


def without_tags(text: str, tags: tuple[str, ...]) -> str:
    return _MARKS.sub(lambda mark: "" if mark["tag"] and _tag(mark) in tags else mark[0], text)


def without_comments(text: str) -> str:
    return _MARKS.sub(lambda mark: "" if mark["comment"] else mark[0], text)


def without_code(text: str) -> str:
    return re.sub(rf"{_ESCAPE}|{_CODE}", lambda mark: mark[0] if mark["escaped"] else "…", text)


def bare(text: str) -> str:
    """One line, without tags or comments."""
    return " ".join(_MARKS.sub(lambda mark: "" if mark["tag"] or mark["comment"] else mark[0], text).split())


def unstyled(text: str) -> str:
    """Markdown as it reads: no escapes and no bold. Code keeps its backticks."""
    return _STYLE.sub(
        lambda mark: unstyled(mark["bold"]) if mark["bold"] else mark["escaped"] or mark[0], text
    )


def as_line(text: str) -> str:
    """Text without line breaks, control characters or lone surrogates."""
    return " ".join(_UNPRINTABLE.sub("", " ".join(text.split())).split())


def plain_title(text: str) -> str:
    """A model's text as a title that holds no tag or comment, for a format that has no escapes."""
    line = as_line(text)
    return line if bare(line) == line else line.replace("[", "(").replace("]", ")").replace("<!--", "<! --")


def literal(text: str) -> str:
    """Text as one line of Markdown that can open no block and hold no checkbox, tag, link or comment."""
    escaped = _UNSAFE.sub(lambda mark: mark["code"] or f"\\{mark[0]}", as_line(text))
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", escaped)


def _tag(mark: re.Match[str]) -> str:
    return ":".join(" ".join(part.split()) for part in mark["tag"].lower().split(":", 1))
