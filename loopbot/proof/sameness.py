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
        if not self._runs_a_changed_line(command, here):
            return Same(command, "runs no changed line")
        return Same(command, "is the same", lines=len(first.output.splitlines()))

    @cached_property
    def _edited(self) -> list[Edited]:
        config = self._collector.config
        return for_tests_to_hold(self._change, Suite(self._change, config).source, config)

    @cached_property
    def _probes(self) -> Probes:
        return Probes(self._collector.stage, self._edited)

    def _runs_a_changed_line(self, command: str, plain: Seen) -> bool:
        """Where no probe can tell, it is enough that the command needs a changed file."""
        probes, told = self._probes, set()
        if any(probes.of_lines.values()):
            reached = self._afresh.output_of(command, probes.within(self._head)).reached
            if any(reached.intersection(lines.values()) for lines in probes.of_lines.values()):
                return True
            told = {
                path for path, lines in probes.of_lines.items() if lines and reached & probes.of_file(path)
            }
        if not (others := [each.file for each in self._edited if each.path not in told]):
            return False
        broken = Tree(self._head.commit, failing_on_load(self._head, others).edits, may_not_build=True)
        without = self._afresh.output_of(command, broken)
        return without.ending != "passes" or without.output != plain.output
