"""Has a mend come closer? Pure."""

import re

from msgspec import Struct

from loopbot.core.evidence import OF_THE_NEW_CODE, Proof
from loopbot.core.verdict import Assessment

MOST_STEPS_ASIDE = 2
_PLACE = re.compile(r"\.\w+[:(]\d|^\s+\d+:\d+\s")


class Standing(Struct, frozen=True):
    faults: frozenset[str]
    checks_ahead: int = 0  # kinds of check that were not reached, and may hide more

    @property
    def distance(self) -> tuple[int, int]:
        return self.checks_ahead, len(self.faults)


class Closeness:
    """It has if it gets further, or has fewer faults, than ever before. It may have if all its faults are new."""

    def __init__(self) -> None:
        self._earlier: list[Standing] = []
        self._steps_aside = 0

    def is_closer(self, now: Standing) -> bool:
        earlier, self._earlier = self._earlier, [*self._earlier, now]
        if all(now.distance < each.distance for each in earlier):
            return True
        self._steps_aside += 1
        return self._steps_aside <= MOST_STEPS_ASIDE and all(
            now.faults.isdisjoint(each.faults) for each in earlier
        )


def of_a_red_ladder(proof: Proof) -> Standing:
    """A gate that names no test is weighed by its lines of output, and by those with a place if it has any."""
    findings = frozenset(f"{each.rule} {each.path}" for each in proof.findings if each.effect == "fails")
    failed = [ran for ran in proof.commands if not ran.ok and ran.on in OF_THE_NEW_CODE]
    if not failed:
        return Standing(findings, checks_ahead=0 if proof.commands else 2)
    lines = [line for line in failed[-1].output.splitlines() if line.strip()]
    faults = frozenset(proof.failing or [line for line in lines if _PLACE.search(line)] or lines) or findings
    return Standing(faults, checks_ahead=int(failed[-1].tier == "V0"))


def of_a_veto(assessment: Assessment) -> Standing:
    """A finding is known by its check if it has one, since its words may change."""
    failed = [each.criterion for each in assessment.criteria if each.vetoes]
    blocking = [
        each.check.command if each.check else each.text for each in assessment.raised if each.blocking
    ]
    return Standing(frozenset([*failed, *blocking]))
