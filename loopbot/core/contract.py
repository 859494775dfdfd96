"""What the roles hand back. These double as the schemas of their tools."""

import hashlib
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from loopbot.core.tier import Kind

Line = Annotated[str, Meta(min_length=1, max_length=1_000)]
Prose = Annotated[str, Meta(max_length=8_000)]
Lines = Annotated[list[Line], Meta(max_length=60)]
SomeLines = Annotated[list[Line], Meta(min_length=1, max_length=60)]


class Contract(Struct, frozen=True, omit_defaults=True):
    """Agree what done means. Ends your run."""

    objective: Line
    kind: Kind
    scope: SomeLines
    criteria: SomeLines
    oracle: Prose = ""
    surface: Prose = ""
    tests: Lines = []
    changes_tests: Lines = []
    constraints: Lines = []
    human_checks: Lines = []
    rubric: Lines = []
    milestones: Lines = []

    @property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:12]


class Finish(Struct, frozen=True, omit_defaults=True):
    """Hand the change to the harness for proof. Ends your run."""

    subject: Line
    summary: Prose
    lessons: Lines = []
    stale_lessons: Lines = []
    proposals: Lines = []


class Question(Struct, frozen=True):
    """Put a decision to a maintainer, with its options. Ends your run."""

    question: Prose
    options: Lines = []


class NoChange(Struct, frozen=True):
    """Report that no change is needed, with the evidence. Ends your run."""

    reason: Prose


class Proposals(Struct, frozen=True):
    """Propose tasks, one line each, or none. Ends your run."""

    proposals: Lines


class Ruling(Struct, frozen=True):
    number: int
    passed: bool
    evidence: Prose


class Verdict(Struct, frozen=True, omit_defaults=True):
    """Rule on every numbered criterion. Ends your run."""

    criteria: Annotated[list[Ruling], Meta(max_length=300)]
    kind: Kind | None = None
    scores: dict[str, float] = {}
    contract_wrong: Prose = ""


class Judged(Struct, frozen=True):
    criterion: str
    passed: bool
    evidence: str


def judge(criteria: list[str], verdict: Verdict) -> list[Judged]:
    """Code computes the verdict: a criterion that was left out, or failed even once, has failed."""
    judged = []
    for number, criterion in enumerate(criteria, 1):
        rulings = [ruling for ruling in verdict.criteria if ruling.number == number]
        rulings = rulings or [Ruling(number, False, "The evaluator left this out.")]
        worst = min(rulings, key=lambda ruling: ruling.passed)
        judged.append(Judged(criterion, worst.passed, worst.evidence))
    return judged
