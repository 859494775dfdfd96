"""Reading threads: who asked for what, by the real permission of whoever did it."""

from loopbot.core.commands import Said, read_comment
from loopbot.core.config import Config
from loopbot.core.events import Event, Heard, Note, Noted
from loopbot.core.markers import marker_of
from loopbot.core.state import State
from loopbot.core.text import printable, shorten
from loopbot.core.threads import Comment, Thread
from loopbot.forge.protocol import Forge
from loopbot.loop.base import Base
from loopbot.loop.facts import Facts
from loopbot.loop.intake.commands import Order, Reply, is_operator, obey, queue_issue
from loopbot.loop.services import Services
from loopbot.loop.transitions import promise
from loopbot.repo.ledger import Draft

EDITED = "That comment has been edited, so it is not acted on. Please post it again."


def read_threads(services: Services, base: Base, facts: Facts, draft: Draft) -> bool:
    """Queue what was requested, and act on what was said. False if a thread is left for a later run."""
    forge, all_were_read = services.forge, True
    for thread, comments in facts.threads:
        is_new = draft.state.item_at(thread.ref) is None
        if is_new and _is_unrecorded(forge, draft.state, thread):
            all_were_read = False
            continue
        if is_new and _is_requested(forge, base.config, thread):
            draft.add(*_answered(thread, queue_issue(forge, base.config, thread)))
        _read_thread(services, base, thread, comments, facts.since, draft)
    return all_were_read


def from_operators(
    forge: Forge, config: Config, comments: list[Comment], takes_feedback: bool
) -> list[tuple[Comment, Said]]:
    """The comments in which an operator gives a command, or feedback where that is taken."""
    found = []
    for comment in comments:
        if marker_of(comment.body) and comment.author == forge.login():
            continue
        said = read_comment(comment.body, takes_feedback)
        is_feedback = takes_feedback and said.prose and comment.kind != "approval"
        if (said.commands or is_feedback) and is_operator(forge, config, comment.author):
            found.append((comment, said))
    return found


def _is_unrecorded(forge: Forge, state: State, thread: Thread) -> bool:
    """Another job opened this thread and has yet to say so."""
    owed = {intent.item for intent in state.intents.values() if intent.item}
    return marker_of(thread.body) in owed and thread.author == forge.login()


def _is_requested(forge: Forge, config: Config, thread: Thread) -> bool:
    if thread.ref.kind != "issue" or not thread.open or thread.confidential:
        return False
    label = next((name for name in thread.labels if name.casefold() == config.label.casefold()), None)
    if label is None and not (thread.assignees and forge.login() in thread.assignees):
        return False
    return any(is_operator(forge, config, user) for user in forge.requesters(thread, label or config.label))


def _read_thread(
    services: Services, base: Base, thread: Thread, comments: list[Comment], since: float, draft: Draft
) -> None:
    state = draft.state
    item = state.item_at(thread.ref)
    # On a person's pull request, talk is among people, unless loopbot has asked them something.
    is_theirs = item and item.kind == "request" and item.home == thread.ref and not item.waiting
    new = state.unheard(comments, since)
    for comment, said in from_operators(services.forge, base.config, new, bool(item and not is_theirs)):
        draft.add(Heard(comment=comment.id))
        if comment.edited and base.config.operators:  # any writer can edit, and not all are operators
            draft.add(*_answered(thread, Reply(EDITED)))
            continue
        if not said.commands:
            draft.add(*_noted(state, thread, comment, said.prose))
        for command in said.commands:
            order = Order(services, base, thread, comments, comment, command, said.prose)
            reply = obey(order, state.item_at(thread.ref))
            draft.add(*_answered(thread, reply))
            draft.add(*_noted(state, thread, comment, reply.feedback))
        if item is None and state.item_at(thread.ref):  # queued just now: the rest is its conversation
            _read_thread(services, base, thread, comments, since, draft)
            return


def _answered(thread: Thread, reply: Reply) -> list[Event]:
    return [*reply.events, promise("comment", None, thread.ref, reply.text)]


def _noted(state: State, thread: Thread, comment: Comment, text: str) -> list[Event]:
    item = state.item_at(thread.ref)
    if not text or not item or item.closed == "done" or thread.confidential:
        return []
    note = Note(comment.author, shorten(printable(text), 8000), comment.path, comment.line)
    return [Noted(item=item.id, note=note)]
