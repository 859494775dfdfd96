"""Where everything that a model wrote runs: bubblewrap, else a separate user, else only if asked for."""

import json
import os
import secrets
import shutil
import stat
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from loopbot.core.config import CONFIG_PATH, SandboxSettings
from loopbot.core.errors import UsageError
from loopbot.repo import toolchains
from loopbot.repo.checkout import Checkout
from loopbot.repo.process import Launch, kill_marked, tool
from loopbot.repo.toolchains import Toolchain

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
    uid: int


class Access(Struct, frozen=True):
    """What one command may do, beyond what the settings allow all."""

    network: bool = False
    writable: bool = True
    env: Sequence[str] = ()  # variables of the job to pass in


class Sandbox:
    def __init__(self, settings: SandboxSettings, checkout: Checkout, languages: Sequence[Toolchain]) -> None:
        self.settings, self.languages = settings, languages
        self._checkout = checkout
        self.mode, self.has_mounts = _choose(settings)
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
        network = access.network or self.settings.network
        mark = secrets.token_hex(8)
        variables = toolchains.environment(os.environ, (*self.settings.env, *access.env), self.languages)
        variables |= {"HOME": str(room.home), "USER": "loopbot", "LOGNAME": "loopbot", "LOOPBOT_JOB": mark}
        if self.has_mounts:
            mounts = self._mounts(room, access.writable)
            wrap = _bubblewrap if self.mode == "bubblewrap" else _namespaces
            return Launch([*wrap(room, mounts, network), *argv], variables, room.tree)
        variables["TMPDIR"] = str(room.scratch)
        for language in self.languages:
            for name, value in language.without_mounts.items():
                variables[name] = value.format(tree=room.tree)
        if self.mode == "user":
            return Launch([*_as_user(room), *argv], variables, room.tree, lambda: kill_marked(mark, room.uid))
        return Launch(argv, variables, room.tree, lambda: kill_marked(mark))

    def _mounts(self, room: Room, writable: bool) -> list[Mount]:
        tree: Literal["write", "read"] = "write" if writable else "read"
        mounts: list[Mount] = [("proc", "", "/proc"), ("empty", "", "/tmp"), ("empty", "", "/var/tmp")]
        for path in filter(os.path.exists, toolchains.SYSTEM):
            mounts.append(("link", os.readlink(path), path) if os.path.islink(path) else ("read", path, path))
        inside_system = [str(path) for path in self._private if toolchains.is_system(path)]
        for path in filter(os.path.exists, (*toolchains.SYSTEM_SECRETS, *inside_system)):
            mounts.append(("empty", "", path) if os.path.isdir(path) else ("read", os.devnull, path))
        root = self._checkout.root
        shown = [*self._tools, *self._read, Path("/etc/resolv.conf").resolve(), room.git_dir]
        shown = [path for path in shown if path.exists()]
        # The tree also covers the job's checkout, so an editable install of that tests the right code.
        # What lives in the checkout, such as its virtual environment, goes on top.
        within = [path for path in shown if path.is_relative_to(root)]
        for folder in within:
            mount_point = room.tree / folder.relative_to(root)
            if folder.is_dir() and mount_point.resolve().is_relative_to(room.tree.resolve()):
                mount_point.mkdir(parents=True, exist_ok=True)
        mounts += [("read", str(path), str(path)) for path in shown if path not in within]
        mounts += [(tree, str(room.tree), str(root)), *(("read", str(path), str(path)) for path in within)]
        mounts += [("read", str(path), str(view)) for view, path in room.objects.items()]
        mounts += [("write", str(path), str(path)) for path in (room.home, room.scratch)]
        return [*mounts, (tree, str(room.tree), str(room.tree))]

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


def _open_to_all(folder: Path) -> bool:
    return all(path.stat().st_mode & stat.S_IXOTH for path in (folder, *folder.parents))


def _choose(settings: SandboxSettings) -> tuple[Mode, bool]:
    if settings.mode == "none":
        return "none", False
    reasons = []
    if settings.mode != "user":
        probe = (*_BUBBLEWRAP[:5], "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "true")
        complaint = tool("bwrap", *probe) if shutil.which("bwrap") else "it is not installed"
        if complaint is None:
            return "bubblewrap", True
        reasons.append(f"bubblewrap: {complaint}")
    if settings.mode != "bubblewrap":
        if os.geteuid() == 0 and shutil.which("setpriv"):
            return "user", tool("unshare", *_NAMESPACES, "--net", "--mount-proc", "true") is None
        reasons.append("a separate user: needs root and setpriv")
    raise UsageError(
        f"No sandbox ({'; '.join(reasons)}).",
        f"Install bubblewrap and allow user namespaces, or accept "
        f"that the model's code can read this job's secrets with `sandbox: {{mode: none}}` in {CONFIG_PATH}.",
    )


def _program(name: str) -> str:
    return shutil.which(name) or name


def _bubblewrap(room: Room, mounts: list[Mount], network: bool) -> list[str]:
    argv = [_program("bwrap"), *_BUBBLEWRAP, *(["--share-net"] if network else [])]
    for how, source, target in mounts:
        argv += filter(None, (_OPTIONS[how], source, target))
    return [*argv, "--chdir", str(room.tree), "--"]


def _namespaces(room: Room, mounts: list[Mount], network: bool) -> list[str]:
    root = room.tree.with_name("root")
    root.mkdir(exist_ok=True)
    plan = {"root": str(root), "cwd": str(room.tree), "mounts": mounts, "network": network}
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
