"""An evaluation, for the roles and the ledger as text, and for the reviewer as Markdown."""

from collections.abc import Sequence

from loopbot.core.contract import Contract
from loopbot.core.text import as_written, count
from loopbot.core.verdict import Assessed, Check, Raised, Same
from loopbot.render.text import block, code, details, indented, inline, literal, mention

MOST_CRITERION_CHARACTERS = 2000
MOST_FINDINGS = 20


def tally(criteria: Sequence[Assessed]) -> str:
    checked = sum(each.is_checked for each in criteria)
    numbers = {
        "checked by a command": checked,
        "on the model's word": sum(each.passed for each in criteria) - checked,
        "untested": sum(each.untested for each in criteria),
        "superseded": sum(bool(each.superseded_by) for each in criteria),
        "failed": sum(each.vetoes for each in criteria),
    }
    parts = [f"{number} {what}" for what, number in numbers.items() if number]
    idle = sum(bool(each.passed and (each.check or each.same) and not each.is_checked) for each in criteria)
    note = "" if not idle else " (a check proves nothing)" if idle == 1 else f" ({idle} checks prove nothing)"
    rewritten = sum(bool(not each.vetoes and each.replaced) for each in criteria)
    note += f"; {count(rewritten, 'check')} failed and then had to be rewritten" if rewritten else ""
    return ", ".join(parts) + note


def _ran(check: Check, base: str) -> str:
    """To follow "its check"."""
    if not check.is_decisive:
        return f"{check.on_change}, so it proves nothing"
    if check.on_base == check.on_change:
        return f"{check.on_change} here and on {base}"
    return f"{check.on_base} on {base}, and {check.on_change} here"


def _reach(commands: Sequence[Same]) -> str:
    verb, what = (
        ("need", "a changed file") if any(each.only_loads for each in commands) else ("run", "changed lines")
    )
    return f"{verb}{'s' * (len(commands) == 1)} {what}"


def likeness(same: Same) -> str:
    """To follow "its `same`"."""
    if same.result == "is the same":
        return f"{_reach([same])}, and prints the same {count(same.lines, 'line')} on both trees"
    told = f"{same.result}: {same.detail.rstrip('.')}" if same.detail else same.result
    return told if same.is_decisive else f"proves nothing, as it {told}"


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
    text = _with_check(f"{label} {each.criterion} ({grounds})", each.check)
    return f"{text}\nIts `same` {likeness(each.same)}:\n$ {each.same.command}" if each.same else text


def _label(each: Assessed) -> str:
    return (
        "SUPERSEDED"
        if each.superseded_by
        else "UNTESTED"
        if each.untested
        else "PASS"
        if each.passed
        else "FAIL"
    )


def _place(each: Raised) -> str:
    return f"{as_written(each.path, 300)}:{each.line}".removesuffix(":0") if each.path else ""


def _finding_text(each: Raised) -> str:
    kind = "regression, proven" if each.is_proven else "finding"
    where = f" at {_place(each)}" if each.path else ""
    return _with_check(
        f"The evaluator has a {'blocking ' * each.blocking}{kind}{where}: {each.text}", each.check
    )


def veto(criteria: Sequence[Assessed], raised: Sequence[Raised]) -> str:
    failed = [_criterion_text("The evaluator failed:", each) for each in criteria if each.vetoes]
    return "\n\n".join([*failed, *(_finding_text(each) for each in raised if each.blocking)])


def as_text(criteria: Sequence[Assessed], raised: Sequence[Raised], numbered: bool = True) -> str:
    lines = []
    for number, each in enumerate(criteria, 1):
        label = _label(each)
        lines.append(_criterion_text(f"{number}. {label}:" if numbered else f"{label}:", each))
    return "\n".join([*lines, *map(_finding_text, raised)])


def for_a_terminal(criteria: Sequence[Assessed], raised: Sequence[Raised]) -> str:
    """A criterion that passed takes one line."""
    lines = [
        _criterion_text(f"{_label(each)}:", each)
        if not each.passed
        else f"{'CHECKED' if each.is_checked else 'SAID'}: {as_written(each.criterion, 300)}"
        for each in criteria
    ]
    return "\n\n".join(filter(None, ["\n".join(lines), *map(_finding_text, _shown(raised))]))


def _shown(raised: Sequence[Raised]) -> list[Raised]:
    return sorted(raised, key=lambda each: (not each.blocking, not each.is_proven))[:MOST_FINDINGS]


def finding(each: Raised, base: str) -> str:
    label = "Proven regression" if each.is_proven else "Not proven"
    return (
        f"**{label}.** {_standing(each, code(base))} The model says: {literal(each.text, 1000) or 'nothing.'}"
    )


def findings(raised: Sequence[Raised], base: str, when: str) -> str:
    """The model's words, each after the harness's. Those that block come first, and then the proven."""
    lines = [
        f"- {finding(each, base)}{f' ({code(_place(each))})' if each.path else ''}" for each in _shown(raised)
    ]
    if rest := len(raised) - len(lines):
        lines.append(f"- And {rest} more, not shown.")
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


def untested(criteria: Sequence[Assessed]) -> str:
    lines = [
        f"- {literal(each.criterion, MOST_CRITERION_CHARACTERS)}  \n  The model says: {inline(each.evidence, 400)}"
        for each in criteria
        if each.untested
    ]
    return "#### What nobody has tested\n\n" + "\n".join(lines) if lines else ""


def failed(criteria: Sequence[Assessed], base: str) -> str:
    listed = _listed([each for each in criteria if each.vetoes], base, with_commands=True)
    return listed and f"#### Claims that do not hold\n\n{listed}"


def criteria_met(criteria: Sequence[Assessed], base: str, with_commands: bool = True) -> str:
    return _listed([each for each in criteria if each.passed], base, with_commands)


def _listed(criteria: Sequence[Assessed], base: str, with_commands: bool) -> str:
    lines = []
    for number, each in enumerate(criteria, 1):
        how = f"Its check {_ran(each.check, code(base))}. " if each.check else ""
        how += f"Its comparison {literal(likeness(each.same), 700)}. " if each.same else ""
        label = "**Checked.**" if each.is_checked or each.is_refuted else "**On the model's word.**"
        said = inline(each.evidence, 400)
        evidence = f"The model says: {said}" if each.evidence.strip() else "No evidence."
        commands = [block(run.command, 1500) for run in (each.check, each.same) if run]
        if each.replaced:
            commands.append(f"It replaced this one, which fails here:\n{block(each.replaced, 1500)}")
        below = "\n".join([f"{label} {how}{evidence}", *(commands if with_commands else ())])
        lines.append(
            f"{number}. {literal(each.criterion, MOST_CRITERION_CHARACTERS)}  \n{indented(below, len(f'{number}. '))}"
        )
    return "\n".join(lines)


def compared(criteria: Sequence[Assessed], base: str, contract: Contract | None) -> str:
    """What `same` has shown, in a sentence. Of a refactoring it is also said if that is nothing."""
    same = [each.same for each in criteria if each.same and each.is_the_same]
    if not same:
        is_owed = criteria and contract and contract.kind == "refactor"
        return (
            f"Beyond the tests, no command has shown that it behaves as {code(base)} does." if is_owed else ""
        )
    lines = count(sum(each.lines for each in same), "line")
    return f"It prints the same as {code(base)}: {lines}, from {count(len(same), 'command')} that {_reach(same)}."
