"""Getting the file that `extends` names: from the cache, or else by git from the origin's own host."""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from urllib.parse import quote

from loopbot.core.errors import ServiceError, UsageError
from loopbot.core.settings.extends import SharedFile
from loopbot.core.text import one_line
from loopbot.core.threads import Remote
from loopbot.git.command import Git, GitFailed, git_environment

# A redirect would take the token to another host.
_TRANSFER = {"http.followRedirects": "false", "http.lowSpeedLimit": "1", "http.lowSpeedTime": "120"}
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc", "--depth=1", "origin")
_ADDRESS = re.compile(r"(\w+://[^/]*/|[^/:]+:|)(.*)", re.S)


class _NotKept(Exception):
    pass


def read_shared(file: SharedFile, origin: Remote | None) -> bytes:
    """The cache holds git's own objects, from the commit down to the file, so the commit's id vouches for all."""
    folder = _cache() / quote(file.repo, safe="")
    with suppress(_NotKept):
        return _walk(file, lambda kind, name: _recall(folder / name, kind))
    if not origin:
        reason = f"{file} is fetched from the origin's host, and this checkout has no origin."
        raise UsageError(reason, "Add one with `git remote add origin URL`.")
    with TemporaryDirectory(prefix="loopbot-shared-") as scratch:
        git = _fetch(file, origin, Path(scratch))

        def fetched(kind: str, name: str) -> bytes:
            data = git.raw("cat-file", kind, name, ok=(0, 128))
            if not _is_named(name, kind, data):
                raise UsageError(f"the id in {file} is not a commit's.", "Name the commit, and not its tag.")
            _keep(folder / name, data)
            return data

        return _walk(file, fetched)


def _walk(file: SharedFile, read: Callable[[str, str], bytes]) -> bytes:
    mode, name = b"40000", read("commit", file.commit).split()[1].decode()
    entry = re.compile(rb"(\d+) ([^\0]+)\0(.{%d})" % (len(name) // 2), re.S)
    for part in file.path.encode().split(b"/"):
        entries = entry.findall(read("tree", name)) if mode == b"40000" else []
        mode, name = next(((its, raw.hex()) for its, called, raw in entries if called == part), (b"", ""))
    if not mode.startswith(b"100"):
        reason = f"{file.repo} has no file {file.path} at {file.commit[:7]}."
        raise UsageError(reason, "Give the path from that repository's root, to a file and not a link.")
    return read("blob", name)


def _is_named(name: str, kind: str, data: bytes) -> bool:
    whole = b"%s %d\0%s" % (kind.encode(), len(data), data)
    return hashlib.new(_object_format(name), whole).hexdigest() == name


def _object_format(name: str) -> str:
    return "sha1" if len(name) == 40 else "sha256"


def _cache() -> Path:
    if given := os.environ.get("LOOPBOT_CACHE"):
        return Path(given, "loopbot-settings")
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "loopbot/settings")


def _recall(path: Path, kind: str) -> bytes:
    with suppress(OSError):
        if path.is_file() and _is_named(path.name, kind, data := path.read_bytes()):
            return data
    raise _NotKept


def _keep(path: Path, data: bytes) -> None:
    """For this user alone, as the repository may be private. With no cache, it is only fetched again."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(data)
        Path(draft.name).replace(path)


def _fetch(file: SharedFile, origin: Remote, folder: Path) -> Git:
    wanted = ("--quiet", "--bare", "--template=", f"--object-format={_object_format(file.commit)}")
    Git(folder, git_environment({}))("init", *wanted)
    complaints = []
    for url in _addresses(origin.url, file.repo):
        env = git_environment({**_TRANSFER, "remote.origin.url": url}, Remote(url, origin.user, origin.token))
        git = Git(folder, env).with_env(GIT_DIR=folder)
        try:
            git(*_FETCH, file.commit)
        except (GitFailed, ServiceError) as error:
            complaints.append(one_line(re.sub(r"//[^/\s]*@", "//", error.reason), 300).rstrip("."))
        else:
            return git
    raise UsageError(
        f"{file} cannot be fetched: {'; '.join(complaints)}.",
        f"Check the name, that the commit is pushed, and that LOOPBOT_TOKEN or your own git may read {file.repo}.",
    )


def _addresses(origin: str, repo: str) -> list[str]:
    """Nearest first. A longer path may be a server's own folder or a group, and the commit's id settles which."""
    found = _ADDRESS.fullmatch(origin.rstrip("/"))
    assert found
    host, above = found[1], found[2].split("/")[:-2]
    if not host:
        return ["/".join([*above, repo])]
    return [host + "/".join([*above[:kept], f"{repo}.git"]) for kept in range(len(above), -1, -1)]
