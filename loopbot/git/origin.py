"""Fetching from and pushing to the repository that the forge holds. No push to a branch is forced."""

import random
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from loopbot.core.errors import InMergeQueue, Refused, ServiceError
from loopbot.core.settings.config import BLOCKING_BRANCH, BRANCH_PREFIX, LEDGER_BRANCH
from loopbot.core.text import one_line
from loopbot.core.threads import Remote
from loopbot.git.command import Git, GitFailed, git_environment
from loopbot.git.committer import Committer
from loopbot.git.store import SETTINGS, Edits, Store

# Not --deepen, which would reach into the ledger's history too, as deltas of blobs that are not here.
_DEEPEN = ("--depth=50", "--depth=1000", "--depth=2147483647")
_TRANSFER = {"http.lowSpeedLimit": "1", "http.lowSpeedTime": "120", "push.gpgSign": "false"}


class Origin:
    def __init__(self, store: Store, remote: Remote, committer: Callable[[], Committer] = Committer) -> None:
        self.store, self.remote, self._committer = store, remote, committer
        self.heads: dict[str, str] = {}
        settings = {**SETTINGS, **_TRANSFER, "remote.origin.url": remote.url}
        self._far_git = "git"  # as the other end runs it
        if remote.url == str(store.checkout.git_dir):  # git has accepted the checkout, whoever owns it
            self._far_git = f"git -c {shlex.quote(f'safe.directory={remote.url}')}"
            for way in ("upload", "receive"):
                settings[f"remote.origin.{way}pack"] = f"{self._far_git} {way}-pack"
        self._git = Git(store.folder, git_environment(settings, remote) | store.place)

    def _read(self, *args: str, stdin: bytes = b"") -> str:
        for pause in (0.2, 1.0, None):
            try:
                return self._git(*args, stdin=stdin)
            except GitFailed as error:
                complaint = one_line(error.complaint, 400)
                time.sleep(random.uniform(0, pause or 0))
        remedy = "Check that the token may read the repository."
        raise ServiceError(f"git {args[0]} failed: {complaint}", remedy)

    def look(self, *branches: str) -> dict[str, str]:
        """Read where loopbot's branches, and these, stand: one moment's view of them all."""
        wanted = {*self.heads, *branches, LEDGER_BRANCH, f"{BRANCH_PREFIX}*", BLOCKING_BRANCH}
        lines = self._read("ls-remote", "--heads", "origin", *(f"refs/heads/{name}" for name in wanted))
        pairs = (line.split("\trefs/heads/", 1) for line in lines.splitlines())
        self.heads = {name: commit for commit, name in pairs}
        return self.heads

    def tags(self) -> dict[str, tuple[str, str]]:
        """By ref: the tag's own object, and the commit that it names."""
        lines = self._read("ls-remote", "--tags", "origin").split("\n")
        ids = {name: target for target, _, name in (line.partition("\t") for line in lines) if name}
        tags = (name for name in ids if not name.endswith("^{}"))
        return {name: (ids[name], ids.get(name + "^{}", ids[name])) for name in tags}

    def fetch(self, ids: Sequence[str], *options: str) -> None:
        """Fetch those of these objects that are not here yet."""
        if missing := [name for name, size in zip(ids, self.store.sizes(ids), strict=True) if size is None]:
            self._fetch(missing, *options)

    def fetch_whole(self, commit: str) -> None:
        """With all of its files, and perhaps none of its history."""
        self.fetch([commit], *([] if self.store.borrowed else ["--depth=1"]))
        if self.store.borrowed:
            self.store.checkout.fill_in(commit)

    def can_fetch(self, commit: str, *options: str) -> bool:
        """A commit that no branch reaches any more may be gone from the remote."""
        with suppress(ServiceError):
            self.fetch([commit], *options)
        return self.store.has(commit)

    def can_fetch_alone(self, commit: str) -> bool:
        """For its files. In a shallow checkout, its history would be the whole repository's."""
        return self.can_fetch(commit, *(["--depth=1"] if self.store.is_shallow else []))

    def _fetch(self, ids: Sequence[str], *options: str) -> None:
        plain = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--stdin")
        settings = self.store.folder / "config"
        before = settings.read_bytes()
        try:
            self._read("fetch", *plain, *options, "origin", stdin="\n".join([*ids, ""]).encode())
        finally:
            # A filter makes itself the default, and turns each look at a missing object into a fetch.
            settings.write_bytes(before)

    def merge_base(self, one: str, other: str) -> str | None:
        """Deepens a shallow history until the two meet."""
        self.fetch([one, other])
        for option in _DEEPEN:
            if (found := self.store.merge_base(one, other)) or not self._is_cut_short(one, other):
                return found
            self._fetch([one, other], option)
        return self.store.merge_base(one, other)

    def _is_cut_short(self, *commits: str) -> bool:
        cuts = self.store.cuts()
        roots = self.store.git("rev-list", "--max-parents=0", *commits).split() if cuts else []
        return not cuts.isdisjoint(roots)

    def deepen(self, commit: str, depth: int) -> None:
        if self.store.is_shallow and int(self.store.git("rev-list", "--count", f"-{depth}", commit)) < depth:
            self._fetch([commit], f"--depth={depth}")

    def commit(
        self, start: str | None, edits: Edits, message: str, parents: Sequence[str] | None = None
    ) -> str:
        """One that is to be pushed."""
        return self._committer().commit(self.store, start, edits, message, parents)

    def push(self, updates: Mapping[str, str], with_work_tree: bool = False) -> bool:
        """Move all of these branches or none. False if somebody else moved one first.

        `with_work_tree` moves one that is checked out too, and its files with it, if they are clean.
        """
        specs = [f"{commit}:refs/heads/{branch}" for branch, commit in updates.items()]
        options = ["--atomic", "--porcelain", "--no-thin", "--no-follow-tags"]
        if with_work_tree:
            setting = "receive.denyCurrentBranch=updateInstead"
            options.append(f"--receive-pack={self._far_git} -c {setting} receive-pack")
        try:
            self._git("push", *options, "origin", *specs)
        except GitFailed as error:
            return self._after_failure(updates, error.complaint)
        self.heads.update(updates)
        return True

    def delete(self, branch: str, commit: str) -> None:
        """Only while it stands at that commit."""
        ref = f"refs/heads/{branch}"
        try:
            self._git("push", "--porcelain", f"--force-with-lease={ref}:{commit}", "origin", f":{ref}")
        except GitFailed as error:
            if self.look(branch).get(branch) == commit:
                raise Refused(f"{branch} could not be deleted: {one_line(error.complaint, 400)}") from None
        else:
            self.heads.pop(branch, None)

    def side_refs(self, prefix: str) -> dict[str, str]:
        """Those that are neither branches nor tags."""
        lines = self._read("ls-remote", "origin", f"{prefix}*").splitlines()
        return {ref: commit for commit, ref in (line.split("\t", 1) for line in lines)}

    def set_side_refs(self, commits: Mapping[str, str]) -> None:
        """An empty commit deletes its ref."""
        specs = [f"+{commit}:{ref}" for ref, commit in commits.items()]
        try:
            self._git("push", "--porcelain", "--no-thin", "--no-follow-tags", "origin", *specs)
        except GitFailed as error:
            raise Refused(
                f"{next(iter(commits))} could not be pushed: {one_line(error.complaint, 400)}"
            ) from None

    def _after_failure(self, updates: Mapping[str, str], complaint: str) -> bool:
        """Git's words differ by version and server, so the branches are asked what happened."""
        before, now = self.heads, self.look(*updates)
        if all(now.get(branch) == commit for branch, commit in updates.items()):
            return True
        if any(now.get(branch) != before.get(branch) for branch in updates):
            return False
        if "added to a merge queue" in complaint and any(name.startswith(BRANCH_PREFIX) for name in updates):
            raise InMergeQueue("Its pull request is in the merge queue, so its branch takes no push for now.")
        raise Refused(
            f"The push of {' and '.join(updates)} was rejected: {one_line(complaint, 600)}",
            f"Give the token write access, and let branch rules allow it to push {BRANCH_PREFIX}* and {LEDGER_BRANCH}.",
        )
