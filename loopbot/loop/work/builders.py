"""The two kinds of builder: loopbot's own, and another agent's command line."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import cast

from loopbot.agent import roles
from loopbot.agent.conversation import NoResult
from loopbot.agent.tools import ToolError
from loopbot.core.contract import Finish, NoChange, Question, Stand
from loopbot.loop.unpublished import save_progress
from loopbot.loop.work.context import Context
from loopbot.loop.work.outside_builder import Outside
from loopbot.loop.work.prototype import hand_over_prototype
from loopbot.loop.work.prove import scopes, try_guards
from loopbot.loop.work.start import Start
from loopbot.proof.change import TooLarge
from loopbot.sandbox.snapshot import BadTree
from loopbot.sandbox.workspace import Workspace, open_workspace
from loopbot.studio.reinstalling import Reinstaller, manifests_among

Answer = Finish | Question | NoChange


class _Own:
    def __init__(
        self, context: Context, start: Start, workspace: Workspace, brief: str, reinstall: Reinstaller
    ) -> None:
        self._reinstall = reinstall
        tools = context.studio.tools_in(workspace, lambda _: self._try_guards(), reinstall)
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
        if isinstance(answer, Stand):
            raise NoResult("The builder declined.")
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


Builder = _Own | Outside


@contextmanager
def open_builder(context: Context, start: Start, tree: str, brief: str) -> Iterator[Builder]:
    or_as = start.base if context.item.source else ""  # that an update does not install is the task
    with open_workspace(context.collector.installer, tree, or_as=or_as) as workspace:
        hand_over_prototype(context, workspace)
        named = [glob.lstrip("/") for scope in scopes(context, start) for glob in scope if "*" not in glob]
        reinstall = Reinstaller(workspace, manifests_among(named, context.config))
        if outside := context.config.builder:
            yield Outside(context, outside, workspace, brief, reinstall)
        else:
            yield _Own(context, start, workspace, brief, reinstall)
