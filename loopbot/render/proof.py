"""A proof, told three ways: for a terminal, as Markdown and as JSON."""

from collections.abc import Callable

import msgspec

from loopbot.core.events import Receipt
from loopbot.core.evidence import Proof, Ran, RedGreen, abridged
from loopbot.core.settings.hosts import ANY_HOST
from loopbot.core.text import count, in_a_row, one_line, shorten
from loopbot.render import kinds, mutants, views
from loopbot.render.text import block, cell, code, details, fit, inline

MOST_ROWS = 30
MOST_OUTPUT_LINES = 20

Row = tuple[str, list[str], str]  # the tier, what was checked, and the result


def sandbox_of(record: Proof | Receipt, quote: Callable[[str], str] = str) -> str:
    hosts = [host for host in record.hosts if host != ANY_HOST]
    return f"sandbox: {record.sandbox}" + (f"; reached {in_a_row(hosts, 20, quote)}" if hosts else "")


def _result(ran: Ran) -> str:
    outcome = "passed" if ran.tests is None else f"{ran.tests} passed"
    outcome += f", {ran.skipped} skipped" if ran.skipped else ""
    outcome += f", {ran.failing_already} failing already" if ran.failing_already else ""
    outcome += f", {ran.quarantined} in quarantine" if ran.quarantined else ""
    outcome = outcome if ran.ok else f"failed (exit {ran.exit})"
    return outcome + (" on a rerun (flaky)" if ran.flaky else "") + f", {ran.seconds:.1f} s"


def _remark(ran: Ran, proof: Proof) -> str:
    if proof.passed and not ran.ok:
        return "; the whole suite decides"
    return "; none lost since the base" if ran.tier == "V1" and ran.tests and _has_lost_none(proof) else ""


def _has_lost_none(proof: Proof) -> bool:
    judged = any(ran.on == "base" and ran.tests is not None for ran in proof.commands)
    rules = {finding.rule for finding in proof.findings}
    return judged and rules.isdisjoint({"old-tests", "changed-expectation", "removed-tests"})


def _rows(proof: Proof, base: str) -> list[Row]:
    has_run = any(ran.on == "change" for ran in proof.commands)
    guards_failed = not (proof.passed or has_run or any(each.rule == "setup" for each in proof.findings))
    rows: list[Row] = [("V0", [], "failed" if guards_failed else "passed")]
    for ran in sorted((ran for ran in proof.commands if ran.on == "change"), key=lambda ran: ran.tier):
        rows.append((ran.tier, [ran.label], _result(ran) + _remark(ran, proof)))
    if red := proof.red_green:
        others = _others(red, shown=3)
        more = f" (and {others:,} more)" if others else ""
        rows.append(("V2", red.tests[:3], f"{red.red} on {base}, passes here{more}"))
    rows += [("V2", [command], f"fails in a browser on {base}, passes here") for command in proof.page_checks]
    return rows


def _others(red: RedGreen, shown: int) -> int:
    return max(red.count, len(red.tests)) - len(red.tests[:shown])


def as_json(proof: Proof) -> dict[str, object]:
    fields = {name: value for name, value in msgspec.structs.asdict(proof).items() if name != "digest"}
    verdict = {"passed": proof.passed, "tier": proof.tier, "required": proof.required}
    return {**verdict, "pending": proof.pending, **fields}


def as_text(proof: Proof, numbered: bool = False) -> str:
    found = _rows(proof, "the base")
    rows = [(tier, one_line(", ".join(checks) or "guards", 70), result) for tier, checks, result in found]
    width = max(len(check) for _, check, _ in rows)
    lines = [f"{proof.headline} at {proof.head[:7]} (needs {proof.required}; {sandbox_of(proof)})", ""]
    lines += [f"  {tier}  {check:{width}}  {result}" for tier, check, result in rows]
    lines += [f"      {'mutants':{width}}  {tried}"] if (tried := mutants.tally(proof.mutants)) else []
    lines += [
        f"\n  {each}" for each in kinds.seen(proof, "the base", lambda text: f"`{one_line(text, 120)}`")
    ]
    lines += [f"\n  {each}" for each in views.page_checks(proof, "the base")]
    lines += ["", *views.as_text(proof.views)] if proof.views else []
    others = [finding for finding in abridged(proof.findings) if finding.effect != "fails"]
    if others:
        lines.append("")
    lines += [f"  {f.effect:5} {f.rule}: {f.path + ' ' if f.path else ''}{f.message}" for f in others]
    lines += [f"  step  {step}" for step in proof.human_checks]
    lines += [*mutants.as_text(proof, numbered), *kinds.missed(proof)]
    return "\n".join(lines if proof.passed else [*lines, "", proof.failure()])


