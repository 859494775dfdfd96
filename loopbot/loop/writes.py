"""Making one promised write, after seeing that its thread or its branch is the item's own."""

from loopbot.core.errors import NotFound, Refused
from loopbot.core.events import LEASE_SECONDS, Disowned, Event, Intent, Performed
from loopbot.core.item import Item
from loopbot.core.markers import mark, marker_of
from loopbot.core.text import one_line
from loopbot.core.threads import Comment, Pull, Ref
from loopbot.forge.protocol import Forge, StatusState
from loopbot.loop.landings import has_commits_by_people
from loopbot.loop.ownership import if_lost, is_own_pull
from loopbot.loop.services import Services
from loopbot.proof.rules import awaits_a_person
from loopbot.records import comments, pull
from loopbot.records.text import plain


def perform(services: Services, intent: Intent, item: Item | None) -> list[Event]:
    done = Performed(id=intent.id, item=intent.item)
    if intent.action == "comment":
        return _comment(services, intent, item, done)
    if item is None:
        return [done]
    match intent.action:
        case "pull":
            return _sync_pull(services, item, done)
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


def _comment(services: Services, intent: Intent, item: Item | None, done: Performed) -> list[Event]:
    forge, thread = services.forge, intent.thread or (item.thread if item else None)
    is_new = thread is None
    if item and not thread:
        thread = _open_thread(forge, item, intent)
        done.issue = thread.number
    assert thread
    try:
        said = forge.comments(thread)
    except NotFound:
        if is_new:
            raise
        said = []
    if any(marker_of(each.body) == intent.id and each.author == forge.login() for each in said):
        return [done]
    if intent.answers and all(each.id != intent.answers for each in said):
        return [done]  # the command was deleted, or given in another repository
    is_known = is_new or intent.answers or not item or _has_spoken_there(item, said)
    if not is_known and item and (lost := if_lost(services, item, thread)):
        return [done, lost]
    forge.comment(thread, mark(intent.body, intent.id))
    return [done]


def _has_spoken_there(item: Item, said: list[Comment]) -> bool:
    return any(marker_of(each.body) in item.markers for each in said)


def _open_thread(forge: Forge, item: Item, intent: Intent) -> Ref:
    for thread in forge.changed(intent.at - LEASE_SECONDS):
        is_open_issue = thread.ref.kind == "issue" and thread.open
        if is_open_issue and thread.author == forge.login() and marker_of(thread.body) == item.id:
            return thread.ref
    body = mark(comments.thread_opener(item), item.id)
    return Ref("issue", forge.open_issue(plain(one_line(item.title)), body))


def _sync_pull(services: Services, item: Item, done: Performed) -> list[Event]:
    """Make the pull request and its status say what the ledger now says."""
    forge, delivery = services.forge, item.delivery
    if not delivery or not (proof := delivery.proof):
        return [done]
    try:
        found = forge.pull(item.pull) if item.pull else _opened_earlier(services, item)
    except NotFound:
        if not item.pull:
            raise
        return [done]  # the next look at it draws the conclusion
    if item.pull and found and not is_own_pull(services, item, found):
        return [done, Disowned(item=item.id, thread=Ref("pull", item.pull), is_foreign=True)]
    if not found and item.home and (lost := if_lost(services, item, item.home)):
        return [done, lost]  # its text would promise to close whatever has that number
    body = pull.body(item, delivery, proof, forge.name, confirmable=awaits_a_person(proof))
    is_a_persons_draft = bool(found and found.draft and item.draft_is_theirs)
    if found is None:
        title = delivery.finish.subject
        found = forge.open_pull(
            delivery.branch, delivery.target, title, mark(body, item.id), not proof.complete
        )
    elif found.state == "open":  # its title, and what others have written, are theirs
        is_draft = not proof.complete or is_a_persons_draft
        forge.update_pull(found.number, found.title, mark(pull.amid(found.body, body), item.id), is_draft)
    state: StatusState = "success" if proof.complete else "pending" if proof.passed else "failure"
    try:
        forge.set_status(delivery.head, state, proof.headline)
    except Refused as error:  # the pull request says the same, so this need not stop every later run
        services.progress.say(f"The commit status was refused: {error}")
    done.pull, done.url = found.number, found.url
    done.draft_is_theirs = proof.complete or is_a_persons_draft
    return [done]


def _opened_earlier(services: Services, item: Item) -> Pull | None:
    """By a job that died, or by a person. An older one may once have come from a branch of this name."""
    assert item.delivery
    found = services.forge.find_pull(item.delivery.branch)
    if found is None or not (found.state == "open" or found.head == item.delivery.head):
        return None
    if not is_own_pull(services, item, found):
        raise Refused(
            f"{found.url} comes from {found.branch}, and holds none of loopbot's work.", "Close it."
        )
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
