"""Looking through what an installer left: for its token, and for copies of the project's own source."""

import hashlib
import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from loopbot.git.store import Blob
from loopbot.system.process import tool

SMALLEST_COPY = 20  # bytes; anything less, such as an empty __init__.py, is everywhere


def blot_out(secrets: Sequence[str], *folders: Path) -> None:
    """Overwrite each in place, so that a binary file keeps its offsets. A name or a link that holds one goes."""
    if not secrets:
        return
    tool("chmod", "-R", "u+rwX", *folders)
    for path in [path for folder in folders for path in _everything_in(folder)]:
        text = path.name + (os.readlink(path) if path.is_symlink() else "")
        if any(secret in text for secret in secrets):
            tool("rm", "-rf", "--", path)
        elif path.is_file() and not path.is_symlink():
            clean = data = path.read_bytes()
            for secret in map(os.fsencode, secrets):
                clean = clean.replace(secret, b"x" * len(secret))
            if clean != data:
                path.write_bytes(clean)


def _everything_in(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        yield from (Path(parent, name) for name in (*folders, *files))


def copies_among(folder: Path, files: Mapping[str, Blob], object_format: str) -> list[str]:
    """Those of the files of which the folder holds a copy, under the same name."""
    paths = {(posixpath.basename(path), blob.id): path for path, blob in files.items()}
    names = {name for name, _ in paths}
    found = []
    for parent, folders, listed in os.walk(folder):
        folders[:] = [each for each in folders if each != "_vendor"]  # pip brings releases of other projects
        for name in names.intersection(listed):
            file = Path(parent, name)
            data = file.read_bytes() if file.is_file() and not file.is_symlink() else b""
            blob_id = hashlib.new(object_format, b"blob %d\0%s" % (len(data), data)).hexdigest()
            path = paths.get((name, blob_id))
            if path and len(data) >= SMALLEST_COPY and file != folder / path:
                found.append(path)
    return found
