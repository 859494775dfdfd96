"""Whether a merged change is still on the base, read from its lines and not from who touched its files."""

import re
from collections import Counter
from collections.abc import Callable, Collection

from loopbot.core.events.item import Landed
from loopbot.core.settings.config import Config
from loopbot.git.origin import Origin
from loopbot.git.store import Store
from loopbot.loop.reverts import A_REVERT, BY_LOOPBOT

MOST_EDITS = 100  # to its files, searched for the one in which it went
Lines = Counter[bytes]


def is_still_there(origin: Origin, change: Landed, tip: str, config: Config) -> bool | None:
    """At least half of it is, here or moved, and no revert took the rest. None if its commits are not to be had."""
    store = origin.store
    if not (origin.can_fetch_alone(change.head) and origin.can_fetch_alone(change.base)):
        return None
    files = {
        each.path for each in store.changes(change.base, change.head) if not config.is_bookkeeping(each.path)
    }
    if files.isdisjoint(each.path for each in store.changes(change.head, tip)):
        return True
    files = _less_tests(files, config)
    before, after = (_lines(store, commit, files) for commit in (change.base, change.head))

    def share_at(commit: str) -> float:
        return _share(before, after, _lines(store, commit, files))

    if (share := share_at(tip)) == 1 or origin.merge_base(tip, change.base) != change.base:
        return share >= 0.5
    since = ("--first-parent", f"{change.base}..{tip}", "--", *files)
    for commit in store.git("rev-list", f"-{MOST_EDITS}", *since).split():
        if share_at(f"{commit}^") > share_at(commit):
            brought = f"{commit}^..{commit}"
            if store.finds_a_commit(*A_REVERT, brought):
                return False
            if share < 0.5 <= share_at(f"{commit}^"):
                is_built_upon = store.finds_a_commit(*BY_LOOPBOT, brought)
                return is_built_upon or _has_moved(store, change, files, commit, tip)
    return share >= 0.5


def _less_tests(files: set[str], config: Config) -> set[str]:
    from loopbot.proof.paths import is_test  # an idle run seldom needs it

    return {path for path in files if not is_test(path, config)} or files


def _has_moved(store: Store, change: Landed, files: set[str], commit: str, tip: str) -> bool:
    """Into other files of the commit that took it out of its own, perhaps laid out anew."""
    others = {each.path for each in store.changes(f"{commit}^", commit)} - files

    def words(at: str, paths: set[str]) -> Lines:
        return _lines(store, at, paths, lambda line: re.sub(rb"\W", b"", line))

    gained = words(tip, others) - words(f"{commit}^", others)
    before, after = words(change.base, files), words(change.head, files)
    return bool(gained) and _share(before, after, words(tip, files) + gained) >= 0.5


def _lines(
    store: Store, commit: str, paths: Collection[str], bare: Callable[[bytes], bytes] = bytes.strip
) -> Lines:
    lines = (line for data in store.files(commit, list(paths)).values() for line in data.splitlines())
    return Counter(filter(None, map(bare, lines)))


def _share(before: Lines, after: Lines, now: Lines) -> float:
    """Of the lines that were added, those that are there; and of those that were removed, those that are not."""
    added, removed = after - before, before - after
    left = (added & (now - before)).total() + (removed - (now - after)).total()
    return left / (added + removed).total() if added or removed else 1
