"""The tier that a change needs, and the one that follows from its findings."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.evidence import Finding, Line, Proof
from loopbot.core.secrets import mask, scrub
from loopbot.core.settings.config import Config
from loopbot.core.text import count, in_a_row
from loopbot.core.tier import NEEDS_RED_THEN_GREEN, Tier
from loopbot.proof import paths
from loopbot.proof.change import File
from loopbot.proof.judge.commands import rewritten_files
from loopbot.proof.judge.trial import Trial
from loopbot.proof.rules import RULES
from loopbot.proof.terms import Terms

MOST_STEPS, MOST_FAILING = 20, 200
_UNREADABLE = "is pinned, and loopbot cannot parse all of the change, so it cannot tell what tests hold."


class PageChecks(Struct, frozen=True):
    commands: list[str] = []
    load_the_code: bool = False  # one fails when the edited code fails on load


def before_any_run(trial: Trial, by_guards: list[Finding]) -> Proof:
    change, config, terms = trial.change, trial.config, trial.terms
    files = [file.path for file in change.files if not config.is_bookkeeping(file.path)]
    required = terms.tier or _required(files, config, terms)
    if not terms.tier and any(finding.effect == "holds" for finding in by_guards):
        required = max(required, "V1")  # or a held document would be complete
    proof = Proof(required=required, required_anyway=required, base=change.base, head=change.head)
    return replace(proof, files=files, commands=trial.commands, findings=by_guards)


def conclude(trial: Trial, proof: Proof) -> Proof:
    terms = trial.terms
    proof.findings += [*trial.excuses, *rewritten_files(trial)]
    proof.failing = [] if proof.passed else trial.failing_on_the_new_code()[:MOST_FAILING]
    if proof.required == "V3":
        proof.human_checks = _steps_for_a_person(proof.files, trial.config, terms)
        if proof.passed:
            what = "look at it in a browser" if trial.config.app else "do the queued steps"
            message = f"V3 needs a person to {what}."
            proof.findings.append(Finding("human-check", "", message, "holds"))
    if terms.confirmed_by and proof.passed:
        proof = _confirmed(proof, terms.confirmed_by)
    return replace(proof, tier=_tier(proof), findings=as_shown(proof.findings, terms.secrets))


def weigh_pinned(trial: Trial, proof: Proof, is_unreadable: Callable[[File], bool]) -> None:
    """A survivor in a pinned file holds V2. Without one it holds nothing, so say where there could be none."""
    mutants = proof.mutants
    unheld = [*(Line(each.path, each.line) for each in proof.survivors), *proof.not_run]
    for file in [file for file in trial.suite.source if paths.matches(file.path, trial.config.pinned)]:
        lines = [each.line for each in unheld if each.path == file.path]
        if (lines or is_unreadable(file)) and not paths.matches(file.path, trial.terms.allow):
            which = f"line {lines[0]}" if len(lines) == 1 else f"{count(len(lines), 'place')} in it"
            message = f"is pinned, and no test holds {which}." if lines else _UNREADABLE
            proof.findings.append(Finding("survivor", file.path, message, "holds"))
            proof.required = max(proof.required, "V2")
        if not (mutants and not mutants.not_tried and file.after):
            message = "is pinned, but it was deleted, or mutants were off or ran out of time."
            proof.findings.append(Finding("survivor", file.path, message, "note"))


def with_required(proof: Proof, tier: Tier) -> Proof:
    """The proof of a change that turned out to need a higher tier."""
    findings = [replace(f, effect="holds") if f.rule == "red-green" else f for f in proof.findings]
    required, anyway = max(proof.required, tier), max(proof.required_anyway, tier)
    return replace(proof, required=required, required_anyway=anyway, findings=findings)


def with_page_checks(proof: Proof, shown: PageChecks) -> Proof:
    """The proof once these have gone from red to green."""
    if not (shown.commands and proof.passed):
        return proof
    findings = [each for each in proof.findings if each.rule != "red-green"]
    if shown.load_the_code:
        findings = [_loaded_by_a_page(each) if each.rule == "not-loaded" else each for each in findings]
    proof = replace(proof, page_checks=shown.commands, findings=findings)
    return replace(proof, tier=_tier(proof))


def _loaded_by_a_page(hold: Finding) -> Finding:
    return Finding(
        hold.rule,
        hold.path,
        "is loaded by no test, but the check in the browser needs the edited code.",
        "note",
    )


def _required(files: list[str], config: Config, terms: Terms) -> Tier:
    tiers: list[Tier] = ["V0" if all(map(paths.is_document, files)) else "V1"]
    tiers += [tier for glob, tier in config.require.items() if any(paths.matches(p, [glob]) for p in files)]
    if terms.kind in (*NEEDS_RED_THEN_GREEN, "perf") or terms.covers:
        tiers.append("V2")
    if terms.human_checks:
        tiers.append("V3")
    return max(tiers)


def _steps_for_a_person(files: list[str], config: Config, terms: Terms) -> list[str]:
    globs = [glob for glob, tier in config.require.items() if tier == "V3"]
    touched = [path for path in files if paths.matches(path, globs)]
    steps = [f"Try the change to {path} by hand." for path in touched[:MOST_STEPS]]
    if rest := touched[MOST_STEPS:]:
        steps.append(f"Try the change to {count(len(rest), 'other file')} by hand: {in_a_row(rest, 5)}.")
    return list(terms.human_checks) or steps


def _confirmed(proof: Proof, by: str) -> Proof:
    """The proof once an operator has accepted all that was held for a person."""
    accepted = {name for name, rule in RULES.items() if rule.by_operator}
    if proof.required_anyway < "V2":  # only a hold asked for V2, so no red is owed
        accepted.add("red-green")
    others = [finding for finding in proof.findings if finding.rule != "human-check"]
    findings = [replace(each, effect="note") if each.rule in accepted else each for each in others]
    return replace(proof, findings=findings, confirmed_by=by, required=proof.required_anyway)


def _tier(proof: Proof) -> Tier | None:
    if not proof.passed:
        return None
    reached = max(proof.required, "V2") if proof.saw_the_difference else proof.tier or "V0"
    ceilings = [RULES[each.rule].ceiling or "V0" for each in proof.findings if each.effect == "holds"]
    return min([reached, *ceilings])


def as_shown(findings: list[Finding], secrets: Sequence[str]) -> list[Finding]:
    """Each once, with no secret in it, and a hold with its plea. Only a hold's path is used as a key."""
    shown = []
    for finding in dict.fromkeys(findings):
        plea = RULES[finding.rule].plea if finding.effect == "holds" else ""
        path = finding.path if finding.effect == "holds" else mask(finding.path, secrets)
        shown.append(replace(finding, path=path, message=scrub(finding.message, secrets) + plea))
    return shown
