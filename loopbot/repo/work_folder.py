"""The temporary folder in which one command works: its git store and its workspaces."""

import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from loopbot.core.config import Config
from loopbot.core.progress import Progress
from loopbot.repo.checkout import Checkout
from loopbot.repo.folders import parts_of, remove
from loopbot.repo.sandbox import Sandbox
from loopbot.repo.store import Store
from loopbot.repo.workspace import Workspace


class WorkFolder:
    def __init__(self, path: Path, checkout: Checkout, borrow: bool) -> None:
        self.path, self.checkout = path, checkout
        self.store = Store(path / "store", checkout, borrow)

    def new_workspace(self, sandbox: Sandbox, config: Config, progress: Progress) -> Workspace:
        folder = self.path / f"work-{len(list(self.path.glob('work-*'))) + 1}"
        cache = Path(os.environ.get("LOOPBOT_CACHE") or self.path) / "loopbot-home"
        return Workspace(folder, self.store, sandbox, config, cache, progress)


@contextmanager
def open_work_folder(checkout: Checkout, borrow: bool = True) -> Iterator[WorkFolder]:
    folder = Path(tempfile.mkdtemp(prefix="loopbot-")).resolve()
    folder.chmod(0o711)  # the sandbox's user must pass through
    try:
        yield WorkFolder(folder, checkout, borrow)
    finally:
        with ThreadPoolExecutor(4) as pool:  # a large tree goes sooner in parts
            pool.map(remove, [path for tree in folder.glob("*/tree") for path in parts_of(tree)])
        remove(folder)
