"""Whether two titles say the same. Where that would be a guess, they do not."""

import glob
import re
import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher
from fnmatch import fnmatchcase

from loopbot.core.tokens import redact

_FILLERS = {"a", "an", "the", "teh", "hte", "please"}
_WORD = re.compile(r"\w+|[<>=+#%$]|!(?==)|-(?=\d)")  # these signs may be the whole point: C++, >=, -1
# A task's number tells its place, and spec-kit's marks how it is scheduled.
_NUMBER = re.compile(r"\A\W*([Tt]\d+[a-z]?(?:\.\d+)*\b|\d+(?:\.\d+)+[a-z]?(?=\W+[A-Z])|\d+[.)](?= ))")
_SCHEDULING = re.compile(r"(?i)\[(?:p|us\d+)\]")
_EXAMPLE = re.compile(r"""`[^`]*`|"[^"]*"|(?<!\w)'[^']*'(?!\w)""")
_END_OF_A_TITLE = re.compile(r"\. | — |(?<=\S)\*\*")
_LEAST_LIKENESS = 0.7


def words_of(title: str) -> tuple[str, ...]:
    text = unicodedata.normalize("NFC", _NUMBER.sub("", _SCHEDULING.sub("", title))).casefold()
    words = _WORD.findall(re.sub("['’]", "", text))
    meant = [word for word in words[:-1] if word not in _FILLERS] + words[-1:]  # "Plan A" ends in a name
    return tuple(meant) or (title,)


def number_of(title: str) -> str:
    return found[1] if (found := _NUMBER.match(title)) else ""


def not_among(criteria: Sequence[str], known: Sequence[str]) -> list[str]:
    """What a criterion quotes is an example, and must be the same to the letter."""

    def is_the_same(one: str, other: str) -> bool:
        one, other = (re.sub(r"^\[.\] ", "", each) for each in (one, other))
        return says_the_same(one, other) and (
            "***" in one or _EXAMPLE.findall(one) == _EXAMPLE.findall(other)
        )

    return [each for each in criteria if not any(is_the_same(one, each) for one in known)]


def says_the_same(one: str, other: str) -> bool:
    """But for letter case, punctuation, articles, numbering and slips of the finger. In `one`, secrets may be masked."""
    if one == other or ("***" in one and fnmatchcase(other, "*".join(map(glob.escape, one.split("***"))))):
        return True
    first, second = words_of(redact(one)), words_of(redact(other))
    is_word_for_word = len(first) == len(second) and all(map(_is_the_same_word, first, second))
    return is_word_for_word or spelling_of(first) == spelling_of(second)


def spelling_of(words: Sequence[str]) -> str:
    """The same for "e-mail" and "email", but not for "1.2" and "12"."""
    return "".join(word if word.isalpha() else f" {word} " for word in words)


def _is_the_same_word(one: str, other: str) -> bool:
    """A first or last letter often makes another word, and so does any in a short one: get and set, cart and chart."""
    if one == other:
        return True
    short, long = sorted((one, other), key=len)
    if len(short) < 3 or one[0] != other[0] or not (one + other).isascii() or not (one + other).isalpha():
        return False
    at = next((at for at, letter in enumerate(short) if letter != long[at]), None)
    if at is None:
        return long == short + short[-1]
    if len(short) < len(long):
        return short[at:] == long[at + 1 :] and (len(long) > 5 or long[at] == long[at - 1])
    is_a_swap = short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
    return is_a_swap or (len(short) > 5 and at < len(short) - 1 and short[at + 1 :] == long[at + 1 :])


def is_title_of(title: str, milestone: str) -> bool:
    """A format may put a number in front of a milestone, and take only its start for the title."""
    starts = [milestone[: cut.start()] for cut in _END_OF_A_TITLE.finditer(milestone, 1, 200)]
    words = words_of(title)
    return any(words[-len(own) :] == own for own in map(words_of, (milestone, *starts)))


def likeness(one: str, other: str) -> float:
    """From 0 to 1. It is 0 unless the one may well be a rewording of the other."""
    first, second = " ".join(words_of(one)), " ".join(words_of(other))
    if f" {first} " in f" {second} " or f" {second} " in f" {first} ":
        return 1
    matcher = SequenceMatcher(None, first, second)
    is_alike = matcher.quick_ratio() >= _LEAST_LIKENESS and matcher.ratio() >= _LEAST_LIKENESS
    return matcher.ratio() if is_alike else 0
