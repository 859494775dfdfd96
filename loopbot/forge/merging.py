"""What merging has in common on every forge, and what `doctor` says of it."""

from collections.abc import Iterable

from msgspec import Struct

from loopbot.core.errors import Refused
from loopbot.core.threads import Pull
from loopbot.forge.findings import Finding, ok, warning

PAUSES_SECONDS = (0.5, 1.0, 2.0, 4.0)  # while a forge is undecided


class Undecided(Refused):
    """The forge is still working out whether it can merge."""


class Terms(Struct, frozen=True, kw_only=True):
    """Those on which the token may merge into a branch, as far as the forge shows them."""

    obstacle: Finding | None
    approvals: int
    where: str  # approvals are set
    holds_base: bool | None  # whether a merge fails if the base moves; None if that is hidden
    how_to_hold: str


def is_merged(pull: Pull, head: str) -> bool:
    """Refused unless it is at `head`, and either merged or open and ready."""
    if pull.head != head:
        raise Refused(f"The pull request is at {pull.head[:7]}, not at {head[:7]}.")
    if pull.state == "closed":
        raise Refused("The pull request is closed.")
    if pull.state == "open" and pull.draft:
        raise Refused("The pull request is a draft.")
    return pull.state == "merged"


def still_objecting(verdicts: Iterable[tuple[str, bool]]) -> list[str]:
    """From who gave each verdict and whether it objects, oldest first."""
    return sorted(name for name, objects in dict(verdicts).items() if name and objects)


def findings(terms: Terms, base: str) -> dict[str, Finding]:
    way = ok(f"no rule that the token is shown keeps it from merging into {base}")
    if terms.approvals:
        count = "an approval" if terms.approvals == 1 else f"{terms.approvals} approvals"
        detail = f"a merge into {base} needs {count}, so each waits for a person"
        way = warning(detail, f"For merges without one, require no approval {terms.where}.")
    found = {"merging": terms.obstacle or way}
    if terms.holds_base is False:
        detail = (
            f"nothing keeps {base} from moving during a merge, which would land a tree that was not proved"
        )
        found["moving base"] = warning(detail, terms.how_to_hold)
    return found
