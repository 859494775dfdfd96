"""Whether the gates pass on the base."""

from collections.abc import Iterator

from loopbot.core.settings.config import CONFIG_PATH
from loopbot.core.settings.packages import Gate, Level, all_gates
from loopbot.core.text import count, in_a_row
from loopbot.core.threads import Diagnosis
from loopbot.proof.advice import needs_docker
from loopbot.proof.baseline import refusals_behind, reruns_on, sort_failures
from loopbot.proof.collect import Collector
from loopbot.proof.identity import in_words
from loopbot.proof.judge.reruns import QUICK_SECONDS, RUNS_TO_SEE_A_PASS
from loopbot.proof.outcome import CANNOT_RUN, Outcome, share_failing
from loopbot.proof.placeholders import has_report
from loopbot.proof.run import usual_run
from loopbot.setup.wording import TOOLCHAINS, with_output

RUNS_OF_A_QUICK_SUITE = 5  # to show its flakes
RUNS_OF_A_SLOW_FAILURE = 3  # a person is waiting
_ONLY_A_PERSON = "If they are known to fail, list them under `quarantine`."


def try_gates(head: str, collector: Collector) -> Iterator[Diagnosis]:
    config = collector.config
    for gate in all_gates(config, "v0"):
        yield from _gate("v0", gate, head, collector)
    suites = {gate: _first_look(gate, head, collector) for gate in all_gates(config, "v1")}
    if share := share_failing(suites.values()):
        yield _too_many_fail(share, suites)
        return
    levels: tuple[Level, ...] = ("v1", "v2")
    for level in levels:
        for gate in all_gates(config, level):
            yield from _gate(level, gate, head, collector)
    if not any(has_report(gate.run) for gate in suites):
        lack = "no test is judged on its own" if suites else "no change to code can be proved"
        remedy = "Under `gates.v1`, have your test runner write JUnit XML to {report}."
        yield Diagnosis("report", "warning", f"no v1 gate writes one, so {lack}", remedy)


def _first_look(gate: Gate, head: str, collector: Collector) -> Outcome:
    """Its failures are said at once, since confirming them can take minutes."""
    first = collector.pool[usual_run(collector.config, head, gate, head)]
    if failed := first.named("failed"):
        collector.progress.say(
            f"{count(len(failed), 'test')} failed, and will be run again: {_names(failed, first)}"
        )
    return collector.outcome(head, gate, head)


def _too_many_fail(share: str, suites: dict[Gate, Outcome]) -> Diagnosis:
    gate, outcome = max(suites.items(), key=lambda pair: len(pair[1].named("failed")))
    failed = outcome.named("failed")
    detail = f"{share} fail, which is too many to blame on the code. In {gate}: {_names(failed, outcome)}"
    remedy = (
        outcome.advice or "Give them what your CI gives them, with `tools`, `install`, `env` or `services`."
    )
    return Diagnosis("v1", "failed", with_output(detail, outcome.output), f"{remedy} {_ONLY_A_PERSON}")


def _names(tests: list[str], outcome: Outcome) -> str:
    def name(test: str) -> str:
        return in_words(test, outcome.tests or ())

    with_docker = [test for test in tests if needs_docker(outcome.failures.get(test, ""))]
    others = in_a_row([test for test in tests if test not in with_docker], name=name)
    of_docker = f"for want of Docker, {in_a_row(with_docker, name=name)}" if with_docker else ""
    return "; ".join(filter(None, (others, of_docker)))


def _gate(name: str, gate: Gate, head: str, collector: Collector) -> Iterator[Diagnosis]:
    reruns = reruns_on(head, gate, head, collector)
    outcome = reruns.first
    refusals = refusals_behind(reruns, collector) if outcome.failing else ""
    outcome.advice = refusals or outcome.advice
    can_be_excused = outcome.explained and bool(outcome.named("passed"))
    if outcome.ok or not can_be_excused:
        yield verdict(name, gate, outcome)
    if not (outcome.ok or can_be_excused):
        return
    is_quick = outcome.seconds < QUICK_SECONDS
    steady, flaky = sort_failures(reruns, RUNS_TO_SEE_A_PASS if is_quick else RUNS_OF_A_SLOW_FAILURE)
    if name == "v1" and is_quick:
        reruns.until_failed(outcome.named("passed"), RUNS_OF_A_QUICK_SUITE)
        flaky |= {test: outcome.tally(test) for test in reruns.wavering}
    if steady:
        names = _names(steady, outcome)
        passed = count(len(outcome.named("passed")), "test")
        detail = with_output(f"{gate} passed {passed}, and these fail already: {names}", outcome.output)
        remedy = "Proofs leave them out" + ("." if refusals else ", and loopbot's first work is a repair.")
        remedy += " Or list them under `quarantine`."
        yield Diagnosis(name, "warning", detail, f"{outcome.advice} {remedy}".strip())
    if flaky:
        names = in_a_row([f"{in_words(test)} (failed {tally})" for test, tally in flaky.items()])
        remedy = "Proofs run them again until the evidence tells. Mend them, or list them under `quarantine`."
        yield Diagnosis("flaky", "warning", f"in {gate}: {names}", remedy)


def verdict(name: str, gate: Gate, outcome: Outcome) -> Diagnosis:
    if outcome.ran_nothing and "{files}" not in gate.run:
        return Diagnosis(name, "warning", f"{gate} ran no test", "If there are tests, point it at them.")
    if not outcome.ok:
        detail = with_output(f"{gate} {outcome.fault}", outcome.output)
        return Diagnosis(name, "failed", detail, _remedy(outcome))
    if outcome.flaky:
        detail = with_output(f"{gate} failed, then passed", outcome.output)
        return Diagnosis(name, "warning", detail, "Make it steady: two failures running count as red.")
    if "{files}" in gate.run:
        return Diagnosis(name, "ok", f"{gate} was not tried: it runs only on a change's files")
    tests = f" {count(len(outcome.named('passed')), 'test')}" if outcome.tests else ""
    return Diagnosis(name, "ok", f"{gate} passed{tests} in {outcome.seconds:.1f} s")


def _remedy(outcome: Outcome) -> str:
    if outcome.advice:
        return outcome.advice
    if outcome.exit in CANNOT_RUN:
        return f"Add it to `tools`, or to `install`. {TOOLCHAINS}"
    if outcome.names_its_failures and not outcome.explained:
        return "It does not exit 0 with those tests left out, so proofs would be held. Mend or skip them."
    return f"Mend the code, or mend or remove the command in {CONFIG_PATH}. Builds belong under `setup`."
