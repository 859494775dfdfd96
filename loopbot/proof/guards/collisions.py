"""Paths that macOS or Windows takes for one, so that a checkout there cannot be what was committed."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from loopbot.core.evidence import Finding
from loopbot.git.store import Store


def collisions(store: Store, bases: Sequence[str], head: str) -> Iterator[Finding]:
    """Only those that a new file or folder brings."""
    files = store.listing(head)
    alike = defaultdict(list)
    for path in sorted(_with_folders(files)):
        alike[_folded(path)].append(path)
    groups = [group for group in alike.values() if len(group) > 1]
    old = _with_folders([path for base in bases for path in store.listing(base)]) if groups else set()
    for group in groups:
        if not any(path in files for path in group) and len(set(map(posixpath.basename, group))) == 1:
            continue  # folders that differ only further up, which is where it is said
        first, *others = sorted(group, key=lambda path: path not in old)
        for path in [path for path in others if path not in old]:
            message = f"differs from {first} only in case or Unicode form, so macOS takes the two for one."
            yield Finding("name-collision", path, f"{message} Rename it.")


def _with_folders(files: Collection[str]) -> set[str]:
    found: set[str] = set()
    for path in files:
        while path and path not in found:
            found.add(path)
            path = posixpath.dirname(path)
    return found


def _folded(path: str) -> str:
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", path).casefold())
