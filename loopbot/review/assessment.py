"""What a verdict comes to, given its checks and what stood before it. Pure: code computes the result, not the model."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.events import Note
from loopbot.core.verdict import Assessed, Assessment, Check, Concern, Raised, Ruling, Same, Verdict
from loopbot.review.criteria import Criterion, of_feedback

NOT_SAID = "No operator said the words in `superseded_by`."
LEFT_OUT = "The evaluator left this out."
AROUND_A_QUOTE = 200  # characters

Checks = Mapping[str, Check]  # by command


class Runs(Struct, frozen=True):
    checks: Checks
    compared: Mapping[str, Same]  # by command


def with_earlier_checks(verdict: Verdict, criteria: Sequence[Criterion], earlier: Assessment) -> Verdict:
    """A check can be replaced, but not dropped."""
    before = {each.criterion: each for each in earlier.criteria}
    by_number = {number: before.get(each.text) for number, each in enumerate(criteria, 1)}
    of_finding = {each.text: each.check.command for each in earlier.raised if each.check}
    return replace(
        verdict,
        criteria=[_with_its_commands(ruling, by_number.get(ruling.number)) for ruling in verdict.criteria],
        findings=[replace(f, check=f.check.strip() or of_finding.get(f.text, "")) for f in verdict.findings],
    )


def _with_its_commands(ruling: Ruling, before: Assessed | None) -> Ruling:
    check = before.check.command if before and before.check else ""
    same = before.same.command if before and before.same and before.same.is_decisive else ""
    return replace(ruling, check=ruling.check.strip() or check, same=ruling.same.strip() or same)


def commands_of(verdict: Verdict, criteria: Sequence[Criterion], earlier: Assessment) -> list[str]:
    """The checks to run, those that can stop the change first."""
    standing = [each.check.command for each in earlier.raised if each.check and each.stands]
    rulings = [each.check for each in verdict.criteria if 0 < each.number <= len(criteria)]
    checks = [each.check for each in earlier.criteria if each.check]
    vetoed = [check.command for check in checks if check.on_change == "fails"]
    return list(filter(None, [*standing, *rulings, *(each.check for each in verdict.findings), *vetoed]))


def assess(
    criteria: Sequence[Criterion], verdict: Verdict, runs: Runs, notes: list[Note], earlier: Assessment
) -> Assessment:
    """A criterion that was left out, or failed even once, has failed."""
    before, assessed = {each.criterion: each for each in earlier.criteria}, []
    for number, criterion in enumerate(criteria, 1):
        rulings = [ruling for ruling in verdict.criteria if ruling.number == number]
        rulings = rulings or [Ruling(number, False, LEFT_OUT)]
        readings = [_read(criterion, ruling, runs, notes) for ruling in rulings]
        worst = min(readings, key=lambda each: (not each.vetoes, each.passed))
        assessed.append(_in_the_light_of(before.get(criterion.text), worst, runs.checks))
    return Assessment(assessed, _raised(verdict.findings, earlier.raised, runs.checks))


def _read(criterion: Criterion, ruling: Ruling, runs: Runs, notes: Sequence[Note]) -> Assessed:
    text, is_feedback = criterion.text, criterion.is_feedback
    if not ruling.superseded_by.strip():
        check, same = runs.checks.get(ruling.check), runs.compared.get(ruling.same)
        seen = Assessed(text, False, ruling.evidence, check, is_feedback=is_feedback, same=same)
        if seen.is_refuted or not (ruling.passed or ruling.untested):
            return replace(seen, path=ruling.path.removeprefix("./"), line=max(ruling.line, 0))
        return replace(seen, passed=not ruling.untested, untested=ruling.untested)
    for note in reversed(notes):
        if of_feedback(note) != text and (said := _in_context(note.own_words, ruling.superseded_by)):
            return Assessed(text, False, ruling.evidence, None, said, note.author, is_feedback)
    return Assessed(text, False, NOT_SAID, is_feedback=is_feedback)


def _in_context(said: str, quote: str) -> str:
    """The quote amid its comment, so that a "never" before it is shown too. One word is too little."""
    words = re.findall(r"\w+", quote)[:200]
    found = re.search(r"(?i)(?<!\w)" + r"\W+".join(words) + r"(?!\w)", said) if words else None
    if not found or (len(words) == 1 and len(re.findall(r"\w+", said)) > 1):
        return ""
    start, end = max(found.start() - AROUND_A_QUOTE, 0), found.end() + AROUND_A_QUOTE
    return ("…" if start else "") + said[start:end].strip() + ("…" if said[end:].strip() else "")


def _in_the_light_of(before: Assessed | None, now: Assessed, checks: Checks) -> Assessed:
    if before is None or now.superseded_by:
        return now
    is_unexamined = now.evidence == LEFT_OUT or now.untested or (now.passed and not now.is_checked)
    if before.superseded_by and is_unexamined:  # only a command can show that it holds again
        return before
    old = checks.get(before.check.command) if before.check else None
    if not now.vetoes and old and old.on_change == "fails":
        return replace(now, replaced=old.command)
    if (
        not now.vetoes
        and before.same
        and before.same.result == "differs"
        and not _compares_with(before.same, now)
    ):
        return replace(now, replaced=before.same.command)
    has_the_same_commands = (now.check or now.same) and (now.check, now.same) == (before.check, before.same)
    return replace(now, replaced=before.replaced) if has_the_same_commands else now


def _compares_with(same: Same, now: Assessed) -> bool:
    return bool(now.same and now.same.command == same.command)


def _raised(findings: Sequence[Concern], earlier: Sequence[Raised], checks: Checks) -> list[Raised]:
    """A proven regression stands until its check passes, whether or not this verdict repeats it."""
    said = [each for each in findings if each.text.strip() or each.check]
    raised = [
        Raised(f.text, f.blocking, checks.get(f.check), path=f.path.removeprefix("./"), line=max(f.line, 0))
        for f in said
    ]
    for old in earlier:
        check = checks.get(old.check.command) if old.check and old.stands else None
        if check and check.on_change != "passes":
            again = next((each for each in raised if each.check == check), old)
            rest = [each for each in raised if each is not again]
            others = [each for each in rest if each.text != old.text or each.blocking]
            raised = [*others, replace(again, check=check, was_proven=True)]
    return raised


def with_what_was_disputed(now: Assessment, vetoed: Assessment) -> Assessment:
    """When only words have changed since a veto, the reviewer still sees what it was about."""
    failed = [each for each in vetoed.criteria if each.vetoes and each.evidence not in (LEFT_OUT, NOT_SAID)]
    texts = [f"{it.evidence} (of the criterion “{it.criterion}”, which it then passed)" for it in failed]
    repeated = {each.text for each in now.raised}
    disputed = (*vetoed.raised, *map(Raised, texts))
    dropped = [replace(each, blocking=False) for each in disputed if each.text not in repeated]
    return replace(now, raised=[*now.raised, *dropped])


def doubts(verdict: Verdict, assessed: Assessment) -> dict[int, Assessed]:
    """By number, the criteria that the verdict lets through, where the harness could not bear that out."""
    claimed = {ruling.number for ruling in verdict.criteria if ruling.passed or ruling.untested}

    def is_in_doubt(number: int, each: Assessed) -> bool:
        has_failed = each.check and each.check.on_change not in ("passes", "was not run")
        is_unlike = each.same and each.same.result not in ("is the same", "was not run")
        return each.evidence == NOT_SAID or bool(number in claimed and (has_failed or is_unlike))

    return {number: each for number, each in enumerate(assessed.criteria, 1) if is_in_doubt(number, each)}
