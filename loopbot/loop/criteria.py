"""The criteria that a change is held to, and what a verdict and its checks make of them. Pure."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct

from loopbot.core.events import Note
from loopbot.core.item import Item
from loopbot.core.text import as_written
from loopbot.core.verdict import Assessed, Check, Ruling, Verdict
from loopbot.loop.vouching import MOST_NOTES, own_words

NOT_SAID = "No operator said the words in `superseded_by`."
_MAY_CHANGE = "The task itself requires changing what {} expects."


class Criterion(Struct, frozen=True):
    text: str
    is_feedback: bool = False


def criteria_of(item: Item, notes_read: int, changed_expectations: Sequence[str] = ()) -> list[Criterion]:
    """The contract's own, then one for each piece of feedback since it was agreed."""
    assert item.contract
    earlier = [each.criterion for each in item.delivery.judged if each.is_feedback] if item.delivery else []
    new = [_of_feedback(note) for note in item.notes[item.notes_read : notes_read] if note.text.strip()]
    return [
        *map(Criterion, item.contract.criteria),
        *(Criterion(text, is_feedback=True) for text in list(dict.fromkeys(earlier + new))[-MOST_NOTES:]),
        *(Criterion(_MAY_CHANGE.format(test)) for test in changed_expectations),
    ]


def _of_feedback(note: Note) -> str:
    place = f" on {note.path}:{note.line}" if note.path else ""
    words = own_words(note).strip() or note.text
    return f"Feedback from {note.author}{place} is acted on or answered: {as_written(words, 600)}"


def assess(
    criteria: Sequence[Criterion], verdict: Verdict, checks: Mapping[str, Check], notes: Sequence[Note]
) -> list[Assessed]:
    """Code computes the verdict: a criterion that was left out, or failed even once, has failed."""
    assessed = []
    for number, criterion in enumerate(criteria, 1):
        rulings = [ruling for ruling in verdict.criteria if ruling.number == number]
        rulings = rulings or [Ruling(number, False, "The evaluator left this out.")]
        readings = [_read(criterion, ruling, checks.get(ruling.check), notes) for ruling in rulings]
        assessed.append(min(readings, key=lambda each: (not each.vetoes, each.passed)))
    return assessed


def _read(criterion: Criterion, ruling: Ruling, check: Check | None, notes: Sequence[Note]) -> Assessed:
    text, is_feedback = criterion.text, criterion.is_feedback
    if quote := ruling.superseded_by.strip():
        others = [note for note in notes if _of_feedback(note) != text]  # no feedback overrules itself
        if note := next((note for note in reversed(others) if _says(note, quote)), None):
            return Assessed(text, False, ruling.evidence, None, quote, note.author, is_feedback)
        return Assessed(text, False, NOT_SAID, is_feedback=is_feedback)
    passed = ruling.passed and not (check and check.on_change == "fails")
    return Assessed(text, passed, ruling.evidence, check, is_feedback=is_feedback)


def _says(note: Note, quote: str) -> bool:
    """Word for word, whatever the punctuation. One word of a longer comment says too little."""
    said, quoted = (re.findall(r"\w+", text.casefold()) for text in (own_words(note), quote))
    is_enough = len(quoted) > 1 or (bool(quoted) and quoted == said)
    return is_enough and f" {' '.join(quoted)} " in f" {' '.join(said)} "
