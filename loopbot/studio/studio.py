"""Lending a role its tools, on a tree of its own."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from loopbot.agent.conversation import ModelSession
from loopbot.agent.tools import Harness, Notice, Tools
from loopbot.proof.collect import Collector
from loopbot.sandbox.workspace import Workspace, open_workspace
from loopbot.studio.reading import Reader
from loopbot.studio.reinstalling import Reinstaller


class Studio(Struct, frozen=True):
    model: ModelSession
    collector: Collector

    @property
    def seconds_to_spare(self) -> float:
        """For what adds to a proof, and must not make the run miss its time limit."""
        return max(self.model.driver.deadline - time.monotonic(), 0) / 4

    @contextmanager
    def lend(
        self,
        commit: str,
        harness: Harness = lambda _: "",
        manifests: Sequence[str] = (),
        scratch: Path | None = None,
    ) -> Iterator[tuple[Tools, Workspace]]:
        """The tree is thrown away afterwards. If the role edits one of the `manifests`, that is installed."""
        with open_workspace(self.collector.installer, commit, scratch) as workspace:
            yield self.tools_in(workspace, harness, Reinstaller(workspace, list(manifests))), workspace

    def tools_in(
        self, workspace: Workspace, harness: Harness = lambda _: "", before_call: Notice = str
    ) -> Tools:
        seconds = self.collector.config.limits.gate_minutes * 60
        read = Reader(self.collector, workspace, self.model.secrets)
        tools = Tools(workspace.shell, workspace.path, seconds, harness, before_call, read)
        if self.collector.config.app:
            from loopbot.studio.browsing import Browser  # most projects have none

            tools.browser = Browser(self.collector, workspace, self.model.secrets)
        return tools
