"""The two kinds of builder: loopbot's own, and another agent's command line."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import cast

from loopbot.agent import roles
from loopbot.agent.conversation import NoResult
from loopbot.agent.tools import ToolError, Tools
from loopbot.core.contract import Finish, NoChange, Question
from loopbot.core.errors import SetupFailed
from loopbot.core.settings.config import OutsideBuilder
from loopbot.core.text import one_line, shorten
from loopbot.loop.unpublished import save_progress
from loopbot.loop.work.context import Context
from loopbot.loop.work.prove import scopes, try_guards
from loopbot.loop.work.start import Start
from loopbot.proof import paths
from loopbot.proof.change import TooLarge
from loopbot.sandbox.launch import Access
from loopbot.sandbox.snapshot import BadTree
from loopbot.sandbox.workspace import Workspace, open_workspace
from loopbot.system.folders import remove

Answer = Finish | Question | NoChange


class _Own:
    def __init__(self, context: Context, start: Start, workspace: Workspace, brief: str) -> None:
        config = context.config
        named = [glob.lstrip("/") for scope in scopes(context, start) for glob in scope if "*" not in glob]
        manifests = [path for path in named if paths.matches(path, (*paths.MANIFESTS, *config.install_from))]
        self._reinstall = _Reinstaller(workspace, manifests if config.setup or config.install else [])
        seconds = config.limits.gate_minutes * 60
        tools = Tools(workspace.shell, workspace.path, seconds, lambda _: self._try_guards(), self._reinstall)
        self.workspace, self._guards = workspace, partial(try_guards, context, start)
        hand_over = partial(save_progress, context.services, context.claim.item)
        self._conversation = roles.builder(context.model, tools, brief, hand_over)

    @property
    def progress(self) -> str:
        return self._conversation.notes

    def run(self) -> Answer:
        return self._settled(self._conversation.run())

    def push_back(self, objection: str) -> Answer:
        return self._settled(self._conversation.push_back(f"{objection}\n\nYour shell has been restarted."))

    def _settled(self, answer: object) -> Answer:
        """Its last command may have changed a manifest, and left the lock file behind."""
        if isinstance(answer, Finish) and self._reinstall.has_looked:
            self._reinstall()
        return cast(Answer, answer)

    def _try_guards(self) -> str:
        notice = self._reinstall() if self._reinstall.has_looked else ""
        try:
            code = self.workspace.snapshot()
            return notice + (self._guards(code) if code else "You have changed nothing yet.")
        except (BadTree, TooLarge) as error:
            raise ToolError(str(error)) from None

    def stop(self) -> None:
        self.workspace.shell.close()  # nothing of the builder's may be running while its tree is read


class _Outside:
    def __init__(self, context: Context, settings: OutsideBuilder, workspace: Workspace, brief: str) -> None:
        self._context, self._settings, self.workspace, self._brief = context, settings, workspace, brief
        self.progress, self._summary = "", ""

    def run(self) -> Answer:
        return self.push_back("")

    def push_back(self, objection: str) -> Answer:
        context, settings = self._context, self._settings
        services, workspace = context.services, self.workspace
        assert context.item.contract
        tree = workspace.tree()
        closing = "Make this change in the working tree, with a test that fails without it. Do not commit."
        closing += " You have no `finish` or `reply`: print what you have to say." if objection else ""
        before = workspace.snapshot() or ""
        given = tree.room.scratch / "contract.md"
        remove(given)  # the last command may have left a link there
        given.write_bytes(f"{self._brief}\n\n{objection}\n\n{closing}\n".encode())
        services.progress.doing(f"builder: {settings.command}")
        context.claim.meter.complete = False
        command = f"exec < {shlex.quote(str(given))}; {settings.command}"
        access = Access(network=True, services=True, env=settings.env)
        result = tree.run(command, access, context.config.limits.minutes * 60)
        output = services.as_prose(result.output)
        self.progress = shorten(output, 2000)
        services.trace.append("builder.log", output.encode())
        is_unchanged = not context.store.changes(before, workspace.snapshot() or before)
        if result.exit and is_unchanged:
            said = one_line(self.progress, 500)
            raise NoResult(f"`builder.command` exited {result.exit} and changed nothing: {said}")
        said = self.progress.strip()
        if objection and is_unchanged:
            return Finish(context.item.contract.objective, self._summary, reply=said)
        self._summary = "\n\nThen: ".join(filter(None, (self._summary, said)))
        return Finish(context.item.contract.objective, self._summary)

    def stop(self) -> None:
        """Its processes end with its command."""


Builder = _Own | _Outside


@contextmanager
def open_builder(context: Context, start: Start, tree: str, brief: str) -> Iterator[Builder]:
    with open_workspace(context.collector.installer, tree) as workspace:
        if outside := context.config.builder:
            yield _Outside(context, outside, workspace, brief)
        else:
            yield _Own(context, start, workspace, brief)


class _Reinstaller:
    """The builder is offline, so when it changes a manifest that it may change, the harness installs for it."""

    def __init__(self, workspace: Workspace, manifests: list[str]) -> None:
        self._workspace, self._manifests = workspace, manifests
        self._seen: list[int | None] = []
        self.has_looked = False

    def __call__(self) -> str:
        """What to tell the builder, if anything."""
        stamps = self._workspace.stamps(self._manifests)
        if not self.has_looked or self._seen == stamps:
            self._seen, self.has_looked = stamps, True
            return ""
        self._workspace.shell.close()
        try:
            self._workspace.install_again()
            outcome = "ran again"
        except SetupFailed as error:
            outcome = f"failed: {error}\n"
        self._seen = self._workspace.stamps(self._manifests)
        return f"[A manifest changed, so your shell was restarted and setup {outcome}]\n"
