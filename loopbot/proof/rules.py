"""Every rule that a finding can name: how far it holds the tier down, and who may accept it."""

from msgspec import Struct

from loopbot.core.evidence import Finding, Proof
from loopbot.core.tier import Tier


class Rule(Struct, frozen=True):
    ceiling: Tier | None = None  # the highest tier under its hold; None if it only fails or notes
    by_vouching: bool = False  # for the path: with --allow, or by committing it on loopbot's branch
    by_operator: bool = False  # with `/loop verified`
    is_the_builders: bool = False  # to mend: it gets the hold back once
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
    "name-collision": Rule(by_vouching=True),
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
    "skipped-packages": Rule(),
    "no-tests": Rule("V0"),
    "not-loaded": Rule("V0", by_vouching=True, by_operator=True, is_the_builders=True, plea=_ACCEPT),
    "rewritten": Rule("V0", by_vouching=True, by_operator=True, is_the_builders=True, plea=_ACCEPT),
    "unexcused": Rule("V0", by_operator=True, plea=_ACCEPT),
    "flaky": Rule("V0", by_operator=True),
    "not-in-suite": Rule("V1", is_the_builders=True),
    "red-green": Rule("V1"),
    "measure": Rule("V1", is_the_builders=True),
    "no-measure": Rule("V1"),
    "covers": Rule("V1", is_the_builders=True),
    "update": Rule(),
    "changed-expectation": Rule("V1", by_operator=True, plea=_ACCEPT),
    "fails-differently": Rule("V1", by_operator=True, plea=_ACCEPT),
    "tampering": Rule("V1", by_vouching=True, by_operator=True, plea=_ACCEPT),
    "survivor": Rule("V1", by_vouching=True, by_operator=True, plea=_ACCEPT),
    # Pages
    "page": Rule(),
    "no-views": Rule(),
    "view": Rule("V1", by_operator=True, is_the_builders=True, plea=_ACCEPT),
    "human-check": Rule("V2", by_operator=True),
}


def for_the_builder(proof: Proof) -> list[Finding]:
    holds = [finding for finding in proof.findings if finding.effect == "holds"] if proof.pending else []
    return [hold for hold in holds if RULES[hold.rule].is_the_builders]


def awaits_a_person(proof: Proof) -> bool:
    """Whether `/loop verified` would lift a hold."""
    holds = [finding for finding in proof.findings if finding.effect == "holds"]
    return bool(proof.pending) and any(RULES.get(hold.rule, Rule()).by_operator for hold in holds)
