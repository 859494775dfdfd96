"""A task's `Accept:`, `Scope:`, `Verify:` and `After:` lines, taken from the raw source."""

import re
from collections.abc import Iterator

from msgspec import Struct

from loopbot.backlog.markdown.outline import Block
from loopbot.backlog.text import unstyled, without_comments

_NAMES = dict.fromkeys(("accept", "acceptance", "acceptance criteria"), "accept")
_NAMES |= {"scope": "scope", "verify": "verify", "after": "after", "part of": "part_of"}
FIELD = re.compile(
    rf"^[ \t]*(?:\[[ xX]\] )?(?P<bold>\*\*|__)?(?P<name>{'|'.join(_NAMES)})"
    r"(?(bold)(?::(?P=bold)|(?P=bold):)|:)",
    re.I | re.M | re.A,
)
_SPAN = re.compile(r"``(?P<double>(?:[^`]|`(?!`))+)``|`(?P<single>[^`]+)`")
_SPANS = re.compile(rf"(?:(?:{_SPAN.pattern})(?:[\s,;]|and\b|then\b|&&)*)+")


class Fields(Struct):
    accept: list[str] = []
    scope: list[str] = []
    verify: list[str] = []
    after: list[str] = []
    part_of: list[str] = []


def before_fields(text: str) -> str:
    """A paragraph up to the first later line that starts a field."""
    field = FIELD.search(text, 1)
    return text[: field.start()] if field else text


def read_fields(block: Block) -> Fields:
    fields = Fields()
    paragraphs = [block.text[len(before_fields(block.text)) :]]
    paragraphs += (leaf.content for leaf in block.leaves if leaf.type == "inline")
    for paragraph in paragraphs:
        for name, value in _named_values(paragraph):
            _add(fields, name, value)
    for item in block.items:
        name = ""
        for name, value in _named_values(item.text):
            _add(fields, name, value)
        if name:
            for nested in item.items:
                _add(fields, name, nested.text)
        if name == "verify":
            fields.verify += (leaf.content.strip() for leaf in item.leaves if leaf.type == "fence")
    return fields


def _named_values(text: str) -> Iterator[tuple[str, str]]:
    found = list(FIELD.finditer(text))
    ends = [field.start() for field in found[1:]] + [len(text)]
    for field, end in zip(found, ends, strict=False):
        yield _NAMES[field["name"].lower()], text[field.end() : end]


def _add(fields: Fields, name: str, raw: str) -> None:
    value = " ".join(line.strip() for line in without_comments(raw).strip().split("\n"))
    if not value:
        return
    if name == "verify":
        spans = _SPANS.match(value)
        fields.verify += _code_in(spans[0]) if spans else [value]
    elif name == "scope":
        fields.scope += _globs(value)
    elif name == "after":
        fields.after.append(unstyled(value))
    else:
        getattr(fields, name).append(value)


def _globs(value: str) -> list[str]:
    """The globs in a list, parted by commas or spaces. Beside one in backticks, plain words are prose."""
    globs = _code_in(value)
    words = re.findall(r"[^\s,]+", _SPAN.sub(" ", value))
    return globs + [word for word in words if not globs or re.search(r"[/*]|\.\w", word)]


def _code_in(text: str) -> list[str]:
    return [(span["double"] or span["single"]).strip() for span in _SPAN.finditer(text)]
