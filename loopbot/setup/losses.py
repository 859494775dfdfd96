"""What a model's settings prove less than the draft. The draft's gates are run in the answer's own surroundings."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from loopbot.core.errors import SetupFailed
from loopbot.core.settings.config import Config
from loopbot.core.settings.packages import LEVELS, Gate, Level, all_gates
from loopbot.core.text import count, in_a_row
from loopbot.core.threads import Diagnosis
from loopbot.proof.collect import Collector
from loopbot.proof.identity import name_of, place_of
from loopbot.proof.outcome import Outcome, Outcomes
from loopbot.proof.placeholders import has_report
from loopbot.proof.run import Run, Tree
from loopbot.setup.inventory import Inventory
from loopbot.setup.languages import notices_rubbish
from loopbot.setup.litter import written_by

LEAST_PATIENCE_SECONDS = 120  # for a gate that is gone, which may be because it hangs


def losses(draft: Config, before: Outcomes, head: str, collector: Collector) -> Iterator[Diagnosis]:
    """For an answer that the judge has passed. `before` is what the draft's gates did in its own surroundings."""
    kept = {gate: collector.outcome(head, gate, head) for gate in all_gates(collector.config, *LEVELS)}
    patience = max(LEAST_PATIENCE_SECONDS, 3 * sum(outcome.seconds for outcome in kept.values()))
    now = {
        gate: kept.get(gate) or _tried(gate, head, patience, collector) for gate in all_gates(draft, *LEVELS)
    }

    ran = _count(kept.values())[0]
    could = max(_count(before.values())[1], _count(now.values())[1])
    if ran < could:
        detail = f"this runs {count(ran, 'test')}, and the draft could run {could:,}"
        yield Diagnosis("fewer tests", "failed", detail, "Run them all. Only a person may leave a test out.")
    has_more_tests = ran > _count(now.values())[0]  # so a `v1` gate may have been given a report
    levels: tuple[Level, ...] = ("v0", "v2") if has_more_tests else LEVELS
    for level in levels:
        had, has = all_gates(draft, level), all_gates(collector.config, level)
        gone = [gate for gate in had if gate not in has and not has_report(gate.run)]
        new = [gate for gate in has if gate not in had]
        if gone:
            yield from _what_is_gone(level, gone, new, before, now, head, collector)


def _what_is_gone(
    level: Level,
    gone: list[Gate],
    new: list[Gate],
    before: Outcomes,
    now: Outcomes,
    head: str,
    collector: Collector,
) -> Iterator[Diagnosis]:
    """One that works must stay. One that the answer's surroundings break needs another in its place."""
    code = Inventory(collector.store, head, collector.config).all_code

    def is_sound(gate: Gate) -> bool:
        can_fail = level == "v0" or notices_rubbish(gate, code, head, collector)
        return can_fail and not written_by([gate], head, collector)

    if sound := [gate for gate in gone if now[gate].ok and is_sound(gate)]:
        detail = f"these work, and are gone from `{level}`: {in_a_row([*map(str, sound)])}"
        yield Diagnosis("fewer checks", "failed", detail, "Keep them as they are.")
        return
    in_their_place = sum(notices_rubbish(gate, code, head, collector) for gate in new)
    broken = [gate for gate in gone if gate in before and before[gate].ok and not now[gate].ok]
    if in_their_place < len(gone):
        detail = f"these are gone from `{level}`: {in_a_row([*map(str, gone)])}"
        remedy = (
            "Keep them, unless they cannot work or the project's CI does not require them. "
            "Another takes the place of one only if it fails when all the code is rubbish."
        )
        yield Diagnosis(
            "fewer checks", "failed" if in_their_place < len(broken) else "warning", detail, remedy
        )


def _tried(gate: Gate, head: str, seconds: float, collector: Collector) -> Outcome:
    try:
        return collector.pool[Run(Tree(head), gate, head, seconds=seconds, is_meant_to_fail=True)]
    except SetupFailed:
        return Outcome(exit=1, seconds=0)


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
