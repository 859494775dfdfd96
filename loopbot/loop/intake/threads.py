"""Reading threads: who asked for what, by the real permission of whoever did it."""

from msgspec.structs import replace

from loopbot.core.commands import MAX_CHARACTERS, MAX_COMMANDS, Said, read_comment
from loopbot.core.events import Event, Heard, Note, Noted
from loopbot.core.events.item import ROUND_CHARACTERS, Item
from loopbot.core.events.state import State
from loopbot.core.markers import marker_of
from loopbot.core.settings.config import Config
from loopbot.core.text import in_parts
from loopbot.core.threads import Comment, Thread
from loopbot.forge.protocol import Forge
from loopbot.ledger.ledger import Draft
from loopbot.loop.base import Base
from loopbot.loop.containment import contained
from loopbot.loop.facts import Facts
from loopbot.loop.intake.commands import ONLY_RECORDS, Order, Reply, is_operator, obey, queue_issue
from loopbot.loop.services import Services
from loopbot.loop.transitions import promise
from loopbot.render.comments import too_late

EDITED = "That comment has been edited, so it is not acted on. Please post it again."


def read_threads(services: Services, base: Base, facts: Facts, draft: Draft) -> list[Thread]:
    """Queue what was requested, and act on what was said. Returns the threads that are left for a later run."""
    left, since = [], facts.since
    for thread, comments in facts.threads:
        if draft.state.item_at(thread.ref) is None and _is_unrecorded(services.forge, draft.state, thread):
            left.append(thread)
        elif trouble := contained(services, _read_thread, services, base, thread, comments, since, draft):
            services.progress.say(f"Could not act on {thread.ref}: {trouble.why}")
            left.append(thread)
    return left


def from_operators(
    services: Services, config: Config, comments: list[Comment], takes_feedback: bool
) -> list[tuple[Comment, Said]]:
    """The comments in which an operator gives a command, or feedback where that is taken."""
    forge, found = services.forge, []
    for comment in comments:
        if marker_of(comment.body) and comment.author == forge.login():
            continue
        said = read_comment(services.as_prose(comment.body), takes_feedback)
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
    if state.item_at(thread.ref) is None and _is_requested(services.forge, base.config, thread):
        draft.add(*_answered(thread, None, queue_issue(services, base.config, thread)))
    item = state.item_at(thread.ref)
    # On a person's pull request, talk is among people, unless loopbot has asked them something.
    is_theirs = item and item.kind == "request" and item.home == thread.ref and not item.waiting
    new = state.unheard(thread.ref, comments, since)
    for comment, said in from_operators(services, base.config, new, item is not None and not is_theirs):
        heard = [Heard(comment=comment.id, thread=thread.ref)]
        if refusal := _refusal(base.config, comment, said):
            draft.add(*heard, *_answered(thread, comment, Reply(refusal)))
            continue
        words = [] if said.commands else [said.prose]
        if words and (why := _why_unseen(state.item_at(thread.ref))):
            draft.add(*_answered(thread, comment, Reply(why)))
        for command in said.commands:
            prose = said.prose if command is said.commands[-1] else ""
            order = Order(services, base, thread, comments, comment, command, prose)
            reply = obey(order, state.item_at(thread.ref))  # if this fails, the comment stays unheard
            draft.add(*heard, *_answered(thread, comment, reply))
            words, heard = [*words, reply.feedback], []
        draft.add(*heard, *_noted(state, thread, comment, "\n".join(filter(None, words))))
        if item is None and state.item_at(thread.ref):  # queued just now: the rest is its conversation
            _read_thread(services, base, thread, comments, since, draft)
            return


def _refusal(config: Config, comment: Comment, said: Said) -> str:
    if comment.edited and config.operators:  # any writer can edit, and not all are operators
        return EDITED
    if len(comment.body) > MAX_CHARACTERS:
        return f"That comment is over {MAX_CHARACTERS:,} characters, so it is not acted on. Post it in parts."
    if len(said.commands) > MAX_COMMANDS:
        return f"That comment has over {MAX_COMMANDS} commands, so none is acted on. Post them in parts."
    return ""


def _why_unseen(item: Item | None) -> str:
    """For feedback that no role will be given. Once is enough where people may only be talking."""
    if item and not item.takes_feedback:
        return ONLY_RECORDS
    return too_late(item) if item and item.closed and not item.unread else ""


def _answered(thread: Thread, comment: Comment | None, reply: Reply) -> list[Event]:
    answer = promise("comment", None, thread.ref, reply.text)
    return [*reply.events, replace(answer, answers=comment.id) if comment else answer]


def _noted(state: State, thread: Thread, comment: Comment, text: str) -> list[Event]:
    """A long text is several notes, so that it can take several rounds."""
    item = state.item_at(thread.ref)
    if not text or not item or not item.takes_feedback or thread.confidential:
        return []
    parts = in_parts(text, ROUND_CHARACTERS // 2)
    if len(parts) > 1:
        parts = [f"(part {number} of {len(parts)}) {part}" for number, part in enumerate(parts, 1)]
    note = Note(comment.author, "", comment.path, comment.line)
    if comment.discussion and thread.ref == item.thread:
        note = replace(note, comment=comment.id, discussion=comment.discussion)
    return [Noted(item=item.id, note=replace(note, text=part)) for part in parts]
