"""One commit's files as a program in its checkout would open them: through symbolic links."""

import os
import posixpath

from loopbot.git.store import SYMLINK, Store

MOST_LINKS = 8


class Unreachable(Exception):
    """The message says why, as the end of a sentence about the path."""


class Tree:
    def __init__(self, store: Store, commit: str) -> None:
        self._store, self.blobs = store, store.listing(commit)

    def resolve(self, path: str) -> str | None:
        """The file that the path leads to, or None if there is none."""
        for _ in range(MOST_LINKS):
            parts = posixpath.normpath(path).split("/")
            if parts[0] in ("", "..") or parts[0].startswith("~"):
                raise Unreachable("leads out of the repository")
            leading = ("/".join(parts[: count + 1]) for count in range(len(parts)))
            found = next((each for each in leading if each in self.blobs), None)
            if found is None or self.blobs[found].mode != SYMLINK:
                return found if found == "/".join(parts) else None
            target = os.fsdecode(self._store.read([self.blobs[found].id])[0] or b"")
            path = posixpath.join(posixpath.dirname(found), target, *parts[found.count("/") + 1 :])
        raise Unreachable("is a link that goes round in a loop")

    def text(self, path: str, most_bytes: int) -> str:
        """Of a path that `resolve` gave."""
        blob = [self.blobs[path].id]
        if (self._store.sizes(blob)[0] or 0) > most_bytes:
            raise Unreachable(f"is over {most_bytes // 1000:,} KB")
        data = self._store.read(blob)[0]
        if data is None or b"\0" in data:
            raise Unreachable("is not UTF-8 text")
        return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
