"""A tree in use: a stack of layers, with a new one on top for all that commands write."""

import errno
import math
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.errors import ServiceError, SetupFailed
from loopbot.core.settings.scripts import as_script
from loopbot.sandbox import overlays
from loopbot.sandbox.access import Access
from loopbot.sandbox.isolation.modes import program
from loopbot.sandbox.layers import Layers
from loopbot.sandbox.services.service_plan import raise_service_fault
from loopbot.sandbox.stage import Stage
from loopbot.system import process
from loopbot.system.folders import is_folder, remove
from loopbot.system.process import Launch, Result


class Conditions(Struct, frozen=True):
    """Under which a tree's commands run."""

    plain: bool = False  # on a copy, since an overlay refuses to rename a lower layer's folder
    has_company: bool = False  # others may run at the same time
    is_called_off: Callable[[], bool] = lambda: False
    deadline: float = math.inf
    most_memory: float = math.inf  # if that is less than the settings allow


class WorkTree:
    def __init__(self, stage: Stage, layers: Layers, conditions: Conditions = Conditions()) -> None:  # noqa: B008
        self._stage, self.layers, self._conditions = stage, layers, conditions
        self.is_an_overlay = stage.has_overlays and not conditions.plain
        self.room = stage.room_in(stage.new_folder())
        self.upper = self.room.own / "upper"
        self.upper.mkdir()

    def put(self, files: Mapping[str, bytes]) -> None:
        """Before any command has run. A path starts above the tree."""
        for path, content in files.items():
            (self.upper / path).parent.mkdir(parents=True, exist_ok=True)
            (self.upper / path).write_bytes(content)
        self._stage.hand_over(self.upper)

    def keep_tmp(self, folder: Path | None) -> None:
        """From one command to the next: in that folder, or else in one of the tree's own."""
        self.room = replace(self.room, lasting=folder or self.room.scratch)

    def written(self) -> Path:
        """The top layer, brought up to date."""
        if not self.is_an_overlay:
            self._stage.copies.save(self.upper)
        for part in (self.upper / "tree", self.upper / "home"):
            if os.path.lexists(part) and not is_folder(part):  # a link could lead a mount anywhere
                raise SetupFailed(f"A command removed or replaced its whole {part.name} folder.")
        return self.upper

    def stack(self) -> Layers:
        """For later trees to start from. Nothing more may run in this one."""
        return (self.written(), *self.layers)

    def launch(self, access: Access, *arguments: str) -> Launch:
        stage, conditions, before = self._stage, self._conditions, []
        if self.room.lasting:
            _remove_dead_sockets(self.room.lasting)
        if self.is_an_overlay:
            before = overlays.mounting(self.written(), self.layers, stage.work)
        else:
            stage.copies.show(self.written(), self.layers)

        def is_called_off() -> bool:
            return conditions.is_called_off() or access.ends_when()

        bash = (program("bash"), "--noprofile", "--norc", *arguments)
        launch = stage.sandbox.launch(self.room, bash, access)
        share = stage.most_memory / (stage.jobs if conditions.has_company else 1)
        launch = replace(launch, argv=[*before, *launch.argv], is_called_off=is_called_off)
        return replace(launch, most_memory=min(share, conditions.most_memory))

    def run(self, command: str, access: Access, seconds: float = 0, folder: str = "") -> Result:
        stage, failures = self._stage, (access.traffic or self._stage.sandbox.traffic).failures
        failures_before = len(failures)
        launch = self.launch(access, "-o", "pipefail", "-c", as_script(command, folder))
        left = max(self._conditions.deadline - time.monotonic(), 0.1)
        seconds = min(seconds or stage.config.limits.gate_minutes * 60, left)
        result = process.run(launch, seconds, access.most_bytes, access.keep_bytes)
        if self._conditions.is_called_off():
            raise InterruptedError
        if stage.work_folder.is_full:  # so whatever it says is not about the code
            raise OSError(errno.ENOSPC, "The disk is full", str(stage.work_folder.path))
        if len(failures) > failures_before:
            raise ServiceError(failures[-1], "The next run carries on.")
        if access.services and stage.config.services:
            raise_service_fault(result)
        return result

    def close(self) -> None:
        """Throw away what was written."""
        remove(self.room.own)


def _remove_dead_sockets(folder: Path) -> None:
    """A service would take one that its last start left there, or its lock, for a rival's."""
    for path in [path for path in folder.iterdir() if path.is_socket()]:
        remove(path)
        remove(path.with_name(f"{path.name}.lock"))
