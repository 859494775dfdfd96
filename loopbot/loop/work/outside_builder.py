"""Another agent's command line as the builder."""

import shlex
from contextlib import closing

from msgspec.structs import replace

from loopbot.agent.conversation import NoResult
from loopbot.agent.outside.agents import Report, agent_of
from loopbot.core.contract import Finish
from loopbot.core.settings.config import OutsideBuilder
from loopbot.core.text import one_line, shorten
from loopbot.loop.work.context import Context
from loopbot.sandbox.access import Access
from loopbot.sandbox.workspace import Workspace
from loopbot.studio.reinstalling import Reinstaller
from loopbot.system.folders import remove

KEEP_BYTES = 1_000_000  # of what it prints
_ACCESS = Access(services=True, keep_bytes=KEEP_BYTES)
_CLOSING = "Make this change in the working tree. A feature or a fix needs a test that fails without it. Do not commit."
_OFFLINE = (
    'You reach only the hosts under "Hosts". If you change a manifest, it is installed when you have ended.'
)


class Outside:
    def __init__(
        self,
        context: Context,
        settings: OutsideBuilder,
        workspace: Workspace,
        brief: str,
        reinstall: Reinstaller,
    ) -> None:
        self._context, self._settings, self.workspace, self._brief = context, settings, workspace, brief
        self._agent, self._reinstall = agent_of(context.config), reinstall
        self.progress, self._summary = "", ""

    def run(self) -> Finish:
        return self.push_back("")

    def push_back(self, objection: str) -> Finish:
        context, workspace = self._context, self.workspace
        assert context.item.contract
        closing_words = [_CLOSING] if self._settings.env else [_CLOSING, _OFFLINE]
        closing_words += ["You have no `finish` or `reply`: print what you have to say."] if objection else []
        given = workspace.tree().room.scratch / "contract.md"
        remove(given)  # the last command may have left a link there
        given.write_bytes(f"{self._brief}\n\n{objection}\n\n{' '.join(closing_words)}\n".encode())
        self._reinstall()
        before = workspace.snapshot() or ""
        said = self._work(f"exec < {shlex.quote(str(given))}; ", before)
        self._reinstall()
        if objection and not self._has_changed(before):
            return Finish(context.item.contract.objective, self._summary, reply=said)
        self._summary = "\n\nThen: ".join(filter(None, (self._summary, said)))
        return Finish(context.item.contract.objective, self._summary)

    def stop(self) -> None:
        """Its processes end with its command."""

    def _work(self, lead: str, before: str) -> str:
        from loopbot.agent.outside.desk import Desk  # it needs the SDK, which is slow to import

        context, settings, agent = self._context, self._settings, self._agent
        context.services.progress.doing(f"builder: {settings.agent or settings.command}")
        with closing(
            Desk(context.model.driver.client, context.claim.meter, context.services.progress)
        ) as desk:
            access = replace(_ACCESS, endpoint=desk, endpoint_variables=desk.variables)
            access = replace(access, ends_when=lambda: desk.halt is not None)
            if settings.env:  # it has keys of its own
                access, context.claim.meter.complete = replace(_ACCESS, network=True, env=settings.env), False
            command = agent.command(context.config) if agent else settings.command
            result = self.workspace.tree().run(lead + command, access, context.config.limits.minutes * 60)
        output = context.services.as_prose(result.output)
        context.services.trace.append("builder.log", output.encode())
        report = agent.report(result.output) if agent else Report(output)
        self.progress = shorten(context.services.as_prose(report.said), 2000).strip()
        failure = report.failure
        if result.exit and (agent or not self._has_changed(before)):
            failure = failure or f"exited {result.exit}{'' if agent else ' and changed nothing'}"
        cause: BaseException | None = desk.halt or (desk.trouble if failure or result.exit else None)
        if cause:
            raise cause
        if failure:
            raise NoResult(
                f"{settings.agent or '`builder.command`'} {failure}: {one_line(self.progress, 500)}"
            )
        return self.progress

    def _has_changed(self, before: str) -> bool:
        return bool(self._context.store.changes(before, self.workspace.snapshot() or before))
