"""What a sandboxed command gets: its variables, its mounts, its services and the network."""

import math
import os
import secrets
import stat
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from loopbot.core.errors import UsageError
from loopbot.core.secrets import job_secrets
from loopbot.core.settings.config import CONFIG_PATH, Config
from loopbot.git.checkout import Checkout
from loopbot.sandbox import toolchains
from loopbot.sandbox.isolation.modes import Mount, Room, choose, program
from loopbot.sandbox.services import service_plan
from loopbot.sandbox.services.databases import POSTGRES_SOCKETS
from loopbot.sandbox.services.service_plan import PYTHON, ServicePlan
from loopbot.sandbox.toolchains import Toolchain
from loopbot.system.process import Launch, kill_marked

_WATCH = Path(__file__).with_name("watch.py")


class Access(Struct, frozen=True):
    """What one command may do, beyond what the settings allow all."""

    network: bool = False
    offline: bool = False  # even if the settings open the network
    most_bytes: float = math.inf  # of output, after which it is ended
    services: bool = False
    env: Sequence[str] = ()  # variables of the job to pass in
    values: Mapping[str, str] = {}  # variables to set
    watched: Sequence[str] = ()  # paths in the tree; it fails if it opens one, or anything in one


class Sandbox:
    def __init__(self, config: Config, checkout: Checkout, languages: Sequence[Toolchain]) -> None:
        self.settings = settings = config.sandbox
        self.languages, self.config, self._checkout = languages, config, checkout
        self.mode = choose(settings)
        self.has_mounts = self.mode.has_mounts
        folders = (os.getenv("HOME"), os.getenv("RUNNER_TEMP"), checkout.root, checkout.git_dir)
        self._private = [Path(folder).resolve() for folder in folders if folder]
        self._read = [checkout.root / os.path.expanduser(path) for path in settings.read]
        self._tools = toolchains.folders(os.environ, self._private, languages) if self.has_mounts else []
        if self.mode.switches_user and not self.has_mounts:
            self._check_plain_user()

    @property
    def description(self) -> str:
        return self.mode.name + (", network open" if self.settings.network or not self.has_mounts else "")

    def launch(self, room: Room, argv: Sequence[str], access: Access) -> Launch:
        network = access.network or (self.settings.network and not access.offline)
        mark = secrets.token_hex(8)
        variables = self._variables(room, access) | {"LOOPBOT_JOB": mark}
        # On the command line, so that the programs which set up the sandbox do not get them.
        plain = service_plan.variables_for(self.config) | self.config.env | dict(access.values)
        as_a_gate = self.mode.before_each_program(room)
        as_a_gate += ["/usr/bin/env", *map("=".join, plain.items())] if plain else []
        command, services = [*as_a_gate, *argv], None
        if access.watched:
            (room.scratch / "watched").write_bytes(b"\0".join(map(os.fsencode, access.watched)))
            command = [*PYTHON, str(_WATCH), str(room.scratch / "watched"), *command]
        if access.services and self.config.services:
            is_cut_off = self.has_mounts and not network
            services = ServicePlan(self.config, room.own / "services", self.has_mounts, is_cut_off)
            command = [*services.command(as_a_gate), *command]

        def sweep() -> None:
            if services:
                services.close()
            if not self.has_mounts:
                kill_marked(mark, room.uid if self.mode.switches_user else None)

        if self.has_mounts:
            command = [
                *self.mode.confine(room, self._mounts(room, bool(services), access), network),
                *command,
            ]
        given = [os.environ[name] for name in access.env if name in os.environ]
        folder = room.own if self.has_mounts else room.tree
        return Launch(command, variables, folder, sweep, job_secrets(os.environ, also=given))

    def _variables(self, room: Room, access: Access) -> dict[str, str]:
        variables = toolchains.environment(os.environ, (*self.settings.env, *access.env), self.languages)
        variables |= {"HOME": str(room.home), "USER": "loopbot", "LOGNAME": "loopbot"}
        variables.setdefault("SHELL", program("bash"))
        if not self.has_mounts:
            variables["TMPDIR"] = str(room.scratch)
            for language in self.languages:
                for name, value in language.without_mounts.items():
                    variables[name] = value.format(tree=room.tree)
        return variables

    def _mounts(self, room: Room, has_services: bool, access: Access) -> list[Mount]:
        mounts: list[Mount] = [("proc", "", "/proc"), ("empty", "", POSTGRES_SOCKETS)]
        for path in ("/tmp", "/var/tmp"):  # on disk, and new for each command
            os.chmod(folder := tempfile.mkdtemp(dir=room.own), 0o1777)
            mounts.append(("write", folder, path))
        for path in filter(os.path.exists, toolchains.SYSTEM):
            mounts.append(("link", os.readlink(path), path) if os.path.islink(path) else ("read", path, path))
        inside_system = [str(path) for path in self._private if toolchains.is_system(path)]
        for path in filter(os.path.exists, (*toolchains.SYSTEM_SECRETS, *inside_system)):
            mounts.append(("empty", "", path) if os.path.isdir(path) else ("read", os.devnull, path))
        mounts += _accounts(room, room.uid if self.mode.has_own_uid else os.geteuid())
        root = self._checkout.root
        shown = [*self._tools, *self._read, Path("/etc/resolv.conf").resolve()]
        extra = toolchains.certificates(os.environ, self.languages)
        extra += (*service_plan.NEEDED_INSIDE, _WATCH) if has_services or access.watched else ()
        # What is in sight anyway may be a link in a read-only folder, which cannot be mounted over.
        outside = [path for path in extra if not toolchains.is_system(path)]
        shown += [path for path in outside if {*shown, *extra}.isdisjoint(path.parents)]
        shown = [path for path in dict.fromkeys(shown) if path.exists()]
        # The tree also covers the job's checkout, so an editable install of that tests the right code.
        # What lives in the checkout, such as its virtual environment, goes on top.
        within = [path for path in shown if path.is_relative_to(root)]
        mounts += [("read", str(path), str(path)) for path in shown if path not in within]
        mounts += [("write", str(room.tree), str(root)), *(("read", str(path), str(path)) for path in within)]
        mounts += [("read", str(path), str(view)) for view, path in room.objects.items()]
        # The tree and the home are one mount, so that installers can link from their caches.
        writable = [room.work, room.scratch, *([room.own / "services"] if has_services else [])]
        return mounts + [("write", str(path), str(path)) for path in writable]

    def _check_plain_user(self) -> None:
        """Without namespaces, file permissions are all that there is."""
        remedy = f"allow namespaces and install bubblewrap, or set `sandbox: {{mode: none}}` in {CONFIG_PATH}"
        for entry in toolchains.path_entries(os.environ):
            programs = (path for path in entry.iterdir() if path.exists())
            if hidden := next((path for path in programs if not _open_to_all(path.resolve().parent)), None):
                raise UsageError(
                    f"The sandbox's user cannot reach the toolchain in {hidden.resolve().parent}, and would "
                    f"silently use another.",
                    f"Install it outside a private home or take it off PATH; or {remedy}.",
                )
        for path in self._checkout.files_with_credentials():
            if _open_to_all(path.parent) and path.stat().st_mode & stat.S_IROTH:
                reason = f"The sandbox's user could read the token in {path}."
                raise UsageError(reason, f"Run `chmod o-r` on it; or {remedy}.")


def _accounts(room: Room, uid: int) -> list[Mount]:
    """The machine's, and one for the sandbox's user: PostgreSQL, among others, refuses a user with no name."""
    lines = {"passwd": f"loopbot:x:{uid}:{uid}::{room.home}:/bin/sh\n", "group": f"loopbot:x:{uid}:\n"}
    mounts: list[Mount] = []
    for name, line in lines.items():
        real, own = Path("/etc", name), room.own / name
        if real.is_file() and not real.is_symlink():
            own.write_bytes(real.read_bytes().rstrip() + b"\n" + os.fsencode(line))
            own.chmod(0o644)
            mounts.append(("read", str(own), str(real)))
    return mounts


def _open_to_all(folder: Path) -> bool:
    return all(path.stat().st_mode & stat.S_IXOTH for path in (folder, *folder.parents))
