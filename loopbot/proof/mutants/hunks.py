"""The hunks of one file's change, each as the mutant that undoes it."""

from collections import Counter
from collections.abc import Iterator

from loopbot.proof.lines.edited import Hunk
from loopbot.proof.lines.source import Source
from loopbot.proof.mutants.mutant import Mutant, quote

MOST_LINES_BETWEEN = 2
LEAST_MOVED_LINES = 3  # fewer may have moved to mend an order


def as_edits(hunks: list[Hunk], new: Source) -> list[Hunk]:
    """Close neighbours as one, where their lines get mutants too: half of an edit, undone, seldom means anything."""
    edits: list[Hunk] = []
    for hunk in hunks:
        if edits and new.root and _are_one_edit(last := edits[-1], hunk, new):
            edits[-1] = Hunk(range(last.old.start, hunk.old.stop), range(last.new.start, hunk.new.stop))
        else:
            edits.append(hunk)
    return edits


def _are_one_edit(first: Hunk, second: Hunk, new: Source) -> bool:
    between = range(first.new.stop, second.new.start)
    return len(between) <= MOST_LINES_BETWEEN and all(new.lines[number - 1].strip() for number in between)


def undoings(hunks: list[Hunk], old: Source, new: Source) -> Iterator[Mutant]:
    """None for a hunk that has no say in behaviour, nor for code that only moved."""
    has_trees = bool(old.root and new.root)
    sides = [(dict(_said(old, hunk.old, has_trees)), dict(_said(new, hunk.new, has_trees))) for hunk in hunks]
    added = {_joined(after) for before, after in sides if not before}
    removed = {tuple(line) for before, _ in sides for line in before.values()}
    old_names = {token for line in old.tokens.values() for token in line} if has_trees else None
    for hunk, (before, after) in zip(hunks, sides, strict=True):
        has_left = not after and _joined(before) in added
        was_elsewhere = removed.issuperset(map(tuple, after.values()))
        has_come = not before and len(after) >= LEAST_MOVED_LINES and was_elsewhere
        if not (has_left or has_come or _says_the_same(_joined(before), _joined(after), old_names)):
            yield _undoing(hunk, old, new, list(before), list(after))


def _says_the_same(before: tuple[str, ...], after: tuple[str, ...], old_names: set[str] | None) -> bool:
    """But for variables that the hunk both introduces and uses, under names that are new to the file."""
    if old_names is None or len(before) != len(after):
        return before == after
    renamed = Counter((old, new) for old, new in zip(before, after, strict=True) if old != new)
    around = zip(("", *after), after, (*after[1:], ""), strict=False)
    not_variables = {name for left, name, right in around if left == "." or right.startswith("<argument")}
    taken = old_names | not_variables
    return all(
        uses > 1 and new.isidentifier() and new.islower() and new not in taken and old not in after
        for (old, new), uses in renamed.items()
    )


def _undoing(hunk: Hunk, old: Source, new: Source, before: list[int], after: list[int]) -> Mutant:
    """`before` and `after` are its lines that have a say in behaviour."""
    line = next(iter(after), max(min(hunk.new.start, len(new.lines)), 1))
    is_a_new_file = bool(after) and not old.text and len(hunk.new) == len(new.lines)
    if is_a_new_file:
        change = "without this file"
    elif not before:
        change = f"without {_gist(new, after)}"
    else:
        change = f"changed back to {_gist(old, before)}" if after else f"with {_gist(old, before)} put back"
    text = None if is_a_new_file else "".join(old.lines[number - 1] for number in hunk.old)
    start, end = new.starts[hunk.new.start - 1], new.starts[hunk.new.stop - 1]
    return Mutant(new.path, line, change, start, end, text, hunk.new, is_a_rewrite=bool(before and after))


def _said(source: Source, lines: range, has_trees: bool) -> Iterator[tuple[int, list[str]]]:
    for number in lines:
        if tokens := source.tokens.get(number) if has_trees else source.words(number):
            yield number, tokens


def _joined(lines: dict[int, list[str]]) -> tuple[str, ...]:
    return tuple(token for tokens in lines.values() for token in tokens)


def _gist(source: Source, numbers: list[int]) -> str:
    more = numbers[-1] - numbers[0]
    rest = f" and the next {'line' if more == 1 else f'{more} lines'}" if more else ""
    first = source.lines[numbers[0] - 1]
    return (quote(first) if first.strip() else "a blank line") + rest