def table(proof: Proof, base: str) -> str:
    lines = ["| Tier | Check | Result |", "|---|---|---|"]
    rows = _rows(proof, code(base))
    for tier, checks, result in rows[:MOST_ROWS]:
        cells = (tier, ", ".join(map(code, checks)) or "guards", result)
        lines.append("| " + " | ".join(map(cell, cells)) + " |")
    if rest := rows[MOST_ROWS:]:
        lines.append(f"| | And {count(len(rest), 'other')}, not shown | |")
    return "\n".join(lines)


def how_far(proof: Proof, base: str, criteria: str = "", compared: str = "") -> str:
    """What was seen, in a few lines, and then whatever qualifies it."""
    lines = [_red_then_green(proof.red_green, code(base))] if proof.red_green and proof.passed else []
    lines += views.page_checks(proof, code(base))
    lines += [*kinds.seen(proof, code(base), code), *filter(None, [compared])] if proof.passed else []
    lines += [_gates(proof)] if proof.passed else []
    lines += [f"Criteria: {criteria}."] if criteria else []
    lines += [f"Mutants of the changed lines: {tried}."] if (tried := mutants.tally(proof.mutants)) else []
    labels = {"fails": "**Failed:** ", "holds": "**Pending:** ", "note": ""}
    where = {f: f"{code(f.path)} " if f.path else "" for f in abridged(proof.findings)}
    lines += [f"{labels[f.effect]}{place}{inline(f.message)}" for f, place in where.items()]
    return "\n".join(f"- {line}" for line in lines)


def _red_then_green(red: RedGreen, base: str) -> str:
    subject = "The gate " if red.is_a_gate or red.red == "exited non-zero" else ""
    others = _others(red, shown=1)
    total = f" In all, {others + 1:,} tests went from red to green." if others else ""
    return f"{subject}{code(red.tests[0])} {red.red} on {base}, and passes here.{total}"


def _gates(proof: Proof) -> str:
    ran = [each for each in proof.commands if each.on == "change"]
    suite = [each for each in ran if each.tier == "V1" and each.tests]
    gates = "The guards and the gates pass" if ran else "The guards pass, and no gate was run"
    tests = f", with {count(sum(each.tests or 0 for each in suite), 'test')}" if suite else ""
    return f"{gates}{tests}{'; none lost since the base' if suite and _has_lost_none(proof) else ''}."


def evidence(proof: Proof, base: str) -> str:
    """The commands and the first failure, folded."""
    parts = [table(proof, base)]
    if not proof.passed:
        parts += ["The failing output:", block(proof.failure())]
    elif (red := proof.red_green) and (red.first_failure.strip() or red.output.strip()):
        output = _in_brief(red.first_failure.strip() or red.output)
        parts += [f"The first failure on {code(base)}:", block(output, 2000)]
    return "\n\n".join([*kinds.folded(proof), details("What was run", "\n\n".join(parts))])


def _in_brief(output: str) -> str:
    lines = [shorten(line, 300) for line in output.splitlines() if line.strip()]
    shown = lines if len(lines) <= MOST_OUTPUT_LINES else [*lines[:8], "[…]", *lines[9 - MOST_OUTPUT_LINES :]]
    return "\n".join(shown)


def as_markdown(proof: Proof, base: str) -> str:
    head = f"**{proof.headline}** at `{proof.head[:7]}` · {sandbox_of(proof, code)}"
    return fit(head, [how_far(proof, base), mutants.as_markdown(proof), evidence(proof, base)])
