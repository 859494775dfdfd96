"""Whether a person took back what loopbot changed, by whatever commits and under whatever message."""

from collections import defaultdict
from collections.abc import Callable

from msgspec import Struct

from loopbot.git.origin import Origin
from loopbot.git.store import Store

MOST_COMMITS = 300  # how far back a branch is searched
A_REVERT = ("-i", "-E", "--grep=^revert|this reverts commit")
BY_LOOPBOT = ("-E", "--grep=^[[:space:]]*Loop-Run: ")  # a squash may indent the trailers of the commits in it


class _Edit(Struct, frozen=True):
    commit: str
    before: str  # a blob's id; all zeros where there is no file
    after: str


def taken_back(origin: Origin, span: str, matters: Callable[[str], bool]) -> list[str]:
    """The files whose last change by loopbot was undone in these commits, which must all be here."""
    store = origin.store
    recent = store.git("rev-list", "--no-merges", "--topo-order", f"-{MOST_COMMITS}", span).encode()
    if not recent:
        return []
    reverts = _among(store, recent, *A_REVERT)  # which may quote the trailers
    own = _among(store, recent, *BY_LOOPBOT) - reverts
    edits = _edits(store, recent)
    still_there = {each[0].after for each in edits.values()}  # under another name, perhaps
    relevant = filter(matters, edits)
    return sorted(path for path in relevant if _is_undone(store, edits[path], own, still_there))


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


def _is_undone(store: Store, newest_first: list[_Edit], own: set[str], still_there: set[str]) -> bool:
    """The file is as it once was, or has lost most of the lines that were added."""
    ours, now = [edit for edit in newest_first if edit.commit in own], newest_first[0].after
    if not ours or now == ours[0].after or (ours[0].after in still_there and ours[0].after.strip("0")):
        return False
    if now in {edit.before for edit in ours}:
        return True
    versions = store.read([ours[0].before, ours[0].after, now])
    before, after, left = (set(map(bytes.strip, (data or b"").splitlines())) for data in versions)
    added = after - before - {b""}
    return len(added & left) < len(added) / 2
