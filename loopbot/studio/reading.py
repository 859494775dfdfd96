"""The roles' tool `read`: pages from the hosts under `docs`, and a package's own page in the project's registry."""

import math
import re
from collections.abc import Sequence

from loopbot.agent.tools import Read, ToolError
from loopbot.core.secrets import scrub
from loopbot.core.settings.hosts import Host, parse_host
from loopbot.proof.collect import Collector
from loopbot.render import briefs
from loopbot.sandbox.network.pages import NoPage, read_page
from loopbot.sandbox.network.policy import Policy
from loopbot.sandbox.workspace import Workspace

PART_CHARACTERS = 20_000


class Reader:
    def __init__(self, collector: Collector, workspace: Workspace, secrets: Sequence[str]) -> None:
        self._collector, self._workspace, self._sandbox = collector, workspace, collector.sandbox
        self._secrets = secrets
        self._docs = [parse_host(each) for each in collector.config.docs]

    def __call__(self, call: Read) -> str:
        try:
            text = read_page(call.url, self._policy_for, self._sandbox.traffic)
        except NoPage as why:
            raise ToolError(str(why)) from None
        parts = max(math.ceil(len(text) / PART_CHARACTERS), 1)
        if not 1 <= call.part <= parts:
            raise ToolError(f"`part` must be from 1 to {parts}.")
        part = scrub(text, self._secrets)[(call.part - 1) * PART_CHARACTERS :][:PART_CHARACTERS]
        return briefs.data(call.url, part, PART_CHARACTERS) + (
            f"\nPart {call.part} of {parts}." * (parts > 1)
        )

    def _policy_for(self, host: Host, target: str) -> Policy:
        config = self._collector.config
        pages = [each for toolchain in self._sandbox.languages for each in toolchain.package_pages.items()]
        patterns = [
            page for installer, page in pages if re.search(installer, " ".join(config.install + config.setup))
        ]
        is_a_package = any(re.fullmatch(pattern, target) for pattern in patterns) and "/." not in target
        is_known = host.is_among([*self._docs, *self._sandbox.hosts_of_the_base])
        if is_a_package and not is_known:
            if not self._collector.stage.has_overlays:
                self._workspace.shell.close()  # its folder is about to show another tree
            self._collector.installer.learn_hosts([host])
        return Policy(self._docs, list(self._sandbox.hosts_of_the_base), is_a_package, setting="docs")
