"""The commits that leave this machine: whose they are, and their sign-off and signature."""

from collections.abc import Sequence

from msgspec import Struct

from loopbot.core import clock
from loopbot.git.signing import SigningKey
from loopbot.git.store import IDENTITY, Edits, Store


class Committer(Struct, frozen=True):
    """It is the author too, since a forge holds a signature against the one and a sign-off against the other."""

    identity: str = IDENTITY
    signs_off: bool = False
    key: SigningKey | None = None

    def commit(
        self, store: Store, start: str | None, edits: Edits, message: str, parents: Sequence[str] | None
    ) -> str:
        """As `Store.commit`. The message ends in a trailer."""
        if self.signs_off:
            message += f"Signed-off-by: {self.identity}\n"
        unsigned = store.commit(start, edits, message, parents, self.identity)
        return self._signed(store, unsigned, message, self.key) if self.key else unsigned

    def _signed(self, store: Store, commit: str, message: str, key: SigningKey) -> str:
        tree, *parents = store.git("rev-parse", f"{commit}^{{tree}}", f"{commit}^@").split()
        name, _, address = self.identity.removesuffix(">").rpartition(" <")
        facts = {"NAME": name, "EMAIL": address, "DATE": f"@{int(clock.now())} +0000"}
        roles = ("AUTHOR", "COMMITTER")
        who = {f"GIT_{role}_{fact}": value for role in roles for fact, value in facts.items()}
        with key.as_a_file() as path:
            command = ("-c", "gpg.format=ssh", "commit-tree", f"-S{path}", tree)
            lineage = (word for parent in parents for word in ("-p", parent))
            return store.git.with_env(**who)(*command, *lineage, stdin=message.encode(errors="replace"))
