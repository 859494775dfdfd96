"""Where everything that a model wrote runs: bubblewrap, else a separate user, else only if asked for."""

import json
import math
import os
import secrets
import shutil
import stat
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from loopbot.core.errors import UsageError
from loopbot.core.secrets import job_secrets
from loopbot.core.settings.config import CONFIG_PATH, Config
from loopbot.git.checkout import Checkout
from loopbot.sandbox import toolchains
from loopbot.sandbox.services import service_plan
from loopbot.sandbox.services.databases import POSTGRES_SOCKETS
from loopbot.sandbox.services.service_plan import ServicePlan
from loopbot.sandbox.toolchains import Toolchain
from loopbot.system.process import Launch, kill_marked, tool

Mode = Literal["bubblewrap", "user", "none"]
Mount = tuple[Literal["read", "write", "link", "empty", "proc"], str, str]

_BUBBLEWRAP = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL", "--dev", "/dev")
_OPTIONS = {"read": "--ro-bind", "write": "--bind", "link": "--symlink", "empty": "--tmpfs", "proc": "--proc"}
_NAMESPACES = ("--mount", "--pid", "--ipc", "--fork", "--kill-child")


class Room(Struct, frozen=True):
    """One workspace, as the sandbox sees it."""

    tree: Path
    home: Path
    scratch: Path
    git_dir: Path
    objects: Mapping[Path, Path]  # where git looks for borrowed objects -> where they are
    own: Path  # a folder for the sandbox's own files
    uid: int
    stands_for: "Room | None" = None  # its tree and home are shown at this one's paths, where installs work

    @property
    def as_seen(self) -> "Room":
        return self.stands_for or self


class Access(Struct, frozen=True):
    """What one command may do, beyond what the settings allow all."""

    network: bool = False
    offline: bool = False  # even if the settings open the network
    most_bytes: float = math.inf  # of output, after which it is ended
    services: bool = False
    env: Sequence[str] = ()  # variables of the job to pass in


class Sandbox:
    def __init__(self, config: Config, checkout: Checkout, languages: Sequence[Toolchain]) -> None:
        self.settings = settings = config.sandbox
        self.languages, self._config, self._checkout = languages, config, checkout
        self.mode, self.has_mounts, self._maps_user = _choose(config)
        folders = (os.getenv("HOME"), os.getenv("RUNNER_TEMP"), checkout.root, checkout.git_dir)
        self._private = [Path(folder).resolve() for folder in folders if folder]
        self._read = [checkout.root / os.path.expanduser(path) for path in settings.read]
        self._tools = toolchains.folders(os.environ, self._private, languages) if self.mode != "none" else []
        if self.mode == "user" and not self.has_mounts:
            self._check_plain_user()

    @property
    def description(self) -> str:
        return self.mode + (", network open" if self.settings.network or not self.has_mounts else "")

    def launch(self, room: Room, argv: Sequence[str], access: Access) -> Launch:
        network = access.network or (self.settings.network and not access.offline)
        mark = secrets.token_hex(8)
        variables = self._variables(room, access) | {"LOOPBOT_JOB": mark}
        as_user = _as_user(room) if self.mode == "user" and not self.has_mounts else []
        # On the command line, so that the programs which set up the sandbox do not get them.
        plain = service_plan.variables_for(self._config) | self._config.env
        as_a_gate = [
            *as_user,
            *(["env", *(f"{name}={value}" for name, value in plain.items())] if plain else []),
        ]
        command, services = [*as_a_gate, *argv], None
        if access.services and self._config.services:
            services = ServicePlan(
                self._config, room.own / "services", self.has_mounts, self.has_mounts and not network
            )
            command = [*services.command(as_a_gate), *command]

        def sweep() -> None:
            if services:
                services.close()
            if not self.has_mounts:
                kill_marked(mark, room.uid if self.mode == "user" else None)

        if self.mode == "bubblewrap":
            command = [
                *_bubblewrap(room, self._mounts(room, bool(services)), network, self._maps_user),
                *command,
            ]
        elif self.has_mounts:
            command = [*_namespaces(room, self._mounts(room, bool(services)), network), *command]
        given = [os.environ[name] for name in access.env if name in os.environ]
        return Launch(command, variables, room.tree, sweep, job_secrets(os.environ, also=given))

    def _variables(self, room: Room, access: Access) -> dict[str, str]:
        variables = toolchains.environment(os.environ, (*self.settings.env, *access.env), self.languages)
        variables |= {"HOME": str(room.as_seen.home), "USER": "loopbot", "LOGNAME": "loopbot"}
        variables.setdefault("SHELL", _program("bash"))
        if not self.has_mounts:
            variables["TMPDIR"] = str(room.scratch)
            for language in self.languages:
                variables |= {
                    name: each.format(tree=room.tree) for name, each in language.without_mounts.items()
                }
        return variables

    def _mounts(self, room: Room, has_services: bool) -> list[Mount]:
        mounts: list[Mount] = [("proc", "", "/proc"), ("empty", "", "/tmp"), ("empty", "", "/var/tmp")]
        mounts.append(("empty", "", POSTGRES_SOCKETS))
        for path in filter(os.path.exists, toolchains.SYSTEM):
            mounts.append(("link", os.readlink(path), path) if os.path.islink(path) else ("read", path, path))
        inside_system = [str(path) for path in self._private if toolchains.is_system(path)]
        for path in filter(os.path.exists, (*toolchains.SYSTEM_SECRETS, *inside_system)):
            mounts.append(("empty", "", path) if os.path.isdir(path) else ("read", os.devnull, path))
        mounts += _accounts(room, room.uid if self.mode == "user" or self._maps_user else os.geteuid())
        root = self._checkout.root
        shown = [*self._tools, *self._read, Path("/etc/resolv.conf").resolve(), room.git_dir]
        extra = toolchains.certificates(os.environ, self.languages)
        extra += service_plan.NEEDED_INSIDE if has_services else ()
        # What is in sight anyway may be a link in a read-only folder, which cannot be mounted over.
        shown += [
            path
            for path in extra
            if {*shown, *extra}.isdisjoint(path.parents) and not toolchains.is_system(path)
        ]
        shown = [path for path in dict.fromkeys(shown) if path.exists()]
        # The tree also covers the job's checkout, so an editable install of that tests the right code.
        # What lives in the checkout, such as its virtual environment, goes on top.
        within = [path for path in shown if path.is_relative_to(root)]
        for folder in within:
            mount_point = room.tree / folder.relative_to(root)
            if folder.is_dir() and mount_point.resolve().is_relative_to(room.tree.resolve()):
                mount_point.mkdir(parents=True, exist_ok=True)
        mounts += [("read", str(path), str(path)) for path in shown if path not in within]
        mounts += [("write", str(room.tree), str(root)), *(("read", str(path), str(path)) for path in within)]
        mounts += [("read", str(path), str(view)) for view, path in room.objects.items()]
        writable = [room.home, room.scratch, room.tree, *([room.own / "services"] if has_services else [])]
        if seen := room.stands_for:
            mounts += [("write", str(room.tree), str(seen.tree)), ("write", str(room.home), str(seen.home))]
        return [*mounts, *(("write", str(path), str(path)) for path in writable)]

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
    lines = {
        "passwd": f"loopbot:x:{uid}:{uid}::{room.as_seen.home}:/bin/sh\n",
        "group": f"loopbot:x:{uid}:\n",
    }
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


