"""What the planner tried in its tree. It waits on the ledger, since the build may be another job's."""

from contextlib import suppress

from loopbot.loop.patches import patches_of
from loopbot.loop.work.context import Context
from loopbot.loop.work.start import Start
from loopbot.proof.change import TooLarge
from loopbot.render import briefs
from loopbot.sandbox.snapshot import BadTree
from loopbot.sandbox.workspace import Workspace

MOST_BYTES = 60_000
FILE = "prototype.patch"


def keep_prototype(context: Context, workspace: Workspace, start: Start) -> None:
    """For the revision that is about to be proposed. It is laid over the builder's start, which may hold an update."""
    with suppress(BadTree, TooLarge):
        tried = context.store.changes(start.base, workspace.snapshot() or start.base)
        code = context.store.commit(start.code, {each.path: each.after for each in tried})
        patches = patches_of(context.store, start.code, code, context.services.secrets, with_binaries=False)
        if 0 < len(patches.for_ledger) <= MOST_BYTES:
            context.services.ledger.attach(_path(context, context.item.rev + 1), patches.for_ledger)


def prototype(context: Context) -> str:
    """For the builder's brief."""
    patch = _patch(context)
    told = (
        "It is not in the tree, and nobody has checked it. "
        f"To start from it, run `git apply ${{TMPDIR:-/tmp}}/{FILE}`."
    )
    return f"{told}\n{briefs.data('patch', patch.decode(errors='replace'), MOST_BYTES)}" if patch else ""


def hand_over_prototype(context: Context, workspace: Workspace) -> None:
    if patch := _patch(context):
        file = workspace.tree().room.scratch / FILE
        file.write_bytes(patch)
        file.chmod(0o644)


def _patch(context: Context) -> bytes | None:
    return None if context.item.delivery else context.services.ledger.read(_path(context, context.item.rev))


def _path(context: Context, rev: int) -> str:
    return f"items/{context.item.id}/prototype-{rev}.patch"
