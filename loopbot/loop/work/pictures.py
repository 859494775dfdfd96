"""Publishing a proof's pictures."""

from msgspec.structs import replace

from loopbot.core.errors import ServiceError
from loopbot.core.evidence import Proof
from loopbot.git import album
from loopbot.loop.work.context import Context

MOST_CLOSED_ITEMS = 50  # whose pictures are kept


def with_published_pictures(context: Context, proof: Proof) -> Proof:
    """If the remote will not have them, the proof is published without."""
    services, pictures = context.services, [each.picture for each in proof.views if each.picture]
    if not pictures:
        return proof
    try:
        commit = album.put(services.origin, context.claim.item, pictures)
        urls = {each: services.forge.picture_url(commit, album.name_of(each)) for each in pictures}
        proof = replace(proof, views=[replace(each, url=urls.get(each.picture, "")) for each in proof.views])
        closed = [item.id for item in services.ledger.state.items.values() if item.closed]
        album.drop(services.origin, set(closed[:-MOST_CLOSED_ITEMS]) - {context.claim.item})
    except ServiceError as error:
        context.say(f"Warning: {services.as_prose(str(error))}")
    return proof
