"""What all of one command's trees share: the sandbox, the folder for their layers, and the path at which each is shown."""

import os
import random
import tempfile
from pathlib import Path

from loopbot.core.progress import Progress
from loopbot.core.settings.hosts import parse_host
from loopbot.git.submodules import Submodules
from loopbot.git.upstream import Upstream
from loopbot.git.work_folder import WorkFolder
from loopbot.sandbox import overlays
from loopbot.sandbox.copies import Copies
from loopbot.sandbox.isolation.walls import Room
from loopbot.sandbox.large_files import LargeFiles
from loopbot.sandbox.launch import Sandbox
from loopbot.system import memory
from loopbot.system.folders import give_to


class Stage:
    def __init__(self, place: WorkFolder, sandbox: Sandbox, upstream: Upstream, progress: Progress) -> None:
        self.work_folder, self.store, self.sandbox = place, place.store, sandbox
        self.config, self.upstream, self.progress = sandbox.config, upstream, progress
        self.folder = folder = place.new_stage_folder()
        self.work, self.uid = folder / "work", random.randrange(50_000, 60_000)
        self.work.mkdir(parents=True)
        self.cache = place.installs
        self.cache.mkdir(parents=True, exist_ok=True)
        stores = [*self.store.object_folders, folder / "submodules/objects"]
        self._objects = {folder / f"objects-{number}": path for number, path in enumerate(stores)}
        for view, path in self._objects.items():
            view.symlink_to(path)
        *self.object_views, submodules_view = self._objects
        self.submodules = Submodules(folder / "submodules", self.store, upstream, submodules_view)
        self.large_files = LargeFiles(self.store, upstream, progress)
        self.copies = Copies(self.work)
        may_mount = sandbox.has_mounts and (sandbox.mode.has_own_uid or os.geteuid() == 0)
        self.has_overlays = may_mount and overlays.are_possible(folder, self.cache)

    @property
    def jobs(self) -> int:
        """How many commands may run at once. More than one only if they would share no file, port or service."""
        settings = self.config.sandbox
        has_outside_services = any(service.port for service in self.config.services.values())
        has_local_hosts = any(parse_host(each).is_loopback for each in settings.allow)
        may_meet = has_outside_services or has_local_hosts or settings.network or settings.share
        return self.config.limits.jobs if self.has_overlays and not may_meet else 1

    @property
    def most_memory(self) -> int:
        megabytes = self.config.limits.memory_mb
        return megabytes * 2**20 if megabytes else memory.in_all() * 3 // 4

    def new_folder(self) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        folder.chmod(0o755)
        return folder

    def new_scratch_folder(self) -> Path:
        folder = self.new_folder()
        folder.chmod(0o1777)
        return folder

    def room_in(self, own: Path) -> Room:
        work, scratch = self.work, own / "scratch"
        scratch.mkdir()
        scratch.chmod(0o1777)
        return Room(work, work / "tree", work / "home", self._objects, self.uid, own, scratch)

    def hand_over(self, layer: Path) -> Path:
        """Let the sandbox's user write to its tree and its home."""
        parts = [path for path in (layer / "tree", layer / "home") if path.exists()]
        if parts and self.sandbox.mode.switches_user:
            give_to(self.uid, *parts)
        return layer
