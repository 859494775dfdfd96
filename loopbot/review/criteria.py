"""The criteria that a change is held to. Pure."""

from collections.abc import Sequence

from msgspec import Struct

from loopbot.core.events import Note
from loopbot.core.events.item import Item
from loopbot.core.text import as_written

_MAY_CHANGE = "The task itself requires changing what {} expects."


class Criterion(Struct, frozen=True):
    text: str
    is_feedback: bool = False


def criteria_of(item: Item, notes_read: int, changed_expectations: Sequence[str] = ()) -> list[Criterion]:
    """The contract's own, then one for each piece of feedback since it was agreed."""
    assert item.contract
    earlier = [each.criterion for each in item.delivery.judged if each.is_feedback] if item.delivery else []
    new = [of_feedback(note) for note in item.notes[item.notes_read : notes_read] if note.text.strip()]
    return [
        *map(Criterion, item.contract.criteria),
        *(Criterion(text, is_feedback=True) for text in dict.fromkeys(earlier + new)),
        *(Criterion(_MAY_CHANGE.format(test)) for test in changed_expectations),
    ]


def of_feedback(note: Note) -> str:
    place = f" on {note.path}:{note.line}" if note.path else ""
    words = note.own_words.strip() or note.text
    rest = " (All of it counts, as the maintainers' words give it.)" if len(words) > 1800 else ""
    return f"Feedback from {note.author}{place} is acted on or answered: {as_written(words, 1800)}{rest}"
