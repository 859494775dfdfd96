"""Where pictures are kept: under a ref for each item. They are as private as the repository, and no clone gets them."""

from collections.abc import Collection, Sequence

from loopbot.git.origin import Origin
from loopbot.git.store import FILE, Blob

REFS = "refs/loopbot/views/"


def name_of(picture: str) -> str:
    return f"{picture[:12]}.png"


def put(origin: Origin, item: str, pictures: Sequence[str]) -> str:
    """In place of the item's earlier ones. Returns the commit that holds them."""
    files = {name_of(each): Blob(FILE, each) for each in pictures}
    commit = origin.commit(None, files, f"chore: show the views of {item}\n")
    origin.set_side_refs({REFS + item: commit})
    return commit


def drop(origin: Origin, items: Collection[str]) -> None:
    if there := [ref for ref in origin.side_refs(REFS) if ref.removeprefix(REFS) in items]:
        origin.set_side_refs(dict.fromkeys(there, ""))


def fetch(origin: Origin, items: Collection[str]) -> None:
    origin.fetch(
        [commit for ref, commit in origin.side_refs(REFS).items() if ref.removeprefix(REFS) in items]
    )
