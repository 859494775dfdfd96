"""What a sandbox shows of this machine: a list of what programs need, and nothing else."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from glob import escape, iglob
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from loopbot.sandbox.toolchains import Toolchain, certificates, homes, path_entries

_SYSTEM = ("bin", "sbin", "lib", "lib32", "lib64", "nix/store", "sys/devices/system/cpu")
_SYSTEM_INSTALLATIONS = (Path("/usr"), Path("/usr/local"))
_IN_ETC = (
    *("ld.so.*", "alternatives", "*-release", "debian_version", "machine-id", "shells", "passwd", "group"),
    *("hosts", "hostname", "host.conf", "resolv.conf", "nsswitch.conf", "gai.conf", "services", "protocols"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies"),
    *("pki/ca-trust", "pki/java", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf"),
    *("localtime", "timezone", "locale.alias", "mime.types", "magic*", "terminfo", "fonts", "papersize"),
    *("python3*", "perl", "php", "R", "mono", "java", "java-*", "maven/m2.conf", "maven/logging"),
    *("chromium.d", "ImageMagick-*", "texmf", "groff", "xml", "sgml", "odbcinst.ini"),
)
_IN_ANY_INSTALLATION = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share", "*-linux-*")
_INSTALLATIONS_WITHIN = ("versions/*", "installs/*/*", "toolchains/*")


class View(Struct, frozen=True):
    """No path here goes through a link."""

    shown: Sequence[Path] = ()  # none lies in another
    covered: Sequence[Path] = ()  # each lies in one of those
    links: Sequence[Path] = ()  # that lead to them from outside
    in_part: Sequence[Path] = ()  # the installations that are not shown whole

    def shows(self, path: Path) -> bool:
        return f"{path}/".startswith(tuple(os.path.join(each, "") for each in self.shown))

    def with_files(self, paths: Sequence[Path]) -> "View":
        shown = _outermost([*self.shown, *(path.resolve() for path in paths if path.exists())])
        return replace(self, shown=shown).with_links_to(paths)

    def with_links_to(self, paths: Sequence[Path]) -> "View":
        links = {*self.links, *(link for path in paths if path.exists() for link in _links_to(path))}
        return replace(self, links=sorted(each for each in links if not self.shows(each)))

    def in_pieces(self) -> Iterator[Path]:
        """For where nothing can be covered: the same files, as paths that hold no covered one."""
        holders = {parent for path in self.covered for parent in path.parents}
        pending = [path for path in self.shown if path not in self.covered]
        for path in pending:
            if path in holders:
                pending += [
                    each for each in path.iterdir() if each not in self.covered and not each.is_symlink()
                ]
            else:
                yield path


def view_of(
    env: Mapping[str, str],
    toolchains: Sequence[Toolchain],
    private: Sequence[Path],
    asked_for: Sequence[Path],
) -> View:
    """No private folder is shown, though a toolchain in one is. What was asked for is shown whole."""
    shielded = {folder for path in private for folder in (path, *path.parents)}
    on_the_way = _folders_of_programs(env)
    folders = {folder.resolve() for folder in on_the_way} - shielded
    named = [folder for _, folder in homes(env, toolchains)]
    installations = {folder.parent for folder in folders if _is_an_installation(folder.parent, toolchains)}
    installations = {*installations, *(each.resolve() for each in named)} - shielded | {
        *_SYSTEM_INSTALLATIONS
    }
    installations |= {inner for each in installations for inner in _matching(each, _INSTALLATIONS_WITHIN)}

    needed = [*_matching(Path("/"), _SYSTEM), *_matching(Path("/etc"), _IN_ETC), *on_the_way]
    needed += [part for each in installations for part in _parts(each, toolchains)]
    needed += certificates(env, toolchains)
    needed = [path for path in needed if path.resolve() not in shielded]
    view = View().with_links_to(named).with_files([*needed, *asked_for])
    view = replace(view, shown=_fewest([*view.shown, *view.links], never=shielded)).with_links_to([])

    logins = [glob for each in toolchains for glob in each.logins]
    secret = [*private, *(path for each in installations for path in _matching(each, logins))]
    secret += [path for folder in folders for path in _hidden_files(folder)]
    secret += [path for each in installations for path in _unneeded_in(each / "share", toolchains)]
    whole = View([path.resolve() for path in asked_for])
    covered = [path for path in map(Path.resolve, secret) if view.shows(path) and not whole.shows(path)]
    in_part = _outermost(each for each in installations if not view.shows(each))
    return replace(view, covered=_outermost(covered), in_part=in_part)


def _folders_of_programs(env: Mapping[str, str]) -> set[Path]:
    """Those on PATH, and those to which a link there leads, as from /usr/bin into /opt."""
    entries, folders = path_entries(env), set[str]()
    for entry in {each.resolve() for each in entries}:
        with suppress(OSError):
            for link in filter(os.DirEntry.is_symlink, os.scandir(entry)):
                folders.update(_folders_on_the_way(link.path))
    return {*entries, *(Path(folder) for folder in folders if not folder.startswith("/etc"))}


def _folders_on_the_way(link: str) -> Iterator[str]:
    is_a_program = os.path.isfile(link) and os.access(link, os.X_OK)
    while is_a_program and os.path.islink(link):
        link = os.path.join(os.path.dirname(link), os.readlink(link))
        yield os.path.dirname(link)


def _links_to(path: Path) -> Iterator[Path]:
    """The path must exist."""
    for each in filter(Path.is_symlink, (*path.parents, path)):
        yield (link := each.parent.resolve() / each.name)
        yield from _links_to(link.parent / link.readlink())


def _is_an_installation(folder: Path, toolchains: Sequence[Toolchain]) -> bool:
    if folder.name == ".local":  # its `share` holds the user's own data
        return False
    marks = ("lib", "libexec", *_INSTALLATIONS_WITHIN, *(mark for each in toolchains for mark in each.parts))
    return any(folder.name in each.roots for each in toolchains) or bool(_matching(folder, marks))


def _parts(installation: Path, toolchains: Sequence[Toolchain]) -> list[Path]:
    if any(installation.name in each.roots for each in toolchains):
        return [installation]
    globs = [*_IN_ANY_INSTALLATION]
    for toolchain in toolchains:
        for mark, more in toolchain.parts.items():
            globs += more if os.path.exists(installation / mark) else ()
    return _matching(installation, globs)


def _unneeded_in(share: Path, toolchains: Sequence[Toolchain]) -> Iterator[Path]:
    """Some tools take it for a home. Others are installed in it, as Maven and conda are on GitHub's runners."""
    yield from _matching(share, [".*"])
    marks = [f"*/{mark}" for toolchain in toolchains for mark in toolchain.parts]
    for installation in {share / path.relative_to(share).parts[0] for path in _matching(share, marks)}:
        parts, folders = _parts(installation, toolchains), [installation]
        for entry in (entry for folder in folders for entry in _matching(folder, ["*"])):
            if entry.is_symlink() or entry in parts:
                continue
            if any(entry in part.parents for part in parts):
                folders.append(entry)
            else:
                yield entry


def _hidden_files(folder: Path) -> list[Path]:
    """Such as a .env beside a program."""
    return [path for path in _matching(folder, [".*"]) if path.is_file() and not os.access(path, os.X_OK)]


def _matching(folder: Path, globs: Iterable[str]) -> list[Path]:
    root = escape(str(folder).rstrip("/"))
    return [Path(path) for glob in globs for path in iglob(f"{root}/{glob}", include_hidden=True)]


def _fewest(paths: Iterable[Path], never: set[Path]) -> list[Path]:
    """Each costs a mount, so a folder stands for its entries if all of them are there."""
    found = set(paths)
    for depth in range(max(len(path.parts) for path in found), 2, -1):
        for folder in {path.parent for path in found if len(path.parts) == depth} - never:
            with suppress(OSError):
                if found.issuperset(folder.iterdir()):
                    found.add(folder)
    return [path for path in _outermost(found) if not path.is_symlink()]


def _outermost(paths: Iterable[Path]) -> list[Path]:
    found = set(paths)
    return sorted(path for path in found if found.isdisjoint(path.parents))
