"""Pictures as files, for where there is no forge to show them."""

import os
from pathlib import Path

from loopbot.git.store import Store

MOST_FILES = 100


def write_out(store: Store, blob: str, name: str) -> Path:
    """Beside the checkout's own objects. The oldest go."""
    folder = store.checkout.git_dir / "loopbot-views"
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(store.read([blob])[0] or b"")
    for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-MOST_FILES]:
        old.unlink(missing_ok=True)
    return folder / name
