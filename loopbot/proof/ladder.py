"""The ladder: from a change to its tier."""

from msgspec.structs import replace

from loopbot.core.config import Config
from loopbot.core.errors import SetupFailed
from loopbot.core.evidence import CONFIRMABLE, Finding, Proof
from loopbot.core.progress import Progress
from loopbot.core.tier import NEEDS_RED_THEN_GREEN, Tier
from loopbot.proof import paths
from loopbot.proof.change import Change
from loopbot.proof.checks.canary import try_canary
from loopbot.proof.checks.guards import guard
from loopbot.proof.checks.old_tests import judge_by_old_tests
from loopbot.proof.checks.red_green import red_then_green
from loopbot.proof.checks.tampering import read_for_tampering
from loopbot.proof.gates import Gates, Outcome, fill, has_report
from loopbot.proof.suite import placeholders
from loopbot.proof.terms import Terms
from loopbot.proof.trial import Trial

# The highest tier that each kind of hold leaves within reach.
_CEILINGS: dict[str, Tier] = {"protected": "V0", "steers-gates": "V0", "no-tests": "V0", "human-check": "V2"}


def prove(change: Change, config: Config, terms: Terms, gates: Gates, progress: Progress) -> Proof:
    trial = Trial(change, config, terms, gates, progress)
    proof = trial.proof
    proof.files = [file.path for file in change.files if not config.is_bookkeeping(file.path)]
    proof.required = proof.required_anyway = terms.tier or _required(proof.files, config, terms)
    if not change.files and terms.scopes is not None:
        trial.find("empty", "", "Nothing was changed, or only files that git ignores.")
    proof.findings += guard(change, config, terms)
    progress.say(f"V0 guards: {'passed' if proof.passed else 'failed'}")
    if proof.passed:
        try:
            _run_gates(trial)
        except SetupFailed as error:
            trial.find("setup", "", str(error))
    if proof.required == "V3":
        _ask_for_a_person(trial)
    return _graded(proof)


def _required(files: list[str], config: Config, terms: Terms) -> Tier:
    tiers: list[Tier] = ["V0" if all(map(paths.is_document, files)) else "V1"]
    tiers += [
        tier for glob, tier in config.require.items() if any(paths.matches(path, [glob]) for path in files)
    ]
    if terms.kind in NEEDS_RED_THEN_GREEN:
        tiers.append("V2")
    if terms.human_checks:
        tiers.append("V3")
    return max(tiers)


def _run_gates(trial: Trial) -> None:
    """Stops at the first failure, or where the tier that was asked for is reached."""
    config, terms, proof, base = trial.config, trial.terms, trial.proof, trial.change.base
    top = terms.tier or "V3"
    if not _all_pass(trial, "V0", config.gates.v0) or top == "V0":
        return
    focused = _focused(trial) if top >= "V2" else None
    if not proof.passed or not _all_pass(trial, "V1", (*terms.commands, *config.gates.v1)):
        return
    on_change = {
        command: trial.run("V1", command, trial.change.head, "change") for command in config.gates.v1
    }
    if all(outcome.ran_nothing for outcome in on_change.values()):
        trial.find("no-tests", "", "No `v1` gate ran a test, so V1 cannot be reached.", "holds")
    if top >= "V2":
        read_for_tampering(trial)
        try_canary(trial)

    baseline = (*config.gates.v0, *config.gates.v1) if terms.repair else config.gates.v1
    on_base = {command: trial.run("V1", command, base, "base") for command in baseline}
    for command, outcome in on_change.items():
        judge_by_old_tests(trial, command, on_base[command], outcome)
        if outcome.flaky and not on_base[command].flaky:
            trial.find("flaky", "", f"`{command}` is flaky here and was not on the base.", "holds")
    if not proof.passed:
        return
    if on_change and not any(map(has_report, on_change)):
        trial.find("exit-codes", "", "No gate writes a report, so this proof rests on exit codes.", "note")
    if any((finding.rule, finding.effect) == ("changed-expectation", "holds") for finding in proof.findings):
        proof.required = max(proof.required, "V2")
    proof.tier = "V1"
    if top == "V1":
        return
    try:
        red_then_green(trial, focused, on_base)
    except SetupFailed:
        trial.find(
            "red-green",
            "",
            "`setup` fails with the change's tests on the base: neither red nor green.",
            "holds",
        )
    if proof.red_green or proof.required >= "V2":
        _all_pass(trial, "V2", config.gates.v2)


def _all_pass(trial: Trial, tier: Tier, commands: tuple[str, ...]) -> bool:
    for command in commands:
        outcome = trial.run(tier, command, trial.change.head, "change")
        if not (outcome.ok or (outcome.ran_nothing and tier != "V2")):
            trial.find("gate", "", f"`{command}` {outcome.fault}.")
            return False
    return True


def _focused(trial: Trial) -> tuple[str, Outcome] | None:
    if not (trial.config.focused and trial.suite.runnable):
        return None
    command = fill(trial.config.focused, placeholders(trial.suite.runnable))
    outcome = trial.run("V2", command, trial.change.head, "change")
    failed_blind = not has_report(command) and outcome.exit and not outcome.problem
    if outcome.named("failed") or outcome.timed_out or failed_blind:
        trial.find("gate", "", f"`{command}` {outcome.fault}.")
    return command, outcome


def _ask_for_a_person(trial: Trial) -> None:
    proof = trial.proof
    globs = [glob for glob, tier in trial.config.require.items() if tier == "V3"]
    touched = [path for path in proof.files if paths.matches(path, globs)]
    proof.human_checks = list(trial.terms.human_checks) or [
        f"Try the change to {path} by hand." for path in touched[:20]
    ]
    if proof.passed:
        trial.find("human-check", "", "V3 needs a person to do the queued steps.", "holds")


def _graded(proof: Proof) -> Proof:
    """The tier follows from the findings alone, so that a confirmation needs no new run."""
    if not proof.passed:
        return replace(proof, tier=None)
    reached: Tier = "V0" if proof.tier is None else "V1" if not proof.red_green else max(proof.required, "V2")
    ceilings = [_CEILINGS.get(finding.rule, "V1") for finding in proof.findings if finding.effect == "holds"]
    return replace(proof, tier=min([reached, *ceilings]))


def confirmed(proof: Proof, by: str) -> Proof:
    """The proof once an operator has accepted all that was held for a person."""

    def accept(finding: Finding) -> Finding:
        # Where only a changed expectation asked for V2, as when a feature is removed, no red is owed.
        is_waived = finding.rule == "red-green" and proof.required_anyway < "V2"
        if finding.effect != "holds" or not (finding.rule in CONFIRMABLE or is_waived):
            return finding
        return replace(
            finding, effect="note", message=finding.message.removesuffix(" A person must accept that.")
        )

    findings = [accept(finding) for finding in proof.findings if finding.rule != "human-check"]
    return _graded(replace(proof, findings=findings, confirmed_by=by, required=proof.required_anyway))


def with_required(proof: Proof, tier: Tier) -> Proof:
    """The proof of a change that turned out to need a higher tier."""
    findings = [replace(f, effect="holds") if f.rule == "red-green" else f for f in proof.findings]
    required, anyway = max(proof.required, tier), max(proof.required_anyway, tier)
    return replace(proof, required=required, required_anyway=anyway, findings=findings)
