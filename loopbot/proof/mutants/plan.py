"""Which files get mutants, and the order in which they are tried."""

from collections import Counter
from collections.abc import Iterable

from loopbot.core.config import Config
from loopbot.proof import paths
from loopbot.proof.change import File
from loopbot.proof.languages import LANGUAGES
from loopbot.proof.mutants.hunks import hunks_of, undoing
from loopbot.proof.mutants.mutant import Mutant
from loopbot.proof.mutants.source import Source
from loopbot.proof.mutants.syntax import mutants_of
from loopbot.repo.store import Store

_NOT_FOR_TESTS = (
    *(".*", "/doc/", "/docs/", "example/", "examples/", "benches/", "benchmarks/", "vendor/", "*.lock"),
    *("CHANGELOG*", "CHANGES*", "NEWS*", "HISTORY*", "README*", "changelog.d/", "newsfragments/", "*.mdx"),
    *(glob for language in LANGUAGES for glob in language.declarations),
)


def is_mutated(file: File, config: Config) -> bool:
    is_text = not file.binary and b"\0" not in file.old[:8000] and bool(file.new)
    is_a_file = all(blob.mode.startswith("100") for blob in (file.before, file.after) if blob)
    if not (is_text and is_a_file) or paths.is_document(file.path):
        return False
    is_set_up = paths.is_protected(file.path, config) or paths.matches(file.path, paths.STEERING)
    return paths.matches(file.path, config.pinned) or not (
        is_set_up or paths.matches(file.path, _NOT_FOR_TESTS)
    )


def text_of(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def mutants_in(store: Store, file: File, undoes: bool) -> list[Mutant]:
    """One of each hunk, then a second of each, and so on. Within a hunk it is undone first, then line by line."""
    old, new = Source(file.path, text_of(file.old)), Source(file.path, text_of(file.new))
    hunks = [(hunk, undo) for hunk in hunks_of(store, file, new) if (undo := undoing(hunk, old, new))]
    groups = [[undo] if undoes else [] for _, undo in hunks]
    group_of = {line: group for (hunk, _), group in zip(hunks, groups, strict=True) for line in hunk.new}
    on_its_line, ranked = Counter[int](), []
    for mutant in mutants_of(new, group_of):
        on_its_line[mutant.line] += 1
        ranked.append((on_its_line[mutant.line], mutant.line, mutant))
    for _, line, mutant in sorted(ranked, key=lambda each: each[:2]):
        group_of[line].append(mutant)
    return in_turns(groups)


def in_turns(groups: Iterable[list[Mutant]]) -> list[Mutant]:
    numbered = [each for group in groups for each in enumerate(group)]
    return [mutant for _, mutant in sorted(numbered, key=lambda each: each[0])]
