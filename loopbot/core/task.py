"""A backlog task, whatever format it was read from."""

import hashlib
import re
import unicodedata

from msgspec import Struct


class Task(Struct, frozen=True, kw_only=True):
    id: str  # as read, its name; from a Roster, the id that it keeps for good
    name: str = ""  # from a Roster, its name as committed; none for a milestone that is only owed
    title: str
    section: str = ""
    path: str = ""  # of its file
    group: str = ""  # where the backlog may have several: its file, or its Backlog.md folder
    line: int = 0  # from 1; 0 where the format has no lines to name
    done: bool = False
    held: str = ""  # why an open task may not be picked, such as "tagged [human]" or "after US-002"
    tags: tuple[str, ...] = ()  # lower case, without brackets: "human", "blocked:hw", "stuck"
    body: str = ""
    accept: tuple[str, ...] = ()
    scope: tuple[str, ...] = ()  # gitignore-style globs
    verify: tuple[str, ...] = ()
    parts: tuple[int, ...] = ()  # the lines of the tasks that are nested in it, less optional ones
    has_a_serial_number: bool = False  # a new task takes the next free one

    @property
    def actionable(self) -> bool:
        return not self.done and not self.held


def task_id(title: str, own_id: str = "") -> str:
    """An id that is safe in a branch name or a path. The hash tells one US-001 from the next."""
    words = unicodedata.normalize("NFC", " ".join(title.split())).casefold()
    digest = hashlib.sha256(words.encode(errors="replace")).hexdigest()[:6]
    return f"{_slug(own_id or words, 40) or 'task'}-{digest}"


def task_id_in(group: str, own: str) -> str:
    """An id that no task of another file has. It starts with the name of the file, or of its spec."""
    digest = hashlib.sha256(f"{group}\0{own}".encode(errors="replace")).hexdigest()[:6]
    name = re.sub(r"(?i)(/\.taskmaster/tasks)?/tasks\.\w+$|/\.?backlog$|\.\w+$", "", group).rpartition("/")[2]
    words = f"{_slug(name, 20)} {re.sub(r'-[0-9a-f]{6}(-[0-9]+)?$', '', own)}"
    return f"{_slug(words, 40)}-{digest}"


def _slug(text: str, most: int) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    slug = re.sub(r"[^a-z0-9]+", "-", plain.lower()).strip("-")
    return slug[: most + 1].rsplit("-", 1)[0] if len(slug) > most else slug
