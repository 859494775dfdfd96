"""The layers that hold a commit's files, and what git says of them in the sandbox."""

import os
import posixpath
import shutil
from collections.abc import Collection, Iterable
from itertools import groupby
from pathlib import Path

from loopbot.git import lfs
from loopbot.git.command import Git, zero_terminated
from loopbot.git.store import FOLDER, SUBMODULE, Changed, make_git_dir
from loopbot.git.upstream import packed_refs, tags_of
from loopbot.sandbox.large_files import hide_from_git
from loopbot.sandbox.layers import GIT_DIR, Layers, mark_as_removed
from loopbot.sandbox.stage import Stage
from loopbot.system.once import Once


class Checkouts:
    def __init__(self, stage: Stage) -> None:
        self._stage, self._store, self._upstream = stage, stage.store, stage.upstream
        self._whole: Once[tuple[str, Layers], Path] = Once()
        self._refs: Once[tuple[str, bool], Path] = Once()
        self._tags: Once[None, dict[str, str]] = Once()
        self.litter = [pattern for language in stage.sandbox.languages for pattern in language.litter]

    def of(self, commit: str, origin: str, caches: Layers) -> Layers:
        """As a clone of `origin` with edits. It is newer than the caches, or Cargo would take it for unchanged."""
        if origin and not any(map(_bears_on_other_files, self._store.changes(origin, commit))):
            below = self.of(origin, "", caches)  # first, since it shows whether there are LFS files
            return (self.difference(origin, commit), *below)
        key = (commit, () if commit == self._upstream.commit else caches)
        return (self._whole.get(key, lambda: self.write_whole(commit, self._stage.new_folder())),)

    def write_whole(self, commit: str, layer: Path) -> Path:
        stage, tree, git_dir = self._stage, layer / "tree", layer / GIT_DIR
        make_git_dir(git_dir, self._store.checkout, stage.object_views, bare=False)
        (git_dir / "hooks").mkdir()
        git = self.git_in(layer)
        git("read-tree", "--reset", "-u", commit)
        changed = {change.path for change in self._store.changes(self._upstream.commit, commit)}
        files = git.fields("ls-files", "-z")
        filled_in = stage.large_files.fill_in(git, files) if _has_attributes(files) else []
        _date_in_order(tree, files, changed)
        self._hand_over_index(layer, filled_in)
        (git_dir / "info/exclude").write_text("\n".join(self.litter) + "\n")
        if stage.config.submodules:
            stage.submodules.check_out(commit, tree, git_dir)
        return stage.hand_over(layer)

    def difference(self, origin: str, commit: str) -> Path:
        layer, changes = self._stage.new_folder(), self._store.changes(origin, commit, with_folders=True)
        present = {change.path: change.after.mode for change in changes if change.after}
        self.write_some(commit, [path for path, mode in present.items() if mode != FOLDER], layer)
        (layer / GIT_DIR).mkdir()
        git = self.git_in(layer)
        has_large_files = self._stage.large_files.are_in_use
        self._hand_over_index(
            layer, lfs.sent_there(git, git.fields("ls-files", "-z")) if has_large_files else []
        )
        for path in {change.path for change in changes} - present.keys():
            if (parent := posixpath.dirname(path)) == "" or present.get(parent) == FOLDER:
                mark_as_removed(layer / "tree" / path)
        return self._stage.hand_over(layer)

    def empty_files(self, paths: Iterable[str]) -> Path:
        layer = self._stage.new_folder()
        for path in paths:
            (layer / "tree" / path).parent.mkdir(parents=True, exist_ok=True)
            (layer / "tree" / path).touch()
        return self._stage.hand_over(layer)

    def write_some(self, commit: str, paths: Collection[str], layer: Path) -> None:
        (layer / "tree").mkdir()
        git = self.git_in(layer)
        git("read-tree", commit)
        git("checkout-index", "-z", "--stdin", stdin=zero_terminated(paths))
        self._stage.large_files.fill_in(
            git, [path for path in paths if lfs.pointer_at(layer / "tree" / path)]
        )

    def _hand_over_index(self, layer: Path, large_files: list[str]) -> None:
        index = shutil.copy2(layer / "index", layer / GIT_DIR)
        hide_from_git(self.git_in(layer).with_env(GIT_INDEX_FILE=index), large_files)

    def refs(self, commit: str, hides_the_change: bool) -> Path:
        """If that is hidden, the base branch, HEAD and its parent all have this commit's files."""
        key = (commit, hides_the_change)
        return self._refs.get(key, lambda: self.write_refs(*key, self._stage.new_folder()))

    def write_refs(self, commit: str, hides_the_change: bool, layer: Path) -> Path:
        store, upstream, git_dir = self._store, self._upstream, layer / GIT_DIR
        tags, tip = self._tags.get(None, lambda: tags_of(store, upstream)), upstream.tip or upstream.commit
        if hides_the_change:
            tip = commit = store.commit(store.commit(commit, {}, parents=[upstream.commit]), {})
        store.bring_within_reach({commit, tip, *tags.values()})
        git_dir.mkdir(parents=True, exist_ok=True)
        (git_dir / "HEAD").write_text(commit + "\n")
        (git_dir / "packed-refs").write_bytes(packed_refs(tags, upstream.branch, tip))
        if (store.folder / "shallow").exists():
            shutil.copy(store.folder / "shallow", git_dir)
        return self._stage.hand_over(layer)

    def git_in(self, layer: Path) -> Git:
        """With the store's settings and an index beside the tree: the harness never reads a tree's own."""
        git = Git(layer / "tree", self._store.git.env)
        return git.with_env(GIT_WORK_TREE=layer / "tree", GIT_INDEX_FILE=layer / "index")


def _date_in_order(tree: Path, paths: list[str], changed: set[str]) -> None:
    """A clone writes files in this order, and luck decides which get the same time. Here, no changed one is lucky."""
    for moment, (_, alike) in enumerate(groupby(paths, changed.__contains__), tree.stat().st_mtime_ns):
        for path in alike:
            os.utime(f"{tree}/{path}", ns=(moment, moment), follow_symlinks=False)


def _has_attributes(files: list[str]) -> bool:
    return any(path.endswith(".gitattributes") for path in files)


def _bears_on_other_files(change: Changed) -> bool:
    is_a_submodule = any(blob and blob.mode == SUBMODULE for blob in (change.before, change.after))
    return is_a_submodule or change.path.endswith((".gitattributes", ".gitmodules"))
