"""The roles' tool `browser`. The app runs from a clean copy of the role's files, so it leaves nothing among them."""

from collections.abc import Sequence

from loopbot.agent.tools import Shown, ToolError
from loopbot.core.errors import NoBrowser, SetupFailed
from loopbot.core.pages import View
from loopbot.core.text import shorten
from loopbot.proof.change import TooLarge
from loopbot.proof.collect import Collector
from loopbot.render import briefs
from loopbot.sandbox.snapshot import BadTree
from loopbot.sandbox.visit import Visit
from loopbot.sandbox.workspace import Workspace

MOST_HEIGHT = 2000  # the API scales a larger picture down
OUTLINE_CHARACTERS = 8000


class Browser:
    def __init__(self, collector: Collector, workspace: Workspace, secrets: Sequence[str]) -> None:
        self._collector, self._workspace, self._secrets = collector, workspace, secrets
        self._visit: Visit | None = None

    def __call__(self, view: View) -> Shown:
        try:
            visit = self._visit or self._start()
        except (NoBrowser, SetupFailed, BadTree, TooLarge) as error:
            raise ToolError(f"No page can be shown. {shorten(str(error), 3000)}") from None
        look = visit.look(view, MOST_HEIGHT)
        text = briefs.data(f"the page {view.label}", look.as_text(OUTLINE_CHARACTERS), 3 * OUTLINE_CHARACTERS)
        cut = "\nThe page goes on beyond the picture." if look.is_cut else ""
        if not look.picture:
            raise ToolError(text)
        return Shown(text + cut, look.picture)

    def _start(self) -> Visit:
        """The app lasts until the role's shell is next started or closed, since two trees may not be shown at once."""
        workspace, installer = self._workspace, self._collector.installer
        workspace.shell.close()
        commit = workspace.snapshot() or workspace.commit
        origin = workspace.commit if commit != workspace.commit else ""
        self._visit = visit = Visit(installer.stage, installer.clean_tree(commit, origin), self._secrets)

        def stop() -> None:
            self._visit = None
            visit.close()
            self._collector.sandbox.traffic.add(visit.traffic)
            if origin:
                installer.forget(commit)

        workspace.shell.give_way_to(stop)
        return visit
