"""The rungs of the ladder. Their names sort in their order."""

import re
from collections.abc import Sequence
from typing import Literal, get_args

Tier = Literal["V0", "V1", "V2", "V3"]
TIERS: tuple[Tier, ...] = get_args(Tier)

Kind = Literal["feat", "fix", "refactor", "test", "docs", "chore", "perf", "deps"]
NEEDS_RED_THEN_GREEN: tuple[Kind, ...] = ("feat", "fix")
HAS_ITS_OWN_PROOF: tuple[Kind, ...] = ("perf", "test", "deps")  # in the place of red, then green


def is_a_refactoring(subjects: Sequence[str]) -> bool:
    return all(re.match(r"(?i)(refactor|perf|style)(\(.*\))?:", subject) for subject in subjects)


def is_an_update(subjects: Sequence[str]) -> bool:
    return bool(subjects) and all(re.match(r"(?i)(chore|build)\(deps(-dev)?\)!?:", each) for each in subjects)


def kind_of(subjects: Sequence[str]) -> Kind | None:
    matches = (re.match(r"(?i)(feat|fix)(\(.*\))?!?:", subject) for subject in subjects)
    claimed = {found[1].lower() for found in matches if found}
    return "feat" if "feat" in claimed else "fix" if claimed else None
