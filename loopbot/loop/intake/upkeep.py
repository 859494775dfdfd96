"""What each item should have on the forge, made good where it was deleted, refused or never there."""

from loopbot.core.events import Event
from loopbot.core.events.item import Item
from loopbot.core.markers import marker_of
from loopbot.core.threads import Comment
from loopbot.loop import transitions
from loopbot.loop.services import Services
from loopbot.render import comments


def make_good(services: Services, item: Item, at_home: list[Comment] | None) -> list[Event]:
    """For an open item that is owed no write. `at_home` is its thread's comments, if those were read."""
    if item.delivery and not item.pull and not item.waiting and not item.suspension:
        if item.delivery.branch in services.origin.heads:
            return [transitions.promise("pull", item.id)]
        why = "Neither its branch nor its pull request is in this repository."
        return transitions.close(item, "abandoned", why, withdrawn=True)
    if item.waiting or item.suspension:
        return _ask_again(item)
    if item.contract and not (item.approved or item.unread) and _is_plan_gone(item, at_home):
        text = f"The comment with this plan is gone, so here it is again.\n\n{comments.restatement(item.contract, item.rev)}"
        return [transitions.tell(item, text, item.rev)]
    return []


def _ask_again(item: Item) -> list[Event]:
    """With no thread, nobody could answer."""
    if item.thread or item.lost_post:
        return []
    if item.waiting:
        return [transitions.tell(item, comments.still_waiting(item, item.waiting))]
    assert item.suspension
    if item.suspension.about == "backlog":
        return []
    return [transitions.tell(item, comments.suspended(item.suspension))]


def _is_plan_gone(item: Item, at_home: list[Comment] | None) -> bool:
    post = item.posts.get(item.rev)
    if post is None:
        return item.home is None
    if at_home is None or post == item.lost_post:
        return False
    return all(marker_of(each.body) != post for each in at_home)


def tidy(item: Item, now: float) -> list[Event]:
    last = item.unmerged
    is_due = last and not last.is_tidied and 0 < last.keep_until <= now
    return [transitions.promise("delete_branch", item.id)] if is_due else []
