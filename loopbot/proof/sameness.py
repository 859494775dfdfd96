"""Does a command behave on the change as it does on the base, and does it run any changed line?"""

from functools import cached_property

from loopbot.core.verdict import Likeness, Same
from loopbot.proof.afresh import Afresh, Seen, first_difference
from loopbot.proof.change import Change
from loopbot.proof.collect import Collector
from loopbot.proof.coverage.probes import Probes
from loopbot.proof.judge.loading import failing_on_load
from loopbot.proof.lines.edited import Edited, for_tests_to_hold
from loopbot.proof.run import Tree
from loopbot.proof.suite import Suite


class Sameness:
    def __init__(self, change: Change, collector: Collector, afresh: Afresh) -> None:
        self._change, self._collector, self._afresh = change, collector, afresh
        self._head = Tree(change.head)

    def of(self, command: str) -> Same:
        first, second = (self._afresh.output_of(command, Tree(self._change.base)) for _ in range(2))
        if first.ending not in ("passes", "fails"):
            return Same(command, "does not work", f"on the base it {first.ending}")
        if unsteady := first_difference(first, second, ("one run", "the next")):
            return Same(command, "is unsteady", f"on the base, {unsteady}")
        here = self._afresh.output_of(command, self._head)
        if here.ending not in ("passes", "fails"):
            result: Likeness = "does not work" if here.ending == "was not run" else "differs"
            return Same(command, result, f"on the change it {here.ending}")
        if difference := first_difference(first, here):
            return Same(command, "differs", difference)
        if first.exit or not first.output.strip():
            why = f"it exits {first.exit} on both" if first.exit else "it prints nothing"
            return Same(command, "does not work", why)
        with_probes = self._with_probes(command, here)
        lines = len(first.output.splitlines())
        if self._probes.shows_a_line_run(with_probes):
            return Same(command, "is the same", lines=lines)
        if self._needs_a_file_that_probes_miss(command, here, with_probes):
            return Same(command, "is the same", lines=lines, only_loads=True)
        return Same(command, "runs no changed line")

    @cached_property
    def _edited(self) -> list[Edited]:
        config = self._collector.config
        return for_tests_to_hold(self._change, Suite(self._change, config).source, config)

    @cached_property
    def _probes(self) -> Probes:
        return Probes(self._collector.stage, self._edited, lambda each: each.added | each.beside_deletions)

    def _with_probes(self, command: str, plain: Seen) -> frozenset[int]:
        """Those that ran. None, if they make a difference."""
        if not any(self._probes.of_lines.values()):
            return frozenset()
        seen = self._afresh.output_of(command, self._probes.within(self._head))
        return frozenset() if first_difference(plain, seen) else seen.reached

    def _needs_a_file_that_probes_miss(self, command: str, plain: Seen, reached: frozenset[int]) -> bool:
        probes = self._probes
        told = {path for path, lines in probes.of_lines.items() if lines and reached & probes.of_file(path)}
        told -= {path for path, lines in probes.deferred.items() if lines}
        if not (others := [each.file for each in self._edited if each.path not in told]):
            return False
        broken = Tree(self._head.commit, failing_on_load(self._head, others).edits, may_not_build=True)
        return bool(first_difference(plain, self._afresh.output_of(command, broken)))
