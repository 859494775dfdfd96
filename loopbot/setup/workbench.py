"""The configurer's shell: the base's own source, the network, and no secret."""

from contextlib import ExitStack

from msgspec.structs import replace

from loopbot.agent.tools import Tools
from loopbot.core.settings.config import Config
from loopbot.core.settings.config import Tools as Toolchain
from loopbot.proof.collect import Collector
from loopbot.sandbox.access import Access
from loopbot.sandbox.shell import Shell
from loopbot.sandbox.workspace import Workspace, open_workspace
from loopbot.setup.limits import without_secrets
from loopbot.setup.replay import Replay, Site
from loopbot.system.process import Launch

_ACCESS = Access(services=True, installs=True)


class Workbench:
    def __init__(self, site: Site, draft: Config) -> None:
        self._site, self._ending = site, ExitStack()
        bare = replace(
            draft, tools=Toolchain(), install=(), install_from=(), setup=(), services={}, packages={}
        )
        self._config = without_secrets(bare)
        self._workspace: Workspace | None = None
        self._shell = Shell(self._launch)
        seconds = draft.limits.gate_minutes * 60
        self.tools = Tools(self._shell, site.folder.path, seconds, lambda _: "", lambda: "", lambda _: "")

    def equip(self, config: Config, replay: Replay) -> bool:
        """With what has worked of these settings. Returns whether that took a new checkout."""
        before = self._config
        tools = config.tools if replay.passes("tools") or not config.tools.wanted else before.tools
        services = config.services if replay.passes("services") else {}
        self._config = replace(before, tools=tools, services=services, env=config.env)
        is_outdated = self._workspace is not None and self._config != before
        if is_outdated:
            self.close()
        return is_outdated

    def _launch(self) -> Launch:
        if not self._workspace:
            folder = self._ending.enter_context(self._site.folder.apart(is_for_a_proposal=True))
            collector = Collector(folder, self._config, self._site.upstream, self._site.progress)
            self._workspace = self._ending.enter_context(
                open_workspace(collector.installer, self._site.upstream.commit)
            )
        return self._workspace.tree().launch(_ACCESS)

    def close(self) -> None:
        self._shell.close()
        self._ending.close()
        self._workspace = None
