"""`deliver: push`: fast-forward the default branch, proving once more if it has moved."""

from msgspec.structs import replace

from loopbot.core.evidence import Proof
from loopbot.loop import transitions
from loopbot.loop.results import Ship
from loopbot.loop.unpublished import Judged
from loopbot.loop.work import publish
from loopbot.loop.work.basis import Basis
from loopbot.loop.work.context import Context
from loopbot.loop.work.prove import prove


def land(context: Context, basis: Basis, work: Judged, proof: Proof, as_pull: Ship) -> Ship:
    """`as_pull` is the same change as a pull request, for when it cannot land."""
    origin, store = context.services.origin, context.store
    tip = origin.heads.get(basis.target)
    if basis.target != context.services.default_branch or not proof.complete or not tip:
        return as_pull
    if tip != basis.base:
        origin.fetch([tip])
        code = store.apply(tip, store.patch(basis.base, work.code, "--binary", "--full-index"))
        if code is None:
            return as_pull
        basis, work = Basis(basis.target, tip, tip), replace(work, code=code)
        proof = prove(context, basis, work)
        if not proof.complete:
            return as_pull
    delivery = publish.first_commit(context, basis, as_pull.delivery.branch, work, proof)
    merged = transitions.merged(context.item, ticked=True)
    delivery = replace(delivery, branch=basis.target)
    landing = publish.ship(context, delivery, tip, *merged, notes_read=work.notes_read)
    return replace(landing, instead=as_pull)
