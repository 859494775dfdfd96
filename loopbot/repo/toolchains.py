"""What sandboxed code may see of this machine: the system, the toolchains on PATH, and a few variables."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

SYSTEM = (
    "/usr",
    "/etc",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/sys/devices/system/cpu",
)
SYSTEM_SECRETS = (
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/ssh",
    "/etc/ssl/private",
    "/etc/gitlab-runner",
)

# Variables that name a toolchain's folder, with where it is when they are unset.
_HOMES = {
    "PYENV_ROOT": ".pyenv",
    "RUSTUP_HOME": ".rustup",
    "ASDF_DATA_DIR": ".asdf",
    "RBENV_ROOT": ".rbenv",
    "GOROOT": "",
    "JAVA_HOME": "",
}
_PLAIN = ("LANG", "LC_ALL", "TZ", "PYENV_VERSION", "RUSTUP_TOOLCHAIN", "GOTOOLCHAIN", "LD_LIBRARY_PATH")
_COMPILERS = ("CC", "CXX", "CGO_ENABLED")
_DOWNLOADS = re.compile(
    r"(?i)(https?|no|all)_proxy|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS|GOPROXY"
    r"|PIP_(CERT|INDEX_URL)|UV_(DEFAULT_INDEX|INDEX_URL)|npm_config_registry"
)


def environment(env: Mapping[str, str], listed: Iterable[str]) -> dict[str, str]:
    passed = {name: env[name] for name in (*_PLAIN, *_COMPILERS, *listed) if name in env}
    passed |= {name: str(folder) for name, folder in _homes(env)}
    passed |= {name: value for name, value in env.items() if _DOWNLOADS.fullmatch(name) and "@" not in value}
    path = os.pathsep.join(str(entry) for entry in path_entries(env))
    return {"LANG": "C.UTF-8", "TERM": "dumb", "CI": "true", "GIT_PAGER": "cat", **passed, "PATH": path}


def path_entries(env: Mapping[str, str]) -> list[Path]:
    entries = dict.fromkeys(Path(entry) for entry in env.get("PATH", os.defpath).split(os.pathsep))
    return [entry for entry in entries if entry.is_absolute() and os.path.isdir(entry)]


def toolchains(env: Mapping[str, str], private: Iterable[Path]) -> list[Path]:
    """The folders that the programs on PATH need, none of which is or holds a private one."""
    shielded = {folder for path in private for folder in (path, *path.parents)}
    found = [folder for _, folder in _homes(env)]
    for entry in path_entries(env):
        if is_system(entry) and entry != Path("/usr/local/bin"):  # which may link into /opt
            continue
        # A link, as in ~/.local/bin or a virtual environment, needs its target's toolchain too.
        folders = {entry, entry.resolve()}
        for link in filter(Path.is_symlink, entry.iterdir() if os.access(entry, os.R_OK) else ()):
            folders |= {Path(os.path.normpath(entry / link.readlink())).parent, link.resolve().parent}
        for folder in folders:
            prefix = _prefix(folder)
            found.append(folder if prefix in shielded else prefix)
    wanted = {folder for folder in found if folder not in shielded and not is_system(folder)}
    return sorted(folder for folder in wanted if os.path.isdir(folder) and wanted.isdisjoint(folder.parents))


def _homes(env: Mapping[str, str]) -> Iterator[tuple[str, Path]]:
    for name, usual in _HOMES.items():
        folder = env.get(name) or (usual and os.path.join(env.get("HOME", "/"), usual))
        if folder and os.path.isdir(folder):
            yield name, Path(folder)


def _prefix(folder: Path) -> Path:
    """The installation that a bin folder belongs to. ~/.cargo and ~/.local hold credentials, so are none."""
    parent = folder.parent
    if parent.name == "node_modules":
        return parent
    installed = any(os.path.isdir(parent / name) for name in ("lib", "libexec", "versions", "installs"))
    return parent if installed and parent.name not in (".local", ".cargo") else folder


def is_system(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in SYSTEM)
