"""A JSON file, checked as a whole and edited in place, so that untouched text keeps every byte."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import cached_property, reduce
from operator import getitem
from typing import Any, NamedTuple, TypeVar

import msgspec

from loopbot.backlog.source import Source
from loopbot.core.errors import UsageError

T = TypeVar("T")
Path = tuple[str | int, ...]

MAX_JSON_DEPTH = 64
_GAP = re.compile(r"[ \t\r\n,:]*")
_DECODER = json.JSONDecoder()


class Splice(NamedTuple):
    start: int
    end: int
    text: str


class _Member(NamedTuple):
    start: int  # of its key, if it has one
    value: int
    end: int


class Document:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.value: Any = _load(source) if source.text.strip() else None
        self._text = source.text
        self._scanned: dict[Path, dict[str | int, _Member]] = {}

    def place(self, path: Path) -> str:
        steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
        return f"{self.source.path}, {steps[1:]}" if path else self.source.path

    def at(self, path: Path) -> Any:
        return reduce(getitem, path, self.value)

    def read(self, path: Path, shape: type[T], remedy: str) -> T:
        """The value at `path`, checked against `shape`."""
        try:
            return msgspec.convert(self.at(path), shape)
        except msgspec.ValidationError as error:
            raise UsageError(f"{self.place(path)}: {str(error).replace('`$.', '`')}.", remedy) from None

    def assign(self, path: Path, key: str | int, value: object) -> Splice:
        """Set a member. A new key goes first, so that no other line gains a comma."""
        members = self._members(path)
        if member := members.get(key):
            return Splice(member.value, member.end, self._dump(value, member))
        first = next(iter(members.values()))
        text = f"{self._dump(key, first)}:{self._space}{self._dump(value, first)}{self._comma(first)}"
        return Splice(first.start, first.start, text)

    def remove(self, path: Path, key: str) -> Splice:
        """Drop a member of an object that has others."""
        members = self._members(path)
        member, others = members[key], list(members.values())
        if member is others[-1]:
            return Splice(others[-2].end, member.end, "")
        return Splice(member.start, others[others.index(member) + 1].start, "")

    def insert_before(self, path: Path, value: Mapping[str, object]) -> Splice:
        member = self._members(path[:-1])[path[-1]]
        return Splice(member.start, member.start, self._dump(value, member) + self._comma(member))

    def edited(self, splices: list[Splice]) -> bytes:
        pieces, at = [], 0
        for start, end, text in sorted(splices, key=lambda splice: splice[:2]):
            pieces += [self._text[at:start], text]
            at = end
        return self.source.encode("".join([*pieces, self._text[at:]]))

    def _members(self, path: Path) -> dict[str | int, _Member]:
        if path not in self._scanned:
            start = self._members(path[:-1])[path[-1]].value if path else self._skip(0)
            self._scanned[path] = dict(self._scan(start))
        return self._scanned[path]

    def _scan(self, start: int) -> Iterator[tuple[str | int, _Member]]:
        at, index = self._skip(start + 1), 0
        while self._text[at] not in "]}":
            key, value = index, at
            if self._text[start] == "{":
                key, key_end = _DECODER.raw_decode(self._text, at)
                value = self._skip(key_end)
            end = _DECODER.raw_decode(self._text, value)[1]
            yield key, _Member(at, value, end)
            at, index = self._skip(end), index + 1

    def _skip(self, at: int) -> int:
        gap = _GAP.match(self._text, at)
        return gap.end() if gap else at

    def _space_before(self, member: _Member) -> str:
        at = member.start
        while self._text[at - 1].isspace():
            at -= 1
        return self._text[at : member.start]

    def _comma(self, before: _Member) -> str:
        return "," + (self._space_before(before) or self._space)

    def _dump(self, value: object, beside: _Member) -> str:
        """A value in the file's style, laid out as its neighbour is."""
        margin = re.search(r"[\r\n]([ \t]*)\Z", self._space_before(beside))
        on_one_line = not margin or (isinstance(value, dict) and not self._spans_lines(beside))
        indent, comma = (None, f",{self._space}") if on_one_line else (self._indent, ",")
        separators = (comma, f":{self._space}")
        text = json.dumps(value, ensure_ascii=self._escapes, indent=indent, separators=separators)
        return text.replace("\n", self.source.newline + margin[1]) if margin else text

    def _spans_lines(self, member: _Member) -> bool:
        return self.source.newline in self._text[member.start : member.end]

    @cached_property
    def _escapes(self) -> bool:
        return self._text.isascii() and bool(re.search(r"\\u(?!00[0-7])", self._text))

    @cached_property
    def _space(self) -> str:
        """What the file puts after a colon, and after a comma within a line."""
        first = next(iter(self._members(()).values()))
        return " " if self._text[first.value - 1].isspace() else ""

    @cached_property
    def _indent(self) -> str:
        found = re.search(r"[\r\n]([ \t]+)\S", self._text)
        return found[1] if found else ""


def _load(source: Source) -> Any:
    too_deep = UsageError(f"{source.path}: JSON nests more than {MAX_JSON_DEPTH} deep.", "Flatten it.")
    try:
        value = json.loads(source.text, object_pairs_hook=_unique, parse_constant=_no_constant)
        if re.search(r"\\u[dD][89a-fA-F]", source.text):
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        reason = f"{source.path}:{error.lineno}:{error.colno}: broken JSON: {error.msg}."
        raise UsageError(reason, "Mend it there; JSON allows no comments and no trailing commas.") from None
    except UnicodeEncodeError as error:
        half = ascii(error.object[error.start])
        raise UsageError(f"{source.path}: the escape {half} is half a character.", "Remove it.") from None
    except ValueError as error:
        raise UsageError(f"{source.path}: broken JSON: {error}.", "Correct or remove it.") from None
    except RecursionError:
        raise too_deep from None
    level = [value]
    for _ in range(MAX_JSON_DEPTH):
        level = [inner for outer in level for inner in _children(outer) if isinstance(inner, dict | list)]
    if level:
        raise too_deep
    return value


def _children(value: object) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f'the key "{key}" stands twice in one object')
        members[key] = value
    return members


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")
