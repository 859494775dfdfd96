"""Putting a role in front of a tree, with what every role starts from."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

from loopbot.agent.tools import Tools
from loopbot.loop.job import Job
from loopbot.records import briefs
from loopbot.repo.workspace import Workspace

RECENT_COMMITS = 10


def brief(job: Job, workspace: Workspace, parts: Mapping[str, str]) -> str:
    config = job.config
    if job.orientation is None:
        guides = (
            config.in_dir("GOALS.md"),
            config.in_dir("CONVENTIONS.md"),
            "AGENTS.md",
            "CLAUDE.md",
            config.memory_path,
        )
        job.origin.deepen(job.base, RECENT_COMMITS)
        commits = job.store.subjects(job.base, most=RECENT_COMMITS)
        job.orientation = briefs.orientation(
            config, job.store.files(job.base, guides), job.state.recent, commits
        )
    return f"{job.orientation}\n\n{briefs.sections({'Repository': str(workspace.tree), **parts})}"


@contextmanager
def open_tools(job: Job, workspace: Workspace, commit: str, *, writable: bool) -> Iterator[Tools]:
    shell = workspace.shell(commit, writable=writable, trusted=commit == job.base)
    try:
        with closing(Tools(shell, workspace.tree, job.config.limits.gate_minutes * 60)) as opened:
            yield opened
    finally:
        if not writable and not workspace.sandbox.has_mounts:
            workspace.commit = None  # nothing kept the role from writing, so the tree is laid out anew