def _choose(config: Config) -> tuple[Mode, bool, bool]:
    """The mode, whether it has mounts, and whether bubblewrap can make root an ordinary user."""
    settings = config.sandbox
    if settings.mode == "none":
        return "none", False, False
    reasons = []
    if settings.mode != "user":
        probe = (*_BUBBLEWRAP[:5], "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "true")
        if os.geteuid() == 0 and tool("bwrap", "--unshare-user", "--uid", "1", *probe) is None:
            return "bubblewrap", True, True
        complaint = tool("bwrap", *probe) if shutil.which("bwrap") else "it is not installed"
        if complaint is None:
            return "bubblewrap", True, False
        reasons.append(f"bubblewrap: {complaint}")
    if settings.mode != "bubblewrap":
        if os.geteuid() == 0 and shutil.which("setpriv"):
            return "user", tool("unshare", *_NAMESPACES, "--net", "--mount-proc", "true") is None, False
        reasons.append("a separate user: needs root and setpriv")
    raise UsageError(
        f"No sandbox ({'; '.join(reasons)}).",
        f"Install bubblewrap and allow user namespaces, or accept "
        f"that the model's code can read this job's secrets with `sandbox: {{mode: none}}` in {CONFIG_PATH}.",
    )


def _program(name: str) -> str:
    return shutil.which(name) or name


def _bubblewrap(room: Room, mounts: list[Mount], network: bool, maps_user: bool) -> list[str]:
    argv = [_program("bwrap"), *_BUBBLEWRAP, *(["--share-net"] if network else [])]
    if maps_user:
        argv += ["--unshare-user", "--uid", str(room.uid), "--gid", str(room.uid)]
    for how, source, target in mounts:
        argv += filter(None, (_OPTIONS[how], source, target))
    return [*argv, "--chdir", str(room.as_seen.tree), "--"]


def _namespaces(room: Room, mounts: list[Mount], network: bool) -> list[str]:
    root = room.own / "root"
    root.mkdir(exist_ok=True)
    plan = {"root": str(root), "cwd": str(room.as_seen.tree), "mounts": mounts, "network": network}
    return [
        *(_program("setpriv"), "--pdeathsig", "KILL"),
        *(_program("unshare"), *_NAMESPACES, *([] if network else ["--net"])),
        *(sys.executable, "-I", "-S", str(Path(__file__).with_name("confine.py")), json.dumps(plan)),
        *_as_user(room),
    ]


def _as_user(room: Room) -> list[str]:
    user = (f"--reuid={room.uid}", f"--regid={room.uid}", "--clear-groups")
    no_rights = ("--no-new-privs", "--inh-caps=-all", "--bounding-set=-all")
    return [_program("setpriv"), *user, *no_rights, "--pdeathsig", "KILL", "--"]
