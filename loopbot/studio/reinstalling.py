"""A role is offline, so when it changes a manifest, the harness installs for it."""

from collections.abc import Iterable

from loopbot.core.errors import SetupFailed
from loopbot.core.settings.config import Config
from loopbot.proof import paths
from loopbot.proof.change import TooLarge
from loopbot.sandbox.snapshot import BadTree
from loopbot.sandbox.workspace import Workspace


def manifests_among(files: Iterable[str], config: Config) -> list[str]:
    is_a_manifest = paths.matcher(*paths.MANIFESTS, *config.install_from)
    return list(filter(is_a_manifest, files)) if config.setup or config.install else []


class Reinstaller:
    def __init__(self, workspace: Workspace, manifests: list[str]) -> None:
        self._workspace, self._manifests = workspace, manifests
        self._seen: list[int | None] = []
        self.has_looked = False

    def __call__(self) -> str:
        """What to tell the role, if anything."""
        stamps = self._workspace.stamps(self._manifests)
        if not self.has_looked or self._seen == stamps:
            self._seen, self.has_looked = stamps, True
            return ""
        self._workspace.shell.close()
        try:
            self._workspace.install_again()
            outcome = "ran again"
        except (SetupFailed, BadTree, TooLarge) as error:
            outcome = f"failed: {error}\n"
        self._seen = self._workspace.stamps(self._manifests)
        return f"[A manifest changed, so your shell was restarted and setup {outcome}]\n"
