"""`install`: dependencies, once for each set of manifests, kept so that every tree starts from them."""

import hashlib
import json
import os
import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct

from loopbot.core.errors import Unavailable
from loopbot.core.secrets import forms_of, scrub
from loopbot.core.settings.config import CONFIG_PATH
from loopbot.core.text import shorten
from loopbot.git.store import Blob, Changed
from loopbot.sandbox.blotting import blot_out, copies_among
from loopbot.sandbox.launch import Access
from loopbot.sandbox.programs import fingerprint
from loopbot.sandbox.reads import Reads, files_read, listings_among, reads_among
from loopbot.sandbox.stage import Stage
from loopbot.sandbox.work_tree import Installed, WorkTree
from loopbot.system.folders import is_reached_directly, remove


@dataclass(frozen=True)
class Ecosystem:
    """What the languages know of installing."""

    is_manifest: Callable[[str], bool]  # or any other file that says what is installed, or how
    is_source: Callable[[str], bool]
    is_about_the_project: Callable[[str], bool]  # as a README, which a build reads for its metadata
    is_interpreted: Callable[[str], bool]
    holds_dependencies: Callable[[str], bool]
    lock_files: Sequence[str]  # by name
    unlock: Callable[[str], str]  # a strict command -> one that may update its lock file


class _Basis(Struct, frozen=True):
    """What an install was made from."""

    commit: str
    reads: Reads  # besides the manifests


class _Use(Struct, frozen=True):
    """What an install did with the project's files, besides its manifests."""

    reads: Reads = Reads()
    copied: frozenset[str] = frozenset()  # as by `pip install .`


class _Stamp(Struct, frozen=True):
    """Lies beside the base's install in the cache."""

    key: str = ""
    use: _Use = _Use()


