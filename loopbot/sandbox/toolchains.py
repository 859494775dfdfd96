"""What sandboxed code may see of this machine: the system, the toolchains on PATH, and a few variables."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from loopbot.core.settings.config import Strings

_FOLDERS = ("usr", "etc", "bin", "sbin", "lib", "lib32", "lib64", "nix/store", "sys/devices/system/cpu")
_SECRETS_IN_ETC = ("shadow", "shadow-", "gshadow", "ssh", "ssl/private", "gitlab-runner")
SYSTEM = [f"/{name}" for name in _FOLDERS]
SYSTEM_SECRETS = [f"/etc/{name}" for name in _SECRETS_IN_ETC]
_VARIABLES = ("LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "ALL_PROXY")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE")


class Toolchain(Struct, frozen=True):
    """What the sandbox must know of one language. Each file in proof/languages has one."""

    homes: Mapping[str, str] = {}  # a variable that names its folder -> where under the home that is if unset
    variables: Strings = ()  # passed in as they are
    downloads: Strings = ()  # passed in, in any letter case, unless they hold a password
    roots: Strings = ()  # folders that are shown whole when their bin folder is on PATH
    private: Strings = ()  # folders that never are, since they hold credentials
    litter: Strings = ()  # what its runners leave in a tree, and is never part of a change
    # Folders that other trees may start from, if the base filled them. Patterns, which begin with home/ or tree/.
    download_caches: Strings = ()
    compiler_caches: Strings = ()  # only those that the compiler checks against the source before it uses them
    home_files: Mapping[str, str] = {}  # settings to write in the sandbox's home
    without_mounts: Mapping[str, str] = {}  # variables to set where the tree cannot cover the checkout


_FOR_ANY_LANGUAGE = Toolchain(homes={"ASDF_DATA_DIR": ".asdf"}, private=(".local",))


def environment(
    env: Mapping[str, str], listed: Iterable[str], toolchains: Sequence[Toolchain]
) -> dict[str, str]:
    names = [*_VARIABLES, *listed, *(name for each in toolchains for name in each.variables)]
    downloads = {*_PROXIES, *_CERTIFICATES, *(name for each in toolchains for name in each.downloads)}
    passed = {name: env[name] for name in names if name in env}
    passed |= {name: str(folder) for name, folder in _homes(env, toolchains)}
    passed |= {name: value for name, value in env.items() if name.upper() in downloads and "@" not in value}
    path = os.pathsep.join(str(entry) for entry in path_entries(env))
    # As in a CI job, there is no TERM. With `dumb`, tests of coloured output fail.
    return {"LANG": "C.UTF-8", "CI": "true", "GIT_PAGER": "cat", **passed, "PATH": path}


def certificates(env: Mapping[str, str], toolchains: Sequence[Toolchain]) -> list[Path]:
    """The files and folders that the variables for downloads name. They may be under the home."""
    names = {*_CERTIFICATES, *(name for each in toolchains for name in each.downloads)}
    values = [value for name, value in env.items() if name.upper() in names]
    paths = [Path(each) for value in values for each in value.split(os.pathsep) if re.match("/[^/]", each)]
    home = Path(env.get("HOME", "/"))
    named = [path for path in paths if path not in (home, *home.parents)]
    return [*named, *(path.resolve() for path in named)]


def path_entries(env: Mapping[str, str]) -> list[Path]:
    entries = dict.fromkeys(Path(entry) for entry in env.get("PATH", os.defpath).split(os.pathsep))
    return [entry for entry in entries if entry.is_absolute() and os.path.isdir(entry)]


def folders(env: Mapping[str, str], private: Iterable[Path], toolchains: Sequence[Toolchain]) -> list[Path]:
    """The folders that the programs on PATH need, none of which is or holds a private one."""
    shielded = {folder for path in private for folder in (path, *path.parents)}
    found = [folder for _, folder in _homes(env, toolchains)]
    for entry in path_entries(env):
        if is_system(entry) and entry != Path("/usr/local/bin"):  # which may link into /opt
            continue
        # A link, as in ~/.local/bin or a virtual environment, needs its target's toolchain too.
        bins = {entry, entry.resolve()}
        for link in filter(Path.is_symlink, entry.iterdir() if os.access(entry, os.R_OK) else ()):
            bins |= {Path(os.path.normpath(entry / link.readlink())).parent, link.resolve().parent}
        for folder in bins:
            prefix = _prefix(folder, toolchains)
            found.append(folder if prefix in shielded else prefix)
    wanted = {folder for folder in found if folder not in shielded and not is_system(folder)}
    return sorted(folder for folder in wanted if os.path.isdir(folder) and wanted.isdisjoint(folder.parents))


def _homes(env: Mapping[str, str], toolchains: Sequence[Toolchain]) -> Iterator[tuple[str, Path]]:
    for toolchain in (_FOR_ANY_LANGUAGE, *toolchains):
        for name, usual in toolchain.homes.items():
            folder = env.get(name) or (usual and os.path.join(env.get("HOME", "/"), usual))
            if folder and os.path.isdir(folder):
                yield name, Path(folder)


def _prefix(folder: Path, toolchains: Sequence[Toolchain]) -> Path:
    """The installation that a bin folder belongs to."""
    parent = folder.parent
    if any(parent.name in each.private for each in (_FOR_ANY_LANGUAGE, *toolchains)):
        return folder
    has_libraries = any(os.path.isdir(parent / name) for name in ("lib", "libexec", "versions", "installs"))
    return parent if has_libraries or any(parent.name in each.roots for each in toolchains) else folder


def is_system(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in SYSTEM)
