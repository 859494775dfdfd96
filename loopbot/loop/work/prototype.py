"""What the planner tried in its tree. It waits on the ledger, since the build may be another job's."""

from contextlib import suppress

from loopbot.loop.patches import patches_of
from loopbot.loop.work.context import Context
from loopbot.proof.change import TooLarge
from loopbot.render import briefs
from loopbot.sandbox.snapshot import BadTree
from loopbot.sandbox.workspace import Workspace

MOST_BYTES = 60_000


def keep_prototype(context: Context, workspace: Workspace, base: str) -> None:
    """For the revision that is about to be proposed."""
    with suppress(BadTree, TooLarge):
        code = workspace.snapshot() or base
        patches = patches_of(context.store, base, code, context.services.secrets, with_binaries=False)
        if 0 < len(patches.for_ledger) <= MOST_BYTES:
            context.services.ledger.attach(_path(context, context.item.rev + 1), patches.for_ledger)


def prototype(context: Context) -> str:
    """For the builder."""
    patch = None if context.item.delivery else context.services.ledger.read(_path(context, context.item.rev))
    told = "It is not in the tree, and nobody has checked it. Take what serves the contract."
    return f"{told}\n{briefs.data('patch', patch.decode(errors='replace'), MOST_BYTES)}" if patch else ""


def _path(context: Context, rev: int) -> str:
    return f"items/{context.item.id}/prototype-{rev}.patch"
