"""Getting files from the repository's LFS server and sending them there, with the real git-lfs."""

import shutil
from collections.abc import Mapping

from loopbot.core.errors import ServiceError, UsageError
from loopbot.core.text import one_line
from loopbot.core.threads import Remote
from loopbot.git.command import Git, GitFailed, git_environment
from loopbot.git.lfs import LONGEST_POINTER, Pointer, pointer_in
from loopbot.git.store import SETTINGS, Store

_HELPER = '!f() { test "$1" != get || printf "username=%s\\npassword=%s\\n" "$LFS_USER" "$LFS_TOKEN"; }; f'


class LfsServer:
    def __init__(self, store: Store, remote: Remote, trusted: str) -> None:
        """Only the `trusted` commit's .lfsconfig may name another server, and the token goes to no other."""
        self._store, self._remote, self._trusted = store, remote, trusted

    def fetch(self, pointers: Mapping[str, Pointer]) -> None:
        """By path, since .lfsconfig may leave some out."""
        wanted = self._store.commit(None, {path: pointer.text for path, pointer in pointers.items()})
        self._run("fetch", "origin", wanted)

    def send_those_of(self, commit: str) -> None:
        """Before the commit is pushed. Only what this run made."""
        store = self._store
        changes = store.changes(self._trusted, commit) if store.lfs.made else []
        blobs = [each.after.id for each in changes if each.after]
        small = [
            name
            for name, size in zip(blobs, store.sizes(blobs), strict=True)
            if (size or 0) <= LONGEST_POINTER
        ]
        if pointers := [
            each for each in map(pointer_in, store.read(small)) if each and each in store.lfs.made
        ]:
            self._run("push", "--object-id", "origin", *(each.oid for each in pointers))

    def _run(self, *arguments: str) -> None:
        if not shutil.which("git-lfs"):
            raise UsageError(
                "The repository keeps files in Git LFS, and git-lfs is not on PATH.", "Install it."
            )
        store, remote = self._store, self._remote
        url = remote.url if "://" in remote.url else f"file://{remote.url}"
        settings = {**SETTINGS, **self._own_settings(), "remote.origin.url": url, "lfs.locksverify": "false"}
        settings["core.hooksPath"] = str(store.folder / "lfs/hooks")  # git-lfs writes some
        if remote.token:  # as a header, it would be sent twice with an upload
            settings |= {
                "credential.helper": "",
                f"credential.{'/'.join(url.split('/')[:3])}.helper": _HELPER,
            }
        env = git_environment(settings) | store.place | {"LFS_USER": remote.user, "LFS_TOKEN": remote.token}
        try:
            Git(store.folder, env)("lfs", *arguments)
        except GitFailed as error:
            reason = f"git lfs {arguments[0]} failed: {one_line(error.complaint, 400)}"
            raise ServiceError(
                reason, "Check that LFS is turned on, and that the token may use it."
            ) from None

    def _own_settings(self) -> dict[str, str]:
        wanted = ("--get-regexp", r"^lfs\.(url|pushurl|fetchinclude|fetchexclude)$")
        listed = self._store.git.fields(
            "config", "-z", f"--blob={self._trusted}:.lfsconfig", *wanted, ok=(0, 1, 128)
        )
        return {key: value for key, _, value in (each.partition("\n") for each in listed)}
