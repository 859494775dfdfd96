"""What all of one command's trees share, and the one path at which each stands while it is in use.

Installers write absolute paths into what they install, so a copy of it works only at the same path.
"""

import random
from functools import cached_property
from pathlib import Path

from loopbot.core.config import Config
from loopbot.core.progress import Progress
from loopbot.repo.history import Upstream, packed_refs
from loopbot.repo.sandbox import Room, Sandbox
from loopbot.repo.signals import shielded
from loopbot.repo.store import Store
from loopbot.repo.submodules import Submodules


class Stage:
    def __init__(
        self,
        folder: Path,
        store: Store,
        sandbox: Sandbox,
        config: Config,
        upstream: Upstream,
        progress: Progress,
    ) -> None:
        self.folder, self.store, self.sandbox = folder, store, sandbox
        self.config, self.upstream, self.progress = config, upstream, progress
        self._front = folder / "work"
        self._parked_at: Path | None = None  # where the tree in front goes when another comes
        self._front.mkdir(parents=True)
        stores = [store.folder / "objects", *store.borrowed, folder / "submodules/objects"]
        views = {folder / f"objects-{number}": path for number, path in enumerate(stores)}
        for view, path in views.items():
            view.symlink_to(path)
        *self.object_views, submodules_view = views
        self.submodules = Submodules(folder / "submodules", store, upstream, submodules_view)
        self.room = Room(
            tree=self._front / "tree",
            home=self._front / "home",
            scratch=self._front / "scratch",
            git_dir=self._front / "git",
            objects=views,
            own=folder,
            uid=random.randrange(50_000, 60_000),
        )
        self.owner = self.room.uid if sandbox.mode == "user" else None  # to whom files must be given

    @cached_property
    def packed_refs(self) -> bytes:
        return packed_refs(self.store, self.upstream)

    def new_place(self) -> Path:
        """Where one more tree waits while it is not in front."""
        place = self.folder / f"parked-{len(list(self.folder.glob('parked-*')))}"
        place.mkdir()
        return place

    def bring_to_front(self, place: Path) -> None:
        if place != self._parked_at:
            with shielded():
                self._front.replace(self._parked_at or self.new_place())
                place.rename(self._front)
                place.mkdir()
                self._parked_at = place
