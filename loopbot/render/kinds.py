"""What the proofs of `perf`, `test` and `deps` saw, a sentence at a time. What they missed is among the findings."""

from collections.abc import Callable, Iterator

from loopbot.core.evidence import Covered, Measured, Proof, Update
from loopbot.core.text import count, in_a_row, one_line, some_lines
from loopbot.render.mutants import as_a_bullet, with_its_place
from loopbot.render.text import details

MOST_LISTED = 30
_MISSED = "What fails no assertion of the new tests, though an old one may catch it"

Quote = Callable[[str], str]


def seen(proof: Proof, base: str, quote: Quote) -> Iterator[str]:
    for measured in proof.measures:
        if not measured.shortfall:
            yield _timed(measured, base, quote)
    if proof.covered and proof.covered.gained:
        yield _caught(proof.covered, base, quote)
    if proof.update:
        yield _updated(proof.update, quote)


def _timed(each: Measured, base: str, quote: Quote) -> str:
    bounds = f"between {each.low:.2f} and {each.high:.2f} over {each.pairs} pairs of runs; {each.faster:g} was asked for"
    printed = {
        0: "It prints nothing, so only the tests say that it still does the work.",
        1: "It prints the same, and that never varies, so a stored answer would pass too.",
    }.get(each.outputs, "It prints the same, on a new input each time.")
    return f"{quote(one_line(each.command, 80))} is {each.ratio:.2f} times as quick as on {base} ({bounds}). {printed}"


def _caught(covered: Covered, base: str, quote: Quote) -> str:
    numbers = {
        "were caught before": covered.caught_before,
        "fail no assertion of the new tests": len(covered.missed),
        "were not tried": covered.not_tried,
    }
    others = ", ".join(f"{number:,} {what}" for what, number in numbers.items() if number)
    gained = f"{count(len(covered.gained), 'mutant')} of {in_a_row(covered.paths, 3, quote)}"
    return f"The new tests catch {gained} that those of {base} miss.{f' Of the others, {others}.' if others else ''}"


def _updated(update: Update, quote: Quote) -> str:
    versions = f"Installed: {in_a_row(update.versions, 5, quote)}. " if update.versions else ""
    new = f"the new {'versions' if update.versions else 'manifests'}"
    if update.broke:
        total = f" In all, {update.count:,} went from red to green." if update.count > 1 else ""
        return (
            f"{versions}With {new} and the old code, {quote(update.broke[0])} fails. It passes here.{total}"
        )
    loaded = {
        True: "A test loads what has changed in the install.",
        False: "No test loads what has changed in the install, so the tests say nothing of the update.",
        None: "Whether a test loads an updated dependency is not known.",
    }
    return f"{versions}No mend is proved of anything that {new} break. {loaded[update.is_loaded]}"


def missed(proof: Proof) -> list[str]:
    """For a terminal."""
    lines = [f"  {with_its_place(each)}" for each in proof.covered.missed] if proof.covered else []
    return ["", f"{_MISSED}:", some_lines(lines, MOST_LISTED)] if lines else []


def folded(proof: Proof) -> list[str]:
    covered = proof.covered or Covered([])
    lists = {"What only the new tests catch": covered.gained, _MISSED: covered.missed}
    return [
        details(title, some_lines([*map(as_a_bullet, each)], MOST_LISTED))
        for title, each in lists.items()
        if each
    ]
