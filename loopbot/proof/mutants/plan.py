"""Which files get mutants, and the order in which they are tried."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal

from msgspec.structs import replace

from loopbot.core.settings.config import Config
from loopbot.git.store import Store
from loopbot.proof import paths
from loopbot.proof.change import Change, File, text_of
from loopbot.proof.languages import LANGUAGES
from loopbot.proof.mutants.generated import generated_among
from loopbot.proof.mutants.hunks import as_edits, hunks_of, undoings
from loopbot.proof.mutants.mutant import Mutant
from loopbot.proof.mutants.source import Source
from loopbot.proof.mutants.syntax import mutants_of

# Under "no rewrite", a rewrite with no mutant of its lines is still undone.
Undoes = Literal["every hunk", "no rewrite", "no hunk"]
_NOT_FOR_TESTS = (
    *(".*", "/doc/", "/docs/", "example/", "examples/", "benches/", "benchmarks/", "vendor/"),
    *("*.lock", "*.lockfile", "*[.-]lock.json", "*[.-]lock.y*ml", "Package.resolved", "*.min.*js"),
    *("CHANGELOG*", "CHANGES*", "NEWS*", "HISTORY*", "README*", "changelog.d/", "newsfragments/", "*.mdx"),
    *("*.svg", "*.css", "*.scss", "*.po", "*.pot", "*.markdown", "*.rdoc", "*.texi", "*.pod", "/man/"),
    *(glob for language in LANGUAGES for glob in language.declarations),
)
_PROSE = re.compile(
    r"(?i)(?:change_?log|changes|news|history|release[-_]?notes|readme|authors|contribut(?:ors|ing)|maintainers"
    r"|credits|thanks|copying|copyright|licen[cs]e|notice|install|todo|bugs|faq|hacking)"
    r"(?:[-_][\w-]+)?(?:\.(?:txt|text|org|old|lesser|\d+))*"
)


def to_mutate(change: Change, files: list[File], config: Config) -> list[File]:
    files = [file for file in _as_moved(change, files) if is_mutated(file, config)]
    generated = generated_among([f for f in files if not paths.matches(f.path, config.pinned)], change)
    return [file for file in files if file.path not in generated]


def is_mutated(file: File, config: Config) -> bool:
    is_text = not file.binary and b"\0" not in file.old[:8000] and len(file.new) == file.size
    modes = [blob.mode for blob in (file.before, file.after) if blob]
    is_a_file = file.after and all(mode.startswith("100") for mode in modes)
    if not (is_text and is_a_file) or paths.is_document(file.path):
        return False
    is_set_up = paths.matches(file.path, (*paths.STEERING, *paths.MANIFESTS))
    is_spared = is_set_up or paths.is_protected(file.path, config) or paths.matches(file.path, _NOT_FOR_TESTS)
    is_prose = _PROSE.fullmatch(posixpath.basename(file.path)) and not file.new.startswith(b"#!")
    return paths.matches(file.path, config.pinned) or not (is_spared or is_prose)


def _as_moved(change: Change, files: list[File]) -> list[File]:
    """With each file that was renamed set against what it was before."""
    gone = {file.path: file for file in change.files if not file.after}
    if not gone:
        return files
    options = ("-r", "-z", "-M", "--name-status", "--diff-filter=R")
    fields = change.store.git.fields("diff-tree", *options, change.base, change.head)
    was = {new: gone[old] for old, new in zip(fields[1::3], fields[2::3], strict=True)}
    return [replace(f, before=was[f.path].before, old=was[f.path].old) if f.path in was else f for f in files]


def mutants_in(store: Store, file: File, undoes: Undoes) -> list[Mutant]:
    """One of each hunk, then a second of each, and so on. Within a hunk it is undone first, then line by line."""
    old, new = Source(file.path, text_of(file.old)), Source(file.path, text_of(file.new))
    hunks = hunks_of(store, file, new)
    undone = list(undoings(as_edits(hunks, new), old, new))
    groups: list[list[Mutant]] = [[] for _ in undone]
    added = {line for hunk in hunks for line in hunk.new}
    group_of = {line: group for undo, group in zip(undone, groups, strict=True) for line in undo.settles}
    on_its_line, ranked = Counter[int](), []
    for mutant in mutants_of(new, added & group_of.keys()):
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
