"""Every test file gets a test that must fail. Each test gate must then fail, and shows which files it runs."""

import re
from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from loopbot.core.errors import SetupFailed
from loopbot.core.settings.packages import Gate, is_within
from loopbot.core.text import count, in_a_row
from loopbot.core.threads import Diagnosis
from loopbot.proof.change import File
from loopbot.proof.collect import Collector
from loopbot.proof.identity import name_of
from loopbot.proof.judge import loading
from loopbot.proof.judge.canary import canary_name
from loopbot.proof.languages import language_of
from loopbot.proof.outcome import Outcome, Outcomes
from loopbot.proof.placeholders import has_report
from loopbot.proof.run import Tree, usual_run
from loopbot.setup.inventory import Inventory
from loopbot.setup.wording import OR_PROTECT

MOST_SHARE_UNRUN = 0.5
MOST_LISTED = 30
_CANARY = re.compile(r"x[0-9a-f]{10}")
# Few projects run these with the rest, so they are listed and no more.
_END_TO_END = re.compile(
    r"(?i)(?<![a-z])(e2e|end.?to.?end|cypress|playwright|selenium|browser|acceptance|integ)"
)
_USES_DOCKER = re.compile(rb"(?i)testcontainers|dockertest|dockerode|import docker\b|docker.compose")
_ADD_A_GATE = f"Add a gate that runs them. {OR_PROTECT}"


def try_canaries(
    head: str, suites: Outcomes, inventory: Inventory, collector: Collector
) -> Iterator[Diagnosis]:
    files = inventory.tests
    if not files:
        return
    tree = Tree(head).with_files({file.path: _armed(file) for file in files})
    working = {gate: before for gate, before in suites.items() if not before.ran_nothing}
    armed = {gate: _run(gate, tree, before, collector) for gate, before in working.items()}
    failing = [gate for gate, outcome in armed.items() if outcome.exit]
    unmoved = [gate for gate in armed if gate not in failing and (has_report(gate.run) or not failing)]
    for gate in unmoved:
        yield _why_it_passes(gate, head, suites[gate], inventory, collector)
    if failing and not unmoved:
        yield Diagnosis("canary", "ok", f"a test that must fail made {in_a_row([*map(str, failing)])} fail")
    opaque = [gate.package for gate in failing if not has_report(gate.run)]  # they may run any file there
    visible = [file for file in files if not any(is_within(file.path, package) for package in opaque)]
    yield from _what_is_not_run(visible, suites.values(), armed.values())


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


def _why_it_passes(
    gate: Gate, head: str, before: Outcome, inventory: Inventory, collector: Collector
) -> Diagnosis:
    source = inventory.read([path for files in inventory.main_languages.values() for path in files])
    broken = loading.failing_on_load(Tree(head), [*inventory.tests, *source])
    if _run(gate, broken, before, collector).exit:
        detail = f"{gate} passes when every test file has a new test that must fail"
        remedy = (
            "A change's new tests would not run. Have it leave out what it must, and not name what to run."
        )
        return Diagnosis("canary", "warning", detail, remedy)
    detail = f"{gate} cannot fail: it exits 0 with all tests and source broken"
    return Diagnosis(
        "canary", "failed", detail, "Have it run the tests, and end with the runner's exit code."
    )


def _what_is_not_run(
    files: list[File], plain: Iterable[Outcome], armed: Collection[Outcome]
) -> Iterator[Diagnosis]:
    """Where a file's canary does not show, as when a runner stops at its first failure, its tests' titles tell."""
    failures = (f"{test} {each.failures.get(test, '')}" for each in armed for test in each.named("failed"))
    shown = {name for failure in failures for name in _CANARY.findall(failure)}
    unloaded = {name_of(test) for each in armed for test in each.named("failed")}  # some are files
    plain = list(plain)
    ran = [test for outcome in plain for test in (*outcome.named("passed"), *outcome.named("failed"))]
    reported = "\n".join([*ran, *(test for outcome in plain for test in outcome.quarantined)])
    unrun, written, missed = [], 0, 0
    for file in files:
        titles = language_of(file.path).titles(file)
        is_shown = canary_name(file) in shown or not unloaded.isdisjoint(_endings(file.path))
        absent = [] if is_shown else [title for title in titles if title not in reported]
        if len(absent) * 2 > len(titles):
            unrun.append(file)
        if not _END_TO_END.search(file.path):
            written, missed = written + len(titles), missed + len(absent)
    if unrun:
        names = in_a_row([_described(file) for file in unrun], MOST_LISTED)
        detail = f"no gate runs {len(unrun):,} of {count(len(files), 'test file')}: {names}"
        if all(_END_TO_END.search(file.path) for file in unrun):
            yield Diagnosis("test files", "ok", detail)
        else:
            is_most = missed > written * MOST_SHARE_UNRUN
            yield Diagnosis("test files", "failed" if is_most else "warning", detail, _ADD_A_GATE)
    skipped = sum(len(outcome.named("skipped")) for outcome in plain)
    if skipped > len(ran):
        detail = f"{skipped:,} of {count(skipped + len(ran), 'test')} are skipped"
        yield Diagnosis(
            "skipped", "failed", detail, "Give them what they ask for, or list them under `quarantine`."
        )


def _endings(path: str) -> list[str]:
    """As a runner in any folder above it would name the file."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _described(file: File) -> str:
    return f"{file.path} (needs Docker)" if _USES_DOCKER.search(file.new) else file.path
