"""The project's own commands must pass on the change."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from loopbot.core.errors import BrokenSetUp, SetupFailed
from loopbot.core.evidence import Finding
from loopbot.core.settings.packages import Gate
from loopbot.core.text import count, shorten
from loopbot.core.tier import Tier
from loopbot.core.tokens import redact
from loopbot.proof.judge.trial import Trial
from loopbot.proof.languages import language_of
from loopbot.proof.outcome import Outcome, Outcomes
from loopbot.proof.placeholders import has_report

MOST_NAMED = 10


def build_the_base_first(trial: Trial) -> None:
    """Only the base's builds may be shared, so after it no other tree compiles everything again."""
    if any(language_of(file.path).is_compiled for file in trial.change.files):
        with suppress(SetupFailed):  # it is said in its turn
            for gate in trial.gates("v1"):
                trial.on_base(gate)


def must_pass(trial: Trial, tier: Tier, gates: Sequence[Gate]) -> Iterator[Finding]:
    for gate in gates:
        outcome = trial.run(tier, gate, trial.change.head, "change")
        if not (outcome.ok or (outcome.ran_nothing and tier != "V2")):
            yield Finding("gate", "", f"{gate} {outcome.fault}.{_as_on_base(trial, gate, outcome)}")
            return


def focused_must_pass(trial: Trial) -> Iterator[Finding]:
    """The change's own tests go first, being quick. If they cannot be run so, the whole suite speaks."""
    for gate in trial.suite.focused:
        outcome = trial.run("V2", gate, trial.change.head, "change")
        failed_blind = not has_report(gate.run) and outcome.exit and not outcome.problem
        if (outcome.named("failed") or outcome.timed_out or failed_blind) and not outcome.cause:
            yield Finding("gate", "", f"{gate} {outcome.fault}.")
            return


def _as_on_base(trial: Trial, gate: Gate, outcome: Outcome) -> str:
    """What to add if the gate fails on the base too. Raises if the set-up is why."""
    is_meant_to_fail = trial.terms.repair or gate.run in trial.terms.commands
    if outcome.timed_out or is_meant_to_fail or (outcome.explained and not outcome.cause):
        return ""
    before = trial.on_base(gate)
    if before.ok or before.ran_nothing:
        return ""
    if before.cause and before.cause == outcome.cause and (before.cause.is_general or not before.explained):
        reason = f"{gate} fails on the base too, and the set-up is at fault. {before.cause.what}"
        raise BrokenSetUp(reason, f"{before.cause.remedy}\n{redact(shorten(before.output, 2000))}")
    if before.explained:
        return ""
    why = (
        f"stops early ({redact(before.stopped_by)})" if before.stopped_by else "stops early or names no test"
    )
    return f" It fails on the base too, but it {why}, so that cannot be told from a new fault."


def weaknesses(trial: Trial, on_change: Outcomes) -> Iterator[Finding]:
    """What makes a pass of the `v1` gates worth less."""
    if all(outcome.ran_nothing for outcome in on_change.values()):
        yield Finding("no-tests", "", "No `v1` gate ran a test, so V1 cannot be reached.", "holds")
    if on_change and not any(has_report(gate.run) for gate in on_change):
        message = "No gate writes a report, so this proof rests on exit codes, and has no canary."
        yield Finding("exit-codes", "", message, "note")
    for package in trial.removed_packages:
        yield Finding("changed-expectation", package, "is gone, so its gates did not run.", "holds")
    quarantined = [
        (gate, test, how) for gate, each in on_change.items() for test, how in each.quarantined.items()
    ]
    if quarantined:
        failed = [trial.suite.label(test, gate.package) for gate, test, how in quarantined if how == "failed"]
        names = f" Of those, these failed: {', '.join(failed[:MOST_NAMED])}." if failed else ""
        yield Finding(
            "quarantine", "", f"`quarantine` leaves out {count(len(quarantined), 'test')}.{names}", "note"
        )


def shared_state(trial: Trial) -> Iterator[Finding]:
    """Where one gate or role may have left something for the next."""
    services, sandbox = trial.config.services, trial.sandbox
    for name in [name for name, service in services.items() if service.port and not service.reset]:
        message = (
            f"The service {name} is the job's own and has no `reset`, so gates and roles may share its state."
        )
        yield Finding("shared-state", "", message, "note")
    if services and not sandbox.has_mounts:
        message = (
            "The sandbox has no namespaces. Services started fresh, but on the job's own loopback, and "
            "gates and roles could reach anything else there and share its state."
        )
        yield Finding("shared-state", "", message, "note")
    elif sandbox.settings.network:
        message = "The network is open, so gates and roles may share the state of whatever they reach."
        yield Finding("shared-state", "", message, "note")
