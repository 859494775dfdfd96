"""Whether a person took back what loopbot changed, by whatever commits and under whatever message."""

from collections import defaultdict
from collections.abc import Callable

from msgspec import Struct

from loopbot.repo.origin import Origin
from loopbot.repo.store import Store

MOST_COMMITS = 300  # how far back a branch is searched
A_REVERT = ("-i", "-E", "--grep=^revert|this reverts commit")
_OWN = ("-E", "--grep=^[[:space:]]*Loop-Run: ")  # a squash may indent the trailers of the commits in it


class _Edit(Struct, frozen=True):
    commit: str
    before: str
    after: str


def taken_back(origin: Origin, span: str, matters: Callable[[str], bool]) -> list[str]:
    """The files whose last change by loopbot was undone in these commits, which must all be here."""
    store = origin.store
    recent = store.git("rev-list", "--no-merges", "--topo-order", f"-{MOST_COMMITS}", span).encode()
    if not recent:
        return []
    reverts = _among(store, recent, *A_REVERT)
    own = _among(store, recent, *_OWN) - reverts  # a revert may quote the trailers
    return sorted(
        path
        for path, edits in _edits(store, recent).items()
        if matters(path) and _is_undone(edits, own, reverts)
    )


def was_lately_taken_back(origin: Origin, files: list[str], tip: str) -> bool:
    origin.deepen(tip, MOST_COMMITS)
    return bool(taken_back(origin, tip, set(files).__contains__))


def was_lately_reverted(origin: Origin, files: list[str], tip: str) -> bool:
    """Whoever made the change."""
    origin.deepen(tip, MOST_COMMITS)
    recent = origin.store.git("rev-list", f"-{MOST_COMMITS}", tip).encode()
    options = ("--stdin", "--no-walk", "-z", "--format=", "--name-only", *A_REVERT)
    return not set(files).isdisjoint(origin.store.git.fields("log", *options, stdin=recent))


def _among(store: Store, commits: bytes, *options: str) -> set[str]:
    return set(store.git.fields("log", "--stdin", "--no-walk", "-z", "--format=%H", *options, stdin=commits))


def _edits(store: Store, commits: bytes) -> dict[str, list[_Edit]]:
    """By path, in the order of the commits."""
    found, commit = defaultdict(list), ""
    options = ("--stdin", "--root", "-r", "-z", "--no-renames")
    fields = iter(store.git.fields("diff-tree", *options, stdin=commits + b"\n"))
    for field in fields:
        if field.startswith(":"):
            found[next(fields)].append(_Edit(commit, *field.split()[2:4]))
        else:
            commit = field
    return found


def _is_undone(newest_first: list[_Edit], own: set[str], reverts: set[str]) -> bool:
    ours = [edit for edit in newest_first if edit.commit in own]
    if not ours or newest_first[0].after == ours[0].after:
        return False
    earlier_contents = {edit.before for edit in ours}
    since = newest_first[: newest_first.index(ours[0])]
    return any(edit.commit in reverts or edit.after in earlier_contents for edit in since)
