"""Whether a thread or a branch is an item's own. A number proves nothing, as a ledger can be copied anywhere."""

from loopbot.core.errors import NotFound
from loopbot.core.events import Disowned
from loopbot.core.events.item import Item
from loopbot.core.markers import marker_of
from loopbot.core.threads import Comment, Pull, Ref, Thread
from loopbot.loop.item_history import has_commit_of
from loopbot.loop.services import Services


def is_own_pull(services: Services, item: Item, pull: Pull) -> bool:
    is_from_its_branch = pull.branch in item.branches
    if pull.state != "open":  # a forge may forget the name of a deleted branch
        return not pull.fork and (is_from_its_branch or marker_of(pull.body) == item.id)
    is_the_one_it_opened = pull.url == item.url and not pull.fork  # an address names the repository too
    return is_from_its_branch and (is_the_one_it_opened or holds_its_work(services, item, pull))


def holds_its_work(services: Services, item: Item, pull: Pull) -> bool:
    """By the marker, or, where a person opened it or rewrote its text, by a commit."""
    if pull.fork:
        return False
    head = services.origin.heads.get(pull.branch)
    return marker_of(pull.body) == item.id or bool(head and has_commit_of(services.origin, item.id, head))


def is_own_thread(services: Services, item: Item, thread: Thread, comments: list[Comment]) -> bool:
    if services.forge.name == "local":  # its threads travel with the ledger
        return True
    if marker_of(thread.body) == item.id or any(marker_of(each.body) in item.markers for each in comments):
        return True
    if thread.ref.kind == "issue":
        is_the_request = (thread.author, services.as_prose(thread.title)) == (item.author, item.title)
        return item.kind == "issue" and is_the_request
    pull = services.forge.pull(thread.ref.number)
    if item.kind == "request" and thread.ref == item.home:
        return pull.branch == item.target and not pull.fork
    return is_own_pull(services, item, pull)


def if_lost(services: Services, item: Item, ref: Ref) -> Disowned | None:
    """Ask the forge. None if the thread is there, and the item's."""
    try:
        thread = services.forge.thread(ref)
        is_own = thread.ref == ref and (
            marker_of(thread.body) == item.id
            or is_own_thread(services, item, thread, services.forge.comments(ref))
        )
    except NotFound:
        return Disowned(item=item.id, thread=ref)
    return None if is_own else Disowned(item=item.id, thread=ref, is_foreign=True)
