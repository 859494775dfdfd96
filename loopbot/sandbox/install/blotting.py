"""Taking a token out of what an installer left."""

import os
from collections.abc import Sequence
from pathlib import Path

from loopbot.system.process import tool


def blot_out(secrets: Sequence[str], folder: Path) -> None:
    """Overwrite each in place, so that a binary file keeps its offsets. A name or a link that holds one goes."""
    tool("chmod", "-R", "u+rwX", folder)
    for path in list(folder.rglob("*")):
        text = path.name + (os.readlink(path) if path.is_symlink() else "")
        if any(secret in text for secret in secrets):
            tool("rm", "-rf", "--", path)
        elif path.is_file() and not path.is_symlink():
            clean = data = path.read_bytes()
            for secret in map(os.fsencode, secrets):
                clean = clean.replace(secret, b"x" * len(secret))
            if clean != data:
                path.write_bytes(clean)
