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
from loopbot.proof.trial import Climb

# The highest tier that each kind of hold leaves within reach.
_CEILINGS: dict[str, Tier] = {"protected": "V0", "steers-gates": "V0", "no-tests": "V0", "human-check": "V2"}


def prove(change: Change, config: Config, terms: Terms, gates: Gates, progress: Progress) -> Proof:
    climb = Climb(change, config, terms, gates, progress)
    proof = climb.proof
    proof.files = [file.path for file in change.files if not config.is_bookkeeping(file.path)]
    proof.required = proof.required_anyway = terms.tier or _required(proof.files, config, terms)
    if not change.files and terms.scopes is not None:
        climb.find("empty", "", "Nothing was changed, or only files that git ignores.")
    proof.findings += guard(change, config, terms)
    progress.say(f"V0 guards: {'passed' if proof.passed else 'failed'}")
    if proof.passed:
        try:
            _run_gates(climb)
        except SetupFailed as error:
            climb.find("setup", "", str(error))
    if proof.required == "V3":
        _ask_for_a_person(climb)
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


def _run_gates(climb: Climb) -> None:
    """Stops at the first failure, or where the tier that was asked for is reached."""
    config, terms, proof, base = climb.config, climb.terms, climb.proof, climb.change.base
    top = terms.tier or "V3"
    if not _all_pass(climb, "V0", config.gates.v0) or top == "V0":
        return
    focused = _focused(climb) if top >= "V2" else None
    if not proof.passed or not _all_pass(climb, "V1", (*terms.commands, *config.gates.v1)):
        return
    on_change = {
        command: climb.run("V1", command, climb.change.head, "change") for command in config.gates.v1
    }
    if all(outcome.ran_nothing for outcome in on_change.values()):
        climb.find("no-tests", "", "No `v1` gate ran a test, so V1 cannot be reached.", "holds")
    if top >= "V2":
        read_for_tampering(climb)
        try_canary(climb)

    baseline = (*config.gates.v0, *config.gates.v1) if terms.repair else config.gates.v1
    on_base = {command: climb.run("V1", command, base, "base") for command in baseline}
    for command, outcome in on_change.items():
        judge_by_old_tests(climb, command, on_base[command], outcome)
        if outcome.flaky and not on_base[command].flaky:
            climb.find("flaky", "", f"`{command}` is flaky here and was not on the base.", "holds")
    if not proof.passed:
        return
    if on_change and not any(map(has_report, on_change)):
        climb.find("exit-codes", "", "No gate writes a report, so this proof rests on exit codes.", "note")
    if any((finding.rule, finding.effect) == ("changed-expectation", "holds") for finding in proof.findings):
        proof.required = max(proof.required, "V2")
    proof.tier = "V1"
    if top == "V1":
        return
    try:
        red_then_green(climb, focused, on_base)
    except SetupFailed:
        climb.find(
            "red-green",
            "",
            "`setup` fails with the change's tests on the base: neither red nor green.",
            "holds",
        )
    if proof.red_green or proof.required >= "V2":
        _all_pass(climb, "V2", config.gates.v2)


def _all_pass(climb: Climb, tier: Tier, commands: tuple[str, ...]) -> bool:
    for command in commands:
        outcome = climb.run(tier, command, climb.change.head, "change")
        if not (outcome.ok or (outcome.ran_nothing and tier != "V2")):
            climb.find("gate", "", f"`{command}` {outcome.fault}.")
            return False
    return True


def _focused(climb: Climb) -> tuple[str, Outcome] | None:
    if not (climb.config.focused and climb.suite.runnable):
        return None
    command = fill(climb.config.focused, placeholders(climb.suite.runnable))
    outcome = climb.run("V2", command, climb.change.head, "change")
    failed_blind = not has_report(command) and outcome.exit and not outcome.problem
    if outcome.named("failed") or outcome.timed_out or failed_blind:
        climb.find("gate", "", f"`{command}` {outcome.fault}.")
    return command, outcome


def _ask_for_a_person(climb: Climb) -> None:
    proof = climb.proof
    globs = [glob for glob, tier in climb.config.require.items() if tier == "V3"]
    touched = [path for path in proof.files if paths.matches(path, globs)]
    proof.human_checks = list(climb.terms.human_checks) or [
        f"Try the change to {path} by hand." for path in touched[:20]
    ]
    if proof.passed:
        climb.find("human-check", "", "V3 needs a person to do the queued steps.", "holds")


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
