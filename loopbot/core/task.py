"""A backlog task, whatever format it was read from."""

import hashlib
import re
import unicodedata

from msgspec import Struct


class Task(Struct, frozen=True, kw_only=True):
    id: str
    title: str
    section: str = ""
    path: str = ""  # of its file
    line: int = 0  # from 1; 0 where the format has no lines to name
    done: bool = False
    held: str = ""  # why an open task may not be picked, such as "tagged [human]" or "after US-002"
    tags: tuple[str, ...] = ()  # lower case, without brackets: "human", "blocked:hw", "stuck"
    body: str = ""
    accept: tuple[str, ...] = ()
    scope: tuple[str, ...] = ()  # gitignore-style globs
    verify: tuple[str, ...] = ()

    @property
    def actionable(self) -> bool:
        return not self.done and not self.held


def task_id(title: str, own_id: str = "") -> str:
    """An id that is safe in a branch name or a path. The hash tells one US-001 from the next."""
    words = unicodedata.normalize("NFC", " ".join(title.split())).casefold()
    digest = hashlib.sha256(words.encode(errors="replace")).hexdigest()[:6]
    plain = unicodedata.normalize("NFKD", own_id or words).encode("ascii", "ignore").decode()
    slug = re.sub(r"[^a-z0-9]+", "-", plain.lower()).strip("-")
    if len(slug) > 40:
        slug = slug[:41].rsplit("-", 1)[0]
    return f"{slug or 'task'}-{digest}"
