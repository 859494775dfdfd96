"""Has a mend come closer? Pure."""

from loopbot.core.evidence import Proof
from loopbot.core.verdict import Assessment

MOST_STEPS_ASIDE = 2


class Closeness:
    """It has if fewer faults stand than ever before. It may have if all the old ones are gone and others have come."""

    def __init__(self) -> None:
        self._earlier: list[set[str]] = []
        self._steps_aside = 0

    def is_closer(self, faults: set[str]) -> bool:
        earlier, self._earlier = self._earlier, [*self._earlier, faults]
        if all(len(faults) < len(each) for each in earlier):
            return True
        self._steps_aside += 1
        return self._steps_aside <= MOST_STEPS_ASIDE and all(map(faults.isdisjoint, earlier))


def of_a_red_ladder(proof: Proof) -> set[str]:
    others = {f"{each.rule} {each.path}" for each in proof.findings if each.effect == "fails"}
    return set(proof.failing) or others


def of_a_veto(assessment: Assessment) -> set[str]:
    """A finding is known by its check, since its words may change."""
    blocking = [each for each in assessment.raised if each.blocking]
    unchecked = range(sum(not each.check for each in blocking))
    return {
        *(each.criterion for each in assessment.criteria if each.vetoes),
        *(each.check.command for each in blocking if each.check),
        *(f"finding {number}" for number in unchecked),
    }
