"""One commit's files on disk, with a home and what was installed, and commands that run there sandboxed."""

import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.errors import LoopbotError
from loopbot.core.settings.scripts import as_script
from loopbot.git.command import Git
from loopbot.git.store import make_git_dir
from loopbot.sandbox.copies import CLOCK_TICK_SECONDS, Mirror
from loopbot.sandbox.launch import Access
from loopbot.sandbox.services.service_plan import raise_service_fault
from loopbot.sandbox.stage import Stage
from loopbot.system import process
from loopbot.system.folders import give_to, is_folder, is_reached_directly, remove
from loopbot.system.process import Launch, Result, tool


class Installed(Struct, frozen=True):
    """What trees start from. Only the harness writes here."""

    home: Path
    products: Path  # each untracked file or folder, under its quoted path


class WorkTree:
    """Its paths are the stage's, so they lead to its files only after a call of one of its methods."""

    def __init__(self, stage: Stage) -> None:
        self.stage, self.room = stage, stage.room
        self.path, self.index = stage.room.tree, stage.room.git_dir / "index"
        # The sandbox reads the git folder and cannot write it; the harness never reads settings from the tree.
        self.git = Git(self.path, stage.store.git.env).with_env(
            GIT_WORK_TREE=self.path, GIT_INDEX_FILE=self.index
        )
        self.litter = [pattern for language in stage.sandbox.languages for pattern in language.litter]
        self._place, self._spare = stage.new_place(), self.path.with_name("spare")
        self._commit = ""
        self._products: list[str] = []
        self._home_mirror, self._products_mirror = Mirror(stage.owner), Mirror(stage.owner)

    def bring_to_front(self) -> None:
        self.stage.bring_to_front(self._place)

    def lay_out(self, commit: str, installed: Installed, anew: bool = False) -> None:
        """Hold this commit and what was installed, and nothing from before. `anew` writes every file again."""
        self.bring_to_front()
        self._set_products_aside()
        if anew:
            self._commit = ""
        self._check_out(commit)
        remove(self.room.scratch)
        self.room.scratch.mkdir()
        give_to(self.stage.owner, self.path, self.room.scratch)
        self._furnish(installed)

    def refurnish(self, installed: Installed) -> None:
        """Swap what was installed, and leave the other files as they are."""
        self.bring_to_front()
        self._set_products_aside()
        self._furnish(installed)

    def _check_out(self, commit: str) -> None:
        stage, git_dir, pointer = self.stage, self.room.git_dir, self.path / ".git"
        before, self._commit = self._commit, ""
        if before and not self._needs_a_new_start(before, commit):
            remove(pointer)
            self._drop_touched_files()
            for path in self.untracked():
                remove(self.path / path)
        else:
            remove(self.path)
            remove(self.index)
        self.path.mkdir(exist_ok=True)
        make_git_dir(git_dir, stage.store.checkout, stage.object_views, bare=False)
        self.git("read-tree", "--reset", "-u", commit)
        pointer.write_bytes(b"gitdir: " + os.fsencode(git_dir) + b"\n")
        (git_dir / "HEAD").write_text(commit + "\n")
        (git_dir / "info/exclude").write_text("\n".join(self.litter) + "\n")
        (git_dir / "packed-refs").write_bytes(stage.packed_refs)
        if (stage.store.folder / "shallow").exists():
            shutil.copy(stage.store.folder / "shallow", git_dir)
        else:
            remove(git_dir / "shallow")
        if stage.config.submodules:
            stage.submodules.check_out(commit, self.path, git_dir)
        self._commit = commit

    def _needs_a_new_start(self, before: str, after: str) -> bool:
        """Git would not write a file again just because its attributes, or its being a submodule, changed."""
        changes = self.stage.store.changes(before, after) if before != after else []
        return any(change.path.endswith((".gitattributes", ".gitmodules")) for change in changes)

    def untracked(self, *options: str) -> list[str]:
        """The topmost ones, whether ignored or not."""
        listed = self.git.fields("ls-files", "-z", "--others", "--directory", *options)
        return [path.removesuffix("/") for path in listed]

    def _drop_touched_files(self) -> None:
        """Git compares whole seconds, so it would miss a quick edit, or else hash every file to be sure.

        A file's change time is finer, and no process can set it back.
        """
        mark = self.room.git_dir / "laid-out"
        mark.touch()
        os.utime(mark, (0, self.index.stat().st_mtime - CLOCK_TICK_SECONDS))
        if tool("find", self.path, "-type", "f", "-cnewer", mark, "-delete") is None:
            os.utime(self.index, (0, time.time() + 1))

    def _set_products_aside(self) -> None:
        """Mending them there is far quicker than copying them anew."""
        self._spare.mkdir(exist_ok=True)
        for name in self._products:
            path = self.path / _path_of(name)
            if is_reached_directly(path) and os.path.lexists(path) and os.access(path.parent, os.W_OK):
                _move(path, self._spare / name)
        self._products = []

    def _furnish(self, installed: Installed) -> None:
        self._products_mirror.copy(installed.products, self._spare)
        for name in os.listdir(self._spare):
            path = self.path / _path_of(name)
            if not is_reached_directly(path) or not path.parent.is_dir():
                continue
            if not os.path.lexists(path):
                _move(self._spare / name, path)
                self._products.append(name)
            elif is_folder(path) and is_folder(
                self._spare / name
            ):  # the commit has files of its own in there
                tool("cp", "-an", "--", f"{self._spare / name}/.", path)
        if any(os.path.exists(path / "CACHEDIR.TAG") for path in self._build_caches()):
            self._outdate_build_caches()
        self._furnish_home(installed)

    def _furnish_home(self, installed: Installed) -> None:
        home = self.room.home
        self._home_mirror.copy(installed.home, home)
        settings = {".gitconfig": "[safe]\ndirectory = *\n"}
        for language in self.stage.sandbox.languages:
            settings |= language.home_files
        for name, text in settings.items():
            file, content = home / name, os.fsencode(text.format(home=self.room.as_seen.home))
            if not (os.path.realpath(file) == str(file) and file.is_file() and file.read_bytes() == content):
                self.put(file, content)

    def _build_caches(self) -> Iterator[Path]:
        names = [name for language in self.stage.sandbox.languages for name in language.build_caches]
        folders = ("", *self.stage.config.packages)
        return (self.path / folder / name for folder in folders for name in names)

    def _outdate_build_caches(self) -> None:
        """They go by the files' times, and the base may have been built after these were written."""
        for change in self.stage.store.changes(self.stage.upstream.commit, self._commit):
            file = self.path / change.path
            if is_reached_directly(file) and os.path.lexists(file):
                os.utime(file, follow_symlinks=False)

    def share_caches(self, installed: Installed) -> None:
        """Let later trees start from this home and these builds. Only the base's code may have run here."""
        self.bring_to_front()
        self._home_mirror.copy(self.room.home, installed.home)
        for path in self._build_caches():
            name = str(path.relative_to(self.path))
            if os.path.exists(path / "CACHEDIR.TAG") and name in self.untracked():
                Mirror().copy(path, installed.products / _name_of(name))

    def hand_in(self, installed: Installed) -> None:
        """Move the home, and all that is not in git, to where later trees start from."""
        self.bring_to_front()
        remove(installed.products)
        remove(installed.home)
        installed.products.mkdir(parents=True)
        remove(self.path / ".git")
        kept = set(self.untracked(*(f"--exclude={pattern}" for pattern in self.litter)))
        for path in kept.intersection(self.untracked()):
            _move(self.path / path, installed.products / _name_of(path))
        _move(self.room.home, installed.home)
        self._products = []

    def put(self, path: Path, content: bytes) -> None:
        """Write a file without following what code may have left in its way."""
        self.bring_to_front()
        if not path.parent.resolve().is_relative_to(self.path.parent):
            raise LoopbotError(f"{path.parent} was replaced by a link that leaves the workspace.")
        new_folders = [folder for folder in path.parents if not folder.exists()]
        path.parent.mkdir(parents=True, exist_ok=True)
        remove(path)
        path.write_bytes(content)
        give_to(self.stage.owner, *new_folders[-1:], path)

    def launch(self, access: Access, *arguments: str) -> Launch:
        self.bring_to_front()
        bash = (shutil.which("bash") or "bash", "--noprofile", "--norc", *arguments)
        launch = self.stage.sandbox.launch(self.room, bash, access)
        return replace(launch, is_called_off=self.stage.called_off.is_set)

    def run(self, command: str, access: Access, seconds: float = 0, folder: str = "") -> Result:
        launch = self.launch(access, "-o", "pipefail", "-c", as_script(command, folder))
        result = process.run(launch, seconds or self.stage.config.limits.gate_minutes * 60, access.most_bytes)
        if access.services and self.stage.config.services:
            raise_service_fault(result)
        return result


def _name_of(path: str) -> str:
    return quote(path, safe="", errors="surrogateescape")


def _path_of(name: str) -> str:
    return unquote(name, errors="surrogateescape")


def _move(source: Path, target: Path) -> None:
    if is_folder(source):
        source.chmod(source.stat().st_mode | 0o700)
    try:
        source.rename(target)
    except OSError:  # the cache may be on another file system
        if complaint := tool("mv", "--", source, target):
            raise LoopbotError(
                f"What was installed could not be moved: {complaint}.", "Is the disk full?"
            ) from None
