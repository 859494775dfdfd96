"""The order of the checks. Each adds its findings to the proof, up to the first failure or the tier that was asked for."""

from collections.abc import Callable

from loopbot.core.evidence import Proof, RedGreen
from loopbot.core.settings.packages import Gate
from loopbot.core.tier import HAS_ITS_OWN_PROOF
from loopbot.proof.change import File
from loopbot.proof.guards import tampering
from loopbot.proof.judge import canary, commands, loading, old_tests, red_green
from loopbot.proof.judge.trial import Trial
from loopbot.proof.outcome import Outcomes
from loopbot.proof.rules import RULES


def climb(trial: Trial, proof: Proof, is_seen_loaded: Callable[[list[File]], bool] = lambda _: False) -> None:
    proof.findings += commands.must_pass(trial, "V0", trial.gates("v0"))
    if not proof.passed or trial.top == "V0":
        return
    if trial.top >= "V2":
        proof.findings += commands.focused_must_pass(trial)
    if proof.passed:
        own = map(Gate, trial.terms.commands)
        proof.findings += commands.must_pass(trial, "V1", (*own, *trial.gates("v1")))
    if not proof.passed:
        return
    on_change = {gate: trial.on_change("V1", gate) for gate in trial.gates("v1")}
    baseline = trial.gates("v0", "v1") if trial.terms.repair else trial.gates("v1")
    on_base = {gate: trial.observe("V1", trial.run_of(gate, trial.suite.base), "base") for gate in baseline}
    _reach_v1(trial, proof, on_base, on_change)
    if proof.passed and trial.top >= "V2":
        _reach_v2(trial, proof, on_base, on_change)
    if proof.passed:
        proof.findings += loading.must_be_loaded(trial, bool(proof.red_green), is_seen_loaded)


def _reach_v1(trial: Trial, proof: Proof, on_base: Outcomes, on_change: Outcomes) -> None:
    findings, proof.changed_expectations = old_tests.judge_by_old_tests(trial, on_base, on_change)
    findings += commands.weaknesses(trial, on_change)
    findings += commands.must_prepare_as_in_ci(trial)
    proof.findings += findings
    if not proof.passed:
        return
    proof.tier = "V1"
    holds = [RULES[each.rule] for each in (*findings, *trial.excuses) if each.effect == "holds"]
    if any(rule.by_operator and rule.ceiling == "V1" for rule in holds):  # or nobody would be asked
        proof.required = max(proof.required, "V2")


def _reach_v2(trial: Trial, proof: Proof, on_base: Outcomes, on_change: Outcomes) -> None:
    proof.findings += tampering.tricks_in(trial.suite, trial.config, trial.terms)
    proof.findings += canary.try_canary(trial)
    proof.findings += canary.tests_without_a_file(trial, on_base, on_change)
    if trial.terms.kind in HAS_ITS_OWN_PROOF:
        return
    shown = red_green.red_then_green(trial, on_base, is_required=proof.required >= "V2")
    if isinstance(shown, RedGreen):
        proof.red_green = shown
    else:
        proof.findings.append(shown)
    pass_the_v2_gates(trial, proof)


def pass_the_v2_gates(trial: Trial, proof: Proof) -> None:
    may_be_seen_later = trial.config.app and trial.terms.views is not None  # by a check in the browser
    if proof.saw_the_difference or proof.required >= "V2" or may_be_seen_later:
        proof.findings += commands.must_pass(trial, "V2", trial.gates("v2"))
