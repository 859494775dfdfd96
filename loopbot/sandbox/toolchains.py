"""What the sandbox knows of each language's tools, and the variables that it passes in for them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from loopbot.core.secrets import without_logins
from loopbot.core.settings.config import Strings

_VARIABLES = ("LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH")
_JOBS_PROXY = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "ALL_PROXY")


class Toolchain(Struct, frozen=True):
    """Each file in proof/languages has one. Paths in an installation are globs, from the folder above its `bin`."""

    # A variable that names an installation -> where under the home it is if unset
    homes: Mapping[str, str] = {}
    # A path that marks a kind of installation -> what that needs, besides the usual
    parts: Mapping[str, Strings] = {}
    logins: Strings = ()  # settings files that lie among those parts
    roots: Strings = ()  # folders that are shown whole when their bin folder is on PATH

    variables: Strings = ()  # passed in as they are
    certificates: Strings = ()  # variables that name files, which are shown too
    indexes: Strings = ()  # variables that say where packages come from; only `install` and `setup` get them
    proxy_variables: Mapping[str, str] = {}  # for tools that ignore HTTPS_PROXY; {port} is the proxy's
    # Variables to set where nothing can be covered; they may name {tree}, {home} and {scratch}
    without_mounts: Mapping[str, str] = {}
    home_files: Mapping[str, str] = {}  # settings to write in the sandbox's home
    helpers: Sequence[Path] = ()  # programs for gates to call, which are put in ~/.loopbot there

    # Regular expressions
    # An installer -> a command that asks its registry about a well-known package
    lookups: Mapping[str, str] = {}
    package_pages: Mapping[str, str] = {}  # an installer -> paths in its registry
    # Folders that other trees may start from, if the base filled them. They begin with home/ or tree/.
    download_caches: Strings = ()
    compiler_caches: Strings = ()  # only those that the compiler checks against the source before it uses them
    bytecode: Strings = ()  # folders of compiled modules, each beside its source and named after it

    litter: Strings = ()  # what its runners leave in a tree, and is never part of a change


ANY_LANGUAGE = Toolchain(
    homes={"ASDF_DATA_DIR": ".asdf"},
    parts={
        "shims": ("shims", "plugins", "*.d", "version"),  # pyenv, rbenv and asdf
        "conda-meta": ("ssl", "*-conda-*", "compiler_compat", "targets", "fonts", "etc/fonts", "go"),
        "Cellar": ("Cellar", "opt", "etc/openssl*", "etc/ca-certificates"),  # Homebrew
        "bin/erl": ("erts-*", "releases", "usr"),
    },
    certificates=("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE"),
    without_mounts={"GIT_CONFIG_NOSYSTEM": "1"},
)


def environment(
    env: Mapping[str, str], listed: Iterable[str], toolchains: Sequence[Toolchain]
) -> dict[str, str]:
    names = [*_VARIABLES, *listed, *(name for each in toolchains for name in each.variables)]
    passed = {name: env[name] for name in names if name in env}
    passed |= {name: str(folder) for name, folder in homes(env, toolchains)}
    passed |= _in_any_case(env, [name for each in toolchains for name in each.certificates])
    path = os.pathsep.join(str(entry) for entry in path_entries(env))
    # As in a CI job, there is no TERM. With `dumb`, tests of coloured output fail.
    return {"LANG": "C.UTF-8", "CI": "true", "GIT_PAGER": "cat", **passed, "PATH": path}


def with_first(prefix: Path, env: Mapping[str, str], toolchains: Sequence[Toolchain]) -> dict[str, str]:
    """With an installation at the head of PATH, and no variable that names one which it replaces."""
    own = {program.name for program in prefix.glob("bin/*")}
    replaced = [
        name for name, home in homes(env, toolchains) if any((home / "bin" / each).exists() for each in own)
    ]
    kept = {name: value for name, value in env.items() if name not in replaced}
    return kept | {"PATH": f"{prefix / 'bin'}{os.pathsep}{env.get('PATH', os.defpath)}"}


def indexes(env: Mapping[str, str], toolchains: Sequence[Toolchain]) -> dict[str, str]:
    found = _in_any_case(env, [name for each in toolchains for name in each.indexes])
    return {name: without_logins(value) for name, value in found.items()}


def jobs_proxy(env: Mapping[str, str]) -> dict[str, str]:
    return {name: without_logins(value) for name, value in _in_any_case(env, _JOBS_PROXY).items()}


def certificates(env: Mapping[str, str], toolchains: Sequence[Toolchain]) -> list[Path]:
    """The files and folders that those variables name. They may be under the home."""
    values = _in_any_case(env, [name for each in toolchains for name in each.certificates]).values()
    paths = [Path(each) for value in values for each in value.split(os.pathsep)]
    return [path for path in paths if path.is_absolute()]


def path_entries(env: Mapping[str, str]) -> list[Path]:
    entries = dict.fromkeys(Path(entry) for entry in env.get("PATH", os.defpath).split(os.pathsep))
    return [entry for entry in entries if entry.is_absolute() and os.path.isdir(entry)]


def homes(env: Mapping[str, str], toolchains: Sequence[Toolchain]) -> Iterator[tuple[str, Path]]:
    for toolchain in toolchains:
        for name, usual in toolchain.homes.items():
            folder = env.get(name) or (usual and os.path.join(env.get("HOME", "/"), usual))
            if folder and os.path.isdir(folder):
                yield name, Path(folder)


def _in_any_case(env: Mapping[str, str], names: Sequence[str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name.upper() in names}
