"""The changed lines that no test holds: for a terminal, as Markdown and as annotations."""

from collections.abc import Sequence
from itertools import groupby

from loopbot.core.evidence import Line, Mutants, Proof, Survivor
from loopbot.core.text import as_written, count, in_a_row, printable, some_lines
from loopbot.render.text import code, details, literal

MOST_IN_A_FILE = 7
MOST_SHOWN = 30
MOST_NUMBERED = 100


def in_words(survivor: Survivor) -> str:
    doubt = " (unconfirmed: only some of the tests were run)" if survivor.unconfirmed else ""
    return as_written(survivor.change, 300) + doubt


def with_its_place(survivor: Survivor) -> str:
    return f"{as_written(survivor.path, 300)}:{survivor.line}  {in_words(survivor)}"


def as_a_bullet(survivor: Survivor) -> str:
    return f"- {code(f'{survivor.path}:{survivor.line}')} {literal(in_words(survivor))}"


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


def _stretches(lines: Sequence[Line]) -> list[tuple[str, int, int]]:
    """Each with its path, its first line and its last."""
    found: list[tuple[str, int, int]] = []
    for each in lines:
        is_next = found and found[-1][0] == each.path and found[-1][2] + 1 == each.line
        found.append((each.path, found.pop()[1] if is_next else each.line, each.line))
    return found


def not_run_by_file(lines: Sequence[Line]) -> dict[str, str]:
    """As in "3-5, 9"."""
    by_file = groupby(_stretches(lines), key=lambda each: each[0])
    spans = {path: [f"{a}-{b}" if a < b else str(a) for _, a, b in group] for path, group in by_file}
    return {path: in_a_row(each, MOST_SHOWN) for path, each in spans.items()}


def _shown(proof: Proof) -> tuple[list[Survivor], str]:
    """The survivors to list, and words for the rest."""
    survived = [each for each in proof.survivors if not each.equivalent]
    by_file = groupby(survived, key=lambda survivor: survivor.path)
    shown = [each for _, group in by_file for each in list(group)[:MOST_IN_A_FILE]][:MOST_SHOWN]
    rest = len(survived) - len(shown)
    return shown, f"{count(rest, 'more survivor')}: `--json` lists all." if rest else ""


def as_text(proof: Proof, numbered: bool) -> list[str]:
    """`numbered` is for the evaluator, who is to say which are equivalent."""
    unrun = [f"  {as_written(path, 300)}: {lines}" for path, lines in not_run_by_file(proof.not_run).items()]
    survivors = [f"  {line}" for line in (_numbered(proof) if numbered else _for_a_person(proof)) if line]
    lines = ["", "No test runs these lines:", some_lines(unrun, MOST_SHOWN)] if unrun else []
    return lines + (["", "No test holds these lines. The tests still pass:", *survivors] if survivors else [])


def _numbered(proof: Proof) -> list[str]:
    return [
        f"{number}. {with_its_place(each)}" for number, each in enumerate(proof.survivors[:MOST_NUMBERED], 1)
    ]


def _for_a_person(proof: Proof) -> list[str]:
    shown, rest = _shown(proof)
    folded = sum(each.equivalent for each in proof.survivors)
    return [*map(with_its_place, shown), rest, f"{_folded(folded)}: `--json` lists all." if folded else ""]


def _folded(number: int) -> str:
    return f"{count(number, 'survivor')} that the model calls equivalent"


def as_markdown(proof: Proof) -> str:
    shown, rest = _shown(proof)
    unrun = [f"- {code(path)}: {lines}" for path, lines in not_run_by_file(proof.not_run).items()]
    parts = ["#### Lines that no test runs", some_lines(unrun, MOST_SHOWN)] if unrun else []
    if shown:
        parts += [
            "#### Lines that no test holds",
            "The tests still pass:",
            "\n".join(map(as_a_bullet, shown)),
            rest,
        ]
    if folded := [as_a_bullet(each) for each in proof.survivors if each.equivalent]:
        parts.append(details(_folded(len(folded)), some_lines(folded, MOST_SHOWN)))
    return "\n\n".join(filter(None, parts))


def remarks(proof: Proof) -> list[tuple[str, int, str]]:
    """Each with its path and its line."""
    unrun = [
        (path, first, f"No test runs {'this line' if first == last else f'lines {first} to {last}'}.")
        for path, first, last in _stretches(proof.not_run)[:MOST_SHOWN]
    ]
    return unrun + [
        (each.path, each.line, f"The tests still pass {in_words(each)}") for each in _shown(proof)[0]
    ]


def as_annotations(proof: Proof) -> list[str]:
    warnings = [
        annotation(path, line, "No test holds this line", words) for path, line, words in remarks(proof)
    ]
    return [*warnings, f"::notice::{rest}"] if (rest := _shown(proof)[1]) else warnings


def annotation(path: str, line: int, title: str, words: str) -> str:
    """A workflow command of GitHub Actions."""
    return f"::warning file={_escaped(path, ':,')},line={line},title={title}::{_escaped(words)}"


def _escaped(text: str, also: str = "") -> str:
    return "".join(f"%{ord(each):02X}" if each in f"%\n{also}" else each for each in printable(text))
