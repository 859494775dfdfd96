"""What a model's settings prove less than the draft. The draft's gates are run in the answer's own surroundings."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from loopbot.core.errors import SetupFailed
from loopbot.core.settings.config import Config
from loopbot.core.settings.packages import LEVELS, Gate, Level, all_gates, is_within, relative
from loopbot.core.text import count, in_a_row
from loopbot.core.threads import Diagnosis
from loopbot.proof.collect import Collector
from loopbot.proof.identity import name_of, place_of
from loopbot.proof.outcome import Outcome, Outcomes
from loopbot.proof.placeholders import as_arguments, fill, has_report
from loopbot.proof.run import Run, Tree
from loopbot.setup.inventory import Inventory
from loopbot.setup.languages import notices_rubbish
from loopbot.setup.litter import written_by

LEAST_PATIENCE_SECONDS = 120  # for a gate that is gone, which may be because it hangs
MOST_FILES_GIVEN = 20


def losses(draft: Config, before: Outcomes, head: str, collector: Collector) -> Iterator[Diagnosis]:
    """For an answer that the judge has passed. `before` is what the draft's gates did in its own surroundings."""
    answer, bench = collector.config, _Bench(head, collector)
    ran = _count(map(bench.outcome, all_gates(answer, *LEVELS)))[0]
    run_by_the_draft, able = _count(map(bench.outcome, all_gates(draft, *LEVELS)))
    if ran < (could := max(able, _count(before.values())[1])):
        detail = f"this runs {count(ran, 'test')}, and the draft could run {could:,}"
        yield Diagnosis("fewer tests", "failed", detail, "Run them all. Only a person may leave a test out.")
    for rank, level in enumerate(LEVELS):
        had, has = all_gates(draft, level), all_gates(answer, level)
        kept = all_gates(answer, *LEVELS[: rank + 1])  # on a lower rung it runs at least as often
        gone = [gate for gate in had if gate not in kept and not has_report(gate.run)]
        new_reports = _with_reports(has) - _with_reports(had) if ran > run_by_the_draft else 0
        if len(gone) > max(new_reports, 0):
            yield from _what_is_gone(level, gone, [gate for gate in has if gate not in had], before, bench)


class _Bench:
    """Runs any gate with the answer's tools, install and services."""

    def __init__(self, head: str, collector: Collector) -> None:
        self._head, self._collector = head, collector
        self._code = Inventory(collector.store, head, collector.config).all_code
        own = all_gates(collector.config, *LEVELS)
        self._own = {gate: collector.outcome(head, gate, head) for gate in own}
        self._patience = max(LEAST_PATIENCE_SECONDS, 3 * sum(each.seconds for each in self._own.values()))

    def outcome(self, gate: Gate) -> Outcome:
        run = Run(Tree(self._head), self._given_files(gate), self._head, seconds=self._patience)
        try:
            return self._own.get(gate) or self._collector.pool[replace(run, is_meant_to_fail=True)]
        except SetupFailed:
            return Outcome(exit=1, seconds=0)

    def reads_the_code(self, gate: Gate) -> bool:
        return notices_rubbish(self._given_files(gate), self._code, self._head, self._collector)

    def writes(self, gate: Gate) -> bool:
        return bool(written_by([self._given_files(gate)], self._head, self._collector))

    def _given_files(self, gate: Gate) -> Gate:
        """With no change, a gate for `{files}` would pass without running."""
        if "{files}" not in gate.run:
            return gate
        files = [relative(path, gate.package) for path in self._code if is_within(path, gate.package)]
        return replace(gate, run=fill(gate.run, {"files": as_arguments(files[:MOST_FILES_GIVEN])}))


def _what_is_gone(
    level: Level, gone: list[Gate], new: list[Gate], before: Outcomes, bench: _Bench
) -> Iterator[Diagnosis]:
    """One that works must stay. One that the answer's surroundings break needs another in its place."""
    passing = [gate for gate in gone if bench.outcome(gate).ok]
    able_to_fail = [gate for gate in passing if level == "v0" or bench.reads_the_code(gate)]
    if sound := [gate for gate in able_to_fail if not bench.writes(gate)]:
        detail = f"these work, and are gone from `{level}`: {in_a_row([*map(str, sound)])}"
        yield Diagnosis("fewer checks", "failed", detail, "Keep them as they are.")
    elif (in_their_place := sum(map(bench.reads_the_code, new))) < len(gone):
        broken = [gate for gate in gone if gate in before and before[gate].ok and gate not in passing]
        detail = f"these are gone from `{level}`: {in_a_row([*map(str, gone)])}"
        remedy = (
            "Keep them, unless they cannot work or the project's CI does not require them. "
            "Another takes the place of one only if it fails when all the code is rubbish."
        )
        is_a_loss = in_their_place < len(broken)
        yield Diagnosis("fewer checks", "failed" if is_a_loss else "warning", detail, remedy)


def _with_reports(gates: list[Gate]) -> int:
    return sum(has_report(gate.run) for gate in gates)


def _count(outcomes: Iterable[Outcome]) -> tuple[int, int]:
    """The tests that ran, and those of them in a file or class of which any passed. Each counts once."""
    groups: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    with_a_pass = set()
    for outcome in outcomes:
        for test, status in (outcome.tests or {}).items():
            group = (place_of(test), name_of(test).rpartition("::")[0])
            if status != "skipped":
                groups[group].add(test)
            if status == "passed":
                with_a_pass.add(group)
    return sum(map(len, groups.values())), sum(len(groups[group]) for group in with_a_pass)
