"""The hunks of one file's change, each as the mutant that undoes it."""

import re
from collections.abc import Iterator

from msgspec import Struct

from loopbot.proof.change import File
from loopbot.proof.mutants.mutant import Mutant, quote
from loopbot.proof.mutants.source import Source
from loopbot.repo.store import Store

_HEADER = re.compile(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


class Hunk(Struct, frozen=True):
    """Line numbers. An empty range starts at the line that follows the gap."""

    old: range
    new: range


def hunks_of(store: Store, file: File, new: Source) -> list[Hunk]:
    assert file.after
    if not file.before:
        return [Hunk(range(1, 1), range(1, len(new.lines) + 1))]
    diff = store.git.raw("diff", "-U0", "--text", "--histogram", file.before.id, file.after.id)
    return [Hunk(_lines(*each[:2]), _lines(*each[2:])) for each in _HEADER.findall(diff)]


def _lines(first: bytes, length: bytes) -> range:
    start = int(first) + (length == b"0")
    return range(start, start + int(length or 1))


def undoing(hunk: Hunk, old: Source, new: Source) -> Mutant | None:
    """None if it changes only comments, logging, annotations, imports, tests or layout."""
    has_trees = bool(old.root and new.root)
    before, after = dict(_said(old, hunk.old, has_trees)), dict(_said(new, hunk.new, has_trees))
    if _joined(before) == _joined(after):
        return None
    line = next(iter(after), max(min(hunk.new.start, len(new.lines)), 1))
    is_a_new_file = not old.text and len(hunk.new) == len(new.lines)
    if is_a_new_file:
        change = "without this file"
    elif not before:
        change = f"without {_gist(new, list(after))}"
    else:
        change = (
            f"back to {_gist(old, list(before))}" if after else f"with {_gist(old, list(before))} put back"
        )
    text = None if is_a_new_file else "".join(old.lines[number - 1] for number in hunk.old)
    start, end = new.starts[hunk.new.start - 1], new.starts[hunk.new.stop - 1]
    return Mutant(new.path, line, change, start, end, text, hunk.new)


def _said(source: Source, lines: range, has_trees: bool) -> Iterator[tuple[int, list[str]]]:
    for number in lines:
        if tokens := source.tokens.get(number) if has_trees else source.words(number):
            yield number, tokens


def _joined(lines: dict[int, list[str]]) -> list[str]:
    return [token for tokens in lines.values() for token in tokens]


def _gist(source: Source, numbers: list[int]) -> str:
    more = numbers[-1] - numbers[0]
    rest = f" and the next {'line' if more == 1 else f'{more} lines'}" if more else ""
    return quote(source.lines[numbers[0] - 1]) + rest
