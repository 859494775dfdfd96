"""What a mode is told to leave open for one command, and the mounts that do so."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from loopbot.sandbox.isolation.view import View

POSTGRES_SOCKETS = "/run/postgresql"

Mount = tuple[Literal["read", "write", "device", "link", "empty", "proc"], str, str]


class Room(Struct, frozen=True):
    """The folders of one command. Installers write absolute paths, so the first three are the same for all."""

    work: Path  # holds the next two
    tree: Path
    home: Path
    objects: Mapping[Path, Path]  # where git looks for borrowed objects -> where they are
    uid: int
    own: Path  # for the sandbox's own files
    scratch: Path  # for files that the command and the harness hand each other
    lasting: Path | None = None  # its /tmp, if that is not new for each command


class Walls(Struct, frozen=True):
    view: View
    checkout: Path  # the job's own
    writable: Sequence[Path]
    shared: Sequence[Path]  # with the job
    network: bool
    ports: Sequence[int]  # of the job's loopback, for where they cannot be bridged


def mounts(room: Room, walls: Walls, uid: int) -> list[Mount]:
    found: list[Mount] = [
        ("proc", "", "/proc"),
        ("empty", "", POSTGRES_SOCKETS),
        ("link", "/run", "/var/run"),
    ]
    for path in ("/tmp", "/var/tmp"):  # on disk, and new for each command
        os.chmod(folder := tempfile.mkdtemp(dir=room.own), 0o1777)
        found.append(("write", str(room.lasting) if room.lasting and path == "/tmp" else folder, path))
    found += [("device", str(path), str(path)) for path in walls.shared]
    # The tree also covers the job's checkout, so an editable install of that tests the right code.
    # What lives in the checkout, such as its virtual environment, goes on top.
    shown = [mount for mount in _showing(walls.view) if mount[2] != "/var/run"]
    within = [mount for mount in shown if walls.checkout in Path(mount[2]).parents]
    found += [mount for mount in shown if mount not in within]
    found.append(("write", str(room.tree), str(walls.checkout)))
    found += [("empty", "", str(path)) for path in walls.view.in_part if walls.checkout in path.parents]
    found += [*within, *_accounts(room, uid)]
    found += [("read", str(path), str(view)) for view, path in room.objects.items()]
    # The tree and the home are one mount, so that installers can link from their caches.
    return found + [("write", str(path), str(path)) for path in walls.writable]


def _showing(view: View) -> list[Mount]:
    found: list[Mount] = [("link", os.readlink(path), str(path)) for path in view.links]
    found += [("read", str(path), str(path)) for path in view.shown]
    for path in view.covered:
        found.append(("empty", "", str(path)) if path.is_dir() else ("device", os.devnull, str(path)))
    return found


def _accounts(room: Room, uid: int) -> list[Mount]:
    """The machine's, and one for the sandbox's user: PostgreSQL, among others, refuses a user with no name."""
    lines = {"passwd": f"loopbot:x:{uid}:{uid}::{room.home}:/bin/sh\n", "group": f"loopbot:x:{uid}:\n"}
    found: list[Mount] = []
    for name, line in lines.items():
        real, own = Path("/etc", name), room.own / name
        if real.is_file() and not real.is_symlink():
            own.write_bytes(real.read_bytes().rstrip() + b"\n" + os.fsencode(line))
            own.chmod(0o644)
            found.append(("read", str(own), str(real)))
    return found
