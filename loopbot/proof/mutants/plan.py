"""A file's mutants, in the order in which they are tried."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from loopbot.proof.lines.edited import Edited
from loopbot.proof.lines.source import Source
from loopbot.proof.mutants.hunks import as_edits, undoings
from loopbot.proof.mutants.hunt import Breakage
from loopbot.proof.mutants.mutant import Mutant
from loopbot.proof.mutants.syntax import mutants_of

# Under "no rewrite", a rewrite with no mutant of its lines is still undone.
Undoes = Literal["every hunk", "no rewrite", "no hunk"]


def mutants_in(edited: Edited, undoes: Undoes) -> list[Mutant]:
    """One of each hunk, then a second of each, and so on. Within a hunk it is undone first, then line by line."""
    old, new = edited.old, edited.new
    undone = list(undoings(as_edits(edited.hunks, new), old, new))
    groups: list[list[Mutant]] = [[] for _ in undone]
    group_of = {line: group for undo, group in zip(undone, groups, strict=True) for line in undo.settles}
    on_its_line, ranked = Counter[int](), []
    for mutant in mutants_of(new, edited.added & group_of.keys()):
        on_its_line[mutant.line] += 1
        ranked.append((on_its_line[mutant.line], mutant.line, mutant))
    for _, line, mutant in sorted(ranked, key=lambda each: each[:2]):
        group_of[line].append(mutant)
    for undo, group in zip(undone, groups, strict=True):
        is_spared = undoes == "no rewrite" and undo.is_a_rewrite and group
        if undoes != "no hunk" and not is_spared:
            group.insert(0, undo)
    return in_turns(groups)


def in_turns(groups: Iterable[list[Mutant]]) -> list[Mutant]:
    numbered = [each for group in groups for each in enumerate(group)]
    return [mutant for _, mutant in sorted(numbered, key=lambda each: each[0])]


def breakage_of(mutant: Mutant, edited: Edited) -> Breakage | None:
    """None if it would not even parse."""
    assert edited.file.after
    text = mutant.applied_to(edited.new.text)
    if text and edited.new.root and _parses_worse(Source(edited.path, text), edited):
        return None
    content = None if text is None else text.encode(errors="surrogateescape")
    return Breakage(edited.path, content, edited.file.after.mode)


def _parses_worse(broken: Source, edited: Edited) -> bool:
    return not broken.root or len(broken.unparsed) > max(len(edited.old.unparsed), len(edited.new.unparsed))
