"""`install`: dependencies, once for each set of manifests, kept so that every tree starts from them."""

import hashlib
import os
import posixpath
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec

from loopbot.core.config import CONFIG_PATH
from loopbot.core.errors import Unavailable
from loopbot.core.secrets import mask
from loopbot.core.text import shorten
from loopbot.repo.folders import is_reached_directly, remove
from loopbot.repo.leftovers import blot_out, copies_among, forms_of
from loopbot.repo.sandbox import Access
from loopbot.repo.stage import Stage
from loopbot.repo.store import Blob
from loopbot.repo.work_tree import Installed, WorkTree


@dataclass(frozen=True)
class Ecosystem:
    """What the languages know of installing."""

    is_manifest: Callable[[str], bool]  # or any other file that says what is installed, or how
    is_source: Callable[[str], bool]
    lock_files: Sequence[str]  # by name
    unlock: Callable[[str], str]  # a strict command -> one that may update its lock file


class Installs:
    def __init__(self, stage: Stage, cache: Path, ecosystem: Ecosystem) -> None:
        self._stage, self._ecosystem = stage, ecosystem
        self._store, self._config, self._base = stage.store, stage.config, stage.upstream.commit
        products = cache / "loopbot-install" if stage.config.install else stage.folder / "built"
        self._of_base = Installed(cache / "loopbot-home", products)
        self._key_file = cache / "loopbot-install.key"
        self._named = set(re.findall(r"[\w.][\w./-]*", " ".join(stage.config.install).replace("./", "")))
        self._others: dict[str, Installed] = {}

    def for_commit(self, commit: str) -> Installed:
        """Installs, unless that was done for these manifests."""
        if not self._config.install:
            return self._of_base
        changes = [
            c for c in self._store.changes(self._base, commit) if not self._config.is_bookkeeping(c.path)
        ]
        manifests = {change.path: change.after for change in changes if self.is_manifest(change.path)}
        if isinstance(self._base_result, Unavailable) and not manifests:
            raise self._base_result
        needs_own_source = bool(changes) and self.copies_source
        if not (manifests or needs_own_source):
            return self._of_base
        key = ascii(changes if needs_own_source else manifests)
        if key not in self._others:
            self._install_for(commit, manifests, self._config.install)
            self._others[key] = self._keep(self._new_place())
        return self._others[key]

    def with_new_locks(self, commit: str) -> tuple[Installed, dict[str, bytes]]:
        """For a builder that has changed a manifest: an install that is not strict, and the lock files it wrote."""
        changes = self._store.changes(self._base, commit)
        manifests = {change.path: change.after for change in changes if self.is_manifest(change.path)}
        self._install_for(commit, manifests, [self._ecosystem.unlock(each) for each in self._config.install])
        modified = self._tree.git.fields("ls-files", "-z", "--modified")
        names = [path for path in modified if posixpath.basename(path) in self._ecosystem.lock_files]
        files = {path: self._tree.path / path for path in names}
        files = {path: file for path, file in files.items() if is_reached_directly(file) and file.is_file()}
        locks = {path: file.read_bytes() for path, file in files.items() if not file.is_symlink()}
        return self._keep(self._new_place()), locks

    def is_manifest(self, path: str) -> bool:
        return path in self._named or self._ecosystem.is_manifest(path)

    @cached_property
    def copies_source(self) -> bool:
        """As `pip install .` does. A tree that started from that would test the base's code."""
        files = self._base_files.items()
        source = {path: blob for path, blob in files if self._ecosystem.is_source(path)}
        return self._base_result is None and bool(self._copies(self._of_base.products, source))

    @cached_property
    def _base_files(self) -> dict[str, Blob]:
        return self._store.listing(self._base)

    @cached_property
    def _tree(self) -> WorkTree:
        return WorkTree(self._stage)

    @cached_property
    def _base_result(self) -> Unavailable | None:
        """Installs for the base, unless an earlier job left that in the cache. None if it is there."""
        key = self._base_key(with_source=False)
        stored = self._key_file.read_text() if self._key_file.is_file() else ""
        if self._of_base.products.is_dir() and stored in (key, self._base_key(with_source=True)):
            return None
        remove(self._key_file)
        try:
            self._run(self._base, self._nothing_but(self._of_base.home), self._config.install, trusted=True)
        except Unavailable as error:
            return error
        self._keep(self._of_base)
        source = {path: blob for path, blob in self._base_files.items() if self._ecosystem.is_source(path)}
        self._key_file.write_text(
            self._base_key(with_source=bool(self._copies(self._of_base.products, source)))
        )
        return None

    def _base_key(self, with_source: bool) -> str:
        config = self._config
        files = [
            (path, blob.id)
            for path, blob in self._base_files.items()
            if with_source or self.is_manifest(path)
        ]
        programs = sorted(os.path.realpath(found) for found in map(shutil.which, self._named) if found)
        machine = ([(path, os.path.getsize(path)) for path in programs], str(self._stage.room.tree))
        settings = (config.install, config.install_env, config.env, config.sandbox)
        return hashlib.sha256(ascii((files, machine, msgspec.to_builtins(settings))).encode()).hexdigest()

    def _install_for(
        self, commit: str, manifests: Mapping[str, Blob | None], commands: Sequence[str]
    ) -> None:
        """On top of the base's, so that what needed a token is there already."""
        start = self._nothing_but(self._of_base.home) if self._base_result else self._of_base
        if not self.copies_source:
            is_trusted = all(map(self._stage.upstream.is_vouched, manifests))
            with suppress(Unavailable):  # as when a new package's manifest needs its source beside it
                self._run(self._store.commit(self._base, manifests), start, commands, is_trusted)
                return
        elif not self._config.install_env:
            start = self._nothing_but(self._of_base.home)
        self._run(commit, start, commands, trusted=False)
        changes = self._store.changes(self._base, commit)
        old = {
            each.path: each.before for each in changes if each.before and self._ecosystem.is_source(each.path)
        }
        if self.copies_source and (stale := self._copies(self._tree.path, old)):
            reason = (
                f"`install` in {CONFIG_PATH} left the base's copy of {stale[0]}, which the gates would test."
            )
            raise Unavailable(reason, remedy="Install the project itself as editable, or under `setup`.")

    def _run(self, commit: str, start: Installed, commands: Sequence[str], trusted: bool) -> None:
        """Only what is trusted gets `install_env`, and no copy of that stays behind."""
        names = self._config.install_env
        hidden = forms_of(os.environ[name] for name in names if trusted and name in os.environ)
        self._tree.lay_out(commit, start)
        for command in commands:
            self._stage.progress.doing(f"install: {command}")
            result = self._tree.run(command, Access(network=True, env=names if trusted else ()))
            if result.exit:
                reason = f"`{command}` under `install` in {CONFIG_PATH} exited {result.exit}."
                raise Unavailable(reason + self._lacked(trusted), shorten(mask(result.output, hidden), 3000))
        blot_out(hidden, self._tree.path, self._tree.room.home)

    def _lacked(self, trusted: bool) -> str:
        names = self._config.install_env
        if names and not trusted:
            return " It ran without `install_env`, which a changed manifest gets only if a person names it."
        unset = [name for name in names if not os.environ.get(name)]
        return f" The job has no {' or '.join(unset)}, which `install_env` names." if unset else ""

    def _copies(self, folder: Path, files: Mapping[str, Blob]) -> list[str]:
        return copies_among(folder, files, self._store.checkout.object_format)

    def _keep(self, installed: Installed) -> Installed:
        self._tree.hand_in(installed)
        return installed

    def _nothing_but(self, home: Path) -> Installed:
        return Installed(home, self._stage.folder / "nothing")

    def _new_place(self) -> Installed:
        place = self._stage.new_place()
        return Installed(place / "home", place / "products")
