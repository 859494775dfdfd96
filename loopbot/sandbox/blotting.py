"""Taking a token out of what an installer left."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from loopbot.system.process import tool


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
