"""A run's own errors as lines of `doctor`, so that both give the same remedy."""

from collections.abc import Iterator

from loopbot.core.errors import LoopbotError
from loopbot.core.threads import Diagnosis


def from_error(name: str, error: LoopbotError) -> Diagnosis:
    remedy = error.remedy or "Mend that, and run `loopbot doctor` again."
    return Diagnosis(name, "failed", error.reason.removesuffix("."), remedy)


def guarded(name: str, check: Iterator[Diagnosis]) -> Iterator[Diagnosis]:
    """An error ends this check only."""
    try:
        yield from check
    except LoopbotError as error:
        yield from_error(name, error)
