"""What a review of anyone's change found."""

from msgspec import Struct

from loopbot.core.contract import Contract
from loopbot.core.evidence import Proof
from loopbot.core.verdict import Assessed, Raised


class Review(Struct, frozen=True):
    proof: Proof
    contract: Contract | None = None
    criteria: list[Assessed] = []
    raised: list[Raised] = []
    left_out: list[str] = []  # files whose diff the roles were not given
    stopped: str = ""  # why there is no verdict

    @property
    def objections(self) -> int:
        return sum(each.vetoes for each in self.criteria) + sum(each.blocking for each in self.raised)

    @property
    def is_clear(self) -> bool:
        return self.proof.passed and not (self.stopped or self.objections)
