"""Where a role works. Its top layer starts as a whole checkout, so that git can read its work from there alone."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from loopbot.core.errors import SetupFailed
from loopbot.sandbox.access import Access
from loopbot.sandbox.install.installer import Installer, Prepared, Recipe
from loopbot.sandbox.layers import GIT_DIR, is_a_folder, merged
from loopbot.sandbox.shell import Shell
from loopbot.sandbox.snapshot import Snapshots
from loopbot.sandbox.work_tree import WorkTree
from loopbot.system.folders import is_reached_directly, remove

AS_A_GATE = Access(services=True)


class Workspace:
    """No gate ever runs here. It is laid out when it is first used."""

    def __init__(
        self, installer: Installer, commit: str, scratch: Path | None = None, or_as: str = ""
    ) -> None:
        """Its /tmp lasts as long as it does, or is `scratch`. If it cannot be installed, it gets the install of `or_as`."""
        self._installer, self._stage, self.commit = installer, installer.stage, commit
        self._scratch, self._or_as = scratch, or_as
        self.path = self._stage.work / "tree"
        self.shell = Shell(lambda: self.tree().launch(AS_A_GATE))
        self._tree: WorkTree | None = None

    def tree(self) -> WorkTree:
        if not self._tree:
            checkouts, prepared = self._installer.checkouts, self._prepared()
            tree = WorkTree(self._stage, prepared.layers)
            tree.keep_tmp(self._scratch)
            checkouts.write_refs(self.commit, False, checkouts.write_whole(self.commit, tree.upper))
            ignored = [*checkouts.litter, *_ignoring_themselves(prepared)]
            index = (tree.upper / "index").rename(tree.room.own / "index")  # out of the role's reach
            self._snapshots = Snapshots(
                checkouts.git_in(tree.upper).with_env(GIT_INDEX_FILE=index), index, ignored, self._stage.store
            )
            has_attributes = os.path.lexists(tree.upper / "tree/.gitattributes")
            if has_attributes or self._stage.large_files.are_in_use:  # a fresh file can then look edited
                self._snapshots.disown(self._snapshots.edited())
            self._tree = tree
        return self._tree

    def _prepared(self) -> Prepared:
        try:
            return self._installer.prepared(Recipe(self.commit))
        except SetupFailed:
            if not self._or_as:
                raise
            return self._installer.prepared(Recipe(self._or_as))

    def snapshot(self) -> str | None:
        """Commit what it now holds, less what is ignored; None if it was never used. No process may be running."""
        if not self._tree:
            return None
        self._tree.written()
        files = self._snapshots.write_tree()
        return self._stage.store.commit(files, {}, parents=[self.commit]) if files else self.commit

    def stamps(self, paths: list[str]) -> list[int | None]:
        """For each file, something that changes when it is written."""
        written = self.tree().written() if paths else Path()
        files = [written / "tree" / path for path in paths]
        return [file.lstat().st_ctime_ns if os.path.lexists(file) else None for file in files]

    def install_again(self) -> None:
        """After the builder changed a manifest. A lock file that this updates is part of the change."""
        prepared = self._installer.prepared(Recipe(self.snapshot() or self.commit, unlocked=True))
        tree = self.tree()
        for path in ("home", *_products(prepared)):
            if is_reached_directly(tree.upper / path):
                remove(tree.upper / path)
        for path, new in prepared.rewritten(prepared.layers).items():
            file = tree.upper / "tree" / path
            is_plain = new and not new.is_symlink() and is_reached_directly(file)
            if new and is_plain and self._installer.is_a_lock_file(path):
                remove(file)
                file.write_bytes(new.read_bytes())
        self._stage.hand_over(tree.upper)
        self._stage.copies.abandon()
        tree.layers = prepared.layers

    def close(self) -> None:
        self.shell.close()
        if self._tree:
            self._tree.close()


def open_workspace(
    installer: Installer, commit: str, scratch: Path | None = None, or_as: str = ""
) -> closing[Workspace]:
    return closing(Workspace(installer, commit, scratch, or_as))


def _products(prepared: Prepared) -> dict[str, os.DirEntry[str]]:
    """The topmost files and folders that `install` and `setup` made in the tree."""
    tracked = prepared.tracked()
    found = merged(prepared.layers, tracked.__contains__)
    return {path: found[path] for path in found.keys() - {*tracked, GIT_DIR} if path.startswith("tree/")}


def _ignoring_themselves(prepared: Prepared) -> Iterator[str]:
    """As a virtual environment does, with a .gitignore that the top layer lacks."""
    for path in [path for path, entry in _products(prepared).items() if is_a_folder(entry)]:
        files = (Path(layer, path, ".gitignore") for layer in prepared.layers)
        if any(file.is_file() and b"*" in file.read_bytes().split() for file in files):
            yield path.removeprefix("tree") + "/"
