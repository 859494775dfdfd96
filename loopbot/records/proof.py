"""A proof, told three ways: for a terminal, as Markdown and as JSON."""

import msgspec

from loopbot.core.evidence import Finding, Proof, Ran
from loopbot.core.text import one_line
from loopbot.records.text import block, code, details, fit, inline

MOST_FINDINGS = 40

Row = tuple[str, list[str], str]  # the tier, what was checked, and the result


def _result(ran: Ran) -> str:
    outcome = "passed" if ran.tests is None else f"{ran.tests} passed"
    outcome += f", {ran.skipped} skipped" if ran.skipped else ""
    outcome += f", {ran.failing_already} failing already" if ran.failing_already else ""
    outcome += f", {ran.quarantined} in quarantine" if ran.quarantined else ""
    outcome = outcome if ran.ok else f"failed (exit {ran.exit})"
    return outcome + (" on a rerun (flaky)" if ran.flaky else "") + f", {ran.seconds:.1f} s"


def _rows(proof: Proof, base: str) -> list[Row]:
    guards_failed = not proof.passed and not any(ran.on == "change" for ran in proof.commands)
    rows: list[Row] = [("V0", [], "failed" if guards_failed else "passed")]
    judged = any(ran.on == "base" and ran.tests is not None for ran in proof.commands)
    lost = any(f.rule in ("old-tests", "changed-expectation", "removed-tests") for f in proof.findings)
    for ran in sorted((ran for ran in proof.commands if ran.on == "change"), key=lambda ran: ran.tier):
        kept = "; none lost since the base" if ran.tier == "V1" and ran.tests and judged and not lost else ""
        rows.append((ran.tier, [ran.label], _result(ran) + kept))
    if red := proof.red_green:
        more = f" (and {len(red.tests) - 3} more)" if len(red.tests) > 3 else ""
        rows.append(("V2", red.tests[:3], f"{red.red} on {base}, passes here{more}"))
    return rows


def _ordered(proof: Proof) -> list[Finding]:
    return sorted(proof.findings, key=lambda finding: finding.effect)[:MOST_FINDINGS]


def as_json(proof: Proof) -> dict[str, object]:
    fields = {name: value for name, value in msgspec.structs.asdict(proof).items() if name != "digest"}
    verdict = {"passed": proof.passed, "tier": proof.tier, "required": proof.required}
    return {**verdict, "pending": proof.pending, **fields}


def as_text(proof: Proof) -> str:
    found = _rows(proof, "the base")
    rows = [(tier, one_line(", ".join(checks) or "guards", 70), result) for tier, checks, result in found]
    width = max(len(check) for _, check, _ in rows)
    lines = [f"{proof.headline} at {proof.head[:7]} (needs {proof.required}; sandbox: {proof.sandbox})", ""]
    lines += [f"  {tier}  {check:{width}}  {result}" for tier, check, result in rows]
    others = [finding for finding in _ordered(proof) if finding.effect != "fails"]
    if others:
        lines.append("")
    lines += [f"  {f.effect:5} {f.rule}: {f.path + ' ' if f.path else ''}{f.message}" for f in others]
    lines += [f"  step  {step}" for step in proof.human_checks]
    return "\n".join(lines if proof.passed else [*lines, "", proof.failure()])


def table(proof: Proof, base: str) -> str:
    lines = ["| Tier | Check | Result |", "|---|---|---|"]
    for tier, checks, result in _rows(proof, code(base))[:30]:
        cells = (tier, ", ".join(map(code, checks)) or "guards", result)
        lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(lines)


def findings(proof: Proof) -> str:
    labels = {"fails": "**Failed:** ", "holds": "**Pending:** ", "note": ""}
    where = {f: f"{code(f.path)} " if f.path else "" for f in _ordered(proof)}
    return "\n".join(f"- {labels[f.effect]}{place}{inline(f.message)}" for f, place in where.items())


def evidence(proof: Proof, base: str) -> list[str]:
    if not proof.passed:
        return [details("Failing output", block(proof.failure()))]
    if proof.red_green and proof.red_green.output:
        return [details(f"Failing output on {inline(base)}", block(proof.red_green.output))]
    return []


def as_markdown(proof: Proof, base: str) -> str:
    head = f"**{proof.headline}** at `{proof.head[:7]}` · sandbox: {proof.sandbox}"
    return fit(head, [table(proof, base), findings(proof), *evidence(proof, base)])
