"""Putting a role in front of a tree, with what every role is told."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache

from loopbot.agent.tools import Tools
from loopbot.loop.work.context import Context
from loopbot.records import briefs
from loopbot.repo.workspace import Workspace

RECENT_COMMITS = 10
MOST_GUIDE_BYTES = 10_000_000


def brief(context: Context, workspace: Workspace, parts: Mapping[str, str]) -> str:
    return f"{_orientation(context)}\n\n{briefs.sections({'Repository': str(workspace.tree), **parts})}"


@lru_cache(maxsize=1)
def _orientation(context: Context) -> str:
    config, store, base = context.config, context.store, context.base.commit
    guides = [config.in_dir("GOALS.md"), config.in_dir("CONVENTIONS.md"), "AGENTS.md", "CLAUDE.md"]
    context.services.origin.deepen(base, RECENT_COMMITS)
    guides.append(config.memory_path)
    sizes = store.sizes([f"{base}:{path}" for path in guides])
    files = store.files(
        base, [path for path, size in zip(guides, sizes, strict=True) if size and size <= MOST_GUIDE_BYTES]
    )
    commits = store.subjects(base, most=RECENT_COMMITS)
    return briefs.orientation(config, files, context.services.ledger.state.recent, commits)


@contextmanager
def lend_tools(context: Context, workspace: Workspace, commit: str) -> Iterator[Tools]:
    with workspace.lend(commit, trusted=commit == context.base.commit) as shell:
        yield Tools(shell, workspace.tree, context.config.limits.gate_minutes * 60)
