"""One small breakage of one file."""

from msgspec import Struct

from loopbot.core.text import clipped

QUOTED_CHARACTERS = 60


class Mutant(Struct, frozen=True):
    path: str
    line: int
    change: str  # in words, for the reviewer
    start: int  # the characters that `text` replaces
    end: int
    text: str | None  # None takes the file away
    settles: range  # the lines of which there is no more to learn, if it survives
    is_a_rewrite: bool = False  # it puts old code in the place of new code

    def applied_to(self, source: str) -> str | None:
        return None if self.text is None else source[: self.start] + self.text + source[self.end :]


def quote(code: str) -> str:
    """As a short code span."""
    line = " ".join(part.strip() for part in code[: 20 * QUOTED_CHARACTERS].strip().split("\n"))
    line = clipped(line, QUOTED_CHARACTERS)
    return f"`` {line} ``" if "`" in line else f"`{line}`"
