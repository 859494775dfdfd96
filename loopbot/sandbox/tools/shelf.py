"""Where installed tools are kept: a folder for each set of builds, which works only at the path where it was made."""

import fcntl
import hashlib
import json
import os
import platform
import re
import shlex
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO

from msgspec import Struct

from loopbot.core.progress import Progress
from loopbot.core.settings.config import Tools
from loopbot.core.text import in_a_row
from loopbot.sandbox.tools.download import download
from loopbot.system.folders import remove

MACHINE = f"{platform.system()}-{platform.machine()}".lower()
MOST_LAUNCHER_BYTES = 20_000
_BUILDS = "builds.json"  # written last, so it marks a folder as whole
# Packages set JAVA_HOME and the like so. uv and Poetry would take CONDA_PREFIX for the project's own environment.
_ACTIVATE = (
    'export CONDA_PREFIX=$0; for each in "$0"/etc/conda/activate.d/*.sh; do . "$each" </dev/null >/dev/null 2>&1; done; '
    'unset CONDA_PREFIX; exec "${COMMAND[@]}"'
)


class Installed(Struct, frozen=True):
    prefix: Path
    builds: Mapping[str, str]

    @property
    def activation(self) -> list[str]:
        """Arguments for bash, to put before a command. It is the packages' code, so it runs in the sandbox."""
        has_scripts = any(self.prefix.glob("etc/conda/activate.d/*.sh"))
        return ["-c", f'COMMAND=("$@"); set --; {_ACTIVATE}', str(self.prefix)] if has_scripts else []


class Shelf(Struct, frozen=True):
    folder: Path
    scratch: Path  # for what is needed only while installing
    idle_seconds: float = 0  # after which other tools are removed, when new ones come

    def provide(self, tools: Tools, progress: Progress, takes_the_newest: bool) -> Installed:
        """Raises Unavailable if there are no such tools, and ServiceError if they cannot be downloaded."""
        locked = tools.builds.get(MACHINE, {})
        if takes_the_newest and not locked:
            locked = download(tools.wanted, {}, None, self.scratch)
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "lock").open("a") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            prefix = self._kept(tools.wanted, locked) or self._install(tools.wanted, locked, progress)
            _hold(prefix)
        return Installed(prefix, json.loads((prefix / _BUILDS).read_bytes()))

    def _kept(self, wanted: Sequence[str], locked: Mapping[str, str]) -> Path | None:
        for marker in sorted(
            self.folder.glob(f"{self._name(wanted)}-*/{_BUILDS}"), key=os.path.getmtime, reverse=True
        ):
            if not locked or json.loads(marker.read_bytes()) == locked:
                os.utime(marker.parent)
                return marker.parent
        return None

    def _install(self, wanted: Sequence[str], locked: Mapping[str, str], progress: Progress) -> Path:
        progress.say(f"Installing {in_a_row(wanted)} from conda-forge.")
        prefix = self.folder / f"{self._name(wanted)}-{_digest(sorted(locked.items()))}"
        remove(prefix)
        try:
            builds = download(wanted, locked, prefix, self.scratch)
        except BaseException:
            remove(prefix)
            raise
        _tell_the_launchers(prefix)
        (prefix / "draft").write_text(json.dumps(builds))
        (prefix / "draft").rename(prefix / _BUILDS)
        self._remove_the_idle(but=prefix)
        return prefix

    def _name(self, wanted: Sequence[str]) -> str:
        return _digest((sorted(wanted), MACHINE, str(self.folder)))

    def _remove_the_idle(self, but: Path) -> None:
        for marker in self.folder.glob(f"*/{_BUILDS}"):
            if marker.parent != but and time.time() - marker.parent.stat().st_mtime >= self.idle_seconds:
                with suppress(BlockingIOError), marker.open() as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    marker.unlink()
                    remove(marker.parent)


def _tell_the_launchers(prefix: Path) -> None:
    """Some, such as Kotlin's, find their program through CONDA_PREFIX, which nothing else may see."""
    for file in prefix.glob("bin/*"):
        if file.is_symlink() or not file.is_file() or file.stat().st_size > MOST_LAUNCHER_BYTES:
            continue
        first, _, rest = file.read_bytes().partition(b"\n")
        if re.fullmatch(rb"#!.*\b(ba)?sh", first) and b"CONDA_PREFIX" in rest:
            file.unlink()  # it is a link to the download
            file.write_bytes(
                b"\n".join([first, os.fsencode(f"CONDA_PREFIX={shlex.quote(str(prefix))}"), rest])
            )
            file.chmod(0o755)


@cache
def _hold(prefix: Path) -> IO[str]:
    """Until this process ends, so that no other removes what it is using."""
    file = (prefix / _BUILDS).open()
    fcntl.flock(file, fcntl.LOCK_SH)
    return file


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:8]


def shelf_for(jobs_cache: Path | None, work_folder: Path, can_enter_home: bool) -> Shelf:
    """A job's cache is uploaded, so it keeps one set. A person's own keeps those of all their projects."""
    scratch = work_folder / "tools-downloads"
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    if not jobs_cache and can_enter_home and os.access(home if home.exists() else home.parent, os.W_OK):
        return Shelf(home.resolve() / "loopbot/tools", scratch, idle_seconds=30 * 86_400)
    return Shelf((jobs_cache or work_folder) / "loopbot-tools", scratch)
