"""Making one promised write, after seeing that its thread or its branch is the item's own."""

from collections.abc import Callable
from contextlib import suppress

from loopbot.core.errors import NotFound, Refused
from loopbot.core.events import LEASE_SECONDS, Event, Intent, Performed
from loopbot.core.events.item import Item
from loopbot.core.markers import mark, marker_of
from loopbot.core.text import one_line
from loopbot.core.threads import Comment, Place, Ref
from loopbot.forge.protocol import Forge
from loopbot.loop.item_history import has_commits_by_people
from loopbot.loop.posting.ownership import if_lost
from loopbot.loop.posting.pull_request import sync_pull
from loopbot.loop.services import Services
from loopbot.render import comments, dashboard
from loopbot.render.text import plain

Read = Callable[[Ref], list[Comment]]


def perform(services: Services, intent: Intent, item: Item | None, read: Read) -> list[Event]:
    done = Performed(id=intent.id, item=intent.item)
    if intent.action == "comment":
        return _comment(services, intent, item, done, read)
    if intent.action == "issue":
        _open_issue(services.forge, intent, intent.id, intent.title, intent.body)
    if intent.action == "dashboard":
        done.issue = _show_the_dashboard(services.forge, intent).number
    if item is None:
        return [done]
    match intent.action:
        case "pull":
            return sync_pull(services, intent, item, done)
        case "close" if thread := intent.thread or item.thread:
            if lost := if_lost(services, item, thread):
                return [done, lost]
            services.forge.close(thread)
        case "delete_branch":
            _delete_branch(services, item)
        case "restore_branch" if (delivery := item.delivery) and services.origin.can_fetch(delivery.head):
            if delivery.branch not in services.origin.look():
                services.origin.push({delivery.branch: delivery.head})
    return [done]


def _comment(
    services: Services, intent: Intent, item: Item | None, done: Performed, read: Read
) -> list[Event]:
    forge, thread = services.forge, intent.thread or (item.thread if item else None)
    is_new = thread is None
    if item and not thread:
        thread = _open_issue(forge, intent, item.id, item.title, comments.thread_opener(item))
        done.issue = thread.number
    assert thread
    try:
        said = read(thread)
    except NotFound:
        if is_new:
            raise
        said = []
    if any(marker_of(each.body) == intent.id and each.author == forge.login() for each in said):
        return [done]
    answered = _to_answer(intent, item, said)
    if intent.answers and not (answered or item):
        return [done]  # the command was deleted, or given in another repository
    has_spoken_there = item and any(marker_of(each.body) in item.markers for each in said)
    is_known = is_new or answered or has_spoken_there
    if item and not is_known and (lost := if_lost(services, item, thread)):
        return [done, lost]
    body = mark(intent.body, intent.id)
    if intent.place:
        _note(forge, thread, intent, intent.place, said)
        return [done]
    if answered and answered.discussion:
        with suppress(Refused):  # the thread as a whole may still take it
            forge.reply(thread, answered, body)
            return [done]
    forge.comment(thread, body)
    return [done]


def _note(forge: Forge, thread: Ref, intent: Intent, place: Place, said: list[Comment]) -> None:
    """Unless an earlier review has said the same there. The review's own comment has it too."""
    there = [
        each
        for each in said
        if (each.path, each.line, each.author) == (place.path, place.line, forge.login())
    ]
    if not any(each.body.startswith(intent.body) for each in there):
        with suppress(Refused):
            forge.note(thread, mark(intent.body, intent.id), place)


def _to_answer(intent: Intent, item: Item | None, said: list[Comment]) -> Comment | None:
    """The comment, or if that was deleted, what is left of its discussion."""
    notes = item.notes if item and intent.answers else ()
    discussion = next((note.discussion for note in notes if note.comment == intent.answers), None)
    itself = [each for each in said if each.id == intent.answers]
    return next(iter(itself or [each for each in said if each.discussion == discussion]), None)


def _open_issue(forge: Forge, intent: Intent, key: str, title: str, body: str) -> Ref:
    for thread in forge.changed(intent.at - LEASE_SECONDS):
        is_open_issue = thread.ref.kind == "issue" and thread.open
        if is_open_issue and thread.author == forge.login() and marker_of(thread.body) == key:
            return thread.ref
    return Ref("issue", forge.open_issue(plain(one_line(title)), mark(body, key)))


def _show_the_dashboard(forge: Forge, intent: Intent) -> Ref:
    """One that a person has closed stays closed, and one that was deleted is opened anew."""
    with suppress(NotFound):
        if intent.thread and marker_of(forge.thread(intent.thread).body) == dashboard.KEY:
            forge.edit_issue(intent.thread.number, mark(intent.body, dashboard.KEY))
            return intent.thread
    found = _open_issue(forge, intent, dashboard.KEY, dashboard.TITLE, intent.body)
    forge.edit_issue(found.number, mark(intent.body, dashboard.KEY))  # it may be an earlier ledger's
    return found


def _delete_branch(services: Services, item: Item) -> None:
    """Only if nothing of a person's would go with it."""
    origin, delivery = services.origin, item.unmerged.delivery if item.unmerged else None
    if not delivery or origin.look().get(delivery.branch) != delivery.head:
        return
    found = services.forge.find_pull(delivery.branch)
    is_in_use = (found and found.state == "open") or services.forge.has_pull_into(delivery.branch)
    if not is_in_use and not has_commits_by_people(origin, delivery):
        origin.delete(delivery.branch, delivery.head)
