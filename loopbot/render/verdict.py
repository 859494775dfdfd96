"""An evaluation, for the roles and the ledger as text, and for the reviewer as Markdown."""

from collections.abc import Sequence

from loopbot.core.text import as_written, count
from loopbot.core.verdict import Assessed, Check, Raised
from loopbot.render.text import block, code, details, indented, inline, literal, mention

MOST_CRITERION_CHARACTERS = 2000
MOST_FINDINGS = 20


def tally(criteria: Sequence[Assessed]) -> str:
    checked = sum(each.is_checked for each in criteria)
    numbers = {
        "checked by a command": checked,
        "on the model's word": sum(each.passed for each in criteria) - checked,
        "superseded": sum(bool(each.superseded_by) for each in criteria),
        "failed": sum(each.vetoes for each in criteria),
    }
    parts = [f"{number} {what}" for what, number in numbers.items() if number]
    idle = sum(bool(each.passed and each.check and not each.is_checked) for each in criteria)
    note = "" if not idle else " (a check proves nothing)" if idle == 1 else f" ({idle} checks prove nothing)"
    rewritten = sum(bool(each.passed and each.replaced) for each in criteria)
    note += f"; {count(rewritten, 'check')} failed and then had to be rewritten" if rewritten else ""
    return ", ".join(parts) + note


def _ran(check: Check, base: str) -> str:
    """To follow "its check"."""
    if not check.is_decisive:
        return f"{check.on_change}, so it proves nothing"
    if check.on_base == check.on_change:
        return f"{check.on_change} here and on {base}"
    return f"{check.on_base} on {base}, and {check.on_change} here"


def _standing(finding: Raised, base: str) -> str:
    check = finding.check
    if not check:
        return "It has no check."
    is_idle = check.is_decisive and not finding.is_proven
    return f"Its check {_ran(check, base)}{', so it proves nothing' if is_idle else ''}."


def _with_check(line: str, check: Check | None) -> str:
    if not check:
        return line
    return f"{line}\nIts check {_ran(check, 'the base')}:\n$ {check.command}\n{check.output}".rstrip()


def _criterion_text(label: str, each: Assessed) -> str:
    grounds = as_written(each.superseded_by or each.evidence, 2000)
    return _with_check(f"{label} {each.criterion} ({grounds})", each.check)


def _finding_text(each: Raised) -> str:
    kind = "regression, proven" if each.is_proven else "finding"
    return _with_check(f"The evaluator has a {'blocking ' * each.blocking}{kind}: {each.text}", each.check)


def veto(criteria: Sequence[Assessed], raised: Sequence[Raised]) -> str:
    failed = [_criterion_text("The evaluator failed:", each) for each in criteria if each.vetoes]
    return "\n\n".join([*failed, *(_finding_text(each) for each in raised if each.blocking)])


def as_text(criteria: Sequence[Assessed], raised: Sequence[Raised], numbered: bool = True) -> str:
    lines = []
    for number, each in enumerate(criteria, 1):
        label = "SUPERSEDED" if each.superseded_by else "PASS" if each.passed else "FAIL"
        lines.append(_criterion_text(f"{number}. {label}:" if numbered else f"{label}:", each))
    return "\n".join([*lines, *map(_finding_text, raised)])


def _shown(raised: Sequence[Raised]) -> list[Raised]:
    return sorted(raised, key=lambda each: not each.is_proven)[:MOST_FINDINGS]


def findings(raised: Sequence[Raised], base: str, when: str) -> str:
    """The model's words, each after the harness's. Proven ones come first."""
    lines = []
    for each in _shown(raised):
        label = "Proven regression" if each.is_proven else "Not proven"
        words = literal(each.text, 1000) or "nothing."
        lines.append(f"- **{label}.** {_standing(each, code(base))} The model says: {words}")
    if rest := len(raised) - len(lines):
        lines.append(f"- And {rest} more, in `evaluation.md` on the ledger.")
    return f"#### What else behaves differently{when}\n\n" + "\n".join(lines) if lines else ""


def checks_of_findings(raised: Sequence[Raised]) -> str:
    ordered = enumerate(_shown(raised), 1)
    parts = [
        f"Finding {number}:\n\n{block(each.check.command, 2000)}"
        + (f"\n\nHere it prints:\n\n{block(each.check.output, 800)}" if each.check.output.strip() else "")
        for number, each in ordered
        if each.check
    ]
    return details("The findings' checks", "\n\n".join(parts)) if parts else ""


def superseded(criteria: Sequence[Assessed]) -> str:
    return "\n".join(
        f"- **Superseded:** {literal(each.criterion, MOST_CRITERION_CHARACTERS)}  \n"
        f"  {mention(each.operator)} said: “{literal(each.superseded_by, 1200)}”"
        for each in criteria
        if each.superseded_by
    )


def criteria_met(criteria: Sequence[Assessed], base: str, with_commands: bool = True) -> str:
    lines = []
    for number, each in enumerate((each for each in criteria if not each.superseded_by), 1):
        how = f"Its check {_ran(each.check, code(base))}. " if each.check else ""
        label = "**Checked.**" if each.is_checked else "**On the model's word.**"
        said = inline(each.evidence, 400)
        evidence = f"The model says: {said}" if each.evidence.strip() else "No evidence."
        command = block(each.check.command, 1500) if each.check and with_commands else ""
        if each.replaced and with_commands:
            command += f"\nIt replaced this one, which fails here:\n{block(each.replaced, 1500)}"
        below = indented(f"{label} {how}{evidence}\n{command}".rstrip(), len(f"{number}. "))
        lines.append(f"{number}. {literal(each.criterion, MOST_CRITERION_CHARACTERS)}  \n{below}")
    return "\n".join(lines)
