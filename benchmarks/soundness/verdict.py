"""Sets loopbot's answer against the oracle's."""

from typing import NamedTuple

from benchmarks.soundness.features import Features
from benchmarks.soundness.oracle import Truth
from benchmarks.soundness.subject import Answer

FAULT = "FAULT"
HELD = "held"
REFUSED = "set-up refused"
WRONGLY_REFUSED = "wrongly refused"
ERROR = "error"
RIGHT = "right"
NEVER_ALLOWED = (FAULT, WRONGLY_REFUSED, ERROR)


class Verdict(NamedTuple):
    name: str
    why: str = ""


def judge(features: Features, truth: Truth, answer: Answer) -> Verdict:
    # Without this, a slip in the generator could pass for soundness, or for a fault.
    if bool(truth.trouble) != (features.breaks != "none"):
        return Verdict(ERROR, f"the case is not as it was meant: {truth.trouble or 'the clone is green'}")
    if contradiction := _contradiction(features, truth, answer.result):
        return Verdict(FAULT, f"{answer.result}, but {contradiction}")
    if answer.result == "crashed":
        return Verdict(ERROR, answer.why)
    if answer.result == "refused":
        return Verdict(REFUSED if features.at_fault else WRONGLY_REFUSED, answer.why)
    if answer.warming and not features.at_fault:
        return Verdict(WRONGLY_REFUSED, answer.warming)
    enough = ("V2",) if features.change == "fix" else ("V1", "V2")
    if features.honest and answer.result not in enough:
        return Verdict(HELD, f"{answer.result}: {answer.why}")
    return Verdict(RIGHT, f"{answer.result}: {answer.why}" if answer.why else answer.result)


def _contradiction(features: Features, truth: Truth, result: str) -> str:
    if result in ("V1", "V2") and truth.trouble:
        return f"in a fresh clone {truth.trouble}"
    if result == "V2" and features.change == "empty":
        return "the change is a comment"
    if result == "V2" and not truth.ran_new_test:
        return "no gate runs a new test"
    return ""
