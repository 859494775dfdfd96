"""Checking out submodules for the sandbox, which has neither the network nor a token."""

import json
import os
import posixpath
import re
import shutil
import threading
from pathlib import Path
from urllib.parse import urlsplit, urlunsplit

from msgspec import Struct

from loopbot.core.errors import ServiceError, Unavailable
from loopbot.core.settings.config import CONFIG_PATH
from loopbot.core.threads import Remote
from loopbot.git.command import GitFailed
from loopbot.git.origin import Origin
from loopbot.git.store import SUBMODULE, Store, make_git_dir
from loopbot.git.upstream import Upstream
from loopbot.system.folders import remove

MOST_NESTED = 5
_REMEDY = (
    "Mend its URL, give the token access to it, or have the job check it out first. "
    f"If the gates do not need it, set `submodules: false` in {CONFIG_PATH}."
)


class _Module(Struct, frozen=True):
    name: str
    path: str
    url: str
    commit: str


class _Parent(Struct, frozen=True):
    """A repository that may hold submodules."""

    store: Store
    commit: str
    tree: Path
    git_dir: Path
    url: str
    in_checkout: Path  # where the job's checkout would have its git folder
    trusted_urls: set[str] | None = None  # None below the top, where any on a network will do


class Submodules:
    def __init__(self, folder: Path, store: Store, upstream: Upstream, view: Path) -> None:
        """`view` is where the sandbox sees the objects that are fetched into `folder`."""
        self._store, self._upstream, self._view = store, upstream, view
        self._modules = Store(folder, store.checkout, borrow=False)
        self._one_at_a_time = threading.Lock()

    def check_out(self, commit: str, tree: Path, git_dir: Path) -> None:
        if not os.path.lexists(tree / ".gitmodules"):
            return
        upstream, checkout = self._upstream, self._store.checkout
        # The harness does the fetching, so a change must not be able to point it at another place.
        declared = commit if upstream.is_vouched(".gitmodules") else upstream.commit
        urls = {module.url for module in _declared(self._store, declared)}
        url = checkout.setting("remote.origin.url") or str(checkout.root)
        with self._one_at_a_time:
            self._fill(_Parent(self._store, commit, tree, git_dir, url, checkout.git_dir, urls), MOST_NESTED)

    def _fill(self, parent: _Parent, levels: int) -> None:
        for module in _declared(parent.store, parent.commit) if levels else ():
            url = _absolute(module.url, parent.url)
            self._fetch(module, url, parent)
            tree, git_dir = parent.tree / module.path, parent.git_dir / "modules" / module.name
            self._lay_out(module.commit, tree, git_dir)
            _register(module, url, parent.git_dir)
            in_checkout = parent.in_checkout / "modules" / module.name
            self._fill(_Parent(self._modules, module.commit, tree, git_dir, url, in_checkout), levels - 1)

    def _fetch(self, module: _Module, url: str, parent: _Parent) -> None:
        if self._modules.has(module.commit):
            return
        checkout = self._store.checkout
        places = (parent.in_checkout / "modules" / module.name, checkout.root / module.path / ".git")
        remotes = [Remote(str(place)) for place in places if self._has(place, module.commit)]
        if parent.trusted_urls is None:
            is_allowed = bool(_host(url)) or not _host(parent.url)
        else:
            is_allowed = module.url in parent.trusted_urls
        if not remotes and not is_allowed:
            fault = "has a URL that the base does not have"
            reason = f"The submodule {module.path} {fault}, so it is not fetched."
            raise Unavailable(reason, remedy="Read the change to .gitmodules, then name that with --allow.")
        try:
            origin = Origin(self._modules, remotes[0] if remotes else self._remote(url))
            origin.fetch([module.commit], "--depth=1")
        except ServiceError as error:
            reason = f"The submodule {module.path} in .gitmodules cannot be fetched at {module.commit[:7]}."
            raise Unavailable(reason, error.reason, _REMEDY) from None

    def _has(self, git_dir: Path, commit: str) -> bool:
        asked = (f"--git-dir={git_dir}", "cat-file", "-t", commit)
        return git_dir.exists() and self._store.checkout.git(*asked, ok=(0, 1, 128)) == "commit"

    def _remote(self, url: str) -> Remote:
        """The forge's token goes to the forge's own host only, which a job reaches by HTTP and not by SSH."""
        own = self._upstream.origin.remote if self._upstream.origin else Remote("")
        site = urlsplit(own.url)
        ssh = re.fullmatch(r"(?:ssh://)?\w+@([^/:]+)(?::\d+/|[:/])(.*)", url)
        if ssh and ssh[1] == site.hostname and site.scheme in ("http", "https"):
            url = urlunsplit((site.scheme, site.netloc, ssh[2], "", ""))
        is_own = bool(site.netloc) and url.startswith(f"{site.scheme}://{site.netloc}/")
        return Remote(url, own.user, own.token) if is_own else Remote(url)

    def _lay_out(self, commit: str, tree: Path, git_dir: Path) -> None:
        remove(tree)
        tree.mkdir(parents=True)
        make_git_dir(git_dir, self._store.checkout, [self._view], bare=False)
        git = self._modules.git.with_env(GIT_WORK_TREE=tree, GIT_INDEX_FILE=git_dir / "index")
        git("read-tree", "--reset", "-u", commit)
        (git_dir / "HEAD").write_text(commit + "\n")
        if (self._modules.folder / "shallow").exists():
            shutil.copy(self._modules.folder / "shallow", git_dir)
        (tree / ".git").write_bytes(b"gitdir: " + os.fsencode(os.path.relpath(git_dir, tree)) + b"\n")


