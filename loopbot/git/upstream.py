"""The branch that work starts from, and the refs by which a project's own tools know its history."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from loopbot.core.errors import ServiceError
from loopbot.git.origin import Origin
from loopbot.git.store import Store

TAG_SEARCH_DEPTHS = (1, 50, 500, 5000)


@dataclass(frozen=True)
class Upstream:
    commit: str  # whose code is trusted with `install_env`
    branch: str = ""
    tip: str = ""  # where that branch stands, if it has moved on from the commit
    origin: Origin | None = None
    is_vouched: Callable[[str], bool] = lambda path: False  # a person has named this changed file


def tags_of(store: Store, upstream: Upstream) -> dict[str, str]:
    layout = "--format=%(refname) %(objectname)"
    local = store.checkout.git("for-each-ref", layout, "refs/tags") if store.borrowed else ""
    refs = dict(line.split(" ") for line in local.split("\n") if line)
    if upstream.origin and store.is_shallow:
        with suppress(ServiceError):  # offline, the checkout's own tags must do
            refs |= _tags_within_reach(upstream.origin, upstream.commit)
    return refs


def packed_refs(tags: dict[str, str], branch: str, tip: str) -> bytes:
    """The tags, and the branch under its own name and under origin/."""
    names = (f"heads/{branch}", f"remotes/origin/{branch}", "remotes/origin/HEAD") if branch else ()
    refs = tags | {f"refs/{name}": tip for name in names}
    return "".join(f"{target} {name}\n" for name, target in refs.items()).encode(errors="surrogateescape")


def _tags_within_reach(origin: Origin, commit: str) -> dict[str, str]:
    """A CI checkout has one commit and no tag. Deepen it until `git describe` has one to count from."""
    tags = origin.tags()
    for depth in TAG_SEARCH_DEPTHS if tags else ():
        origin.deepen(commit, depth)
        ancestors = set(origin.store.git("rev-list", commit).split())
        if reached := {name: tag for name, (tag, target) in tags.items() if target in ancestors}:
            origin.fetch(list(reached.values()))
            return reached
    return {}