class Installs:
    def __init__(self, stage: Stage, cache: Path, ecosystem: Ecosystem) -> None:
        self._stage, self._ecosystem = stage, ecosystem
        self._store, self._config, self._base = stage.store, stage.config, stage.upstream.commit
        products = cache / "loopbot-install" if stage.config.install else stage.folder / "built"
        self._of_base = Installed(cache / "loopbot-home", products)
        self._stamp_file = cache / "loopbot-install.json"
        self._named = set(re.findall(r"[\w.][\w./-]*", " ".join(stage.config.install).replace("./", "")))
        self._others: dict[_Basis, Installed] = {}

    def for_commit(self, commit: str) -> Installed:
        """Installs, unless that was done for these manifests and for whatever else `install` reads."""
        if installed := self.at_hand(commit):
            return installed
        basis = self._install_for(commit, self._config.install)
        self._others[basis] = self._keep(self._new_place())
        return self._others[basis]

    def at_hand(self, commit: str) -> Installed | None:
        """The base's install, or another that was made already, if it fits this commit."""
        if not self._config.install:
            return self._of_base
        if self._fits(_Basis(self._base, self._base_use.reads), commit):
            if isinstance(self._base_result, Unavailable):
                raise self._base_result
            return self._of_base
        return next((each for basis, each in self._others.items() if self._fits(basis, commit)), None)

    def forget(self, commit: str) -> None:
        """Free the disk of an install that was made for this commit alone."""
        for basis in [basis for basis in self._others if basis.commit == commit]:
            installed = self._others.pop(basis)
            remove(installed.home)
            remove(installed.products)

    def with_new_locks(self, commit: str) -> tuple[Installed, dict[str, bytes]]:
        """For a builder that has changed a manifest: an install that is not strict, and the lock files it wrote."""
        self._install_for(commit, [self._ecosystem.unlock(each) for each in self._config.install])
        modified = self._tree.git.fields("ls-files", "-z", "--modified")
        names = [path for path in modified if posixpath.basename(path) in self._ecosystem.lock_files]
        files = {path: self._tree.path / path for path in names}
        files = {path: file for path, file in files.items() if is_reached_directly(file) and file.is_file()}
        locks = {path: file.read_bytes() for path, file in files.items() if not file.is_symlink()}
        return self._keep(self._new_place()), locks

    def is_manifest(self, path: str) -> bool:
        """By its name, or as a file that `install` reads and that is no code."""
        is_read = bool(self._config.install) and self._base_use.reads.covers(path)
        is_code = self._ecosystem.is_source(path) or self._ecosystem.is_interpreted(path)
        return self._is_named(path) or (is_read and not is_code)

    @property
    def copies_source(self) -> bool:
        """If so, a tree that started from the base's install would test the base's code."""
        return bool(self._base_use.copied)

    @property
    def source_read(self) -> list[str]:
        """As a `prepare` script does that compiles it."""
        return sorted(filter(self._ecosystem.is_source, self._base_use.reads.files))

    def _is_named(self, path: str) -> bool:
        return path in self._named or self._ecosystem.is_manifest(path)

    def _fits(self, basis: _Basis, commit: str) -> bool:
        changed = [each.path for each in self._changes(basis.commit, commit)]
        if self.copies_source:
            return not changed
        return not any(self._is_named(path) or basis.reads.covers(path) for path in changed)

    def _changes(self, before: str, after: str) -> list[Changed]:
        changes = self._store.changes(before, after)
        return [each for each in changes if not self._config.is_bookkeeping(each.path)]

    @cached_property
    def _base_files(self) -> dict[str, Blob]:
        return self._store.listing(self._base)

    @cached_property
    def _tree(self) -> WorkTree:
        return WorkTree(self._stage)

    @property
    def _base_use(self) -> _Use:
        return self._base_result if isinstance(self._base_result, _Use) else _Use()

    @cached_property
    def _base_result(self) -> _Use | Unavailable:
        """Installs for the base, unless an earlier job left that in the cache."""
        stamp = self._stored_stamp()
        if self._of_base.products.is_dir() and stamp.key == self._base_key(stamp.use):
            return stamp.use
        remove(self._stamp_file)
        try:
            read = self._run(
                self._base, self._nothing_but(self._of_base.home), self._config.install, trusted=True
            )
        except Unavailable as error:
            return error
        reads = self._inputs(self._base, read)
        self._keep(self._of_base)
        # A copy of a file that was not read is a download: the project's own release, as a dependency's.
        source = {path: blob for path, blob in self._base_files.items() if self._ecosystem.is_source(path)}
        is_unknown = read.isdisjoint(self._base_files)
        source = {path: blob for path, blob in source.items() if path in read or is_unknown}
        use = _Use(reads, frozenset(self._copies(self._of_base.products, source)))
        self._stamp_file.write_text(json.dumps(msgspec.to_builtins(_Stamp(self._base_key(use), use))))
        return use

    def _stored_stamp(self) -> _Stamp:
        try:
            return msgspec.convert(json.loads(self._stamp_file.read_text()), _Stamp)
        except (OSError, ValueError):
            return _Stamp()

    def _base_key(self, use: _Use) -> str:
        config = self._config
        files = [
            (path, blob.id)
            for path, blob in self._base_files.items()
            if use.copied or self._is_named(path) or use.reads.covers(path)
        ]
        machine = (fingerprint(self._named, self._stage.sandbox.languages), str(self._stage.room.tree))
        settings = (config.install, config.install_env, config.env, config.sandbox)
        return hashlib.sha256(ascii((files, machine, msgspec.to_builtins(settings))).encode()).hexdigest()

    def _install_for(self, commit: str, commands: Sequence[str]) -> _Basis:
        """With the base's source if that will do, since only that can be given `install_env`."""
        changes = self._changes(self._base, commit)
        manifests = {each.path: each.after for each in changes if self.is_manifest(each.path)}
        basis = _Basis(self._store.commit(self._base, manifests), self._base_use.reads)
        if not self.copies_source and self._fits(basis, commit):
            is_trusted = all(map(self._stage.upstream.is_vouched, manifests))
            with suppress(Unavailable):  # as when a new package's manifest needs its source beside it
                read = self._run(basis.commit, self._start(is_trusted), commands, is_trusted)
                basis = _Basis(basis.commit, basis.reads | self._inputs(basis.commit, read))
                if self._fits(basis, commit):
                    return basis
        read = self._run(commit, self._start(trusted=False), commands, trusted=False)
        old = {
            each.path: each.before for each in changes if each.before and each.path in self._base_use.copied
        }
        if old and (stale := self._copies(self._tree.path, old)):
            reason = (
                f"`install` in {CONFIG_PATH} left the base's copy of {stale[0]}, which the gates would test."
            )
            raise Unavailable(reason, remedy="Install the project itself as editable, or under `setup`.")
        return _Basis(commit, basis.reads | self._inputs(commit, read))

    def _start(self, trusted: bool) -> Installed:
        """Empty, or what a change has dropped would stay. But what needs a token is only in the base's."""
        lacks_a_token = self._config.install_env and not trusted and isinstance(self._base_result, _Use)
        return self._of_base if lacks_a_token else self._nothing_but(self._of_base.home)

    def _run(self, commit: str, start: Installed, commands: Sequence[str], trusted: bool) -> set[str]:
        """Returns the files that it read. Only what is trusted gets `install_env`, and no copy of that stays."""
        names = self._config.install_env
        hidden = forms_of(*(os.environ[name] for name in names if trusted and name in os.environ))
        self._tree.lay_out(commit, start, anew=True)
        for command in commands:
            self._stage.progress.doing(f"install: {command}")
            result = self._tree.run(command, Access(network=True, env=names if trusted else ()))
            if result.exit:
                reason = f"`{command}` under `install` in {CONFIG_PATH} exited {result.exit}."
                raise Unavailable(reason + self._lacked(trusted), shorten(scrub(result.output, hidden), 3000))
        read = files_read(self._tree.path, self._store.listing(commit))
        blot_out(hidden, self._tree.path, self._tree.room.home)
        return read

    def _inputs(self, commit: str, read: set[str]) -> Reads:
        """Where nothing was built in the tree, scripts were read only to learn a version or to be run.

        Nothing has a use for loopbot's settings, so whatever read those read everything, as `git status` can.
        """
        ecosystem, files = self._ecosystem, self._store.listing(commit)
        others = [
            path for path in files if not (self._is_named(path) or ecosystem.is_about_the_project(path))
        ]
        if all(map(ecosystem.holds_dependencies, self._tree.untracked())):
            others = [path for path in others if not (ecosystem.is_interpreted(path) or CONFIG_PATH in read)]
            return reads_among(others, read)
        has_walked_all = f"{posixpath.dirname(CONFIG_PATH)}/" in read
        return reads_among(others, read) | listings_among([] if has_walked_all else files, read)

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
