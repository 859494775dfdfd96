"""What one change is held to, besides the settings."""

import math
from collections.abc import Sequence
from secrets import token_hex

from msgspec import Struct, field
from msgspec.structs import replace

from loopbot.core.contract import Contract, Measure
from loopbot.core.pages import View
from loopbot.core.tier import Kind, Tier, is_a_refactoring, is_an_update, kind_of


class Terms(Struct, frozen=True, kw_only=True):
    kind: Kind | None = None
    scopes: Sequence[Sequence[str]] | None = None  # a path must be in each; None when there is no contract
    mentioned: Sequence[str] = ()  # by a person in passing: in scope, but not named on purpose
    allow: Sequence[str] = ()  # paths that a person vouches for
    commands: Sequence[str] = ()  # the task's own
    changes_tests: Sequence[str] = ()
    human_checks: Sequence[str] = ()
    is_a_refactoring: bool = False  # so its old code is meant to pass
    measures: Sequence[Measure] = ()
    covers: Sequence[str] = ()
    views: Sequence[View] | None = None  # beside the app's first page; None if no page is to be looked at
    repair: bool = False
    tier: Tier | None = None  # require this tier, and climb no higher
    spare_seconds: float = math.inf  # the most that mutants may take, whatever the settings allow
    confirmed_by: str = ""  # the operator who has said `/loop verified` of this very diff
    salt: str = field(default_factory=token_hex)  # names the canaries, so the change must not know it
    secrets: Sequence[str] = ()

    def under(self, contract: Contract, kind: Kind) -> "Terms":
        """`kind` is the contract's, unless the change has turned out to be another."""
        measures, covers = contract.measures * (kind == "perf"), contract.covers * (kind == "test")
        is_a_refactoring = kind in ("refactor", "perf")
        return replace(self, kind=kind, is_a_refactoring=is_a_refactoring, measures=measures, covers=covers)

    def with_the_claim_of(self, subjects: Sequence[str]) -> "Terms":
        """For commits that come with no contract."""
        kind: Kind | None = "deps" if is_an_update(subjects) else kind_of(subjects)
        return replace(self, kind=kind, is_a_refactoring=is_a_refactoring(subjects))