def _declared(store: Store, commit: str) -> list[_Module]:
    """Those in .gitmodules that the commit really has, less any that git itself would skip."""
    if not store.files(commit, [".gitmodules"]):
        return []
    try:
        entries = store.git.fields("config", "-z", "--no-includes", "--list", f"--blob={commit}:.gitmodules")
    except GitFailed as error:
        raise Unavailable(".gitmodules cannot be read.", error.complaint, "Mend it.") from None
    values = dict(entry.partition("\n")[::2] for entry in entries)
    gitlinks = {path: blob.id for path, blob in store.listing(commit).items() if blob.mode == SUBMODULE}
    modules = []
    for key, path in values.items():
        name = key.removeprefix("submodule.").removesuffix(".path")
        is_skipped = values.get(f"submodule.{name}.update") == "none"
        is_plain = not {"", ".", ".."}.intersection(name.split("/"))
        if key.endswith(".path") and path in gitlinks and is_plain and not is_skipped:
            modules.append(_Module(name, path, values.get(f"submodule.{name}.url", ""), gitlinks[path]))
    return modules


def _absolute(url: str, parent: str) -> str:
    if not url.startswith(("./", "../")):
        return url
    found = re.fullmatch(r"(\w+://[^/]*|[^/:]+:|)(.*)", parent, re.S)
    assert found
    return found[1] + posixpath.normpath(posixpath.join(found[2], url))


def _host(url: str) -> str:
    found = re.match(r"(?:https?|ssh|git)://([^/]+)|\w+@([^/:]+):", url)
    return (found[1] or found[2]) if found else ""


def _register(module: _Module, url: str, git_dir: Path) -> None:
    """So that a project's own `git submodule update --init` finds nothing to write."""
    name = json.dumps(module.name, ensure_ascii=False)
    plain_url = json.dumps(re.sub(r"//[^/@]*@", "//", url), ensure_ascii=False)
    with (git_dir / "config").open("a", encoding="utf-8", errors="surrogateescape") as settings:
        settings.write(f"[submodule {name}]\nactive = true\nurl = {plain_url}\n")
