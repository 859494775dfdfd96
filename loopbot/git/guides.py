"""The guides that a repository keeps for agents, read as agents read them: with their links and `@` imports."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from loopbot.core.settings.config import Config
from loopbot.core.text import count, shorten
from loopbot.git.files import Tree, Unreachable
from loopbot.git.store import Store

MOST_BYTES = 10_000_000  # of a file that is opened at all
MOST_CHARACTERS, MOST_IN_ALL = 16_000, 100_000
MOST_FILES, MOST_HOPS = 40, 5
_NAMES = ("AGENTS.md", "CLAUDE.md")
_CODE_OR_COMMENT = re.compile(r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`|<!--.*?(?:-->|\Z)")
_IMPORT = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s#])+)")
_SURELY_A_PATH = re.compile(r"(?i)[.~]{0,2}/.*|.*\.(md|mdc|txt|rst)")  # unlike @name or @scope/package


class Guides(Struct, frozen=True):
    texts: dict[str, str] = {}  # by path
    skipped: list[str] = []  # a sentence for each


def read_guides(store: Store, commit: str, config: Config) -> Guides:
    """Those that hold for the whole repository."""
    return with_imports(Tree(store, commit), at_the_top(config))


def at_the_top(config: Config) -> list[str]:
    return [config.in_dir("GOALS.md"), config.in_dir("CONVENTIONS.md"), *_NAMES, ".claude/CLAUDE.md"]


def nested(tree: Tree) -> list[str]:
    """Each holds for its own folder. The outer ones come first."""
    found = (path for path in tree.blobs if path.rpartition("/")[2] in _NAMES and "/" in path)
    return sorted((path for path in found if path != ".claude/CLAUDE.md"), key=lambda path: path.count("/"))


def with_imports(tree: Tree, paths: Sequence[str]) -> Guides:
    """Each file once, and after it those that it imports."""
    texts: dict[str, str] = {}
    skipped: list[str] = []
    pending: list[tuple[str, tuple[str, ...]]] = [(path, ()) for path in reversed(paths)]
    while pending:
        name, importers = pending.pop()
        try:
            if (path := _to_read(tree, name, importers)) and path not in texts:
                if len(texts) >= MOST_FILES or sum(map(len, texts.values())) >= MOST_IN_ALL:
                    limit = f"{MOST_FILES} guides or {MOST_IN_ALL:,} characters"
                    raise Unreachable(f"is past the limit of {limit}")
                text = tree.text(path, MOST_BYTES)
                texts[path] = shorten(text, MOST_CHARACTERS)
                pending += [(each, (*importers, path)) for each in _imports(texts[path])][::-1]
                if len(text) > MOST_CHARACTERS:
                    size = f"over {MOST_CHARACTERS:,} characters"
                    skipped.append(f"The middle of {path} is skipped: it is {size}.")
        except Unreachable as why:
            what = f"@{name} in {importers[-1]}" if importers else name
            skipped.append(f"{what} is skipped: it {why}.")
    once_each = {text: path for path, text in reversed(texts.items())}  # CLAUDE.md is often a copy
    distinct = {path: text for path, text in texts.items() if once_each[text] == path}
    if more := len(skipped[MOST_FILES:]):
        skipped[MOST_FILES:] = [f"Likewise for {count(more, 'other')}."]
    return Guides(distinct, skipped)


def _to_read(tree: Tree, name: str, importers: Sequence[str]) -> str | None:
    if not importers:
        return tree.resolve(name)
    folder = posixpath.dirname(importers[-1])
    path = tree.resolve(name if name.startswith("~") else posixpath.join(folder, name))
    if path is None and _SURELY_A_PATH.fullmatch(name):
        raise Unreachable("is not in the repository")
    if path in importers:
        raise Unreachable("goes round in a loop")
    if path and len(importers) > MOST_HOPS:
        raise Unreachable(f"is over {MOST_HOPS} imports deep")
    return path


def _imports(text: str) -> Iterator[str]:
    prose = _CODE_OR_COMMENT.sub(" ", text)
    names = (found.replace("\\ ", " ").rstrip(".,;:!?)*") for found in _IMPORT.findall(prose))
    return filter(None, dict.fromkeys(names))
