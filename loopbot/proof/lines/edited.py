"""The changed files that tests should hold in place, and their hunks."""

import posixpath
import re
from bisect import bisect_left
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.settings.config import Config
from loopbot.git.store import Store
from loopbot.proof import paths
from loopbot.proof.change import Change, File, text_of
from loopbot.proof.languages import LANGUAGES
from loopbot.proof.lines.generated import generated_among
from loopbot.proof.lines.source import Source

_HEADER = re.compile(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_TOOLS = ("/script/", "/scripts/", "/tools/", "/hack/", "/ci/", "/bench*/", "/fuzz*/", "/profiler/")
_SETTINGS = ("requirements/", "/*.in", "/*.toml", "/*.y*ml", "/*.json", "/*.cfg", "/*.ini", "/*.nix")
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


class Hunk(Struct, frozen=True):
    """Line numbers. An empty range starts at the line that follows the gap."""

    old: range
    new: range


class Edited:
    def __init__(self, store: Store, file: File) -> None:
        self._store, self.file, self.path = store, file, file.path

    @cached_property
    def old(self) -> Source:
        return Source(self.path, text_of(self.file.old))

    @cached_property
    def new(self) -> Source:
        return Source(self.path, text_of(self.file.new))

    @cached_property
    def hunks(self) -> list[Hunk]:
        before, after = self.file.before, self.file.after
        assert after
        if not before:
            return [Hunk(range(1, 1), range(1, len(self.new.lines) + 1))]
        diff = self._store.git.raw("diff", "-U0", "--text", "--histogram", before.id, after.id)
        return [Hunk(_lines(*each[:2]), _lines(*each[2:])) for each in _HEADER.findall(diff)]

    @cached_property
    def added(self) -> set[int]:
        return {line for hunk in self.hunks for line in hunk.new}

    @property
    def is_unreadable(self) -> bool:
        """Its language has a grammar, and that cannot read some line of the change."""
        source = self.new
        unparsed = (line for node in source.unparsed for line in source.lines_of(node))
        return bool(source.grammar) and not (source.root and self.added.isdisjoint(unparsed))

    @cached_property
    def beside_deletions(self) -> set[int]:
        """For each, the nearest line that says something, if that is no further out than what has gone."""
        said, found = sorted(self.new.tokens), set[int]()
        for hunk in [each for each in self.hunks if not each.new]:
            gone = [self.old.lines[line - 1] for line in hunk.old if line in self.old.tokens]
            at = bisect_left(said, hunk.new.start)
            nearest = [*said[at : at + 1], *said[max(at - 1, 0) : at]] if gone else []
            found.update(
                [line for line in nearest if _depth(self.new.lines[line - 1]) >= _depth(gone[0])][:1]
            )
        return found


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _lines(first: bytes, length: bytes) -> range:
    start = int(first) + (length == b"0")
    return range(start, start + int(length or 1))


def for_tests_to_hold(change: Change, files: list[File], config: Config) -> list[Edited]:
    files = [file for file in as_moved(change, files) if is_for_tests(file, config)]
    generated = generated_among([f for f in files if not paths.matches(f.path, config.pinned)], change)
    return [Edited(change.store, file) for file in files if file.path not in generated]


def is_a_tool(path: str, config: Config) -> bool:
    """A project's own scripts, and the settings of its tools, seldom have tests. Its maintainers know that."""
    return paths.matches(path, (*_TOOLS, *_SETTINGS)) and not paths.matches(path, config.pinned)


def is_for_tests(file: File, config: Config) -> bool:
    is_text = not file.binary and b"\0" not in file.old[:8000] and len(file.new) == file.size
    modes = [blob.mode for blob in (file.before, file.after) if blob]
    is_a_file = file.after and all(mode.startswith("100") for mode in modes)
    if not (is_text and is_a_file) or paths.is_document(file.path):
        return False
    is_set_up = paths.matches(file.path, (*paths.STEERING, *paths.MANIFESTS))
    is_spared = is_set_up or paths.is_protected(file.path, config) or paths.matches(file.path, _NOT_FOR_TESTS)
    is_prose = _PROSE.fullmatch(posixpath.basename(file.path)) and not file.new.startswith(b"#!")
    return paths.matches(file.path, config.pinned) or not (is_spared or is_prose)


def as_moved(change: Change, files: list[File]) -> list[File]:
    """With each file that was renamed set against what it was before."""
    gone = {file.path: file for file in change.files if not file.after}
    if not gone:
        return files
    options = ("-r", "-z", "-M", "--name-status", "--diff-filter=R")
    fields = change.store.git.fields("diff-tree", *options, change.base, change.head)
    was = {new: gone[old] for old, new in zip(fields[1::3], fields[2::3], strict=True)}
    return [replace(f, before=was[f.path].before, old=was[f.path].old) if f.path in was else f for f in files]
