"""What all of one command's trees share, and the one path at which each stands while it is in use.

Installers write absolute paths into what they install, so a copy of it works only at the same path.
"""

import copy
import random
import threading
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from loopbot.core.progress import Progress
from loopbot.core.settings.config import Config
from loopbot.git.store import Store
from loopbot.git.submodules import Submodules
from loopbot.git.upstream import Upstream, packed_refs
from loopbot.sandbox.launch import Room, Sandbox
from loopbot.system.signals import shielded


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
        self.called_off = threading.Event()  # ends whatever runs here
        self.caches = threading.Lock()  # held to write the base's, and by another thread to read them

    @property
    def keeps_trees_apart(self) -> bool:
        """Whether two gates that run at once share no file, port or service."""
        has_outside_services = any(service.port for service in self.config.services.values())
        return self.sandbox.has_mounts and not self.config.sandbox.network and not has_outside_services

    def alongside(self, called_off: threading.Event) -> "Stage":
        """For another thread. The sandbox shows its tree at this stage's path."""
        other = copy.copy(self)
        other.packed_refs, other.progress, other.called_off = self.packed_refs, Progress(), called_off
        other.folder = self.new_place()
        other._front, other._parked_at = other.folder / "work", None
        other._front.mkdir()
        places = {name: other._front / name for name in ("tree", "home", "scratch")}
        other.room = replace(
            self.room, **places, git_dir=other._front / "git", own=other.folder, stands_for=self.room
        )
        return other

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
