"""A run's own errors as lines of `doctor`, so that both give the same remedy."""

import re
from collections.abc import Iterator

from loopbot.core.errors import LoopbotError
from loopbot.core.threads import Diagnosis


def from_error(name: str, error: LoopbotError) -> Diagnosis:
    """An error says what went wrong, and then what to do."""
    detail, *remedy = re.split(r"(?<=[.?]) (?=[A-Z`])|: (?=set )", str(error), maxsplit=1)
    advice = remedy[0] if remedy else "Mend that, and run `loopbot doctor` again."
    return Diagnosis(name, "failed", detail.removesuffix("."), advice[0].upper() + advice[1:])


def guarded(name: str, check: Iterator[Diagnosis]) -> Iterator[Diagnosis]:
    """An error ends this check only."""
    try:
        yield from check
    except LoopbotError as error:
        yield from_error(name, error)
