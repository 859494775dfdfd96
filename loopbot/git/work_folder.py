"""The temporary folder in which one command works: its git store and its workspaces."""

import copy
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from loopbot.git.checkout import Checkout
from loopbot.git.store import Store
from loopbot.system.folders import remove, remove_without_waiting

BALLAST_BYTES = 4_000_000


class WorkFolder:
    def __init__(self, path: Path, checkout: Checkout, borrow: bool, cache: Path | None) -> None:
        self.path, self.checkout, self.cache = path, checkout, cache
        self.store = Store(path / "store", checkout, borrow)
        self.stages = path
        self.installs = (cache or path) / "loopbot-install"
        self.is_for_a_proposal = False  # settings that a model wrote are tried here
        self.takes_the_newest_tools = False  # of those that are not locked, whatever is in the cache

    @contextmanager
    def apart(self, is_for_a_proposal: bool) -> Iterator["WorkFolder"]:
        """With the same store and tools, but nothing that was installed. What it installs is thrown away."""
        other = copy.copy(self)
        other.is_for_a_proposal = is_for_a_proposal
        other.takes_the_newest_tools = True
        other.stages = self.new_stage_folder()
        other.stages.mkdir()
        other.installs = other.stages / "installs"
        try:
            yield other
        finally:
            for each in other.stages.iterdir():
                remove(each)

    @property
    def is_full(self) -> bool:
        disk = os.statvfs(self.path)
        return disk.f_bavail * disk.f_frsize < BALLAST_BYTES or disk.f_favail < min(disk.f_files, 100)

    def set_room_aside(self) -> None:
        """So that a receipt can still be written when somebody else's code has filled the disk."""
        with suppress(OSError):
            (self.path / "ballast").write_bytes(bytes(BALLAST_BYTES))

    def make_room(self) -> None:
        """No workspace can be used after this."""
        leftovers = [*self.path.glob("stage-*/*"), *self.path.glob("store/objects/**/tmp_*")]
        for path in (self.path / "ballast", *leftovers):
            remove(path)

    def new_stage_folder(self) -> Path:
        return self.stages / f"stage-{len(list(self.stages.glob('stage-*'))) + 1}"


def cache_folder() -> Path | None:
    """Where one job leaves what the base gave for the next."""
    given = os.environ.get("LOOPBOT_CACHE")
    return Path(given).resolve() if given else None


@contextmanager
def open_work_folder(
    checkout: Checkout, borrow: bool = True, cache: Path | None = None
) -> Iterator[WorkFolder]:
    folder = _new_folder(cache).resolve()
    folder.chmod(0o711)  # the sandbox's user must pass through
    try:
        yield WorkFolder(folder, checkout, borrow, cache)
    finally:
        if any(folder.glob("stage-*")):
            remove_without_waiting(folder)
        else:
            remove(folder)


def _new_folder(cache: Path | None) -> Path:
    """A cached install works only at the path where it was made, so jobs that share a cache try one name."""
    parent = where_to_work()
    if cache:
        folder = Path(parent, f"loopbot-{hashlib.sha256(os.fsencode(cache)).hexdigest()[:8]}")
        with suppress(FileExistsError):
            folder.mkdir(mode=0o700)
            return folder
    return Path(tempfile.mkdtemp(prefix="loopbot-", dir=parent))


def where_to_work() -> str:
    """Not /tmp, which may be memory."""
    folders = (os.getenv("RUNNER_TEMP"), os.getenv("TMPDIR"), "/var/tmp")
    return next((each for each in folders if each and os.access(each, os.W_OK)), tempfile.gettempdir())
