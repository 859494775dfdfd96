"""What the mutants showed: for a terminal, as Markdown and as annotations."""

from itertools import groupby

from loopbot.core.evidence import Mutants, Survivor
from loopbot.core.text import as_written, count, printable
from loopbot.render.text import code, literal

MOST_IN_A_FILE = 7
MOST_SHOWN = 30


def in_words(survivor: Survivor) -> str:
    doubt = " (unconfirmed: only the change's own tests were run)" if survivor.unconfirmed else ""
    return as_written(survivor.change, 300) + doubt


def tally(mutants: Mutants | None) -> str:
    """Empty if there was nothing to mutate."""
    if not mutants:
        return ""
    numbers = {
        "caught": mutants.caught,
        "survived": len(mutants.survived),
        "did not build or failed no named test": mutants.not_built,
        "not tried in the time": mutants.not_tried,
    }
    return ", ".join(f"{number:,} {what}" for what, number in numbers.items() if number)


def _shown(mutants: Mutants | None) -> tuple[list[Survivor], str]:
    """The survivors to list, and words for the rest."""
    survived = mutants.survived if mutants else []
    by_file = groupby(survived, key=lambda survivor: survivor.path)
    shown = [each for _, group in by_file for each in list(group)[:MOST_IN_A_FILE]][:MOST_SHOWN]
    rest = len(survived) - len(shown)
    return shown, f"{count(rest, 'more survivor')}: `--json` lists all." if rest else ""


def as_text(mutants: Mutants | None) -> list[str]:
    shown, rest = _shown(mutants)
    lines = [f"{as_written(each.path, 300)}:{each.line}  {in_words(each)}" for each in shown] + [rest]
    if not shown:
        return []
    return ["", "No test holds these lines. The tests still pass:", *(f"  {line}" for line in lines if line)]


def as_markdown(mutants: Mutants | None) -> str:
    shown, rest = _shown(mutants)
    lines = [f"- {code(f'{each.path}:{each.line}')} {literal(in_words(each))}" for each in shown]
    parts = ["#### Lines that no test holds", "The tests still pass:", "\n".join(lines), rest]
    return "\n\n".join(filter(None, parts)) if shown else ""


def as_annotations(mutants: Mutants | None) -> list[str]:
    """GitHub Actions' workflow commands."""
    shown, rest = _shown(mutants)
    warnings = [
        f"::warning file={_escaped(each.path, ':,')},line={each.line},title=No test holds this line"
        f"::{_escaped(f'The tests still pass {in_words(each)}')}"
        for each in shown
    ]
    return [*warnings, f"::notice::{rest}"] if rest else warnings


def _escaped(text: str, also: str = "") -> str:
    return "".join(f"%{ord(each):02X}" if each in f"%\n{also}" else each for each in printable(text))
