"""The ways of confining a command. A new one is a subclass of `Mode`, and a step in `choose`."""

import json
import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from msgspec import Struct

from loopbot.core.errors import UsageError
from loopbot.core.settings.config import CONFIG_PATH, SandboxSettings
from loopbot.system.process import tool

Mount = tuple[Literal["read", "write", "link", "empty", "proc"], str, str]

_BUBBLEWRAP = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL", "--dev", "/dev")
_OPTIONS = {"read": "--ro-bind", "write": "--bind", "link": "--symlink", "empty": "--tmpfs", "proc": "--proc"}
_NAMESPACES = ("--mount", "--pid", "--ipc", "--fork", "--kill-child")


class Room(Struct, frozen=True):
    """The folders of one command. Installers write absolute paths, so the first three are the same for all."""

    work: Path  # holds the next two
    tree: Path
    home: Path
    objects: Mapping[Path, Path]  # where git looks for borrowed objects -> where they are
    uid: int
    own: Path  # for the sandbox's own files
    scratch: Path  # for files that the command and the harness hand each other


class Mode:
    """This one confines nothing."""

    name = "none"
    has_mounts = False
    has_own_uid = False  # the command sees itself as the room's user
    switches_user = False  # it really is, so files must be given to that user

    def confine(self, room: Room, mounts: list[Mount], network: bool) -> list[str]:
        """If it has mounts: what to put before the command and its services."""
        return []

    def before_each_program(self, room: Room) -> list[str]:
        return []


class Bubblewrap(Mode):
    name, has_mounts = "bubblewrap", True

    def __init__(self, has_own_uid: bool) -> None:
        self.has_own_uid = has_own_uid

    def confine(self, room: Room, mounts: list[Mount], network: bool) -> list[str]:
        argv = [program("bwrap"), *_BUBBLEWRAP, *(["--share-net"] if network else [])]
        if self.has_own_uid:
            argv += ["--unshare-user", "--uid", str(room.uid), "--gid", str(room.uid)]
        for how, source, target in mounts:
            argv += filter(None, (_OPTIONS[how], source, target))
        return [*argv, "--chdir", str(room.tree), "--"]


class UserInNamespaces(Mode):
    name, has_mounts, has_own_uid, switches_user = "user", True, True, True

    def confine(self, room: Room, mounts: list[Mount], network: bool) -> list[str]:
        root = room.own / "root"
        root.mkdir(exist_ok=True)
        plan = {"root": str(root), "cwd": str(room.tree), "mounts": mounts, "network": network}
        return [
            *(program("setpriv"), "--pdeathsig", "KILL"),
            *(program("unshare"), *_NAMESPACES, *([] if network else ["--net"])),
            *(sys.executable, "-I", "-S", str(Path(__file__).with_name("confine.py")), json.dumps(plan)),
            *_as_user(room),
        ]


class PlainUser(Mode):
    name, has_own_uid, switches_user = "user", True, True

    def before_each_program(self, room: Room) -> list[str]:
        return _as_user(room)


def choose(settings: SandboxSettings) -> Mode:
    """The strongest that the settings allow and that works here."""
    if settings.mode == "none":
        return Mode()
    reasons = []
    if settings.mode != "user":
        probe = (*_BUBBLEWRAP[:5], "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "true")
        if tool("bwrap", "--unshare-user", "--uid", "1", *probe) is None:
            return Bubblewrap(has_own_uid=True)
        complaint = tool("bwrap", *probe) if shutil.which("bwrap") else "it is not installed"
        if complaint is None:
            return Bubblewrap(has_own_uid=False)
        reasons.append(f"bubblewrap: {complaint}")
    if settings.mode != "bubblewrap":
        if os.geteuid() == 0 and shutil.which("setpriv"):
            has_namespaces = tool("unshare", *_NAMESPACES, "--net", "--mount-proc", "true") is None
            return UserInNamespaces() if has_namespaces else PlainUser()
        reasons.append("a separate user: needs root and setpriv")
    raise UsageError(
        f"No sandbox ({'; '.join(reasons)}).",
        f"Install bubblewrap and allow user namespaces, or accept "
        f"that the model's code can read this job's secrets with `sandbox: {{mode: none}}` in {CONFIG_PATH}.",
    )


def program(name: str) -> str:
    return shutil.which(name) or name


def _as_user(room: Room) -> list[str]:
    user = (f"--reuid={room.uid}", f"--regid={room.uid}", "--clear-groups")
    no_rights = ("--no-new-privs", "--inh-caps=-all", "--bounding-set=-all")
    return [program("setpriv"), *user, *no_rights, "--pdeathsig", "KILL", "--"]
