"""The ladder: the order of the checks, and the tier that follows from their findings."""

from collections.abc import Sequence

from msgspec.structs import replace

from loopbot.core.errors import SetupFailed, Unavailable
from loopbot.core.evidence import Finding, Proof, RedGreen
from loopbot.core.progress import Progress
from loopbot.core.secrets import mask, scrub
from loopbot.core.settings.config import Config
from loopbot.core.settings.packages import Gate
from loopbot.core.tier import NEEDS_RED_THEN_GREEN, Tier
from loopbot.proof import paths
from loopbot.proof.change import Change
from loopbot.proof.collect import Gates
from loopbot.proof.guards import guards
from loopbot.proof.judge import canary, commands, old_tests, red_green, tampering
from loopbot.proof.judge.trial import Trial
from loopbot.proof.rules import RULES
from loopbot.proof.terms import Terms


def prove(change: Change, config: Config, terms: Terms, gates: Gates, progress: Progress) -> Proof:
    trial = Trial(change, config, terms, gates, progress)
    files = [file.path for file in change.files if not config.is_bookkeeping(file.path)]
    required = terms.tier or _required(files, config, terms)
    proof = Proof(required=required, required_anyway=required, base=change.base, head=change.head)
    proof.files, proof.sandbox, proof.commands = files, gates.workspace.sandbox.description, trial.commands
    proof.findings = guards.guard(change, config, terms)
    if not terms.tier and any(finding.effect == "holds" for finding in proof.findings):
        proof.required = proof.required_anyway = max(required, "V1")  # or a held document would be complete
    progress.say(f"V0 guards: {'passed' if proof.passed else 'failed'}")
    try:
        if proof.passed:
            with gates.lanes.open(), gates.builds.suspecting(trial.gates("v0"), change.head):
                _climb(trial, proof)
        if proof.passed and proof.tier:
            _mutate(trial, gates, proof)
            proof.findings += _pinned_and_untried(trial, proof)
    except SetupFailed as error:
        if isinstance(error, Unavailable):
            trial.require_working_base()
        proof.findings.append(Finding("setup", "", str(error)))
    proof.findings += [*trial.excuses, *commands.shared_state(trial)]
    if proof.required == "V3":
        proof.human_checks = _steps_for_a_person(files, config, terms)
        if proof.passed:
            message = "V3 needs a person to do the queued steps."
            proof.findings.append(Finding("human-check", "", message, "holds"))
    if terms.confirmed_by and proof.passed:
        proof = _confirmed(proof, terms.confirmed_by)
    return replace(proof, tier=_tier(proof), findings=_as_shown(proof.findings, terms.secrets))


def read(change: Change, config: Config, terms: Terms, gates: Gates) -> list[Finding]:
    """What the checks that run nothing have against the change."""
    trial = Trial(change, config, terms, gates, Progress())
    findings = [*guards.guard(change, config, terms), *tampering.read_for_tampering(trial)]
    return _as_shown([finding for finding in findings if finding.effect != "note"], terms.secrets)


def with_required(proof: Proof, tier: Tier) -> Proof:
    """The proof of a change that turned out to need a higher tier."""
    findings = [replace(f, effect="holds") if f.rule == "red-green" else f for f in proof.findings]
    required, anyway = max(proof.required, tier), max(proof.required_anyway, tier)
    return replace(proof, required=required, required_anyway=anyway, findings=findings)


