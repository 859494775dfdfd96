"""The two kinds of builder: loopbot's own, and another agent's command line."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from loopbot.agent import roles
from loopbot.agent.conversation import Conversation, NoResult
from loopbot.agent.tools import Tools
from loopbot.core.config import OutsideBuilder
from loopbot.core.contract import Finish, NoChange, Question
from loopbot.core.errors import SetupFailed
from loopbot.core.secrets import scrub
from loopbot.core.text import one_line, shorten
from loopbot.loop import unpublished as keep
from loopbot.loop.job import Job
from loopbot.loop.work import brief as orient
from loopbot.proof import paths

Answer = Finish | Question | NoChange


class Builder(Protocol):
    @property
    def notes(self) -> str: ...

    def run(self) -> Answer: ...

    def push_back(self, objection: str) -> Answer: ...


class _Own:
    def __init__(self, conversation: Conversation, tools: Tools) -> None:
        self._conversation, self._tools = conversation, tools

    @property
    def notes(self) -> str:
        return self._conversation.notes

    def run(self) -> Answer:
        return self._quiet(self._conversation.run())

    def push_back(self, objection: str) -> Answer:
        return self._quiet(self._conversation.push_back(f"{objection}\n\nYour shell has been restarted."))

    def _quiet(self, answer: Answer) -> Answer:
        self._tools.close()  # nothing of the builder's may be running while its tree is read
        return answer


class _Outside:
    def __init__(self, job: Job, settings: OutsideBuilder, tree: str, brief: str) -> None:
        self._job, self._settings, self._tree, self._brief = job, settings, tree, brief
        self.notes = ""

    def run(self, objection: str = "") -> Answer:
        job, workspace = self._job, self._job.workspace
        assert job.item.contract
        if workspace.commit != self._tree:
            workspace.prepare(self._tree, trusted=self._tree == job.base)
        closing = "Make this change in the working tree, with a test that fails without it. Do not commit."
        workspace.put(
            given := workspace.scratch / "contract.md",
            f"{self._brief}\n\n{objection}\n\n{closing}\n".encode(),
        )
        job.progress.doing(f"builder: {self._settings.command}")
        job.meter.complete = False
        command = f"exec < {shlex.quote(str(given))}\n{self._settings.command}"
        result = workspace.run(
            command, network=True, env=self._settings.env, minutes=job.config.limits.minutes
        )
        self.notes = shorten(scrub(result.output, job.secrets), 2000)
        job.trace.append("builder.log", result.output)
        if result.exit and workspace.snapshot() == self._tree:
            raise NoResult(
                f"`builder.command` exited {result.exit} and changed nothing: {one_line(self.notes, 500)}"
            )
        return Finish(job.item.contract.objective, self.notes.strip())

    def push_back(self, objection: str) -> Answer:
        return self.run(objection)


@contextmanager
def open_builder(job: Job, tree: str, brief: str, scopes: list[list[str]]) -> Iterator[Builder]:
    if job.config.builder:
        yield _Outside(job, job.config.builder, tree, brief)
        return

    def hand_over(notes: str) -> str:
        keep.note_progress(job, notes)
        return notes

    with orient.open_tools(job, job.workspace, tree, writable=True) as tools:
        tools.between_calls = _Reinstaller(job, scopes, tools)
        yield _Own(roles.builder(job.session, tools, brief, hand_over), tools)


class _Reinstaller:
    """The builder is offline, so when it changes a manifest that it may change, `setup` runs again for it."""

    def __init__(self, job: Job, scopes: list[list[str]], tools: Tools) -> None:
        self._workspace, self._tools = job.workspace, tools
        named = [
            glob.lstrip("/") for scope in scopes for glob in scope if job.config.setup and "*" not in glob
        ]
        self._manifests = [
            path for path in named if paths.matches(path, (*paths.LOCK_FILES, "requirements*.txt", "setup.*"))
        ]
        self._seen: list[tuple[int, int] | None] | None = None

    def _stamps(self) -> list[tuple[int, int] | None]:
        files = [self._workspace.tree / path for path in self._manifests]
        return [(file.lstat().st_mtime_ns, file.lstat().st_size) if file.exists() else None for file in files]

    def __call__(self) -> str:
        """What to tell the builder, if anything."""
        if self._seen is None or self._seen == self._stamps():
            self._seen = self._stamps()
            return ""
        self._tools.close()
        try:
            self._workspace.setup_again()
            outcome = "ran again"
        except SetupFailed as error:
            outcome = f"failed: {error}\n"
        self._seen = self._stamps()
        return f"[A manifest changed, so your shell was restarted and setup {outcome}]\n"
