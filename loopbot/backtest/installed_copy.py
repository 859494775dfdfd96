"""An installed copy of today's source, in which a model could read the real fix."""

import os
import posixpath
from pathlib import Path

from loopbot.core.settings.config import Config
from loopbot.git.checkout import Checkout
from loopbot.git.store import Store
from loopbot.git.work_folder import open_work_folder
from loopbot.proof.paths import is_source
from loopbot.sandbox.toolchains import path_entries

SMALLEST_COPY = 20  # bytes; anything less, such as an empty __init__.py, is everywhere


def installed_copy(checkout: Checkout, config: Config) -> Path | None:
    """A folder in the sandbox's sight that holds one, as `pip install .` leaves."""
    given = [os.environ.get("VIRTUAL_ENV"), os.environ.get("CONDA_PREFIX"), *config.sandbox.read]
    folders = [checkout.root / os.path.expanduser(each) for each in given if each]
    folders += [each for entry in path_entries(os.environ) for each in entry.parent.glob("lib/python*")]
    with open_work_folder(checkout) as work_folder:
        listed = work_folder.store.listing(checkout.commit("HEAD") or "").items()
        source = {(posixpath.basename(path), blob.id) for path, blob in listed if is_source(path, config)}
        return next((each for each in folders if _holds_any(each, source, work_folder.store)), None)


def _holds_any(folder: Path, source: set[tuple[str, str]], store: Store) -> bool:
    names = {name for name, _ in source}
    for parent, folders, listed in os.walk(folder):
        folders[:] = [each for each in folders if each != "_vendor"]  # pip brings releases of other projects
        for file in (Path(parent, name) for name in names.intersection(listed)):
            data = file.read_bytes() if file.is_file() and not file.is_symlink() else b""
            if len(data) >= SMALLEST_COPY and (file.name, store.blob_id(data)) in source:
                return True
    return False
