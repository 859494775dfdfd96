"""Timing one measure on two trees in turn, until the interval of their ratio decides."""

import secrets
import statistics
import time

from msgspec.structs import replace

from loopbot.core.contract import Measure
from loopbot.core.evidence import Measured
from loopbot.core.text import count, one_line
from loopbot.proof.afresh import Afresh, Seen, first_difference
from loopbot.proof.kinds.interval import bounds
from loopbot.proof.run import Tree

SEED = "LOOPBOT_SEED"
LEAST_GAIN = 1.05  # two trees differ in more than their code, so less is not claimed
MOST_PAIRS = 40


class ProvesNothing(Exception):
    """The message follows the command."""

    def __init__(self, why: str, is_the_changes_doing: bool) -> None:
        super().__init__(why)
        self.is_the_changes_doing = is_the_changes_doing


class Stopwatch:
    def __init__(self, afresh: Afresh, measure: Measure, base: Tree, head: Tree) -> None:
        self._afresh, self._command, self._base, self._head = afresh, measure.command, base, head
        self._faster = max(measure.faster, LEAST_GAIN)
        self._ratios: list[float] = []
        self.outputs: set[str] = set()

    def decide(self, seconds: float) -> None:
        """Raises ProvesNothing unless the change is as quick as was asked."""
        deadline = time.monotonic() + seconds
        while len(self._ratios) < MOST_PAIRS and time.monotonic() < deadline:
            self._ratios.append(self._one_pair())
            low, high = bounds(self._ratios) or (0, float("inf"))
            if low >= self._faster:
                return
            if high < self._faster:
                raise ProvesNothing(f"is not {self._faster:g} times as quick", True)
        runs = f"{count(len(self._ratios), 'pair')} of runs"
        if not bounds(self._ratios):
            raise ProvesNothing(f"is too slow to time: {runs} used up the time, and it takes nine", False)
        is_short = statistics.median(self._ratios) < self._faster
        raise ProvesNothing(f"is too noisy to show {self._faster:g} times as quick in {runs}", is_short)

    @property
    def result(self) -> Measured:
        outputs = len(set(map(str.strip, self.outputs)) - {""})
        found = Measured(self._command, faster=self._faster, pairs=len(self._ratios), outputs=outputs)
        if not (both := bounds(self._ratios)):
            return found
        ratio, low, high = (round(each, 3) for each in (statistics.median(self._ratios), *both))
        return replace(found, ratio=ratio, low=low, high=high)

    def try_on_the_base(self) -> None:
        """Raises ProvesNothing unless it works there, and prints the same twice."""
        seed = _new_seed()
        first = self._run(self._base, seed)
        self._require_steady(seed, first)
        if not first.output.strip():
            raise ProvesNothing("prints nothing, so a change that skips the work would pass", False)

    def compare_with(self, tree: Tree) -> None:
        """Raises ProvesNothing unless that tree, too, prints what the base does."""
        if tree != self._head:
            seed = _new_seed()
            self._require_the_same(seed, self._run(self._base, seed), self._run(tree, seed))

    def _require_the_same(self, seed: dict[str, str], old: Seen, new: Seen) -> None:
        if difference := first_difference(old, new):
            self._require_steady(seed, old)
            raise ProvesNothing(f"prints something else on the change: {difference}", True)

    def _require_steady(self, seed: dict[str, str], first: Seen) -> None:
        if unsteady := first_difference(first, self._run(self._base, seed), ("one run", "the next")):
            raise ProvesNothing(f"is unsteady on the base: {unsteady}", False)

    def _run(self, tree: Tree, seed: dict[str, str]) -> Seen:
        seen = self._afresh.output_of(self._command, tree, seed)
        if seen.ending == "passes":
            return seen
        said = self._afresh.run(self._command, tree, seed).output if seen.ending == "fails" else seen.output
        last_words = f": {one_line(said.strip()[-300:], 300)}" if said.strip() else ""
        is_the_change = tree != self._base
        raise ProvesNothing(
            f"{seen.ending} on the {'change' if is_the_change else 'base'}{last_words}", is_the_change
        )

    def _one_pair(self) -> float:
        """The trees take turns at going first, so that a drift favours neither."""
        seed = _new_seed()
        if len(self._ratios) % 2:
            new, old = self._run(self._head, seed), self._run(self._base, seed)
        else:
            old, new = self._run(self._base, seed), self._run(self._head, seed)
        self._require_the_same(seed, old, new)
        self.outputs.add(old.output[:10_000])
        return max(old.seconds, 1e-4) / max(new.seconds, 1e-4)


def _new_seed() -> dict[str, str]:
    return {SEED: str(secrets.randbelow(2**31))}
