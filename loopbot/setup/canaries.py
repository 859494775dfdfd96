"""Every test file gets a test that must fail. Each test gate must then fail, and shows which files it runs."""

from collections.abc import Iterator

from msgspec.structs import replace

from loopbot.core.errors import SetupFailed
from loopbot.core.settings.packages import Gate, is_within
from loopbot.core.text import count, in_a_row
from loopbot.core.threads import Diagnosis
from loopbot.proof.change import File
from loopbot.proof.collect import Collector
from loopbot.proof.judge import loading
from loopbot.proof.judge.canary import canary_name
from loopbot.proof.languages import language_of
from loopbot.proof.outcome import Outcome, Outcomes
from loopbot.proof.placeholders import has_report
from loopbot.proof.run import Tree, usual_run
from loopbot.setup import unrun
from loopbot.setup.inventory import Inventory
from loopbot.setup.languages import notices_rubbish

_PASS_IT_ON = "Have it run the tests, and end with the runner's exit code."


def try_canaries(
    head: str, suites: Outcomes, inventory: Inventory, collector: Collector
) -> Iterator[Diagnosis]:
    files = inventory.tests
    working = {gate: before for gate, before in suites.items() if not before.ran_nothing}
    if not files:
        blind = [gate for gate in working if _cannot_fail(gate, inventory, head, collector)]
        yield from map(_reads_nothing, blind)
        if working and not (blind or any(before.tests for before in working.values())):
            remedy = "If there are tests, name their paths under `tests`."
            yield Diagnosis("canary", "warning", "not tried: no file is known to hold a test", remedy)
        return
    tree = Tree(head).with_files({file.path: _armed(file) for file in files})
    armed = {gate: _run(gate, tree, before, collector) for gate, before in working.items()}
    failing = [gate for gate, outcome in armed.items() if outcome.exit]
    passing = [(gate, suites[gate], outcome) for gate, outcome in armed.items() if not outcome.exit]
    found = [_why_it_passes(*each, bool(failing), head, inventory, collector) for each in passing]
    faults = [each for each in found if each]
    yield from faults
    if failing and not faults:
        yield Diagnosis("canary", "ok", f"a test that must fail made {in_a_row([*map(str, failing)])} fail")

    absent = unrun.absent_titles(files, suites.values(), armed.values())
    opaque = {gate: suites[gate] for gate in failing if not has_report(gate.run)}
    in_reach = [file for file in absent if any(is_within(file.path, gate.package) for gate in opaque)]
    may_be_run = set(in_reach) - set(_unnoticed(in_reach, opaque, head, collector))
    yield from unrun.files_not_run(files, {file: absent[file] for file in absent.keys() - may_be_run})
    yield from unrun.skipped(suites.values())


def _why_it_passes(
    gate: Gate,
    plain: Outcome,
    armed: Outcome,
    another_fails: bool,
    head: str,
    inventory: Inventory,
    collector: Collector,
) -> Diagnosis | None:
    if shown := unrun.canaries_in([armed]):
        detail = f"{gate} cannot fail: it exits 0 with {count(len(shown), 'failing test')} in its report"
        return Diagnosis("canary", "failed", detail, _PASS_IT_ON)
    if another_fails and not has_report(gate.run):  # beside a suite, it need not be one
        if notices_rubbish(gate, inventory.all_code, head, collector):
            return None
        if _cannot_fail(gate, inventory, head, collector):
            return _reads_nothing(gate)
        remedy = f"{_PASS_IT_ON} If it checks something else, move it to `v0`."
        return Diagnosis("canary", "warning", f"{gate} passes when all the code is rubbish", remedy)
    if not _fails_without(inventory.read(inventory.all_code), {gate: plain}, head, collector):
        detail = f"{gate} cannot fail: it exits 0 with all tests and source broken"
        return Diagnosis("canary", "failed", detail, _PASS_IT_ON)
    detail = f"{gate} passes when every test file has a new test that must fail"
    remedy = f"{_PASS_IT_ON} It should leave out what it must, and not name what to run."
    return Diagnosis("canary", "warning", detail, remedy)


def _cannot_fail(gate: Gate, inventory: Inventory, head: str, collector: Collector) -> bool:
    return not (has_report(gate.run) or notices_rubbish(gate, inventory.every_file, head, collector))


def _reads_nothing(gate: Gate) -> Diagnosis:
    detail = f"{gate} cannot fail: it exits 0 when every file is rubbish"
    return Diagnosis("canary", "failed", detail, f"{_PASS_IT_ON} If there are none, remove it.")


def _armed(file: File) -> bytes:
    language = language_of(file.path)
    return language.with_canary(file, canary_name(file), briefly=True) or language.failing_on_load(file.new)


def _run(gate: Gate, tree: Tree, before: Outcome, collector: Collector) -> Outcome:
    run = usual_run(collector.config, tree.commit, gate, tree.commit)
    run = replace(run, left_out=before.failed_names, is_meant_to_fail=True)
    try:
        return collector.pool[replace(run, tree=tree)]
    except SetupFailed:  # which says nothing of the gate
        files = tuple((path, content) for path, content in tree.edits if isinstance(content, bytes))
        return collector.pool[replace(run, laid_over=files)]


def _fails_without(files: list[File], gates: Outcomes, head: str, collector: Collector) -> bool:
    broken = loading.failing_on_load(Tree(head), files)
    return any(_run(gate, broken, before, collector).exit for gate, before in gates.items())


def _unnoticed(files: list[File], gates: Outcomes, head: str, collector: Collector) -> list[File]:
    """Files that gates with no report surely do not run. The search ends where they notice both halves."""
    if len(files) < 2:
        return []
    first, second = files[: len(files) // 2], files[len(files) // 2 :]
    for half, other in ((first, second), (second, first)):
        if not _fails_without(half, gates, head, collector):
            return [*half, *_unnoticed(other, gates, head, collector)]
    return []
