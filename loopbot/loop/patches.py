"""Unpublished work as a patch. What cannot be scanned for secrets is left out of it."""

import os
from collections.abc import Sequence

from msgspec import Struct

from loopbot.core.secrets import mask
from loopbot.git.store import Store
from loopbot.proof.change import MAX_FILE_BYTES, Change, File
from loopbot.proof.guards.secrets import secrets_in

MAX_LEDGER_BYTES = 5_000_000


class Patches(Struct, frozen=True):
    for_trace: bytes = b""
    for_ledger: bytes = b""  # whoever can read the repository can read this
    is_whole: bool = False
    commit: str = ""  # what `for_ledger` leads to


def patches_of(store: Store, before: str, code: str, secrets: Sequence[str], with_binaries: bool) -> Patches:
    files = Change(store, before, code).files
    unread = [file for file in files if not _can_scan(file, with_binaries)]
    scanned = _without(store, code, unread)
    read = [file for file in files if _can_scan(file, with_binaries)]
    leaking = [file for file in read if any(secrets_in(file, secrets, trust_pragma=False))]
    if leaking:
        return Patches(for_trace=_masked_patch(store, before, scanned, leaking, secrets))
    patch = _patch(store, before, scanned)
    return Patches(
        _masked(patch, secrets), patch if len(patch) <= MAX_LEDGER_BYTES else b"", not unread, scanned
    )


def _can_scan(file: File, with_binaries: bool) -> bool:
    """A binary file may be an archive. One in a judged change was about to be published anyway."""
    return file.size <= MAX_FILE_BYTES and (with_binaries or not file.binary)


def _masked_patch(store: Store, before: str, code: str, leaking: list[File], secrets: Sequence[str]) -> bytes:
    """The files are masked first, since a patch puts a `+` between the lines of a secret."""
    edits = {file.path: _masked(file.new, secrets) for file in leaking if not file.binary}
    code = _without(store, store.commit(code, edits), [file for file in leaking if file.binary])
    return _masked(_patch(store, before, code), secrets)


def _without(store: Store, code: str, files: list[File]) -> str:
    return store.commit(code, {file.path: file.before for file in files}) if files else code


def _patch(store: Store, before: str, code: str) -> bytes:
    return store.patch(before, code, "--binary", "--full-index")


def _masked(data: bytes, secrets: Sequence[str]) -> bytes:
    return os.fsencode(mask(os.fsdecode(data), secrets))
