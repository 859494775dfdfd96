"""What the base leaves for other trees and later jobs: its install, its downloads, its compilers' caches and its hosts.

Each part is written once. The cache has the parts of one install only.
"""

import hashlib
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from loopbot.core.errors import LoopbotError
from loopbot.core.settings.hosts import Host
from loopbot.git.store import Blob
from loopbot.sandbox.layers import Layers, copy_part
from loopbot.sandbox.programs import fingerprint
from loopbot.sandbox.stage import Stage
from loopbot.system.folders import remove
from loopbot.system.process import tool

_INSTALL = "install"


class InstallCache:
    def __init__(self, stage: Stage, inputs: dict[str, Blob]) -> None:
        """`inputs` are the base's files that say what is installed."""
        config = stage.config
        programs = fingerprint(re.findall(r"[\w.-]+", " ".join(config.install)), stage.sandbox)
        settings = (config.install, config.install_from, config.install_env, config.env, config.sandbox)
        self._stage, self.inputs = stage, list(inputs)
        key = _digest(
            (inputs, programs, stage.sandbox.indexes(), str(stage.work), msgspec.to_builtins(settings))
        )
        self._folder = stage.cache / key
        for part in self._folder.glob("*"):
            stage.hand_over(part)
        for file in self._folder.glob("hosts-*"):
            with suppress(ValueError):  # the base can say it again
                stage.sandbox.hosts_of_the_base |= msgspec.json.decode(file.read_bytes(), type=set[Host])

    @property
    def install(self) -> Path | None:
        return self._folder / _INSTALL if (self._folder / _INSTALL).is_dir() else None

    @property
    def shared(self) -> Layers:
        return tuple(sorted(self._folder.glob("shared-*")))

    def keep_install(self, layer: Path) -> Path:
        draft = self._draft()
        if complaint := tool("mv", "--", layer, draft):
            remove(draft)
            raise LoopbotError(f"What was installed could not be kept: {complaint}.", "Is the disk full?")
        return self._put(draft, _INSTALL)

    def share(self, step: str, layer: Path, patterns: Sequence[str]) -> None:
        """The folders of what one step wrote that match. Only the base's code may have run there."""
        name = f"shared-{_digest(step)}"
        if not (self._folder / name).exists():
            copy_part(layer, patterns, draft := self._draft())
            if draft.exists():
                self._put(draft, name)

    def keep_hosts(self, hosts: set[Host]) -> None:
        """They add up, since a step with warm caches asks for fewer."""
        sandbox = self._stage.sandbox
        if new := sorted(hosts - sandbox.hosts_of_the_base):
            (draft := self._draft()).write_bytes(msgspec.json.encode(new))
            self._put(draft, f"hosts-{_digest(new)}")
            sandbox.hosts_of_the_base |= hosts

    def _draft(self) -> Path:
        if not self._folder.exists():
            for other in self._folder.parent.iterdir():
                if other != self._folder:
                    remove(other)
        self._folder.mkdir(exist_ok=True)
        return self._folder / f".draft-{secrets.token_hex(4)}"

    def _put(self, draft: Path, name: str) -> Path:
        with suppress(OSError):  # another job was first
            draft.rename(self._folder / name)
        remove(draft)
        return self._folder / name


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
