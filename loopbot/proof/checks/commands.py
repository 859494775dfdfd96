"""The project's own commands must pass on the change."""

from collections.abc import Iterator, Sequence

from loopbot.core.evidence import Finding
from loopbot.core.tier import Tier
from loopbot.proof.gates import Outcomes, has_report
from loopbot.proof.trial import Trial


def must_pass(trial: Trial, tier: Tier, commands: Sequence[str]) -> Iterator[Finding]:
    for command in commands:
        outcome = trial.run(tier, command, trial.change.head, "change")
        if not (outcome.ok or (outcome.ran_nothing and tier != "V2")):
            yield Finding("gate", "", f"`{command}` {outcome.fault}.")
            return


def focused_must_pass(trial: Trial) -> Iterator[Finding]:
    """The change's own tests go first, being quick. If they cannot be run so, the whole suite speaks."""
    if command := trial.suite.focused:
        outcome = trial.run("V2", command, trial.change.head, "change")
        failed_blind = not has_report(command) and outcome.exit and not outcome.problem
        if outcome.named("failed") or outcome.timed_out or failed_blind:
            yield Finding("gate", "", f"`{command}` {outcome.fault}.")


def weaknesses(on_base: Outcomes, on_change: Outcomes) -> Iterator[Finding]:
    """What makes a pass of the `v1` gates worth less."""
    if all(outcome.ran_nothing for outcome in on_change.values()):
        yield Finding("no-tests", "", "No `v1` gate ran a test, so V1 cannot be reached.", "holds")
    for command, outcome in on_change.items():
        if outcome.flaky and not on_base[command].flaky:
            yield Finding("flaky", "", f"`{command}` is flaky here and was not on the base.", "holds")
    if on_change and not any(map(has_report, on_change)):
        message = "No gate writes a report, so this proof rests on exit codes, and has no canary."
        yield Finding("exit-codes", "", message, "note")


def flakes(trial: Trial) -> Iterator[Finding]:
    for ran in trial.commands:
        if ran.flaky:
            yield Finding("flaky", "", f"`{ran.run}` failed and then passed on a rerun ({ran.on}).", "note")
