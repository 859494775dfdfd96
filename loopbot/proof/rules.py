"""Every rule that a finding can name: how far it holds the tier down, and who may accept it."""

from msgspec import Struct

from loopbot.core.evidence import Proof
from loopbot.core.tier import Tier


class Rule(Struct, frozen=True):
    ceiling: Tier | None = None  # the highest tier under its hold; None if it only fails or notes
    by_vouching: bool = False  # for the path: with --allow, or by committing it on loopbot's branch
    by_operator: bool = False  # with `/loop verified`
    plea: str = ""  # ends the message of a hold


_ACCEPT = " A person must accept that."

RULES = {
    # Guards
    "empty": Rule(),
    "secret": Rule(),
    "conflict-marker": Rule(),
    "symlink": Rule(),
    "whitespace": Rule(),
    "backlog": Rule(),
    "roadmap": Rule(),
    "large-binary": Rule(by_vouching=True),
    "binary": Rule(by_vouching=True),
    "deleted": Rule(by_vouching=True),
    "scope": Rule(by_vouching=True),
    "protected": Rule("V0", by_vouching=True),
    "steers-gates": Rule("V0", by_vouching=True),
    # Gates and tests
    "setup": Rule(),
    "gate": Rule(),
    "old-tests": Rule(),
    "removed-tests": Rule(),
    "exit-codes": Rule(),
    "no-canary": Rule(),
    "failing-already": Rule(),
    "quarantine": Rule(),
    "shared-state": Rule(),
    "no-tests": Rule("V0"),
    "flaky": Rule("V1"),
    "red-green": Rule("V1"),
    "changed-expectation": Rule("V1", by_operator=True, plea=_ACCEPT),
    "fails-differently": Rule("V1", by_operator=True, plea=_ACCEPT),
    "tampering": Rule("V1", by_vouching=True, by_operator=True, plea=_ACCEPT),
    "survivor": Rule("V1", by_vouching=True, by_operator=True, plea=_ACCEPT),
    "human-check": Rule("V2", by_operator=True),
}


def awaits_a_person(proof: Proof) -> bool:
    """Whether `/loop verified` would lift a hold."""
    holds = [finding for finding in proof.findings if finding.effect == "holds"]
    return bool(proof.pending) and any(RULES.get(hold.rule, Rule()).by_operator for hold in holds)
