"""`focused` is tried on the project's own tests, as if each had just been written."""

from collections.abc import Iterator

from loopbot.core.settings.config import CONFIG_PATH
from loopbot.core.settings.packages import Gate, parts, tested_by
from loopbot.core.text import count
from loopbot.core.threads import Diagnosis
from loopbot.proof import paths
from loopbot.proof.change import File
from loopbot.proof.collect import Collector
from loopbot.proof.judge.focus import focus
from loopbot.proof.languages import language_of
from loopbot.proof.outcome import Outcome, Outcomes
from loopbot.proof.suite import defines, for_files
from loopbot.setup.gates import verdict
from loopbot.setup.inventory import Inventory

SAMPLES = 3  # the first file that looks like a test may hold only helpers


def try_focused(
    head: str, suites: Outcomes, inventory: Inventory, collector: Collector
) -> Iterator[Diagnosis]:
    config = collector.config
    usable = [file for file in inventory.tests if _can_be_focused(file, collector)]
    for package, part in parts(config).items():
        if part.focused:
            outcomes = [outcome for gate, outcome in suites.items() if gate.package == package]
            known = [test for outcome in outcomes for test in outcome.named("passed")][:SAMPLES]
            files = [file for file in usable if tested_by(config, file.path) == package]
            files.sort(key=lambda file: not any(defines(file, file.new, test) for test in known))
            template = Gate(part.focused, package)
            yield from _on_samples(template, files[:SAMPLES], head, collector)
            if _runs_them_all(template, files[:2], outcomes, head, collector):
                detail = f"{template} runs the whole suite, whichever file it is given"
                remedy = "That makes proofs slow. Call the runner itself, with no path but {tests}."
                yield Diagnosis("focused", "warning", detail, remedy)


def _can_be_focused(file: File, collector: Collector) -> bool:
    is_a_test_file = paths.is_test(file.path, collector.config) and paths.is_runnable(file.path)
    return is_a_test_file or language_of(file.path).has_inline_tests


def _on_samples(template: Gate, files: list[File], head: str, collector: Collector) -> Iterator[Diagnosis]:
    if not files:
        remedy = f"If there are tests, name their paths under `tests` in {CONFIG_PATH}."
        where = f" in {template.package}" if template.package else ""
        yield Diagnosis("focused", "warning", f"not tried: no file{where} is known to be a test", remedy)
    tried = []
    for file in files:
        gate = focus(template, [file], lambda gate: collector.outcome(head, gate, head))
        if gate is None:  # no spelling of its path works, so in a proof the whole gates stand in
            continue
        outcome = collector.outcome(head, gate, head)
        if outcome.named("passed") or (outcome.ok and not outcome.ran_nothing):
            passed = f" {count(len(outcome.named('passed')), 'test')}" if outcome.tests else ""
            yield Diagnosis("focused", "ok", f"{template} passed{passed}, given {file.path}")
            return
        tried.append(verdict("focused", template, outcome))
    yield from tried[:1]


def _runs_them_all(
    template: Gate, files: list[File], suites: list[Outcome], head: str, collector: Collector
) -> bool:
    """One file may hold every test, but two cannot."""
    wholes = [set(each.tests) for each in suites if each.tests]
    runs = (collector.outcome(head, for_files(template, [file]), head) for file in files)
    return (
        "{tests}" in template.run and len(files) > 1 and all(set(run.tests or ()) in wholes for run in runs)
    )
