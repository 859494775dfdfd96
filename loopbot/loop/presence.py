"""Whether a merged change is still on the base, read from its text and not from who touched its files."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable
from itertools import pairwise

from loopbot.core.events import Delivery, Landed
from loopbot.core.settings.config import Config
from loopbot.git.origin import Origin
from loopbot.git.store import Store
from loopbot.loop.reverts import A_REVERT, BY_LOOPBOT

MOST_EDITS = 100  # to its files, searched for the one in which it went
Pieces = Counter[Hashable]
Cut = Callable[[bytes], Iterable[Hashable]]


def as_merged(origin: Origin, delivery: Delivery, head: str) -> Landed:
    """`head` may have a reviewer's commits too, or lack the last fix."""
    if head in ("", delivery.head) or not origin.can_fetch(head):
        return Landed(delivery.base, delivery.head)
    last_merge = origin.store.git(
        "rev-list", "-1", "--merges", "--first-parent", "--parents", head, f"^{delivery.base}"
    )
    is_on_its_base = origin.merge_base(head, delivery.base) == delivery.base
    if not is_on_its_base or (
        not last_merge and origin.merge_base(head, delivery.head) not in (head, delivery.head)
    ):
        return Landed(delivery.base, delivery.head)  # rebased, so its own part is not known
    return Landed(last_merge.split()[-1] if last_merge else delivery.base, head)


def is_still_there(origin: Origin, change: Landed, tip: str, config: Config) -> bool | None:
    """At least half of it is, here or moved, and no revert has undone it. None if its commits are not to be had."""
    store = origin.store
    if not (origin.can_fetch_alone(change.head) and origin.can_fetch_alone(change.base)):
        return None
    files = {
        each.path for each in store.changes(change.base, change.head) if not config.is_bookkeeping(each.path)
    }
    if files.isdisjoint(each.path for each in store.changes(change.head, tip)):
        return True
    files = _less_tests(files, config)
    files |= _later_names(origin, files, change, tip)
    is_layout = _pieces(store, change.base, files, _phrases) == _pieces(store, change.head, files, _phrases)
    cut: Cut = _lines if is_layout else _phrases
    before, after = (_pieces(store, commit, files, cut) for commit in (change.base, change.head))

    added, removed = after - before, before - after
    share = _share(before, after, _pieces(store, tip, files, cut))
    if not (added or removed) or origin.merge_base(tip, change.base) != change.base:
        return share >= 0.5
    half = (added + removed).total() / 2
    since = ("--first-parent", f"{change.base}..{tip}", "--", *files)
    for commit in store.git("rev-list", f"-{MOST_EDITS}", *since).split():
        was, became = (_pieces(store, each, files, cut) for each in (f"{commit}^", commit))
        gained, lost, brought = became - was, was - became, f"{commit}^..{commit}"
        if (added & gained).total() + (removed & lost).total() > half:  # it came here, or came back
            break
        is_undone = (added & lost).total() + (removed & gained).total() > half
        if is_undone and store.finds_a_commit(*A_REVERT, brought):
            return False
        if share < 0.5 <= _share(before, after, was):
            return store.finds_a_commit(*BY_LOOPBOT, brought) or _has_moved(store, change, files, commit, tip)
    return share >= 0.5


def _less_tests(files: set[str], config: Config) -> set[str]:
    from loopbot.proof.paths import is_test  # an idle run seldom needs it

    return {path for path in files if not is_test(path, config)} or files


def _later_names(origin: Origin, files: set[str], change: Landed, tip: str) -> set[str]:
    names, store = set(files), origin.store
    if len(store.listing(tip, *files)) < len(files) and origin.merge_base(tip, change.base) == change.base:
        renames = ("-z", "-M", "--diff-filter=R", "--name-status", "--format=", "--reverse")
        fields = store.git.fields("log", *renames, f"{change.base}..{tip}")
        for old, new in zip(fields[1::3], fields[2::3], strict=True):
            names |= {new} if old in names else set()
    return names


def _has_moved(store: Store, change: Landed, files: set[str], commit: str, tip: str) -> bool:
    """Into other files of the commit that took it out of its own."""
    others = {each.path for each in store.changes(f"{commit}^", commit)} - files
    gained = _pieces(store, tip, others, _bare_lines) - _pieces(store, f"{commit}^", others, _bare_lines)
    before, after, now = (
        _pieces(store, each, files, _bare_lines) for each in (change.base, change.head, tip)
    )
    return bool(gained) and before != after and _share(before, after, now + gained) >= 0.5


def _phrases(data: bytes) -> Iterable[Hashable]:
    """Each three words or signs in a row, less what a formatter changes."""
    tokens = re.findall(rb"""\w+|[^\w\s,;'"]""", data)
    return zip([b"", b"", *tokens], [b"", *tokens, b""], [*tokens, b"", b""], strict=True) if tokens else ()


def _lines(data: bytes) -> Iterable[Hashable]:
    """For a change that is all in its layout, such as an indent."""
    return pairwise([b"", *data.splitlines(keepends=True), b""])


def _bare_lines(data: bytes) -> Iterable[Hashable]:
    return filter(None, (re.sub(rb"\W", b"", line) for line in data.splitlines()))


def _pieces(store: Store, commit: str, paths: Collection[str], cut: Cut) -> Pieces:
    return Counter(piece for data in store.files(commit, list(paths)).values() for piece in cut(data))


def _share(before: Pieces, after: Pieces, now: Pieces) -> float:
    """Of the pieces that were added, those that are there; and of those that were removed, those that are not."""
    added, removed = after - before, before - after
    left = (added & (now - before)).total() + (removed - (now - after)).total()
    return left / (added + removed).total() if added or removed else 1
