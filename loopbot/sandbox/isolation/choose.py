"""Finding the strongest mode that the settings allow and that works here."""

import os
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from loopbot.core.errors import UsageError
from loopbot.core.settings.config import CONFIG_PATH, SandboxSettings
from loopbot.git.checkout import Checkout
from loopbot.sandbox.isolation.modes import (
    BUBBLEWRAP,
    NAMESPACES,
    Bubblewrap,
    Mode,
    UserInNamespaces,
    UserWithoutNamespaces,
    program,
    restricted,
)
from loopbot.sandbox.toolchains import path_entries
from loopbot.system.process import tool

KERNEL_SETTINGS = Path("/proc/sys")
_WHAT_STOPS_NAMESPACES = {  # a setting of the kernel's and its bad value -> who that is, and a good value
    ("kernel.apparmor_restrict_unprivileged_userns", "1"): ("AppArmor", "0"),
    ("kernel.unprivileged_userns_clone", "0"): ("The kernel", "1"),
    ("user.max_user_namespaces", "0"): ("The kernel", "10000"),
}
_OR_NONE = f"accept that the model's code can read this job's secrets with `sandbox: {{mode: none}}` in {CONFIG_PATH}"


def choose(settings: SandboxSettings, checkout: Checkout) -> Mode:
    if settings.mode == "none":
        return Mode()
    reasons = []
    if settings.mode != "user":
        probe = (*BUBBLEWRAP, "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "true")
        if tool("bwrap", "--unshare-user", "--uid", "1", *probe) is None:
            return Bubblewrap(has_own_uid=True)
        complaint = tool("bwrap", *probe) if shutil.which("bwrap") else "it is not installed"
        if complaint is None:
            return Bubblewrap(has_own_uid=False)
        reasons.append(f"bubblewrap: {complaint}")
    if settings.mode != "bubblewrap":
        if os.geteuid() == 0 and shutil.which("setpriv"):
            if tool("unshare", *NAMESPACES, "--net", "--mount-proc", "true") is None:
                return UserInNamespaces()
            return _without_namespaces(settings, checkout)
        reasons.append("a separate user: needs root and setpriv")
    raise UsageError(f"No sandbox ({'; '.join(reasons)}).", f"{_cure(settings)}, or {_OR_NONE}.")


def _cure(settings: SandboxSettings) -> str:
    if settings.mode == "user":
        return "Run the job as root"
    if not shutil.which("bwrap"):
        return "Install bubblewrap"
    for (name, bad), (who, good) in _WHAT_STOPS_NAMESPACES.items():
        with suppress(OSError):
            if (KERNEL_SETTINGS / name.replace(".", "/")).read_text().strip() == bad:
                return f"{who} forbids its user namespaces. Run `sudo sysctl -w {name}={good}` before loopbot"
    return "It may not make namespaces here, as in a container. Run the job as root"


def _without_namespaces(settings: SandboxSettings, checkout: Checkout) -> Mode:
    hides_files = tool(*restricted(["/"], [], network=True), program("true")) is None
    closes_network = tool(*restricted([], [], network=False), program("true")) is None
    if settings.mode == "auto" and not (hides_files and closes_network):
        raise UsageError(
            "No sandbox: this job may not make namespaces, and it lacks Landlock or Linux 5.19.",
            f"Use another runner. Or set `sandbox: {{mode: user}}` in {CONFIG_PATH}, which hides the job's "
            "variables, but not files that any user may read.",
        )
    remedy = f"allow namespaces and install bubblewrap, or {_OR_NONE}"
    if hidden := _hidden_toolchain(path_entries(os.environ)):
        reason = f"The sandbox's user cannot reach the toolchain in {hidden}, and would silently use another."
        raise UsageError(reason, f"Install it outside a private home or take it off PATH; or {remedy}.")
    for path in () if hides_files else checkout.files_with_credentials():
        if _open_to_all(path.parent) and path.stat().st_mode & stat.S_IROTH:
            reason = f"The sandbox's user could read the token in {path}."
            raise UsageError(reason, f"Run `chmod o-r` on it; or {remedy}.")
    return UserWithoutNamespaces(hides_files, closes_network)


def _hidden_toolchain(entries: Iterable[Path]) -> Path | None:
    folders = {path.resolve().parent for entry in entries for path in entry.iterdir() if path.exists()}
    return next((folder for folder in sorted(folders) if not _open_to_all(folder)), None)


def _open_to_all(folder: Path) -> bool:
    return all(path.stat().st_mode & stat.S_IXOTH for path in (folder, *folder.parents))
