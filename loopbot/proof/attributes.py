"""What a commit's .gitattributes files say of a path."""

from collections.abc import Sequence

from loopbot.git.command import zero_terminated
from loopbot.git.store import Store


def attributes_at(store: Store, commit: str, paths: Sequence[str], *names: str) -> dict[str, set[str]]:
    """By path, the values of these attributes. One that is only named has the value `set`."""
    values: dict[str, set[str]] = {path: set() for path in paths}
    if paths:
        git = store.git.with_env(GIT_INDEX_FILE=store.folder / "attributes-index")
        git("read-tree", commit)
        asked = zero_terminated(paths)
        fields = git.fields("check-attr", "--cached", "--stdin", "-z", *names, stdin=asked)
        for path, value in zip(fields[::3], fields[2::3], strict=True):
            values[path].update(value.split(","))
    return values
