"""The difference between two commits, read once for all the checks."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.errors import UsageError
from loopbot.git.lfs import pointer_in
from loopbot.git.store import SUBMODULE, Blob, Changed, Store

MAX_FILES = 10_000
MAX_FILE_BYTES = 10_000_000
MAX_TOTAL_BYTES = 40_000_000


class TooLarge(UsageError):
    pass


class File(Struct, frozen=True):
    path: str
    before: Blob | None
    after: Blob | None
    old: bytes
    new: bytes  # empty if it is over MAX_FILE_BYTES
    size: int

    @property
    def binary(self) -> bool:
        return b"\0" in self.new[:8000]

    @property
    def loses_a_line(self) -> bool:
        return bool(Counter(self.old.splitlines()) - Counter(self.new.splitlines()))

    def added_lines(self) -> Iterator[tuple[int, str]]:
        old_lines = set(self.old.splitlines())
        for number, line in enumerate(self.new.splitlines(), 1):
            if line not in old_lines:
                yield number, line.decode(errors="replace")


def text_of(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def read_files(store: Store, changes: list[Changed]) -> list[File]:
    if len(changes) > MAX_FILES:
        raise TooLarge(f"The change touches {len(changes):,} files; the limit is {MAX_FILES:,}.", "Split it.")
    blobs = (blob for change in changes for blob in (change.before, change.after))
    ids = list({blob.id for blob in blobs if blob and blob.mode != SUBMODULE})
    sizes = {name: size or 0 for name, size in zip(ids, store.sizes(ids), strict=True)}
    ids = [name for name in ids if sizes[name] <= MAX_FILE_BYTES]
    if (total := sum(sizes[name] for name in ids)) > MAX_TOTAL_BYTES:
        reason = f"The changed files hold {total // 10**6} MB; the limit is {MAX_TOTAL_BYTES // 10**6}."
        raise TooLarge(reason, "Split it.")
    contents = dict(zip(ids, store.read(ids), strict=True))

    def content(blob: Blob | None) -> bytes:
        return (blob and contents.get(blob.id)) or b""

    files = []
    for c in changes:
        size = sizes.get(c.after.id, 0) if c.after else 0
        file = File(c.path, c.before, c.after, content(c.before), content(c.after), size)
        files.append(_with_content_from_lfs(store, file))
    return files


def _with_content_from_lfs(store: Store, file: File) -> File:
    """So that the guards read what is published."""
    pointer = pointer_in(file.new)
    if not (pointer and (content := store.lfs.find(pointer))):
        return file
    new = content.read_bytes() if pointer.size <= MAX_FILE_BYTES else b""
    old = (was := pointer_in(file.old)) and was.size <= MAX_FILE_BYTES and store.lfs.find(was)
    return replace(file, old=old.read_bytes() if old else file.old, new=new, size=pointer.size)


class Change:
    def __init__(self, store: Store, base: str, head: str) -> None:
        self.store, self.base, self.head = store, base, head
        self.files = read_files(store, store.changes(base, head))

    def on_the_base(self, is_wanted: Callable[[str], bool]) -> list[File]:
        """As if they were new. None, if there are too many to read."""
        listed = self.store.listing(self.base).items()
        found = [Changed(path, None, blob) for path, blob in listed if is_wanted(path)]
        with suppress(TooLarge):
            return read_files(self.store, found)
        return []

    @cached_property
    def digest(self) -> str:
        return self.store.digest(self.base, self.head, context=1)
