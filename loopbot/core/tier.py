"""The rungs of the ladder. Their names sort in their order."""

from typing import Literal, get_args

Tier = Literal["V0", "V1", "V2", "V3"]
TIERS: tuple[Tier, ...] = get_args(Tier)

Kind = Literal["feat", "fix", "refactor", "test", "docs", "chore"]
NEEDS_RED_THEN_GREEN: tuple[Kind, ...] = ("feat", "fix")
