"""Small cuts that every floor needs."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from msgspec import Struct, structs

T = TypeVar("T")

_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Without terminal escapes, direction overrides or bytes that are not UTF-8."""
    return encodable(_CONTROL.sub("", text))


def encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def map_text(value: T, change: Callable[[str], str]) -> T:
    """A copy in which every string, at any depth, has been changed."""

    def copy(each: Any) -> Any:
        if isinstance(each, str):
            return change(each)
        if isinstance(each, Struct):
            fields = {name: copy(getattr(each, name)) for name in each.__struct_fields__}
            return structs.replace(each, **fields)
        if isinstance(each, dict):
            return {copy(key): copy(inner) for key, inner in each.items()}
        return type(each)(map(copy, each)) if isinstance(each, list | tuple) else each

    changed: T = copy(value)
    return changed


def clipped(line: str, limit: int) -> str:
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def one_line(text: str, limit: int = 200) -> str:
    return clipped(" ".join(printable(text).split()), limit)


def as_written(text: str, limit: int) -> str:
    """On one line, with the spaces within a line kept: they may be an example's point."""
    return clipped(" ".join(filter(None, map(str.strip, printable(text).splitlines()))), limit)


def shorten(text: str, limit: int) -> str:
    """Keep the head and the longer tail, where failures are."""
    if len(text) <= limit:
        return text
    head, tail = text[: limit // 3], text[limit // 3 - limit :]
    if "\n" in head[-200:] and "\n" in tail[:200]:  # whole lines, where that costs little
        head, tail = head.rpartition("\n")[0], tail.partition("\n")[2]
    return f"{head}\n[… {len(text) - len(head) - len(tail):,} characters cut …]\n{tail}"


def in_parts(text: str, most: int) -> list[str]:
    """Each ends with a line, or else with a word, where its second half allows that."""
    return re.findall(
        rf"(?s).{{1,{most}}}\Z|.{{{most // 2},{most - 1}}}\n|.{{{most // 2},{most - 1}}} |.{{{most}}}", text
    )


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def in_a_row(items: Sequence[str], most: int = 10, name: Callable[[str], str] = str) -> str:
    more = f", and {count(len(items) - most, 'other')}" if len(items) > most else ""
    return ", ".join(map(name, items[:most])) + more


def some_lines(lines: Sequence[str], most: int) -> str:
    more = [f"… and {count(len(lines) - most, 'other')}."] if len(lines) > most else []
    return "\n".join([*lines[:most], *more])


def in_quotes(text: str) -> str:
    """For YAML. Single ones where they will do, since a project's linter may insist on them."""
    if not text.isprintable():
        return json.dumps(text)
    return json.dumps(text, ensure_ascii=False) if "'" in text else f"'{text}'"
