"""Answering a round of feedback where it was given: each inline note in its own thread, and the rest at the top."""

from collections.abc import Callable

from msgspec.structs import replace

from loopbot.core.contract import Finish
from loopbot.core.events import Intent
from loopbot.core.events.item import Item
from loopbot.core.text import count
from loopbot.loop import transitions
from loopbot.review.criteria import criteria_of, of_feedback


def answers(item: Item, words: Finish, worded: Callable[[Finish], str], more: str = "") -> list[Intent]:
    """`more` is what the harness has to add, at the top."""
    last_of_each = {note.discussion: note.comment for note in item.due}
    if waiting := len(item.unread) - len(item.due):
        more = _joined(more, f"The next round takes up the {count(waiting, 'later comment')}.")
    if more or not last_of_each:
        last_of_each[""] = ""
    told = []
    for discussion, comment in last_of_each.items():
        own = _replies_in(discussion, item, words)
        if discussion:
            text = worded(Finish("", "", reply=own) if own else words)
        else:
            text = f"{worded(replace(words, reply=_joined(words.reply, own)))}\n\n{more}".strip()
        told.append(replace(transitions.tell(item, text), answers=comment))
    return told


def _replies_in(discussion: str, item: Item, words: Finish) -> str:
    asked = {of_feedback(note) for note in item.due if note.discussion == discussion}
    numbered = enumerate(criteria_of(item, item.notes_due), 1)
    return _joined(*(words.replies.get(str(number), "") for number, each in numbered if each.text in asked))


def _joined(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, map(str.strip, paragraphs)))
