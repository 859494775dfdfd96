"""A tree is a stack of layers, as the kernel's overlays have them. Each is a folder that may hold tree/ and home/.

An upper layer's file hides a lower one's, and a special file stands for one that was removed.
"""

import filecmp
import os
import re
import shutil
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

GIT_DIR = "tree/.git"

Layers = tuple[Path, ...]  # the top one first; none changes once it is in a stack
Entries = dict[str, os.DirEntry[str]]  # by their paths from a layer's root, each folder before what it holds


def merged(layers: Sequence[Path], enters: Callable[[str], bool] = lambda folder: True) -> Entries:
    """What the stack shows. No link is followed."""
    found: Entries = {}
    pending = [("", list(map(str, layers)))]
    while pending:
        prefix, folders = pending.pop()
        inner: dict[str, list[str]] = {}
        hidden = set()
        for folder in folders:
            for entry in _listing(folder):
                if (path := prefix + entry.name) in hidden:
                    continue
                if is_folder := is_a_folder(entry):
                    inner.setdefault(path, []).append(entry.path)
                if is_folder or entry.is_symlink() or entry.is_file():
                    found.setdefault(path, entry)
                if not is_folder or (folder != folders[-1] and _is_opaque(entry)):
                    hidden.add(path)
        pending += [(f"{path}/", parts) for path, parts in inner.items() if enters(path)]
    return found


def is_a_folder(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False)


def _listing(folder: str) -> list[os.DirEntry[str]]:
    if not os.access(folder, os.R_OK | os.X_OK):
        os.chmod(folder, os.stat(folder).st_mode | stat.S_IRWXU)
    with os.scandir(folder) as entries:
        return list(entries)


def _is_opaque(folder: os.DirEntry[str]) -> bool:
    """It was removed and made anew, so it hides the lower ones."""
    with suppress(OSError, AttributeError):  # only Linux has them
        return os.getxattr(folder, "user.overlay.opaque") == b"y"
    return False


def mark_as_removed(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.mknod(path, stat.S_IFCHR, 0)
    except OSError:  # then there are no overlays either, and only `merged` reads it
        os.mkfifo(path)


def copy_entry(entry: os.DirEntry[str], target: str, may_link: bool = False) -> None:
    """With its mode, time and owner. A folder is made empty, and open to its owner."""
    about = entry.stat(follow_symlinks=False)
    if is_a_folder(entry):
        with suppress(FileExistsError):
            os.mkdir(target)
        os.chmod(target, about.st_mode | stat.S_IRWXU)
    elif entry.is_symlink():
        os.symlink(os.readlink(entry), target)
    elif may_link and about.st_dev == os.stat(os.path.dirname(target)).st_dev:
        os.link(entry, target)
    else:
        shutil.copyfile(entry, target)
        os.chmod(target, about.st_mode)
        os.utime(target, ns=(about.st_atime_ns, about.st_mtime_ns))
    if about.st_uid != os.geteuid() == 0:
        os.lchown(target, about.st_uid, about.st_gid)


def copy_part(layer: Path, patterns: Sequence[str], target: Path) -> None:
    """Make a layer of the folders whose paths match, if there are any."""
    entries, is_within = merged([layer]), re.compile(f"(?:{'|'.join(patterns)})/").match
    files = [path for path in entries if patterns and is_within(path)]
    tops = [path for path in files if not is_within(os.path.dirname(path))]
    wanted = {*files, *(str(folder) for path in tops for folder in Path(path).parents)}
    for path in filter(wanted.__contains__, entries):
        target.mkdir(parents=True, exist_ok=True)
        copy_entry(entries[path], f"{target}/{path}", may_link=True)


def is_the_same(one: os.DirEntry[str], other: os.DirEntry[str]) -> bool:
    """As git would see it."""
    if one.path == other.path or (is_a_folder(one) and is_a_folder(other)):
        return True
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and os.readlink(one) == os.readlink(other)
    runs_alike = not (one.stat().st_mode ^ other.stat().st_mode) & stat.S_IXUSR
    return runs_alike and filecmp.cmp(one, other, shallow=False)
