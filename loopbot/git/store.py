"""loopbot's own bare repository. It borrows the checkout's objects and none of its settings or hooks."""

import hashlib
import json
import os
import posixpath
import re
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath

from msgspec import Struct

from loopbot.core import clock
from loopbot.core.errors import UsageError
from loopbot.git import lfs
from loopbot.git.checkout import Checkout
from loopbot.git.command import Git, GitFailed, git_environment, zero_terminated

IDENTITY = "loopbot <loopbot@users.noreply.invalid>"
SCRATCH = "work in progress"  # the message of a commit that is never published
FILE, FOLDER, SYMLINK, SUBMODULE, ABSENT = "100644", "040000", "120000", "160000", "000000"

SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsync": "none",
    "core.quotePath": "false",
    "core.whitespace": "cr-at-eol",
    "core.excludesFile": "",
    "checkout.workers": "0",  # one for each core
    "gc.auto": "0",
    "maintenance.auto": "false",
}


class Blob(Struct, frozen=True):
    mode: str
    id: str


class Changed(Struct, frozen=True):
    path: str
    before: Blob | None
    after: Blob | None


Edits = Mapping[str, bytes | Blob | None]


def make_git_dir(folder: Path, checkout: Checkout, borrowed: Sequence[Path], bare: bool) -> None:
    """What `git init` writes, less its templates."""
    for part in ("objects/info", "refs", "info"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    (folder / "HEAD").write_text("ref: refs/heads/none\n")
    extensions = "[extensions]\nobjectFormat = sha256\n" if checkout.object_format == "sha256" else ""
    (folder / "config").write_text(f"[core]\nrepositoryformatversion = 1\nbare = {bare}\n{extensions}")
    (folder / "objects/info/alternates").write_bytes(b"".join(os.fsencode(path) + b"\n" for path in borrowed))
    # Line ends are as .gitattributes says. Otherwise bytes stay as they are, with no hidden diff.
    no_filter = "" if bare else " -filter"  # the store's settings define none
    (folder / "info/attributes").write_text(f"*{no_filter} -ident -working-tree-encoding !diff !merge\n")


class Store:
    def __init__(self, folder: Path, checkout: Checkout, borrow: bool = True) -> None:
        self.folder = folder
        self.checkout = checkout
        self.borrowed = [checkout.git_dir / "objects"] if borrow else []
        self._copied: set[str] = set()
        self.lfs = lfs.Objects([folder, checkout.git_dir])
        make_git_dir(folder, checkout, [], bare=True)
        if borrow and checkout.shallow:
            shutil.copy(checkout.git_dir / "shallow", folder)
        # Not in a file, which git in the sandbox would read too, and find a path that is not there.
        lender = json.dumps(str(self.borrowed[0]), ensure_ascii=False) if borrow else ""
        self.place = {"GIT_DIR": str(folder), "GIT_ALTERNATE_OBJECT_DIRECTORIES": lender}
        sealed = {**self.place, "GIT_CONFIG_GLOBAL": str(folder / "none"), "GIT_CONFIG_NOSYSTEM": "1"}
        self.git = Git(folder, git_environment(SETTINGS) | sealed)

    @property
    def is_shallow(self) -> bool:
        """It has no more history than a shallow checkout lends it, or than it has fetched."""
        return self.checkout.shallow or not self.borrowed

    @property
    def object_folders(self) -> list[Path]:
        """For git in the sandbox. The checkout's lenders are never among them: they may hold other repositories."""
        return [self.folder / "objects", *([] if self.checkout.has_lenders else self.borrowed)]

    def bring_within_reach(self, names: Collection[str]) -> None:
        """Copy these, with their history, if `object_folders` may lack them."""
        if self.borrowed and self.checkout.has_lenders:
            revisions = "".join(f"{each}\n" for each in (*names, *(f"^{old}" for old in self._copied.copy())))
            pack = str(self.folder / "objects/pack/pack")
            self.git.raw(
                "pack-objects", "-q", "--revs", "--missing=allow-any", pack, stdin=revisions.encode()
            )
            self._copied.update(names)

    def cuts(self) -> set[str]:
        """The commits at which a shallow history ends."""
        file = self.folder / "shallow"
        return set(file.read_text().split()) if file.exists() else set()

    def read(self, names: Sequence[str]) -> list[bytes | None]:
        """Files by id or as `commit:path`, in one call. None for what is not a file."""
        if not names:
            return []
        output = self.git.raw("cat-file", "--batch", "-z", stdin=zero_terminated(names))
        contents: list[bytes | None] = []
        at = 0
        for name in names:
            if output.startswith(missing := os.fsencode(name) + b" missing\n", at):
                contents.append(None)
                at += len(missing)
                continue
            start = output.index(b"\n", at) + 1
            _, kind, size = output[at:start].split()
            contents.append(output[start : start + int(size)] if kind == b"blob" else None)
            at = start + int(size) + 1
        return contents

    def files(self, commit: str, paths: Sequence[str]) -> dict[str, bytes]:
        contents = self.read([f"{commit}:{path}" for path in paths])
        return {path: data for path, data in zip(paths, contents, strict=True) if data is not None}

    def blob_id(self, data: bytes) -> str:
        return hashlib.new(self.checkout.object_format, b"blob %d\0%s" % (len(data), data)).hexdigest()

    def blob(self, data: bytes, mode: str) -> Blob:
        return Blob(mode, self.git("hash-object", "-w", "--stdin", stdin=data))

    def content(self, data: bytes, mode: str) -> bytes | Blob:
        """As an edit for `commit`, which gives plain bytes the usual mode."""
        return data if mode == FILE else self.blob(data, mode)

    def sizes(self, ids: Sequence[str]) -> list[int | None]:
        """By id or as `commit:path`. None for an object that is not here."""
        asked = os.fsencode("".join(f"{name}\n" for name in ids))
        lines = self.git("cat-file", "--batch-check=%(objectsize)", stdin=asked).splitlines() if ids else []
        return [int(line) if line.isdigit() else None for line in lines]

    def has(self, name: str) -> bool:
        return self.sizes([name]) != [None]

    def finds_a_commit(self, *log_options: str) -> bool:
        return bool(self.git("log", "-1", "--format=%H", *log_options))

    def listing(self, commit: str, *paths: str, recursive: bool = True) -> dict[str, Blob]:
        entries = self.git.fields("ls-tree", "-z", *(["-r"] if recursive else []), commit, "--", *paths)
        split = (entry.split("\t", 1) for entry in entries)
        return {path: Blob(*about.split()[::2]) for about, path in split}

    def fingerprint(self, commit: str, without: Iterable[str]) -> str:
        """Names a tree less some paths, reading only the folders that lead to them."""
        folders = {folder for path in without for folder in _ancestors(path)}
        listed = self.listing(commit, ".", *(f"{folder}/" for folder in sorted(folders)), recursive=False)
        kept = [(path, blob) for path, blob in listed.items() if path not in {*without, *folders}]
        return hashlib.sha256(ascii(kept).encode()).hexdigest()[:24]

    def changes(self, base: str, head: str, with_folders: bool = False) -> list[Changed]:
        depth = "-t" if with_folders else "-r"
        fields = self.git.fields("diff-tree", depth, "-z", "--no-renames", base, head)
        changes = []
        for about, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old, new, _ = about[1:].split()
            before = Blob(old_mode, old) if old_mode != ABSENT else None
            changes.append(Changed(path, before, Blob(new_mode, new) if new_mode != ABSENT else None))
        return changes

    def lines_changed(self, base: str, head: str) -> dict[str, int]:
        """Added and removed, by path. A binary file has none."""
        rows = (
            row.split("\t", 2)
            for row in self.git.fields("diff-tree", "-r", "-z", "--numstat", "--no-renames", base, head)
        )
        return {path: sum(int(each) for each in numbers if each.isdigit()) for *numbers, path in rows}

    def patch(self, base: str, head: str, *options: str) -> bytes:
        return self.git.raw("diff-tree", "-r", "-p", "--no-renames", *options, base, head)

    def commit(
        self,
        start: str | None,
        edits: Edits,
        message: str = SCRATCH,
        parents: Sequence[str] | None = None,
        identity: str = IDENTITY,
    ) -> str:
        """Commit `start`'s tree with some files written or removed. It is the parent unless others are given."""
        parents = [start] if parents is None and start else list(dict.fromkeys(parents or ()))
        text = message.encode(errors="replace")
        script = [f"commit refs/scratch\nmark :1\ncommitter {identity} {int(clock.now())} +0000\n".encode()]
        script += [b"data %d\n%s\n" % (len(text), text)]
        script += [f"from {parent}\n".encode() for parent in parents[:1]]
        script += [f"merge {parent}\n".encode() for parent in parents[1:]]
        if start and parents[:1] != [start]:
            script.append(f'M 040000 {self.git("rev-parse", f"{start}^{{tree}}")} ""\n'.encode())
        for path, content in sorted(edits.items(), key=lambda edit: edit[1] is not None):
            escaped = path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
            quoted = os.fsencode(f'"{escaped}"')
            if content is None:
                script.append(b"D %s\n" % quoted)
            elif isinstance(content, Blob):
                script.append(b"M %s %s %s\n" % (content.mode.encode(), content.id.encode(), quoted))
            else:
                script.append(b"M %s inline %s\n" % (FILE.encode(), quoted))
                script.append(b"data %d\n%s\n" % (len(content), content))
        script.append(b"\nget-mark :1\nreset refs/scratch\n\n")
        return self.git("fast-import", "--quiet", stdin=b"".join(script))

    def others(self, commit: str, kept: Collection[str]) -> tuple[str, ...]:
        """The folders that hold none of these files, and the other files in those that do."""
        holders = {folder for path in kept for folder in PurePosixPath(path).parents}
        files = [PurePosixPath(path) for path in self.listing(commit) if path not in kept]
        found = {folder for path in files for folder in path.parents} - holders
        return tuple(sorted(map(str, found | {path for path in files if path.parent in holders})))

    def apply(self, base: str, patch: bytes) -> str | None:
        """`base` with the patch, or None if it no longer fits."""
        git = self.git.with_env(GIT_INDEX_FILE=self.folder / "patch-index")
        git("read-tree", base)
        try:
            git("apply", "--cached", "--3way", "--whitespace=nowarn", stdin=patch)
        except GitFailed:
            return None
        return self.commit(git("write-tree"), {}, parents=[base])

    def apply_what_fits(self, base: str, patch: bytes) -> tuple[str, bytes]:
        """File by file. Returns the commit, and the patch of the files that no longer fit."""
        if whole := self.apply(base, patch):
            return whole, b""
        commit, left = base, b""
        for of_a_file in filter(None, re.split(rb"(?m)^(?=diff --git )", patch)):
            applied = self.apply(commit, of_a_file)
            commit, left = (applied, left) if applied else (commit, left + of_a_file)
        return self.commit(commit, {}, parents=[base]), left

    def digest(self, base: str, head: str, context: int) -> str:
        """The same for the same edit with the same lines around it, wherever the base has moved it."""
        patch = self.patch(base, head, f"-U{context}", "--binary")
        return hashlib.sha256(re.sub(rb"(?m)^(@@|index) .*", b"", patch)).hexdigest()[:16]

    def merge_base(self, one: str, other: str) -> str | None:
        return self.git("merge-base", one, other, ok=(0, 1)) or None

    def merge(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """The merged tree, with conflict markers in the files that are named."""
        try:
            options = ("--write-tree", "-z", "--name-only", "--no-messages")
            tree, *rest = self.git.fields("merge-tree", *options, ours, theirs, ok=(0, 1))
        except GitFailed as error:
            remedy = "loopbot needs git 2.38 or later, and branches that share history."
            raise UsageError(f"{error}.", remedy) from None
        return tree, rest

    def subjects(self, *revisions: str, most: int = 1000) -> list[str]:
        return self.git.fields("log", "-z", f"-{most}", "--no-merges", "--format=%s", *revisions, "--")


def _ancestors(path: str) -> Iterable[str]:
    while path := posixpath.dirname(path):
        yield path
