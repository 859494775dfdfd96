"""Files on the ledger's branch. It only moves forward, so a push is a compare-and-swap."""

import random
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from loopbot.core.errors import InMergeQueue, Refused, ServiceError
from loopbot.core.settings.config import LEDGER_BRANCH
from loopbot.git.origin import Origin

LONGEST_RACE_SECONDS = 120
SKIP_CI = "[skip ci]"  # Cloudflare Pages heeds it only at the start
VERCEL_OFF = b'{"git": {"deploymentEnabled": false}}\n'

T = TypeVar("T")


class LostRace(Exception):
    """Somebody else moved a branch first."""


class SharedBranch:
    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self.tip: str | None = None
        self._is_first_swap = True

    @property
    def behind(self) -> bool:
        return self.origin.heads.get(LEDGER_BRANCH) != self.tip

    def catch_up(self) -> bool:
        """Move to where the origin was last seen. False if it is there already."""
        if not self.behind:
            return False
        if tip := self.origin.heads.get(LEDGER_BRANCH):
            self.origin.fetch([tip], "--depth=1", "--filter=blob:none")
        self.tip = tip
        return True

    def ids(self, *paths: str) -> dict[str, str]:
        """Of the files at or under these paths."""
        blobs = self.origin.store.listing(self.tip, *paths) if self.tip else {}
        return {path: blob.id for path, blob in blobs.items()}

    def contents(self, ids: Sequence[str]) -> list[bytes]:
        contents = self.origin.store.read(ids)
        if None in contents:
            self.origin.fetch(ids, "--filter=blob:none")
            contents = self.origin.store.read(ids)
        if None in contents:
            raise ServiceError(f"The remote did not send a file on {LEDGER_BRANCH}.", "Try again.")
        return [data or b"" for data in contents]

    def read(self, *paths: str) -> dict[str, bytes]:
        ids = self.ids(*paths)
        return dict(zip(ids, self.contents(list(ids.values())), strict=True))

    def until_won(self, attempt: Callable[[], T]) -> T:
        """Call `attempt` again, with growing jitter, for as long as its `swap` loses the race."""
        waited = longest = 0.0
        while waited < LONGEST_RACE_SECONDS:
            with suppress(LostRace):
                return attempt()
            pause = random.uniform(0, longest)
            time.sleep(pause)
            waited, longest = waited + pause, min(longest * 2 + 0.2, 3)
            self.origin.look()
        reason = f"Other jobs kept moving {LEDGER_BRANCH} for {LONGEST_RACE_SECONDS} s."
        raise ServiceError(reason, "Run fewer at once.")

    def swap(
        self, files: Mapping[str, bytes | None], subject: str, along: Mapping[str, str] | None = None
    ) -> None:
        """Write files, atomically with moving other branches. Raises LostRace if anything had moved."""
        if self.behind:
            raise LostRace
        # The nonce keeps two jobs from making one commit, which both would think that they had pushed.
        message = f"{SKIP_CI} {subject}\n\nNonce: {secrets.token_hex(8)}\n"
        commit = self.origin.commit(self.tip, {**self._no_deployments(), **files}, message)
        updates = {**(along or {}), LEDGER_BRANCH: commit}
        try:
            pushed = self.origin.push(updates)
        except InMergeQueue:
            raise
        except Refused:  # a rival may hold the lock and not have moved the branch yet
            time.sleep(random.uniform(0.2, 0.5))
            pushed = self.origin.push(updates)
        if not pushed:
            raise LostRace
        self.tip, self._is_first_swap = commit, False

    def _no_deployments(self) -> dict[str, bytes]:
        """Vercel ignores the tag, and reads this file from the pushed branch, in each project's folder."""
        found = self.origin.store.checkout.tracked("**/vercel.json") if self._is_first_swap else []
        return dict.fromkeys(("vercel.json", *found), VERCEL_OFF)
