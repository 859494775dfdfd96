"""The project's own commands must pass on the change."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from loopbot.core.errors import BrokenSetUp, SetupFailed
from loopbot.core.evidence import Finding, abridged
from loopbot.core.settings.packages import Gate
from loopbot.core.text import count, in_a_row, shorten
from loopbot.core.tier import Tier
from loopbot.core.tokens import redact
from loopbot.proof import paths
from loopbot.proof.judge.red_green import green_run
from loopbot.proof.judge.trial import Trial
from loopbot.proof.outcome import Outcome, Outcomes, share_failing
from loopbot.proof.placeholders import has_report
from loopbot.proof.run import Run


def must_pass(trial: Trial, tier: Tier, gates: Sequence[Gate]) -> Iterator[Finding]:
    for gate in gates:
        outcome = trial.on_change(tier, gate)
        if not (outcome.ok or (outcome.ran_nothing and tier != "V2")):
            yield Finding("gate", "", f"{gate} {outcome.fault}.{_as_on_base(trial, gate, outcome)}")
            return


def focused_must_pass(trial: Trial) -> Iterator[Finding]:
    """The change's own tests go first, being quick. If they cannot be run so, the whole suite speaks."""
    for gate in trial.focused:
        outcome = trial.observe("V2", green_run(trial, gate), "change")
        failed_blind = not has_report(gate.run) and outcome.exit and not outcome.problem
        if (outcome.names_its_failures and outcome.named("failed")) or outcome.timed_out or failed_blind:
            suites = [each for each in trial.gates("v1") if each.package == gate.package]
            if not any(_passes_no_test(each, trial.on_base(each)) for each in suites):
                yield Finding("gate", "", f"{gate} {outcome.fault}.")
            return


def preparations_as_in_ci(trial: Trial) -> list[Run]:
    """In CI git shows the change to `install` and `setup` too, and a build may go by that."""
    config = trial.config
    run = Run(trial.suite.head, Gate("true"), trial.change.base, shows_it_to_setup=True)
    sees_the_source = config.setup or (config.install and not config.install_from)
    return [run] if trial.suite.source and sees_the_source else []


def must_prepare_as_in_ci(trial: Trial) -> Iterator[Finding]:
    for run in preparations_as_in_ci(trial):
        try:
            trial.outcomes[run] = trial.seen.results[run]
        except SetupFailed as error:
            touched = {file.path: file.old + b"\n" for file in trial.suite.source if file.before}
            with suppress(SetupFailed):  # then it minds any difference, and not this one
                trial.seen.results[replace(run, tree=trial.suite.base.with_files(touched))]
                yield Finding("setup", "", f"Where git shows the change, {error}")


def _passes_no_test(gate: Gate, outcome: Outcome) -> bool:
    return has_report(gate.run) and bool(outcome.failing) and not outcome.named("passed")


def _as_on_base(trial: Trial, gate: Gate, outcome: Outcome) -> str:
    """What to add if the gate fails on the base too. Raises if no test passes on either side."""
    if outcome.timed_out or trial.terms.repair or gate.run in trial.terms.commands:
        return ""
    before = trial.on_base(gate)
    if before.ok or before.ran_nothing:
        return ""
    if _passes_no_test(gate, before) and _passes_no_test(gate, outcome):
        reason = f"{gate} passes no test, here or on the base, so it cannot judge a change."
        remedy = before.advice or "Mend the base, or the command."
        raise BrokenSetUp(reason, f"{remedy}\n{redact(shorten(before.output, 2000))}")
    if before.names_its_failures:
        return ""
    return f" It fails on the base too, but names no test, so that cannot be told from a new fault. {before.advice}".rstrip()


def weaknesses(trial: Trial, on_change: Outcomes) -> Iterator[Finding]:
    """What makes a pass of the `v1` gates worth less."""
    if all(outcome.ran_nothing for outcome in on_change.values()):
        yield Finding("no-tests", "", "No `v1` gate ran a test, so V1 cannot be reached.", "holds")
    elif idle := [gate for gate, outcome in on_change.items() if not outcome.ok]:
        message = f"{idle[0]} found no test and did not exit 0, so V1 cannot be reached."
        yield Finding("no-tests", "", message, "holds")
    if share := share_failing(on_change.values()):
        message = (
            f"{share} fail already, which is too many to excuse. `loopbot doctor --fix` may mend the set-up."
        )
        yield Finding("unexcused", "", message, "holds")
    if on_change and not any(has_report(gate.run) for gate in on_change):
        message = "No gate writes a report, so this proof rests on exit codes, and has no canary."
        yield Finding("exit-codes", "", message, "note")
    for package in trial.packages.removed:
        yield Finding("changed-expectation", package, "is gone, so its gates did not run.", "holds")
    if skipped := ", ".join(trial.packages.skipped):
        message = f"These were skipped, as they pass on the base without any of the changed files: {skipped}."
        yield Finding("skipped-packages", "", message, "note")
    quarantined = [(gate, *test) for gate, each in on_change.items() for test in each.quarantined.items()]
    if quarantined:
        failed = [trial.suite.label(test, gate.package) for gate, test, how in quarantined if how == "failed"]
        names = f" Of those, these failed: {in_a_row(failed)}." if failed else ""
        message = f"`quarantine` leaves out {count(len(quarantined), 'test')}.{names}"
        yield Finding("quarantine", "", message, "note")


def rewritten_files(trial: Trial) -> Iterator[Finding]:
    """The tests ran on other bytes than those that would be merged."""
    outcomes = [outcome for run, outcome in trial.outcomes.items() if run.tree == trial.suite.head]
    found = {path for outcome in outcomes for path in outcome.rewritten}
    message = "is changed by `install`, `setup` or a test gate, so the tests ran on other bytes."
    message += " Commit it as they leave it, or take it out of git."
    unvouched = sorted(path for path in found if not paths.matches(path, trial.terms.allow))
    yield from abridged(Finding("rewritten", path, message, "holds") for path in unvouched)
