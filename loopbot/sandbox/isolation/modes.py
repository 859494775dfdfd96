"""The ways of confining a command. A new one is a subclass of `Mode`, and a step in `choose.py`."""

import json
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from loopbot.sandbox.isolation.walls import Room, Walls, mounts

BUBBLEWRAP = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
NAMESPACES = ("--mount", "--pid", "--ipc", "--fork", "--kill-child")
SHARED_MEMORY = Path("/dev/shm")
_OPTIONS = {
    "read": "--ro-bind",
    "write": "--bind",
    "device": "--dev-bind",
    "link": "--symlink",
    "empty": "--tmpfs",
    "proc": "--proc",
}
_DEVICES = [f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "tty")]
_STREAMS = {"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"}


class Mode:
    """This one confines nothing."""

    name = "none"
    has_mounts = False  # and a loopback of its own
    hides_files = False
    closes_network = False
    has_own_uid = False  # the command sees itself as the room's user
    switches_user = False  # it really is, so files must be given to that user

    def confine(self, room: Room, walls: Walls) -> list[str]:
        """What to put before the command and its services."""
        return []

    def before_each_program(self, room: Room, shared: Sequence[Path]) -> list[str]:
        return []


class Bubblewrap(Mode):
    name = "bubblewrap"
    has_mounts = hides_files = closes_network = True

    def __init__(self, has_own_uid: bool) -> None:
        self.has_own_uid = has_own_uid

    def confine(self, room: Room, walls: Walls) -> list[str]:
        argv = [program("bwrap"), *BUBBLEWRAP, "--dev", "/dev", *(["--share-net"] if walls.network else [])]
        if self.has_own_uid:
            argv += ["--unshare-user", "--uid", str(room.uid), "--gid", str(room.uid)]
        for how, source, target in mounts(room, walls, room.uid if self.has_own_uid else os.geteuid()):
            argv += filter(None, (_OPTIONS[how], source, target))
        return [*argv, "--chdir", str(room.tree), "--"]


class UserInNamespaces(Mode):
    name = "user"
    has_mounts = hides_files = closes_network = has_own_uid = switches_user = True

    def confine(self, room: Room, walls: Walls) -> list[str]:
        root = room.own / "root"
        root.mkdir(exist_ok=True)
        devices = [("device", path, path) for path in _DEVICES if os.path.exists(path)]
        devices += [("link", f"/proc/self/fd{end}", f"/dev/{name}") for name, end in _STREAMS.items()]
        devices += [
            ("terminals", "", "/dev/pts"),
            ("link", "pts/ptmx", "/dev/ptmx"),
            ("empty", "", "/dev/shm"),
        ]
        every = [*devices, *mounts(room, walls, room.uid)]
        plan = {"root": str(root), "cwd": str(room.tree), "mounts": every, "network": walls.network}
        return [
            *(program("setpriv"), "--pdeathsig", "KILL"),
            *(program("unshare"), *NAMESPACES, *([] if walls.network else ["--net"])),
            *_script("confine.py", plan),
            *_as_user(room, walls.shared),
        ]


class UserWithoutNamespaces(Mode):
    name = "user, no namespaces"
    has_own_uid = switches_user = True

    def __init__(self, hides_files: bool, closes_network: bool) -> None:
        self.hides_files, self.closes_network = hides_files, closes_network

    def confine(self, room: Room, walls: Walls) -> list[str]:
        readable = [*walls.view.in_pieces(), *room.objects.values(), Path("/proc")]
        writable = [
            *walls.writable,
            *walls.shared,
            *map(Path, [*_DEVICES, "/dev/ptmx", "/dev/pts"]),
            SHARED_MEMORY,
        ]
        return restricted(readable if self.hides_files else [], writable, walls.network, walls.ports)

    def before_each_program(self, room: Room, shared: Sequence[Path]) -> list[str]:
        return _as_user(room, shared)


def restricted(
    readable: Sequence[Path | str], writable: Sequence[Path | str], network: bool, ports: Sequence[int] = ()
) -> list[str]:
    """With nothing readable, files are not limited."""
    plan = {"readable": [*map(str, readable)], "writable": [*map(str, writable)]}
    script = _script("restrict.py", {**plan, "network": network, "ports": ports})
    return [program("setpriv"), "--pdeathsig", "KILL", *script]


def program(name: str) -> str:
    return shutil.which(name) or name


def _script(name: str, plan: object) -> list[str]:
    return [sys.executable, "-I", "-S", str(Path(__file__).with_name(name)), json.dumps(plan)]


def _as_user(room: Room, shared: Sequence[Path]) -> list[str]:
    """In the groups of what is shared, as /dev/kvm has one, but never in root's."""
    groups = ",".join(map(str, {path.stat().st_gid for path in shared} - {0}))
    user = (
        f"--reuid={room.uid}",
        f"--regid={room.uid}",
        f"--groups={groups}" if groups else "--clear-groups",
    )
    no_rights = ("--no-new-privs", "--inh-caps=-all", "--bounding-set=-all")
    return [program("setpriv"), *user, *no_rights, "--pdeathsig", "KILL", "--"]
