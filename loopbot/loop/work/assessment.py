"""What a verdict comes to, given its checks and what stood before it. Pure: code computes the result, not the model."""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from loopbot.core.events import Note
from loopbot.core.verdict import Assessed, Assessment, Check, Concern, Raised, Ruling, Verdict
from loopbot.loop.vouching import own_words
from loopbot.loop.work.criteria import Criterion, of_feedback

NOT_SAID = "No operator said the words in `superseded_by`."
LEFT_OUT = "The evaluator left this out."
AROUND_A_QUOTE = 200  # characters

Checks = Mapping[str, Check]  # by command


def with_earlier_checks(verdict: Verdict, criteria: Sequence[Criterion], earlier: Assessment) -> Verdict:
    """A check can be replaced, but not dropped."""
    of_criterion = {each.criterion: each.check.command for each in earlier.criteria if each.check}
    by_number = {number: of_criterion.get(each.text, "") for number, each in enumerate(criteria, 1)}
    of_finding = {each.text: each.check.command for each in earlier.raised if each.check}
    return replace(
        verdict,
        criteria=[replace(r, check=r.check.strip() or by_number.get(r.number, "")) for r in verdict.criteria],
        findings=[replace(f, check=f.check.strip() or of_finding.get(f.text, "")) for f in verdict.findings],
    )


def commands_of(verdict: Verdict, criteria: Sequence[Criterion], earlier: Assessment) -> list[str]:
    """The checks to run, those that can stop the change first."""
    standing = [each.check.command for each in earlier.raised if each.check and each.stands]
    rulings = [each.check for each in verdict.criteria if 0 < each.number <= len(criteria)]
    checks = [each.check for each in earlier.criteria if each.check]
    vetoed = [check.command for check in checks if check.on_change == "fails"]
    return list(filter(None, [*standing, *rulings, *(each.check for each in verdict.findings), *vetoed]))


def assess(
    criteria: Sequence[Criterion], verdict: Verdict, checks: Checks, notes: list[Note], earlier: Assessment
) -> Assessment:
    """A criterion that was left out, or failed even once, has failed."""
    before, assessed = {each.criterion: each for each in earlier.criteria}, []
    for number, criterion in enumerate(criteria, 1):
        rulings = [ruling for ruling in verdict.criteria if ruling.number == number]
        rulings = rulings or [Ruling(number, False, LEFT_OUT)]
        readings = [_read(criterion, ruling, checks.get(ruling.check), notes) for ruling in rulings]
        worst = min(readings, key=lambda each: (not each.vetoes, each.passed))
        assessed.append(_in_the_light_of(before.get(criterion.text), worst, checks))
    return Assessment(assessed, _raised(verdict.findings, earlier.raised, checks))


def _read(criterion: Criterion, ruling: Ruling, check: Check | None, notes: Sequence[Note]) -> Assessed:
    text, is_feedback = criterion.text, criterion.is_feedback
    if not ruling.superseded_by.strip():
        passed = ruling.passed and not (check and check.on_change == "fails")
        return Assessed(text, passed, ruling.evidence, check, is_feedback=is_feedback)
    for note in reversed(notes):
        if of_feedback(note) != text and (said := _in_context(own_words(note), ruling.superseded_by)):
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
    is_unexamined = now.evidence == LEFT_OUT or (now.passed and not now.is_checked)
    if before.superseded_by and is_unexamined:  # only a command can show that it holds again
        return before
    old = checks.get(before.check.command) if before.check else None
    if now.passed and old and old.on_change == "fails":
        return replace(now, replaced=old.command)
    return replace(now, replaced=before.replaced) if now.check and now.check == before.check else now


def _raised(findings: Sequence[Concern], earlier: Sequence[Raised], checks: Checks) -> list[Raised]:
    """A proven regression stands until its check passes, whether or not this verdict repeats it."""
    raised = [Raised(f.text, f.blocking, checks.get(f.check)) for f in findings if f.text.strip() or f.check]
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
