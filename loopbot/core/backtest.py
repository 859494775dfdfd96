"""What a backtest found."""

from msgspec import Struct

from loopbot.core.merging import Offer
from loopbot.core.tier import Tier


class Tried(Struct, frozen=True, kw_only=True):
    commit: str
    subject: str
    outcome: str  # a receipt's; or of the proof alone: verified, held or refused
    tier: Tier | None = None
    verified: bool = False  # it reached V2, or the lower tier that it needed
    solved: bool | None = None  # None where no model was asked
    would_merge: bool | None = None  # under the policy, as far as the change itself goes
    usd: float | None = 0
    turns: int = 0
    seconds: float = 0
    detail: str = ""
    failing: list[str] = []  # the commit's own tests that loopbot's change does not pass
    real_diff: str = ""
    own_diff: str = ""
    offer: Offer | None = None  # kept, so that another policy can be tried for nothing


class LeftOut(Struct, frozen=True):
    commit: str
    subject: str
    reason: str
    may_be_mended: bool = False  # by other settings or another machine, so it is looked at again
    tier: Tier | None = None  # what the proof alone gave it all the same
    refused: bool = False  # by that proof


class Backtest(Struct, frozen=True, kw_only=True):
    proof_only: bool
    commits: list[Tried]  # newest first
    left_out: list[LeftOut]
    not_reached: list[str]
    stopped: str = ""  # why those were not

    @property
    def verified(self) -> int:
        return sum(each.verified for each in self.commits)

    @property
    def solved(self) -> int | None:
        return None if self.proof_only else sum(bool(each.solved) for each in self.commits)

    @property
    def verified_but_unsolved(self) -> int | None:
        return None if self.proof_only else sum(each.verified and not each.solved for each in self.commits)

    @property
    def would_merge(self) -> int | None:
        return None if self.proof_only else sum(bool(each.would_merge) for each in self.commits)

    @property
    def would_merge_unsolved(self) -> int | None:
        return (
            None
            if self.proof_only
            else sum(bool(each.would_merge) and not each.solved for each in self.commits)
        )

    @property
    def usd(self) -> float | None:
        costs = [each.usd for each in self.commits if each.usd is not None]
        return round(sum(costs), 8) if len(costs) == len(self.commits) else None