def _climb(trial: Trial, proof: Proof) -> None:
    """Add each check's findings to the proof, up to the first failure or the tier that was asked for."""
    terms, head, base = trial.terms, trial.change.head, trial.change.base
    top = terms.tier or "V3"
    if top > "V0":
        commands.build_the_base_first(trial)
        old_tests.start_early(trial)
    if top >= "V2":
        red_green.build_early(trial)
    proof.findings += commands.must_pass(trial, "V0", trial.gates("v0"))
    if not proof.passed or top == "V0":
        return
    if top >= "V2":
        proof.findings += commands.focused_must_pass(trial)
    if top >= "V2" and proof.passed:
        red_green.start_early(trial)
    if proof.passed:
        proof.findings += commands.must_pass(trial, "V1", (*map(Gate, terms.commands), *trial.gates("v1")))
    if not proof.passed:
        return
    if top >= "V2":  # before the base is laid out, as the canary runs on the change's tree
        proof.findings += tampering.read_for_tampering(trial)
        proof.findings += canary.try_canary(trial)

    on_change = {gate: trial.run("V1", gate, head, "change") for gate in trial.gates("v1")}
    baseline = trial.gates("v0", "v1") if terms.repair else trial.gates("v1")
    on_base = {gate: trial.run("V1", gate, base, "base") for gate in baseline}
    findings, proof.changed_expectations = old_tests.judge_by_old_tests(trial, on_base, on_change)
    findings += commands.weaknesses(trial, on_change)
    proof.findings += findings
    if not proof.passed:
        return
    proof.tier = "V1"
    if any(RULES[each.rule].by_operator and each.effect == "holds" for each in (*findings, *trial.excuses)):
        proof.required = max(proof.required, "V2")
    if top == "V1":
        return

    proof.findings += canary.tests_without_a_file(trial, on_base, on_change)
    shown = red_green.red_then_green(trial, on_base, is_required=proof.required >= "V2")
    if isinstance(shown, RedGreen):
        proof.red_green = shown
    else:
        proof.findings.append(shown)
    if proof.red_green or proof.required >= "V2":
        proof.findings += commands.must_pass(trial, "V2", trial.gates("v2"))


def _mutate(trial: Trial, gates: Gates, proof: Proof) -> None:
    """Last, since what it finds fails nothing."""
    seconds = min(trial.config.limits.mutant_minutes * 60, trial.terms.spare_seconds)
    has_tests = all(finding.rule != "no-tests" for finding in proof.findings)
    if seconds <= 0 or not has_tests or trial.terms.tier == "V1":
        return
    from loopbot.proof.mutants import tally  # only these need the parser

    proof.mutants = tally.try_mutants(trial, gates, seconds, went_red=bool(proof.red_green))
    if holds := list(tally.in_pinned_paths(trial, proof.mutants)):
        proof.findings += holds
        proof.required = max(proof.required, "V2")


def _pinned_and_untried(trial: Trial, proof: Proof) -> list[Finding]:
    """A pinned file holds nothing without a survivor, so say where there could be none."""
    all_were_tried = proof.mutants and not proof.mutants.not_tried
    pinned = [file for file in trial.suite.source if paths.matches(file.path, trial.config.pinned)]
    untried = [file.path for file in pinned if not (all_were_tried and file.after)]
    message = "is pinned, but it was deleted, or mutants were off or ran out of time."
    return [Finding("survivor", path, message, "note") for path in untried[:10]]


def _required(files: list[str], config: Config, terms: Terms) -> Tier:
    tiers: list[Tier] = ["V0" if all(map(paths.is_document, files)) else "V1"]
    tiers += [tier for glob, tier in config.require.items() if any(paths.matches(p, [glob]) for p in files)]
    if terms.kind in NEEDS_RED_THEN_GREEN:
        tiers.append("V2")
    if terms.human_checks:
        tiers.append("V3")
    return max(tiers)


def _steps_for_a_person(files: list[str], config: Config, terms: Terms) -> list[str]:
    globs = [glob for glob, tier in config.require.items() if tier == "V3"]
    touched = [path for path in files if paths.matches(path, globs)]
    return list(terms.human_checks) or [f"Try the change to {path} by hand." for path in touched[:20]]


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
    reached = max(proof.required, "V2") if proof.red_green else proof.tier or "V0"
    ceilings = [RULES[each.rule].ceiling or "V0" for each in proof.findings if each.effect == "holds"]
    return min([reached, *ceilings])


def _as_shown(findings: list[Finding], secrets: Sequence[str]) -> list[Finding]:
    """Each once, with no secret in it, and a hold with its plea. Only a hold's path is used as a key."""
    shown = []
    for finding in dict.fromkeys(findings):
        plea = RULES[finding.rule].plea if finding.effect == "holds" else ""
        path = finding.path if finding.effect == "holds" else mask(finding.path, secrets)
        shown.append(replace(finding, path=path, message=scrub(finding.message, secrets) + plea))
    return shown
