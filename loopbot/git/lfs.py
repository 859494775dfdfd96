"""Files that .gitattributes sends to Git LFS. A tree has their content, and a commit a pointer to it.

Pointers are read and written here, so that git-lfs never runs in a tree that a model wrote. It only transfers.
"""

import hashlib
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from loopbot.git.command import Git, zero_terminated

LONGEST_POINTER = 200
_VERSION = b"version https://git-lfs.github.com/spec/v1\n"
_POINTER = re.compile(re.escape(_VERSION) + rb"oid sha256:([0-9a-f]{64})\nsize (\d{1,15})\n")


class Pointer(Struct, frozen=True):
    oid: str
    size: int

    @property
    def text(self) -> bytes:
        return _VERSION + f"oid sha256:{self.oid}\nsize {self.size}\n".encode()


def pointer_in(data: bytes | None) -> Pointer | None:
    found = _POINTER.fullmatch(data or b"")
    return Pointer(found[1].decode(), int(found[2])) if found else None


def pointer_at(file: Path) -> Pointer | None:
    is_small = not file.is_symlink() and file.is_file() and file.stat().st_size <= LONGEST_POINTER
    return pointer_in(file.read_bytes()) if is_small else None


def sent_there(git: Git, paths: Sequence[str]) -> list[str]:
    """Those of the paths for which the attributes in git's index say so."""
    asked = zero_terminated(paths)
    fields = git.fields("check-attr", "--cached", "-z", "--stdin", "filter", stdin=asked) if paths else []
    return [path for path, value in zip(fields[::3], fields[2::3], strict=True) if value == "lfs"]


class Objects:
    """Laid out as git-lfs does it. The first folder is loopbot's own, and the others are only read."""

    def __init__(self, git_dirs: Iterable[Path]) -> None:
        self._folders = [folder / "lfs/objects" for folder in git_dirs]
        self.made: set[Pointer] = set()  # in this run, so that no remote has them yet

    def find(self, pointer: Pointer) -> Path | None:
        files = (_place(folder, pointer) for folder in self._folders)
        return next((file for file in files if file.is_file() and file.stat().st_size == pointer.size), None)

    def add(self, file: Path) -> Pointer:
        with file.open("rb") as content:
            pointer = Pointer(hashlib.file_digest(content, "sha256").hexdigest(), file.stat().st_size)
        place = _place(self._folders[0], pointer)
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, place)
        self.made.add(pointer)
        return pointer


def _place(folder: Path, pointer: Pointer) -> Path:
    return folder / pointer.oid[:2] / pointer.oid[2:4] / pointer.oid
